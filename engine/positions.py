"""Which configuration an incremental position holds for."""

from datetime import datetime
from zoneinfo import ZoneInfo

from waybill.config import json_codec
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.planning.change_filter import Marks
from waybill.planning.request import runs_incrementally
from waybill.state.route_state import RouteState


def position_scope(project: Project, route: Route) -> str:
    """Changes with whatever could make an unchanged source record give another document, or any at all."""
    parts = route.model_dump(
        include={"source", "additional_data", "steps", "dispatch"}, exclude_defaults=True, warnings=False
    )
    text = json_codec.encode(parts).decode()
    tables = {
        # msgspec's own sort is quadratic on keys that are nearly in order, as a table's often are.
        name: {"entries": dict(sorted(table.entries.items())), **table.model_dump(exclude={"entries"})}
        for name, table in project.tables.items()
        if json_codec.encode(name).decode() in text
    }
    settings = project.settings.model_dump(
        exclude={"connections", "alerts", "retention"}, exclude_defaults=True
    )
    return json_codec.fingerprint([parts, tables, settings])


def last_marks(state: RouteState, scope: str) -> Marks | None:
    position = state.position(scope)
    return Marks(**position.value) if position else None


def next_incremental_run(project: Project, route: Route, state: RouteState) -> str | None:
    if not runs_incrementally(route, project.settings.connections[route.source.connection]):
        return None
    last, zone = last_marks(state, position_scope(project, route)), ZoneInfo(project.settings.timezone)
    if last is None:
        return "reads everything, as no position is stored"
    parts = [f"{name} from {last.reads_from(zone)}" for name in last.dates]
    parts += [f"{name} from {number}" for name, number in last.numbers.items()]
    started = datetime.fromtimestamp(float(last.started_at), zone)
    return f"reads {' and '.join(parts)}" if parts else f"goes on from the run of {started:%Y-%m-%d %H:%M}"
