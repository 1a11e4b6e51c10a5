"""What stands between Waybill and a system, told from a failed request and from looks without a login."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import aclosing
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import httpx

from waybill.config.connections import HttpConnection
from waybill.config.errors import WaybillError
from waybill.connectors.answers import plain_failure
from waybill.connectors.http import HttpConnector
from waybill.connectors.protocols import Answer, Problem

_LOOK_SECONDS = 5
# OpenSSL's reasons to refuse a certificate
_OUT_OF_DATE, _OTHER_NAME = (9, 10), (62, 64)


async def diagnose(
    name: str, connection: HttpConnection, root: Path, error: WaybillError, probe: str | None, url_fix: str
) -> Problem | None:
    """None where the system itself seems to have answered, so that `error` says it best."""
    if problem := _in_the_network(error, connection):
        return problem
    address = urlsplit(connection.url)
    if address.scheme == "http" and address.port and await _speaks_https(name, connection, root):
        return Problem("https_expected", "this port speaks HTTPS", "start the url with https://")
    try:
        return _foreign_answer(await _look(name, connection, root, probe), url_fix) if probe else None
    except WaybillError:
        return None


def got_no_answer(error: WaybillError) -> bool:
    return error.outage or any(isinstance(one, httpx.TransportError | OSError) for one in _causes(error))


def proxy_page(description: str) -> Problem:
    return Problem(
        "proxy_page",
        f"a web page answers in place of the system ({description})",
        "have the proxy or firewall let this machine through, and see that the system behind it runs",
    )


def _foreign_answer(answer: Answer, path_fix: str) -> Problem | None:
    """The system refuses a stranger in JSON, so anything else comes from someone else."""
    if 300 <= answer.status < 400:
        target = answer.headers.get("Location", "").partition("?")[0]
        return Problem("redirect", f"the address redirects to {target}", "give the url of the system itself")
    if answer.status == 404:
        return Problem("wrong_path", "the server has no such API at this path (HTTP 404)", path_fix)
    return proxy_page(str(plain_failure(answer))[:120]) if answer.json() is None else None


def _in_the_network(error: BaseException, connection: HttpConnection) -> Problem | None:
    causes, timeout = list(_causes(error)), connection.timeout
    if mismatch := next((one for one in causes if isinstance(one, aiohttp.ServerFingerprintMismatch)), None):
        fix = "if the administrator confirms it as the server's new one, write it as `fingerprint`"
        return Problem(
            "certificate_changed", f"the certificate's SHA-256 is {mismatch.got.hex(':').upper()}", fix
        )
    if refusal := next((one for one in causes if isinstance(one, httpx.ProxyError)), None):
        return Problem("proxy_refused", str(refusal), "check `proxy` with its login, and the proxy's rules")
    attempt = next((one for one in causes if isinstance(one, aiohttp.ClientConnectorError)), None)
    if attempt:
        return _not_connected(attempt, causes, connection.server_name)
    if any(isinstance(one, aiohttp.ConnectionTimeoutError) for one in causes):
        fix = "check the address, and that a firewall or a missing VPN does not drop this machine's requests"
        return Problem("timeout", "the server does not take the connection", fix)
    if any(isinstance(one, TimeoutError) for one in causes):
        fix = "see whether the system is overloaded or hangs; if it is only slow, raise `timeout`"
        return Problem("timeout", f"the server took the connection but gave no answer in {timeout:g} s", fix)
    return None


def _not_connected(
    attempt: aiohttp.ClientConnectorError, causes: list[BaseException], server_name: str | None
) -> Problem:
    host, port = attempt.host, attempt.port
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError) and hasattr(cause, "verify_code"):
            return _bad_certificate(cause, host, server_name)
    if isinstance(attempt, aiohttp.ClientSSLError):
        fix = "if the server has no HTTPS there, start the url with http://; else enable TLS 1.2 on it"
        return Problem("no_https", f"port {port} of {host} does not speak HTTPS as expected", fix)
    if isinstance(attempt.os_error, socket.gaierror):
        fix = "check its spelling, and whether this machine needs a VPN or the company's name server"
        return Problem("unknown_host", f"the name {host} cannot be resolved", fix)
    if isinstance(attempt.os_error, ConnectionRefusedError):
        fix = "check the port and that the service runs; the practice systems start with `waybill sandbox`"
        return Problem("port_closed", f"nothing listens on port {port} of {host}", fix)
    reason = attempt.os_error.strerror or type(attempt.os_error).__name__
    fix = "check the port, the firewall and the VPN"
    return Problem("unreachable", f"port {port} of {host} cannot be reached ({reason})", fix)


def _bad_certificate(error: ssl.SSLCertVerificationError, host: str, name: str | None) -> Problem:
    if error.verify_code in _OTHER_NAME:
        fix = "write the name that it was issued for as `server_name`, or pin it with `fingerprint`"
        return Problem("certificate_mismatch", f"the certificate was not issued for {name or host}", fix)
    if error.verify_code in _OUT_OF_DATE:
        fix = "have it renewed, unless this machine's clock is wrong"
        return Problem("certificate_expired", "the certificate has expired or is not valid yet", fix)
    fix = "name it or its authority's PEM file as `ca_file`, or pin its SHA-256 with `fingerprint`"
    return Problem("certificate_untrusted", f"the certificate is not trusted ({error.verify_message})", fix)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """`raise ... from None` hides the cause from a traceback, but keeps it."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


async def _speaks_https(name: str, connection: HttpConnection, root: Path) -> bool:
    try:
        await _look(name, connection, root, "https" + connection.url[len("http") :])
    except WaybillError as error:
        return any(isinstance(one, ssl.SSLCertVerificationError) for one in _causes(error))
    return True


async def _look(name: str, connection: HttpConnection, root: Path, url: str) -> Answer:
    hurried = connection.model_copy(update={"timeout": min(connection.timeout, _LOOK_SECONDS)})
    async with aclosing(_Stranger(name, hurried, root)) as stranger:
        return await stranger.look(url)


class _Stranger(HttpConnector):
    """Offers no login, so it cannot lock a user out."""

    async def look(self, url: str) -> Answer:
        answer = await self._exchange("GET", url, b"", {})
        return answer._replace(body=self.redact(answer.body.decode(errors="replace")).encode())
