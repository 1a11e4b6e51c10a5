"""Ties a route's state to its systems and its key, and an incremental position to its configuration."""

from collections.abc import Mapping
from contextlib import suppress
from zoneinfo import ZoneInfo

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.mappings import Row
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import Secrets
from waybill.config.systems import system_named, system_of
from waybill.planning.change_filter import Marks
from waybill.planning.request import runs_incrementally
from waybill.planning.route_plan import RoutePlan
from waybill.planning.user_functions import digest_of_modules
from waybill.state.route_state import RouteState

_OF_STEP = " of the step "


def binding_of(project: Project, route: Route, plan: RoutePlan | None, secrets: Secrets) -> dict[str, str]:
    """A part that cannot be told yet is left out. The first run that knows it fills it in."""
    binding = {"endpoint": (route.source.endpoint or "").partition("?")[0].strip("/")}
    if plan and (key := plan.source.key.fields):
        binding["key"] = ", ".join(key)
    for step in route.steps:  # under other names, its elements would all be created again
        keyed = any(isinstance(row, Row) and row.key for row in step.mappings)
        split = f"{step.for_each} by {'key' if keyed else 'position'}" if step.for_each else "not set"
        binding[f"for_each{_OF_STEP}{step.id}"] = split
    for step, compiled in zip(route.steps, plan.steps, strict=True) if plan else ():
        # At another path, the keys that the target gave would name other records.
        by_key = compiled.update and compiled.update.needs_key and not (step.graphql or compiled.reads)
        if by_key and (compiled.key_in_answer or compiled.finder):
            binding[f"path{_OF_STEP}{step.id}"] = step.path.partition("?")[0].strip("/")
    for part, name in [("source", route.source.connection), ("target", route.target)]:
        with suppress(ConfigError):
            binding[part] = (
                system_of(name, project.settings.connections[name], secrets) if name else "other routes"
            )
    return binding


def binding_conflict(
    route_id: str, state: RouteState, binding: Mapping[str, str], renamed: Mapping[str, str] | None = None
) -> str | None:
    """Why the state does not fit, if it does not. A route or a step that never sent has nothing to lose."""

    def spelt(part: str, value: str) -> str:
        return system_named(value) if part in ("source", "target") else value

    changes = []
    for part, before in sorted(state.binding().items()):
        what, of, step = part.partition(_OF_STEP)
        now = binding.get(what + of + (renamed or {}).get(step, step), before)
        if spelt(part, now) != spelt(part, before) and (not step or step in state.transmitted_steps()):
            changes.append(f"its {part} was {before} and is now {now}")
    if not changes or not state.transmitted_steps():
        return None
    return (
        f'The route "{route_id}" remembers what it sent, but {"; ".join(changes)}.\n'
        f"  The same data under a new name: waybill activate --keep-state {route_id}\n"
        f"  Other data, so send everything:  waybill activate --reset-state {route_id}"
    )


def position_scope(project: Project, route: Route) -> str:
    """Changes with whatever could make an unchanged source record give another document, or any at all."""
    parts = route.model_dump(
        exclude={"name", "target", "time_limit", "triggers"}, exclude_defaults=True, warnings=False
    )
    text = json_codec.encode(parts).decode()
    if '"python":' in text:
        parts["python"] = digest_of_modules(project.folder)
    tables = {
        # msgspec's own sort is quadratic on keys that are nearly in order, as a table's often are.
        name: {"entries": dict(sorted(table.entries.items())), **table.model_dump(exclude={"entries"})}
        for name, table in project.tables.items()
        if json_codec.encode(name).decode() in text
    }
    settings = project.settings.model_dump(
        exclude={"connections", "alerts", "backups", "retention"}, exclude_defaults=True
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
    if last.highest and not parts:
        return "reads everything, as there are only a few records"
    return f"reads {' and '.join(parts)}" if parts else "goes on from where the last scan ended"
