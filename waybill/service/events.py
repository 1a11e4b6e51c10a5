"""Keeps events going: a worker for each route, and each connection's feeds."""

import asyncio
import time
from collections.abc import Callable
from functools import cache, partial

from waybill.config.errors import WaybillError
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Feed
from waybill.engine.active import Active
from waybill.engine.events.bundles import BundleSender
from waybill.engine.events.intake import Intake, Listeners, event_triggers
from waybill.engine.events.worker import EventWorker
from waybill.operations import events  # noqa: F401  (registers its operations)
from waybill.operations.service import Service
from waybill.service.duties import keep_going, log, pause
from waybill.state.events import FeedProblem

_LONGEST_BACK_OFF_SECONDS = 60


class EventHub:
    """What the hooks and the feeds share: who listens, the way into the store, and the workers."""

    def __init__(self, service: Service) -> None:
        self._engine = service.engine
        self.intake = Intake(service.engine.store.events, self._wake)
        self.changed = service.changes()
        self.workers: dict[str, EventWorker] = {}
        self._listeners: dict[str, tuple[int, Listeners]] = {}

    def listeners(self, connection: str) -> tuple[Active, Listeners]:
        """As of the snapshot that is active just now. It reads the state, so it belongs in a thread."""
        active, known = self._engine.active, self._listeners.get(connection)
        if known is None or known[0] != active.snapshot.id:
            known = active.snapshot.id, Listeners(active, connection)
            if connection in active.project.settings.connections:
                self._listeners[connection] = known
        return active, known[1]

    def _wake(self, route_id: str) -> None:
        if worker := self.workers.get(route_id):
            worker.wake()


@cache
def hub_of(service: Service) -> EventHub:
    return EventHub(service)


async def deliver_events(service: Service) -> None:
    """A worker stays when its route goes: it finds nothing to do until the route is back."""
    hub, engine = hub_of(service), service.engine
    hub.workers.clear()
    async with asyncio.TaskGroup() as working:
        while True:
            for route_id, route in (await asyncio.to_thread(lambda: engine.active.routes())).items():
                if event_triggers(route) and route_id not in hub.workers:
                    hub.workers[route_id] = EventWorker(engine, route_id, BundleSender(route_id, engine))
                    work = hub.workers[route_id].work
                    working.create_task(keep_going(f'Delivering events to "{route_id}"', work))
            for worker in hub.workers.values():
                worker.wake(hasten=True)
            await pause(hub.changed)


async def keep_feeds(service: Service) -> None:
    await _Feeds(service).keep()


class _Feeds:
    """Says why when one does not work."""

    def __init__(self, service: Service) -> None:
        self._engine, self._changed, self._hub = service.engine, service.changes(), hub_of(service)
        self._problems: dict[tuple[str, str], FeedProblem] = {}
        self._wakers: dict[tuple[str, str], asyncio.Event] = {}
        self._feeds: dict[tuple[str, str, Callable[[], Feed]], Feed] = {}
        self._noting = asyncio.Lock()

    async def keep(self) -> None:
        engine = self._engine
        await asyncio.to_thread(engine.store.events.note_feeds, [])
        async with asyncio.TaskGroup() as working:
            while True:
                connections = await asyncio.to_thread(lambda: engine.active.project.settings.connections)
                for name, connection in connections.items():
                    for feed in kind_of(connection).feeds(connection):
                        if (name, feed) not in self._wakers:
                            self._wakers[name, feed] = asyncio.Event()
                            work = partial(self._keep_one, name, feed)
                            working.create_task(keep_going(f'The {feed} of "{name}"', work))
                for waker in self._wakers.values():
                    waker.set()
                await pause(self._changed)

    async def _keep_one(self, name: str, feed: str) -> None:
        waker, back_off = self._wakers[name, feed], 1.0
        while True:
            try:
                seconds, back_off = await self._take_turn(name, feed), 1.0
                await self._note(name, feed, None)
            except WaybillError as error:
                seconds, back_off = back_off, min(back_off * 2, _LONGEST_BACK_OFF_SECONDS)
                await self._note(name, feed, str(error))
            await pause(waker, seconds)

    async def _take_turn(self, name: str, feed: str) -> float | None:
        """Returns the pause until the next."""
        active, listeners = await asyncio.to_thread(self._hub.listeners, name)
        connection = active.project.settings.connections.get(name)
        if not (connection and (new_feed := kind_of(connection).feeds(connection).get(feed))):
            return None
        own = self._feeds.setdefault((name, feed, new_feed), new_feed())
        connections = self._engine.connections(active)
        try:
            await connections.connect([name])
            return await own.take_turn(
                connections.connectors[name],
                await asyncio.to_thread(connections.secrets.resolve, name, connection),
                listeners.topics(),
                lambda notices: self._hub.intake.store(listeners.from_notices(notices)),
            )
        except WaybillError as error:
            await asyncio.to_thread(connections.note_failure, error)
            raise

    async def _note(self, name: str, feed: str, reason: str | None) -> None:
        before = self._problems.get((name, feed))
        if reason == (before and before.reason):
            return
        if reason:
            log.warning('The %s of "%s" does not work: %s', feed, name, reason)
            since = before.since if before else time.time()
            self._problems[name, feed] = FeedProblem(name, feed, reason, since)
        else:
            log.info('The %s of "%s" is in order again', feed, name)
            del self._problems[name, feed]
        async with self._noting:
            await asyncio.to_thread(self._engine.store.events.note_feeds, list(self._problems.values()))
