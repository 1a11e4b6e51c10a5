"""The way to a connection's server, from its settings, and what a fault on that way says about a request."""

import ssl
from pathlib import Path

import httpx

from waybill.config.connections import HttpConnection
from waybill.config.errors import ConfigError, RecordRejected, RunAborted, TryLater, WaybillError
from waybill.connectors.http_options import network_problems
from waybill.connectors.page_size import TooMuch
from waybill.connectors.transport import AnswerTooLarge, NoRoom, ProxyRefusal, Transport, Untrusted

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


def transport_for(name: str, connection: HttpConnection, root: Path) -> httpx.AsyncBaseTransport:
    for option, problem in network_problems(connection):
        raise ConfigError(f"connections.{name}.{option}: {problem}")
    return Transport(
        httpx.URL(connection.url),
        connection.timeout,
        verify=_trust(name, root / connection.ca_file) if connection.ca_file else None,
        proxy=httpx.Proxy(connection.proxy) if connection.proxy else None,
        server_name=connection.server_name,
        fingerprint=bytes.fromhex((connection.fingerprint or "").replace(":", "")),
    )


def fault_of(name: str, error: httpx.RequestError | httpx.InvalidURL) -> WaybillError:
    """By httpx's classes, so it holds for any transport."""
    reason = str(error) or type(error).__name__
    match error:
        case httpx.InvalidURL():
            return RecordRejected(f"not a valid address: {reason}")
        case Untrusted():
            fix = "`waybill check` says whether it needs ca_file, server_name or fingerprint"
            return RunAborted(f'the certificate of "{name}" is not trusted ({reason}); {fix}')
        case ProxyRefusal():
            return RunAborted(f'{reason}; check the `proxy` of "{name}"')
        case _ if isinstance(error, _NEVER_SENT):
            return TryLater(reason, maybe_applied=False, outage=True)
        case AnswerTooLarge() | httpx.TimeoutException():
            return TooMuch(reason, timed_out=not isinstance(error, AnswerTooLarge))
        case NoRoom():
            return TryLater(reason, maybe_applied=True, outage=False)
    return TryLater(reason, maybe_applied=True, outage=True, may_land_late=True)


def _trust(name: str, ca_file: Path) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ConfigError(
            f"connections.{name}.ca_file: no PEM certificate can be read from it ({error.strerror})"
        ) from None
    # Python 3.13 turns strict checks on, which a server's own self-signed certificate rarely passes.
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
