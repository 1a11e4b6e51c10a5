"""Which events wait, which feeds do not work, and the SQL that events need in the ERP's database."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Procedures
from waybill.engine.engine import Engine
from waybill.engine.events.intake import Listeners, event_triggers
from waybill.engine.events.worker import may_deliver
from waybill.operations.access import operation
from waybill.state.events import DroppedEvent, FeedProblem

DatabaseKind = Literal["hana", "sqlserver"]


@dataclass(frozen=True)
class RouteEvents:
    route: str
    delivering: bool
    waiting: int
    retrying: int
    oldest_at: float | None
    last_error: str | None
    dropped: int  # of those that are still kept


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
            reason = events.last_reason(route_id)
            dropped = events.dropped_count(route_id)
            routes.append(RouteEvents(route_id, delivering, count, retrying, oldest_at, reason, dropped))
    return EventOverview(routes, events.feed_problems())


@operation("execution", "read")
def dropped_events(engine: Engine, route_id: str, key: str, limit: int) -> list[DroppedEvent]:
    engine.active.route(route_id)
    return engine.store.events.dropped(route_id, key, limit)


@operation("configuration", "read")
def procedure_names(engine: Engine) -> list[str]:
    triggers = [trigger for route in engine.active.routes().values() for trigger in event_triggers(route)]
    if not (names := sorted({trigger.procedure for trigger in triggers if trigger.procedure})):
        raise ConfigError("no active route has a trigger with a `procedure`")
    return names


@operation("configuration", "read")
def notification_sql(engine: Engine, database: DatabaseKind, connection: str | None) -> str:
    active = engine.active
    connections = active.project.settings.connections
    known = [name for name, one in connections.items() if kind_of(one).procedures(database)]
    name = connection or (known[0] if len(known) == 1 else "")
    if name not in known:
        raise ConfigError(f"name the ERP with --connection; {suggestion(name, known)}")
    listeners = Listeners(active, name)
    if not listeners.datasets:
        raise ConfigError(f'no active route listens to events of "{name}"')
    triggers = [trigger for route in listeners.datasets.values() for trigger in event_triggers(route)]
    procedures = sorted({trigger.procedure for trigger in triggers if trigger.procedure})
    return _procedures(engine, name, database).notification(listeners.topics(), procedures)


@operation("configuration", "read")
def procedure_sql(engine: Engine, database: DatabaseKind, route_id: str, columns: list[str]) -> str:
    """With columns, the template that reports a change of these only; else the skeleton."""
    route = engine.active.route(route_id)
    procedures = [trigger.procedure for trigger in event_triggers(route) if trigger.procedure]
    if not procedures:
        raise ConfigError(f'"{route_id}" has no trigger with a `procedure`; add one and activate')
    sql, name = (
        _procedures(engine, route.source.connection, database),
        (route.source.endpoint or "").strip("/"),
    )
    write = partial(sql.field_change, columns=columns) if columns else sql.skeleton
    return "\n\n".join(write(procedure, route_id, name) for procedure in dict.fromkeys(procedures))


def _procedures(engine: Engine, connection: str, database: DatabaseKind) -> Procedures:
    if sql := kind_of(engine.active.project.settings.connections[connection]).procedures(database):
        return sql
    raise ConfigError(f'"{connection}" has no procedures')
