"""Starts, follows and cancels the service's runs."""

import asyncio

from waybill.config.errors import ConfigError
from waybill.tasks.operating.desk import Desk, operation
from waybill.tasks.running.live import LiveRuns, RunView
from waybill.tasks.running.request import RunRequest

_FOLLOW_SECONDS = 0.25


@operation("execution", "read")
def route_name(desk: Desk, route_id: str) -> str:
    return desk.active.route(route_id).name or route_id


@operation("execution", "full")
async def start_run(
    desk: Desk, route_id: str, request: RunRequest, flow_run_id: str | None = None
) -> RunView:
    """With a `flow_run_id`, the caller shows the run in Prefect; otherwise the service does."""
    return _live(desk).start(route_id, request, flow_run_id).view


@operation("execution", "read")
async def follow_run(desk: Desk, ticket: str) -> RunView:
    """Answers when the run ends, or after a moment."""
    run = _live(desk).find(ticket)
    await asyncio.wait([run.task], timeout=_FOLLOW_SECONDS)
    return run.view


@operation("execution", "full")
async def cancel_run(desk: Desk, ticket: str) -> RunView:
    run = _live(desk).find(ticket)
    if not run.task.cancelling():
        run.task.cancel()
    return await run.result()


def _live(desk: Desk) -> LiveRuns:
    if desk.live is None:
        raise ConfigError("this needs a running `waybill serve`")
    return desk.live
