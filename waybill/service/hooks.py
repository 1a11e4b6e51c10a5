"""`/hooks/<connection>`: an event is answered only once it is committed."""

import asyncio
import time
from contextlib import suppress
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from waybill.config.connections import HttpConnection
from waybill.config.errors import WaybillError
from waybill.connectors.kinds import hook_senders, kind_of
from waybill.connectors.notices import Malformed, decoded
from waybill.connectors.shop_hooks import MAX_PING_BYTES, SIGNATURE_HEADERS, is_ping
from waybill.connectors.signatures import basic_password, is_secret, signature_in, signs
from waybill.engine.active import Active
from waybill.engine.events.intake import Listeners
from waybill.operations.service import Service
from waybill.service.api import bearer_token, json_response, read_body
from waybill.service.duties import log
from waybill.service.events import hub_of

MAX_HOOK_BYTES = 2_000_000
_BODY_SECONDS = 10
_MAX_TOKEN_LENGTH = 1000
_SECRET_KEEPS_SECONDS = 5
_NOT_PROVEN = "sign the body with the connection's webhook_secret, or send that as a bearer token"


class _Identity(NamedTuple):
    secret: str
    company: str | None
    signature_headers: list[str]
    handshake_headers: list[str]


def hook_routes(service: Service) -> APIRouter:
    routes, receiver = APIRouter(), _Receiver(service)

    @routes.head("/hooks/{connection}")
    async def is_there(connection: str) -> Response:
        """A sender may look before it subscribes. It learns nothing, not even a connection's name."""
        return Response()

    @routes.api_route("/hooks/{connection}", methods=["GET", "POST"])
    async def hook(connection: str, request: Request) -> Response:
        try:
            answer = receiver.shake_hands if request.method == "GET" else receiver.take
            return json_response(200, await answer(connection, request))
        except Malformed as error:
            return json_response(400, {"error": str(error)})
        except (TimeoutError, ClientDisconnect):
            return json_response(408, {"error": f"the body did not arrive within {_BODY_SECONDS} seconds"})
        except WaybillError as error:  # a 5xx makes the sender try again
            receiver.warn_once(f'Hooks for "{connection}" cannot be taken: {error}')
            return json_response(503, {"error": "hooks cannot be taken just now; see the service's log"})

    return routes


class _Receiver:
    def __init__(self, service: Service) -> None:
        self._engine, self._hub = service.engine, hub_of(service)
        self._identities: dict[str, tuple[HttpConnection, float, _Identity]] = {}  # and when each was read
        self._warned = ""

    async def shake_hands(self, name: str, request: Request) -> dict[str, Any]:
        """It repeats a token that the caller has signed, and so gives away nothing."""
        identity, _ = await asyncio.to_thread(self._listener, name)
        token = next(filter(None, map(request.headers.get, identity.handshake_headers)), "")
        signature = signature_in(request.headers, identity.signature_headers)
        signed = signature and signs(signature, token.encode("latin-1"), identity.secret)
        if not (signed or is_secret(bearer_token(request), identity.secret)):
            raise HTTPException(401, "sign the token with the connection's webhook_secret")
        if not 0 < len(token) <= _MAX_TOKEN_LENGTH:
            raise Malformed(f"the handshake's token needs 1 to {_MAX_TOKEN_LENGTH:,} characters")
        return {"Challenge": token}

    async def take(self, name: str, request: Request) -> dict[str, Any]:
        identity, listeners = await asyncio.to_thread(self._listener, name)
        body = await _proven_body(request, identity)
        if is_ping(body):
            return {"stored": 0, "repeats": 0}
        arrivals, others = await asyncio.to_thread(
            lambda: listeners.from_hook(decoded(body), request.headers, identity.company)
        )
        if others:
            self.warn_once(f'Events of another company are not taken at "{name}": {sorted(others)!r}')
        stored = await self._hub.intake.store(arrivals)
        return {"stored": stored, "repeats": len(arrivals) - stored}

    def warn_once(self, text: str) -> None:
        if text != self._warned:
            self._warned = text
            log.warning("%s", text)

    def _listener(self, name: str) -> tuple[_Identity, Listeners]:
        active, listeners = self._hub.listeners(name)
        if (connection := active.project.settings.connections.get(name)) is None:
            raise HTTPException(404, "there is no such connection")
        if not (isinstance(connection, HttpConnection) and connection.webhook_secret):
            raise HTTPException(403, "this connection has no webhook_secret, so it takes no hooks")
        return self._identity(active, name, connection), listeners

    def _identity(self, active: Active, name: str, connection: HttpConnection) -> _Identity:
        """While the secret cannot be read, the last one holds."""
        known = self._identities.get(name)
        if known is None or known[0] != connection:
            identity = self._look_up(active, name, connection)
        elif time.monotonic() - known[1] <= _SECRET_KEEPS_SECONDS:
            return known[2]
        else:
            identity = known[2]
            with suppress(WaybillError):
                identity = self._look_up(active, name, connection)
        self._identities[name] = connection, time.monotonic(), identity
        return identity

    def _look_up(self, active: Active, name: str, connection: HttpConnection) -> _Identity:
        filled = self._engine.connections(active).secrets.options_of(name, connection)
        senders, own = hook_senders(connection), connection.signature_header
        return _Identity(
            filled("webhook_secret"),
            kind_of(connection).company(filled),
            [own.lower()] if own else [*(kind.signature_header for kind in senders), *SIGNATURE_HEADERS],
            [kind.handshake_header for kind in senders],
        )


async def _proven_body(request: Request, identity: _Identity) -> bytes:
    """Or a ping, which needs no proof. Whatever the headers rule out is refused before the body is read."""
    secret, signature = identity.secret, signature_in(request.headers, identity.signature_headers)
    trusted = is_secret(bearer_token(request) or basic_password(request.headers), secret)
    length = int(request.headers.get("content-length", 0))
    if not (trusted or signature or 0 < length <= MAX_PING_BYTES):
        raise HTTPException(401, _NOT_PROVEN)
    if length > MAX_HOOK_BYTES:
        raise HTTPException(413, f"the body is larger than {MAX_HOOK_BYTES:,} bytes")
    async with asyncio.timeout(_BODY_SECONDS):
        body = await read_body(request, MAX_HOOK_BYTES if trusted or signature else MAX_PING_BYTES)
    if not (trusted or is_ping(body) or (signature and signs(signature, body, secret))):
        raise HTTPException(401, _NOT_PROVEN)
    return body
