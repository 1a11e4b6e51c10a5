"""A connection's address: what it may look like, and which system it reaches, however it is spelt."""

import re
from typing import NewType
from urllib.parse import urlsplit

from waybill.config import json_codec
from waybill.config.connections import Connection
from waybill.config.registry import registered
from waybill.config.secrets import Secrets

SystemId = NewType("SystemId", str)

_LONG_SEGMENT = re.compile(r"(?<!/)/[^/]{12,}")
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_PARTS = re.compile(r"(?P<origin>\w+://[^/ ]*)?(?P<path>.*?)/*(?P<company> \(company .*\))?", re.DOTALL)
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$|^(sftp://.*):22$")
_API_PATH = re.compile(r"/api$", re.IGNORECASE)
_API_PATH_OF_A_COMPANY = re.compile(r"/api$|/\w+/v\d$", re.IGNORECASE)  # one company in each version


def without_secret_segments(url: str) -> str:
    """A long part of a path may be a secret, as in a webhook's address. A variable may bring a login."""
    url = _LOGIN.sub("", url)
    return _LONG_SEGMENT.sub(lambda part: f"/({json_codec.fingerprint(part[0])[:8]})", url)


def system_of(name: str, connection: Connection, secrets: Secrets) -> SystemId:
    """The same whatever the connection is called and whoever logs in."""
    return system_named(registered(connection.type).system(secrets.options_of(name, connection)))


def system_named(text: str) -> SystemId:
    """One spelling for an address with its company. The path at which its API begins does not count."""
    parts = _PARTS.fullmatch(text)
    assert parts
    origin = _DEFAULT_PORT.sub(r"\1\2\3", (parts["origin"] or "").lower())
    company = (parts["company"] or "").upper().replace("COMPANY", "company", 1)
    api_path = _API_PATH_OF_A_COMPANY if company else _API_PATH
    return SystemId(origin + api_path.sub("", parts["path"]) + company)


def url_problem(url: str, *, allow_query: bool = False) -> str | None:
    """A message and a fix, parted by a semicolon. It never quotes the address."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        return "not a web address; write it as https://host:port/path"
    if "@" in parts.netloc:
        return "the address holds a login; move it to the connection's own options"
    if parts.fragment or (parts.query and not allow_query):
        return "the address holds a query; move it to the route's endpoint, or a key to `auth`"
    return None
