"""Starts routes that wait for another: by an `after` trigger, or with messages that it handed over."""

import asyncio

from waybill.config.schedules import After
from waybill.service.core import Service, log, pause
from waybill.tasks.operating.desk import Desk
from waybill.tasks.operating.switching import may_start_by_itself
from waybill.tasks.planning.schedules import request_of
from waybill.tasks.running.live import LiveRun
from waybill.tasks.running.request import RunRequest

_UNFINISHED = ("not_started", "failed", "configuration_not_runnable")


async def start_followers(service: Service) -> None:
    finished: set[str] = set()
    wake = asyncio.Event()

    def note(run: LiveRun) -> None:
        if run.view.report and not run.request.dry and run.request.type not in ("targeted", "cleanup"):
            finished.update(
                part.route
                for part in run.view.report.parts
                if part.type != "cleanup" and part.own_status not in _UNFINISHED
            )
        wake.set()

    service.live.when_ended.append(note)
    waiting: set[tuple[str, RunRequest]] = set()
    try:
        while True:
            await pause(wake, None)
            if finished or waiting:
                leaders = set(finished)
                finished.clear()
                waiting = await asyncio.to_thread(_due, service.desk, leaders, waiting)
            # A scan that is under way may have read too early, so one more follows it.
            for route_id, request in list(waiting):
                if all(view.type in ("targeted", "event") for view in service.live.running(route_id)):
                    waiting.remove((route_id, request))
                    log.info("Starting %s, because the route before it has finished.", route_id)
                    service.live.start(route_id, request)
    finally:
        service.live.when_ended.remove(note)


def _due(desk: Desk, leaders: set[str], waiting: set[tuple[str, RunRequest]]) -> set[tuple[str, RunRequest]]:
    followers = {
        (route_id, request_of(trigger))
        for route_id, route in desk.active.routes().items()
        for trigger in route.triggers
        if isinstance(trigger, After) and trigger.route in leaders
    }
    return {follower for follower in waiting | followers if may_start_by_itself(desk, follower[0])}


async def work_off_handed_over(service: Service) -> None:
    """Messages that came while a route was paused, or just before a restart, must not wait for others."""
    changed = service.changes()
    while True:
        for route_id in await asyncio.to_thread(_with_messages, service.desk):
            if not any(view.type == "dispatch" for view in service.live.running(route_id)):
                service.live.start(route_id, RunRequest("dispatch", automatic=True))
        await pause(changed, None)


def _with_messages(desk: Desk) -> list[str]:
    return [
        route_id
        for route_id, route in desk.active.routes().items()
        if route.source.origin == "dispatch"
        and may_start_by_itself(desk, route_id)
        and desk.store.ledger(route_id, create=False).inbox.count()
    ]
