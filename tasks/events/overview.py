"""Which events wait, and which feeds do not work."""

from dataclasses import dataclass

from waybill.state.events import FeedProblem
from waybill.tasks.events.audience import event_triggers
from waybill.tasks.events.courier import may_deliver
from waybill.tasks.operating.desk import Desk, operation


@dataclass(frozen=True)
class RouteEvents:
    route: str
    delivering: bool
    waiting: int
    retrying: int
    oldest_at: float | None
    last_error: str | None


@dataclass(frozen=True)
class EventOverview:
    routes: list[RouteEvents]
    problems: list[FeedProblem]


@operation("execution", "read")
def event_overview(desk: Desk) -> EventOverview:
    events, routes = desk.store.events, []
    for route_id, route in desk.active.routes().items():
        count, oldest_at, retrying = events.waiting(route_id)
        if count or event_triggers(route):
            delivering = bool(desk.live) and may_deliver(desk, route_id)
            routes.append(
                RouteEvents(route_id, delivering, count, retrying, oldest_at, events.last_reason(route_id))
            )
    return EventOverview(routes, events.feed_problems())
