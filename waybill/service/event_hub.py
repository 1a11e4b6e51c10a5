"""What the hooks and the feeds share: who listens, the way into the store, and a worker for each route."""

import asyncio
from functools import cache

from waybill.engine.active import Active
from waybill.engine.events.bundles import BundleSender
from waybill.engine.events.intake import Intake
from waybill.engine.events.listeners import Listeners, event_triggers
from waybill.engine.events.worker import EventWorker
from waybill.operations import events  # noqa: F401  (registers its operations)
from waybill.service.core import Service, pause


class EventHub:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.intake = Intake(service.engine.store.events, self._wake)
        self.changed = service.changes()
        self.workers: dict[str, EventWorker] = {}
        self._listeners: dict[str, tuple[int, Listeners]] = {}

    def listeners(self, connection: str) -> tuple[Active, Listeners]:
        """As of the snapshot that is active just now. It reads the state, so it belongs in a thread."""
        active, known = self._service.engine.active, self._listeners.get(connection)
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
                    working.create_task(hub.workers[route_id].work())
            for worker in hub.workers.values():
                worker.wake(hasten=True)
            await pause(hub.changed)
