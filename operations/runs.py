"""Starts, follows and cancels runs: in the service, or else in this process."""

import asyncio

from waybill.config.errors import ConfigError, RunAborted
from waybill.connectors.kinds import prepare_to_connect
from waybill.engine.engine import Engine
from waybill.engine.event_loop import run_blocking
from waybill.engine.live import LiveRuns, Observer, RunView
from waybill.engine.people import person
from waybill.engine.reports import RunReport
from waybill.operations.access import Access, ask, operation, with_pool
from waybill.operations.retention import apply_retention_if_due
from waybill.planning.request import RunRequest
from waybill.state.deployments import name_in_prefect
from waybill.state.folder import ServiceAddress

_FOLLOW_SECONDS = 0.25


@operation("execution", "read")
def route_name(engine: Engine, route_id: str) -> str:
    return engine.active.route(route_id).name or route_id


@operation("execution", "read")
def project_in_prefect(engine: Engine) -> str:
    return name_in_prefect(engine.root)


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
    run.cancel(person())
    return await run.result()


def _live(engine: Engine) -> LiveRuns:
    if not engine.served:
        raise ConfigError("this needs a running `waybill serve`")
    return engine.live


def run_route(access: Access, route_id: str, request: RunRequest, observer: Observer) -> RunReport:
    if service := access.service():
        return run_blocking(observer.around(_run_in_service(service, route_id, request, observer)))
    prepare_to_connect()
    with access.held(f"a run of {route_id}") as engine:
        report = with_pool(engine.pool, observer.around(engine.run(route_id, request, observer)))
        if not request.dry:
            apply_retention_if_due(engine)
        return report


async def _run_in_service(
    service: ServiceAddress, route_id: str, request: RunRequest, observer: Observer
) -> RunReport:
    """Cancelling this cancels the run. If this process dies instead, the run goes on."""
    view: RunView = ask(service, start_run, route_id, request, observer.flow_run_id)
    mirror = _Mirror(observer)
    try:
        while view.ended_at is None:
            view = await asyncio.to_thread(ask, service, follow_run, view.ticket)
            await mirror.show(view)
    except asyncio.CancelledError:
        await mirror.show(await asyncio.to_thread(ask, service, cancel_run, view.ticket))
        raise
    if view.wrong_configuration is not None:
        raise ConfigError(view.error or "", view.wrong_configuration)
    if view.report is None:
        raise RunAborted(view.error)
    return view.report


class _Mirror:
    """Shows a run of the service to an observer as if it ran here."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._notices = self._runs = 0

    async def show(self, view: RunView) -> None:
        for notice in view.notices[self._notices :]:
            self._observer.notice(notice)
        for run in view.runs[self._runs :]:
            self._observer.stored(run)
        self._notices, self._runs = len(view.notices), len(view.runs)
        for stage in view.stages.values():
            self._observer.stage(stage)
        await self._observer.progress(view.progress._replace(final=view.ended_at is not None))
