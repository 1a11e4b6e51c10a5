"""Starts the routes with an `after` trigger."""

import asyncio
from collections.abc import Iterator

from waybill.config.errors import each_alone
from waybill.config.triggers import After
from waybill.engine.engine import Engine
from waybill.engine.live import LiveRun
from waybill.operations.service import Service
from waybill.planning.request import RunRequest
from waybill.planning.schedules import request_of
from waybill.service.duties import log, pause
from waybill.state.rows import RunType

_Starts = set[tuple[str, RunRequest]]

_NOT_LEADING = ("targeted", "cleanup", "reconcile")
_BESIDE_A_SCAN = ("targeted", "event", "reconcile")


async def start_followers(service: Service) -> None:
    finished: set[str] = set()
    wake = asyncio.Event()

    def note(run: LiveRun) -> None:
        if run.view.report and not run.request.dry and run.request.type not in _NOT_LEADING:
            parts = [part for part in run.view.report.parts if part.type != "cleanup"]
            finished.update(part.route for part in parts if part.got_through)
        wake.set()

    service.engine.live.when_ended.append(note)
    try:
        waiting = await asyncio.to_thread(_owed, service.engine)
        while True:
            if finished or waiting:
                leaders = set(finished)
                finished.clear()
                waiting = await asyncio.to_thread(_due, service.engine, leaders, waiting)
            # A scan that is under way may have read too early, so one more follows it.
            for route_id, request in list(waiting):
                if all(view.type in _BESIDE_A_SCAN for view in service.engine.live.running(route_id)):
                    waiting.remove((route_id, request))
                    log.info("Starting %s, because the route before it has finished.", route_id)
                    service.engine.live.start(route_id, request)
            await pause(wake)
    finally:
        service.engine.live.when_ended.remove(note)


def _due(engine: Engine, leaders: set[str], waiting: _Starts) -> _Starts:
    followers = {
        (route_id, request_of(trigger))
        for route_id, route in engine.active.routes().items()
        for trigger in route.triggers
        if isinstance(trigger, After) and trigger.route in leaders
    }
    return {follower for follower in waiting | followers if engine.may_start_by_itself(follower[0])}


def _owed(engine: Engine) -> _Starts:
    """The starts that were waiting, or had just begun, when the service stopped. The stored runs tell."""
    owed, _ = each_alone(engine.store.switches.automated(), lambda name: list(_owed_to(engine, name)))
    return {(route_id, request) for route_id in owed for request in owed[route_id]}


def _owed_to(engine: Engine, route_id: str) -> Iterator[RunRequest]:
    route, store = engine.active.route(route_id), engine.store
    source = engine.active.project.settings.connections[route.source.connection]
    for trigger in (one for one in route.triggers if isinstance(one, After)):
        request, own = request_of(trigger), store.history(route_id).last_runs()
        # A full run does all that an incremental one would.
        enough: list[RunType | None] = ["cleanup" if request.cleanup else request.checked(route, source).type]
        enough += [] if request.cleanup or request.type == "reconcile" else ["full"]
        began = [run.started_at for kind, run in own.items() if kind in enough]
        answered_at = max([store.switches.automated_since().get(route_id, 0), *began])
        leading = [
            run for kind, run in store.history(trigger.route).last_runs().items() if kind not in _NOT_LEADING
        ]
        if any((run.unfailed_at or 0) > answered_at for run in leading):
            yield request
