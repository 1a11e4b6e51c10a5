"""Which events wait, and which feeds do not work."""

from dataclasses import dataclass

from waybill.engine.engine import Engine
from waybill.engine.events.listeners import event_triggers
from waybill.engine.events.worker import may_deliver
from waybill.operations.access import operation
from waybill.state.events import FeedProblem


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
def event_overview(engine: Engine) -> EventOverview:
    events, routes = engine.store.events, []
    for route_id, route in engine.active.routes().items():
        count, oldest_at, retrying = events.waiting(route_id)
        if count or event_triggers(route):
            delivering = engine.served and may_deliver(engine, route_id)
            routes.append(
                RouteEvents(route_id, delivering, count, retrying, oldest_at, events.last_reason(route_id))
            )
    return EventOverview(routes, events.feed_problems())
