"""The far end of a webhook: where it may be, and how requests to it are signed."""

import hmac
from base64 import b64encode
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit, urlunsplit
from uuid import uuid4

import aiohttp
import msgspec

from waybill.sandbox.erp.errors import invalid_data
from waybill.sandbox.wire import Record, encode

NETWORK_FAULTS = (aiohttp.ClientError, TimeoutError)


class _Password(msgspec.Struct, rename="pascal"):
    username: str
    password: str


class _SigningKey(msgspec.Struct, rename="pascal"):
    key: Annotated[str, msgspec.Meta(min_length=1)]
    algorithm: Annotated[str, msgspec.Meta(pattern=r"(?i)^hmacsha(256|384|512)\Z")]


class _Challenge(msgspec.Struct, rename="pascal"):
    challenge: str


def loopback_url(url: str, *, allow_http: bool) -> str:
    """The URL rebuilt around a loopback address, so that no name lookup can lead elsewhere."""
    try:
        parts = urlsplit(url)
        address = ip_address("127.0.0.1" if parts.hostname == "localhost" else parts.hostname or "")
        port = "" if parts.port is None else f":{parts.port}"
    except ValueError:
        address = None
    if address is None or not address.is_loopback:
        raise invalid_data("WebhookURL must be a URL with a loopback address: the sandbox calls no other")
    if parts.scheme != "https" and not (allow_http and parts.scheme == "http"):
        raise invalid_data("WebhookURL must use HTTPS")
    host = f"[{address}]" if address.version == 6 else str(address)
    return urlunsplit((parts.scheme, host + port, parts.path, parts.query, ""))


class Receiver:
    """Raises ErpError for a subscription whose URL or credentials cannot be used."""

    def __init__(self, subscription: Record, *, allow_http: bool, timeout: float) -> None:
        self._url = loopback_url(subscription["WebhookURL"] or "", allow_http=allow_http)
        self._host_name = urlsplit(subscription["WebhookURL"]).hostname
        self._verifies_certificate = subscription["VerifyCertificate"] != "tNO"
        self._credentials = _credentials(subscription)
        self._timeout = aiohttp.ClientTimeout(total=timeout)

    async def shake_hands(self) -> None:
        token = str(uuid4())
        try:
            headers = {"X-B1-Webhook-Token": token, **self._proof(token.encode())}
            status, answer = await self._send("GET", headers, None)
            if status != 200:
                raise invalid_data(f"The handshake failed: the webhook answered {status}")
            if msgspec.json.decode(answer, type=_Challenge).challenge != token:
                raise invalid_data("The handshake failed: the challenge is not the token")
        except (*NETWORK_FAULTS, msgspec.DecodeError, UnicodeDecodeError) as error:
            raise invalid_data(f"The handshake failed: {str(error) or 'no answer in time'}") from error

    async def post(self, events: list[Record]) -> int:
        body = encode(events)
        status, _ = await self._send("POST", {"Content-Type": "application/json", **self._proof(body)}, body)
        return status

    def _proof(self, message: bytes) -> dict[str, str]:
        match self._credentials:
            case _SigningKey(key=key, algorithm=algorithm):
                signature = hmac.digest(key.encode(), message, algorithm.lower().removeprefix("hmac"))
                return {"X-B1-Webhook-Signature": b64encode(signature).decode()}
            case _Password(username=username, password=password):
                return {"Authorization": "Basic " + b64encode(f"{username}:{password}".encode()).decode()}
        return {}

    async def _send(self, method: str, headers: dict[str, str], body: bytes | None) -> tuple[int, bytes]:
        async with (
            aiohttp.ClientSession(timeout=self._timeout) as session,
            session.request(
                method,
                self._url,
                headers=headers,
                data=body,
                ssl=self._verifies_certificate,
                server_hostname=self._host_name if self._url.startswith("https") else None,
                allow_redirects=False,  # a redirect could leave loopback
            ) as response,
        ):
            return response.status, await response.read()


def _credentials(subscription: Record) -> _Password | _SigningKey | None:
    text = subscription["AuthenticationCred"] or ""
    try:
        match subscription["AuthenticationType"]:
            case "None":
                return None
            case "Basic":
                return msgspec.json.decode(text, type=_Password)
            case "HMAC":
                return msgspec.json.decode(text, type=_SigningKey)
    except msgspec.DecodeError as error:
        raise invalid_data(f"AuthenticationCred is invalid: {error}") from error
    raise invalid_data(
        "AuthenticationType must be None, Basic or HMAC: the sandbox has no OAuth for webhooks"
    )
