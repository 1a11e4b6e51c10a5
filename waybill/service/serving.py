"""Starts the service, keeps its duties going, and stops it in good order."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from functools import partial

import uvicorn
from fastapi import FastAPI, HTTPException

from waybill.config.errors import ConfigError, RunAborted
from waybill.console.routing import console_routes
from waybill.engine.engine import Engine
from waybill.engine.event_loop import run_blocking
from waybill.flows.server import PrefectServer
from waybill.operations.access import Access
from waybill.operations.service import Service
from waybill.service.alerting import Alerting
from waybill.service.api import api_routes, refused
from waybill.service.duties import DUTIES, Duty, keep_going, log
from waybill.service.events import deliver_events, keep_feeds
from waybill.service.followers import start_followers
from waybill.service.hooks import hook_routes
from waybill.service.prefect_sync import PrefectSync, own_server
from waybill.state.folder import ServiceAddress, announced

# Two cores would get six, and a backup and a silent mail server would leave none for the webhooks.
_THREADS = 64


@dataclass(frozen=True)
class ServeOptions:
    host: str = "127.0.0.1"
    port: int = 8420
    prefect: bool = True
    prefect_port: int | None = None
    work_pool: str | None = None
    public_url: str | None = None


OnReady = Callable[[Service, PrefectServer | None], None]  # the Prefect server, if it is our own


def serve(access: Access, options: ServeOptions, on_ready: OnReady) -> None:
    """Returns after Ctrl-C or SIGTERM, once running requests have been answered."""
    if running := access.service():
        raise RunAborted(f"this project is already served at {running.url}")
    with access.held("the service") as engine, _listen(options) as listener:
        engine.active  # noqa: B018  (says so if nothing is active yet)
        if engine.store.copied:  # on a shared server, it would take over the original's deployments
            log.warning("All routes are paused, and Prefect is not used: %s", engine.store.copied)
            options = replace(options, prefect=False)
        run_blocking(_serve(engine, listener, options, on_ready))


def _listen(options: ServeOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        return socket.create_server((options.host, options.port), family=family, backlog=1024)
    except OSError as error:
        raise ConfigError(
            f"cannot listen on port {options.port}: {error.strerror}; choose another with --port"
        ) from None


async def _serve(engine: Engine, listener: socket.socket, options: ServeOptions, on_ready: OnReady) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(options.host, options.host)
    service = Service(engine, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    app = FastAPI(openapi_url=None, exception_handlers={HTTPException: refused})
    for router in (api_routes, hook_routes, console_routes):
        app.include_router(router(service))
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=3)
    )
    own = own_server(engine, options.prefect_port, listener.getsockname()[1]) if options.prefect else None
    prefect = PrefectSync(service, own, options.work_pool, options.public_url) if options.prefect else None
    alerting = Alerting(service, prefect.agent if prefect else None)
    wanted: list[Duty] = [*DUTIES, start_followers, deliver_events, keep_feeds, alerting.send_alerts]
    async with aclosing(engine.pool), AsyncExitStack() as stack:
        if prefect:
            wanted.append(prefect.keep_in_step)
            stack.push_async_callback(prefect.close)
        answering = asyncio.create_task(server.serve([listener]))
        duties = [asyncio.create_task(keep_going(duty.__name__, partial(duty, service))) for duty in wanted]
        try:
            with announced(engine.root, ServiceAddress(service.url, service.owner_token)):
                on_ready(service, own)
                await asyncio.shield(answering)
        finally:
            for duty in duties:
                duty.cancel()
            await asyncio.gather(*duties, service.engine.live.stop(), return_exceptions=True)
            server.should_exit = True
            await answering
