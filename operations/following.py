"""Has the service carry out a run, and shows it to an observer here as if it ran here."""

import asyncio
from functools import partial

from waybill.config.errors import ConfigError, RunAborted
from waybill.engine.live import RunView
from waybill.engine.observer import Observer
from waybill.engine.reports import RunReport
from waybill.operations.access import Access
from waybill.operations.starting import cancel_run, follow_run, start_run
from waybill.planning.request import RunRequest
from waybill.state.folder import ServiceAddress


async def run_in_service(
    access: Access, service: ServiceAddress, route_id: str, request: RunRequest, observer: Observer
) -> RunReport:
    """Cancelling this cancels the run. If this process dies instead, the run goes on."""
    view = access.ask(service, start_run, route_id, request, observer.flow_run_id)
    mirror = _Mirror(observer)
    try:
        while view.ended_at is None:
            view = await asyncio.to_thread(partial(access.ask, service, follow_run, view.ticket))
            await mirror.show(view)
    except asyncio.CancelledError:
        await mirror.show(await asyncio.to_thread(partial(access.ask, service, cancel_run, view.ticket)))
        raise
    finally:
        await mirror.close()
    if view.wrong_configuration is not None:
        raise ConfigError(view.error or "", view.wrong_configuration)
    if view.report is None:
        raise RunAborted(view.error)
    return view.report


class _Mirror:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._notices = 0
        self._ends: dict[str, asyncio.Future[str]] = {}
        self._stages: list[asyncio.Task[None]] = []

    async def show(self, view: RunView) -> None:
        for notice in view.notices[self._notices :]:
            self._observer.notice(notice)
        self._notices = len(view.notices)
        for name, outcome in view.stages.items():
            if name not in self._ends:
                self._ends[name] = asyncio.get_running_loop().create_future()
                self._stages.append(
                    asyncio.create_task(self._observer.stage(name, partial(self._stage, name)))
                )
            if outcome is not None and not self._ends[name].done():
                self._ends[name].set_result(outcome)
        await self._observer.progress(view.progress._replace(final=view.ended_at is not None))

    async def close(self) -> None:
        for end in self._ends.values():
            if not end.done():
                end.set_result("its end was not seen")
        await asyncio.gather(*self._stages, return_exceptions=True)

    async def _stage(self, name: str) -> None:
        if failure := await self._ends[name]:
            raise RunAborted(failure)
