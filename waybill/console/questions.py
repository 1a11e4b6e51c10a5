"""Operations that tell the pages what to offer. Like all others, they need the caller's rights."""

import re
from dataclasses import dataclass, replace

from waybill.config.environments import environment_name
from waybill.config.errors import ConfigError
from waybill.console.language import _
from waybill.engine.engine import Engine
from waybill.engine.reports import RunReport, run_report
from waybill.operations.access import operation
from waybill.planning.request import MAX_KEYS, RunRequest
from waybill.planning.schedules import request_of, schedules_of

_EXAMPLES = 5


@dataclass(frozen=True)
class RouteNames:
    name: str
    source: str
    target: str
    has_queue: bool
    dispatches: bool


@dataclass(frozen=True)
class Company:
    timezone: str
    environment: str | None  # Test, Live or Development
    environment_name: str | None
    routes: dict[str, RouteNames]


@dataclass(frozen=True)
class Offers:
    """What a route can be asked to do."""

    full: bool
    incremental: bool
    cleanup: bool
    queue: bool
    keys: bool
    reconcile: bool
    maximum: int | None  # as its schedule has it


@dataclass(frozen=True)
class Leaving:
    """The records of a suspended cleanup."""

    examples: list[str]
    doubt: str | None  # why they may not have left at all


@operation("execution", "read")
def company(engine: Engine) -> Company:
    active = engine.active
    names = {
        name: RouteNames(
            route.name or name,
            route.source.connection,
            route.target or ", ".join(route.supplied_routes),
            route.source.origin == "queue",
            route.dispatch is not None,
        )
        for name, route in active.routes().items()
    }
    settings = active.project.settings
    return Company(settings.timezone, settings.environment, environment_name(engine.root), names)


@operation("execution", "read")
def checked_request(engine: Engine, route_id: str, request: RunRequest) -> RunRequest:
    route = engine.active.route(route_id)
    return request.checked(route, engine.active.project.settings.connections[route.source.connection])


@operation("execution", "read")
def route_offers(engine: Engine, route_id: str) -> Offers:
    def fits(request: RunRequest) -> bool:
        try:
            checked_request(engine, route_id, request)
        except ConfigError:
            return False
        return True

    limits = (request_of(schedule).max for schedule in schedules_of(engine.active.route(route_id)))
    return Offers(
        full=fits(RunRequest("full")),
        incremental=fits(RunRequest("incremental")),
        cleanup=fits(RunRequest("full", cleanup=True)),
        queue=fits(RunRequest("queue")) and bool(engine.active.route(route_id).source.endpoint),
        keys=fits(RunRequest("targeted", keys=("any",))),
        reconcile=fits(RunRequest("reconcile")),
        maximum=next(filter(None, limits), None),
    )


@operation("execution", "read")
def past_run(engine: Engine, route_id: str, run_id: int) -> RunReport:
    engine.active.route(route_id)
    history = engine.store.history(route_id)
    try:
        report = run_report(route_id, history.run(run_id))
    except IndexError:
        raise ConfigError(_("This route has no such run, or it is no longer kept.")) from None
    cleanup = history.cleanup_of(run_id)
    return replace(report, cleanup=run_report(route_id, cleanup)) if cleanup else report


@operation("execution", "read")
def leaving(engine: Engine, route_id: str) -> Leaving:
    engine.active.route(route_id)
    state = engine.store.route(route_id, create=False)
    keys = state.dropouts.awaiting_release()
    labels = state.labels.of(keys[:_EXAMPLES])
    return Leaving([labels.get(key, key) for key in keys[:_EXAMPLES]], state.dropouts.ends.doubt_about(keys))


@operation("execution", "read")
def typed_keys(engine: Engine, route_id: str, text: str) -> list[str]:
    """One to a line, or with commas or semicolons between them unless those are part of a key."""
    state, lines = engine.store.route(route_id, create=False), list(map(str.strip, text.splitlines()))
    if len(engine.active.route(route_id).source.key or ()) > 1 or "," in state.binding().get("key", ""):
        return list(filter(None, lines))
    known = {row.record_key for rows in state.recall(lines[: MAX_KEYS + 1]) for row in rows}
    parts = (part for line in lines for part in ([line] if line in known else re.split("[,;]", line)))
    return list(filter(None, map(str.strip, parts)))
