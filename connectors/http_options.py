"""What can be wrong with the options that lead to a server. No message quotes a value: it may be secret."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from waybill.config.connections import HttpConnection
from waybill.config.secrets import IN_FILE, REFERENCE
from waybill.config.systems import url_problem

_SHA_256 = re.compile(r"[0-9a-f]{2}(:?[0-9a-f]{2}){31}", re.IGNORECASE)
_HOST_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*", re.ASCII)


def network_problems(connection: HttpConnection) -> Iterator[tuple[str, str]]:
    """Each option with a message and a fix. References wait until they are filled in."""
    url, proxy, server_name, fingerprint = (
        "" if text is None or text == IN_FILE or REFERENCE.search(text) else text
        for text in (connection.url, connection.proxy, connection.server_name, connection.fingerprint)
    )
    if url and (problem := url_problem(url)):
        yield "url", problem
    if proxy and not _is_proxy(proxy):
        yield "proxy", "not a proxy's address; write it as http://host:port or http://user:password@host:port"
    if server_name and not _HOST_NAME.fullmatch(server_name):
        yield "server_name", "not a host name; write the name that the certificate was issued for"
    if fingerprint and not _SHA_256.fullmatch(fingerprint):
        yield (
            "fingerprint",
            "not a SHA-256 fingerprint; write its 64 hexadecimal digits, with or without colons",
        )
    for option in ("server_name", "fingerprint"):
        if getattr(connection, option) and url.lower().startswith("http:"):
            yield option, "without HTTPS there is no certificate to check; start the url with https://"
    if connection.fingerprint and connection.ca_file:
        yield "fingerprint", "a pinned certificate is not checked against ca_file; remove one of the two"


def _is_proxy(text: str) -> bool:
    if not text.isprintable() or url_problem(re.sub(r"//[^/]*@", "//", text, count=1)):
        return False
    parts = urlsplit(text)
    return parts.scheme == "http" and parts.path in ("", "/")
