"""How a duty is kept going, and the small duties: waiting messages, retention, backups and recoveries."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from waybill.config.errors import WaybillError, each_alone
from waybill.engine.engine import Engine
from waybill.operations.retention import apply_retention_if_due
from waybill.operations.scheduled_backups import back_up_if_due
from waybill.operations.service import Service
from waybill.planning.request import RunRequest

log = logging.getLogger("waybill")

Duty = Callable[[Service], Awaitable[None]]

_RESTART_SECONDS = 5
_CHECK_SECONDS = 600
_BACKUP_CHECK_SECONDS = 60
_BLOCK_CHECK_SECONDS = 5
_ROOM_CHECK_SECONDS = 2


async def pause(wake: asyncio.Event, seconds: float | None = None) -> bool:
    """Until the event is set, which gives True, or the time is over."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wake.wait()
    woken = wake.is_set()
    wake.clear()
    return woken


async def keep_going(name: str, work: Callable[[], Awaitable[None]]) -> None:
    """One duty's or route's trouble must not take the others down. Work that returns is over."""
    said, said_at = "", 0.0
    while True:
        try:
            return await work()
        except Exception as error:
            if repr(error) != said or time.monotonic() - said_at > _CHECK_SECONDS:
                said, said_at = repr(error), time.monotonic()
                is_defect = not isinstance(error, WaybillError)
                log.warning("%s failed, and starts again: %s", name, error, exc_info=is_defect)
        await asyncio.sleep(_RESTART_SECONDS)


async def work_off_handed_over(service: Service) -> None:
    """Messages that came while a route was paused, or just before a restart, must not wait for others."""
    changed = service.changes()
    while True:
        counts, unread = await asyncio.to_thread(_waiting_messages, service.engine)
        for route_id in filter(counts.get, counts):
            if not any(view.type == "dispatch" for view in service.engine.live.running(route_id)):
                service.engine.live.start(route_id, RunRequest("dispatch", automatic=True))
        await pause(changed, _CHECK_SECONDS if unread else None)


def _waiting_messages(engine: Engine) -> tuple[dict[str, int], dict[str, str]]:
    names = [
        route_id
        for route_id, route in engine.active.routes().items()
        if route.source.origin == "dispatch" and engine.may_start_by_itself(route_id)
    ]
    return each_alone(names, lambda name: engine.store.route(name, create=False).inbox.count())


async def keep_house(service: Service) -> None:
    while True:
        await asyncio.to_thread(apply_retention_if_due, service.engine)
        await asyncio.sleep(_CHECK_SECONDS)


async def keep_backups(service: Service) -> None:
    changed = service.changes()
    while True:
        await asyncio.to_thread(back_up_if_due, service.engine)
        await pause(changed, _BACKUP_CHECK_SECONDS)


async def notice_room_on_disk(service: Service) -> None:
    """A route that nothing starts would otherwise count as unwritable for good."""
    store = service.engine.store
    while True:
        if files := store.unwritable():
            for file in files:
                await asyncio.to_thread(file.try_writing)
            if not store.unwritable():
                service.engine.changed()
        await asyncio.sleep(_ROOM_CHECK_SECONDS)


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


DUTIES = [work_off_handed_over, keep_house, keep_backups, notice_room_on_disk, lift_outdated_blocks]
