"""What the hooks and the feeds share: who listens, the way into the store, and a courier for each route."""

import asyncio
from functools import cache

from waybill.service.core import Service
from waybill.tasks.events import overview, scripts  # noqa: F401  (register their operations)
from waybill.tasks.events.audience import Audience, event_triggers
from waybill.tasks.events.bundles import BundleSender
from waybill.tasks.events.courier import Courier
from waybill.tasks.events.intake import Intake
from waybill.tasks.operating.active import Active


class EventHub:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.intake = Intake(service.desk.store.events, self._wake)
        self.changed = service.changes()
        self.couriers: dict[str, Courier] = {}
        self._audiences: dict[str, tuple[int, Audience]] = {}

    def audience(self, connection: str) -> tuple[Active, Audience]:
        """As of the snapshot that is active just now. It reads the state, so it belongs in a thread."""
        active, known = self._service.desk.active, self._audiences.get(connection)
        if known is None or known[0] != active.snapshot.id:
            known = active.snapshot.id, Audience(active, connection)
            if connection in active.project.settings.connections:
                self._audiences[connection] = known
        return active, known[1]

    def _wake(self, route_id: str) -> None:
        if courier := self.couriers.get(route_id):
            courier.wake()


@cache
def hub_of(service: Service) -> EventHub:
    return EventHub(service)


async def deliver_events(service: Service) -> None:
    """A courier stays when its route goes: it finds nothing to do until the route is back."""
    hub, desk = hub_of(service), service.desk
    hub.couriers.clear()
    async with asyncio.TaskGroup() as working:
        while True:
            hub.changed.clear()
            for route_id, route in (await asyncio.to_thread(lambda: desk.active.routes())).items():
                if event_triggers(route) and route_id not in hub.couriers:
                    sender = BundleSender(route_id, service.runtime, service.live)
                    hub.couriers[route_id] = Courier(desk, route_id, sender)
                    working.create_task(hub.couriers[route_id].work())
            for courier in hub.couriers.values():
                courier.wake(hasten=True)
            await hub.changed.wait()
