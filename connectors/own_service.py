"""The client of Waybill's own service."""

from functools import cache

import httpx

from waybill.config import json_codec
from waybill.config.errors import ConfigError, RunAborted
from waybill.config.findings import Finding

_TIMEOUT = httpx.Timeout(600, connect=10)


class ServiceUnreachable(RunAborted):
    pass


@cache
def _client(secure: bool) -> httpx.Client:
    # Loading the certificates takes longer than a call, and plain HTTP on loopback needs none.
    return httpx.Client(
        timeout=_TIMEOUT, trust_env=secure, verify=secure, limits=httpx.Limits(keepalive_expiry=2)
    )


def post(url: str, token: str, operation: str, body: bytes) -> bytes:
    """Raises what the operation raised in the service."""
    try:
        answer = _client(url.startswith("https")).post(
            f"{url.rstrip('/')}/api/{operation}",
            content=body,
            headers={"authorization": f"Bearer {token}".strip(), "content-type": "application/json"},
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceUnreachable(
            f"the Waybill service at {url} does not answer ({type(error).__name__})"
        ) from None
    if answer.is_success:
        return answer.content
    error_body = json_codec.decode_or_none(answer.content)
    if not isinstance(error_body, dict) or "error" not in error_body:
        raise ServiceUnreachable(f"{url} answers HTTP {answer.status_code}, and not like a Waybill service")
    if answer.status_code == 409:
        raise RunAborted(error_body["error"])
    raise ConfigError(error_body["error"], [Finding(**finding) for finding in error_body.get("findings", [])])
