"""`/health`, `/metrics`, and each operation as `POST /api/<name>` with its arguments as a JSON object."""

import asyncio
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from waybill import operations
from waybill.config import json_codec
from waybill.config.errors import ConfigError, WaybillError
from waybill.operations.access import OPERATIONS
from waybill.operations.service import Forbidden, Service
from waybill.service.metrics import metrics
from waybill.state.rows import Rights

MAX_BODY_BYTES = 25_000_000


def api_routes(service: Service) -> APIRouter:
    for module in iter_modules(operations.__path__):  # importing an operation registers it
        import_module(f"{operations.__name__}.{module.name}")
    routes = APIRouter()

    @routes.get("/health")
    async def health() -> Response:
        if service.engine.store.project_damage():
            return json_response(503, {"status": "state_damaged"})
        if service.engine.store.unwritable():
            return json_response(503, {"status": "state_unwritable"})
        return json_response(200, {"status": "ok"})

    @routes.get("/metrics")
    async def scrape(request: Request) -> Response:
        try:
            text = await service.perform(await _rights(service, request), metrics)
        except WaybillError as error:
            raise HTTPException(403 if isinstance(error, Forbidden) else 503, str(error)) from None
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @routes.post("/api/{name}")
    async def call(name: str, request: Request) -> Response:
        rights = await _rights(service, request)
        if name not in OPERATIONS:
            raise HTTPException(404, f"the service has no such operation as {name}")
        try:
            service.authorize(rights, OPERATIONS[name].function)
            arguments = OPERATIONS[name].decode_arguments(await read_body(request, MAX_BODY_BYTES))
            return json_response(200, await service.perform(rights, OPERATIONS[name].function, **arguments))
        except ConfigError as error:
            return json_response(400, {"error": error.summary, "findings": error.findings})
        except WaybillError as error:
            return json_response(403 if isinstance(error, Forbidden) else 409, {"error": str(error)})

    return routes


async def _rights(service: Service, request: Request) -> Rights:
    rights = await asyncio.to_thread(service.rights, bearer_token(request))
    if rights is None:
        raise HTTPException(401, "the service needs a valid token; see `waybill tokens --help`")
    return rights


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def read_body(request: Request, limit: int) -> bytes:
    """Refuses as soon as the limit is passed, whatever the headers promise."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"the body is larger than {limit:,} bytes")
    return bytes(body)


async def refused(_: Request, refusal: HTTPException) -> Response:
    return json_response(refusal.status_code, {"error": refusal.detail})


def json_response(status: int, content: Any) -> Response:
    return Response(json_codec.encode(content), status, media_type="application/json")
