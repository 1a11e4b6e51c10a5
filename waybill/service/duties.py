"""How a duty is kept going, and the small duties: chained routes, retention and corrected passwords."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from waybill.config.errors import WaybillError
from waybill.config.triggers import After
from waybill.engine.engine import Engine
from waybill.engine.live import LiveRun
from waybill.operations.retention import apply_retention_if_due
from waybill.operations.service import Service
from waybill.operations.switching import may_start_by_itself
from waybill.planning.request import RunRequest
from waybill.planning.schedules import request_of

log = logging.getLogger("waybill")

Duty = Callable[[Service], Awaitable[None]]
_Starts = set[tuple[str, RunRequest]]

_RESTART_SECONDS = 5
_UNFINISHED = ("not_started", "failed", "configuration_not_runnable")
_CHECK_SECONDS = 600
_BLOCK_CHECK_SECONDS = 5


async def pause(wake: asyncio.Event, seconds: float | None = None) -> None:
    """Until the event is set or the time is over."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wake.wait()
    wake.clear()


async def keep_going(duty: Duty, service: Service) -> None:
    """One duty's trouble must not take the others down. A duty that returns is over."""
    while True:
        try:
            return await duty(service)
        except WaybillError as error:
            log.warning("%s", error)
        except Exception:
            log.exception("%s failed, and starts again", duty.__name__)
        await asyncio.sleep(_RESTART_SECONDS)


async def start_followers(service: Service) -> None:
    """The routes with an `after` trigger."""
    finished: set[str] = set()
    wake = asyncio.Event()

    def note(run: LiveRun) -> None:
        if run.view.report and not run.request.dry and run.request.type not in ("targeted", "cleanup"):
            parts = [part for part in run.view.report.parts if part.type != "cleanup"]
            finished.update(part.route for part in parts if part.own_status not in _UNFINISHED)
        wake.set()

    service.engine.live.when_ended.append(note)
    waiting: _Starts = set()
    try:
        while True:
            await pause(wake)
            if finished or waiting:
                leaders = set(finished)
                finished.clear()
                waiting = await asyncio.to_thread(_due, service.engine, leaders, waiting)
            # A scan that is under way may have read too early, so one more follows it.
            for route_id, request in list(waiting):
                if all(view.type in ("targeted", "event") for view in service.engine.live.running(route_id)):
                    waiting.remove((route_id, request))
                    log.info("Starting %s, because the route before it has finished.", route_id)
                    service.engine.live.start(route_id, request)
    finally:
        service.engine.live.when_ended.remove(note)


def _due(engine: Engine, leaders: set[str], waiting: _Starts) -> _Starts:
    followers = {
        (route_id, request_of(trigger))
        for route_id, route in engine.active.routes().items()
        for trigger in route.triggers
        if isinstance(trigger, After) and trigger.route in leaders
    }
    return {follower for follower in waiting | followers if may_start_by_itself(engine, follower[0])}


async def work_off_handed_over(service: Service) -> None:
    """Messages that came while a route was paused, or just before a restart, must not wait for others."""
    changed = service.changes()
    while True:
        for route_id in await asyncio.to_thread(_with_messages, service.engine):
            if not any(view.type == "dispatch" for view in service.engine.live.running(route_id)):
                service.engine.live.start(route_id, RunRequest("dispatch", automatic=True))
        await pause(changed)


def _with_messages(engine: Engine) -> list[str]:
    return [
        route_id
        for route_id, route in engine.active.routes().items()
        if route.source.origin == "dispatch"
        and may_start_by_itself(engine, route_id)
        and engine.store.route(route_id, create=False).inbox.count()
    ]


async def keep_house(service: Service) -> None:
    while True:
        await asyncio.to_thread(apply_retention_if_due, service.engine)
        await asyncio.sleep(_CHECK_SECONDS)


async def lift_outdated_blocks(service: Service) -> None:
    """No trigger starts a run on a blocked connection, so nothing else would notice its new secret."""
    changed, engine = service.changes(), service.engine
    while True:
        for name, hold in engine.store.switches.holds().items():
            if hold.kind == "blocked" and name in engine.active.project.settings.connections:
                with suppress(WaybillError):  # still blocked; connecting sends no request
                    await engine.connections(engine.active).connect([name])
                    engine.changed()
        await pause(changed, _BLOCK_CHECK_SECONDS)


DUTIES = [start_followers, work_off_handed_over, keep_house, lift_outdated_blocks]
