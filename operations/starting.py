"""Starts, follows and cancels the service's runs."""

import asyncio

from waybill.config.errors import ConfigError
from waybill.engine.engine import Engine
from waybill.engine.live import LiveRuns, RunView
from waybill.operations.access import operation
from waybill.planning.request import RunRequest

_FOLLOW_SECONDS = 0.25


@operation("execution", "read")
def route_name(engine: Engine, route_id: str) -> str:
    return engine.active.route(route_id).name or route_id


@operation("execution", "full")
async def start_run(
    engine: Engine, route_id: str, request: RunRequest, flow_run_id: str | None = None
) -> RunView:
    """With a `flow_run_id`, the caller shows the run in Prefect; otherwise the service does."""
    return _live(engine).start(route_id, request, flow_run_id).view


@operation("execution", "read")
async def follow_run(engine: Engine, ticket: str) -> RunView:
    """Answers when the run ends, or after a moment."""
    run = _live(engine).find(ticket)
    await asyncio.wait([run.task], timeout=_FOLLOW_SECONDS)
    return run.view


@operation("execution", "full")
async def cancel_run(engine: Engine, ticket: str) -> RunView:
    run = _live(engine).find(ticket)
    if not run.task.cancelling():
        run.task.cancel()
    return await run.result()


def _live(engine: Engine) -> LiveRuns:
    if not engine.served:
        raise ConfigError("this needs a running `waybill serve`")
    return engine.live
