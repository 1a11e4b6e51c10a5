"""Ties a route's state to the systems and the key that it describes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from waybill.config.errors import ConfigError
from waybill.config.mappings import Row
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import Secrets
from waybill.config.systems import system_named, system_of
from waybill.state.route_state import RouteState


def binding_of(project: Project, route: Route, key: Sequence[str], secrets: Secrets) -> dict[str, str]:
    """A part that cannot be told yet is left out. The first run that knows it fills it in."""
    binding = {"endpoint": (route.source.endpoint or "").partition("?")[0].strip("/")}
    if key:
        binding["key"] = ", ".join(key)
    for step in route.steps:  # under other names, its elements would all be created again
        keyed = any(isinstance(row, Row) and row.key for row in step.mappings)
        split = f"{step.for_each} by {'key' if keyed else 'position'}" if step.for_each else "not set"
        binding[f"for_each of the step {step.id}"] = split
    for part, name in [("source", route.source.connection), ("target", route.target)]:
        with suppress(ConfigError):
            binding[part] = (
                system_of(name, project.settings.connections[name], secrets) if name else "other routes"
            )
    return binding


def binding_conflict(route_id: str, state: RouteState, binding: Mapping[str, str]) -> str | None:
    """Why the state does not fit, if it does not. A route that never sent anything has nothing to lose."""

    def spelt(part: str, value: str) -> str:
        return system_named(value) if part in ("source", "target") else value

    changes = [
        f"its {part} was {before} and is now {binding[part]}"
        for part, before in sorted(state.binding().items())
        if spelt(part, binding.get(part, before)) != spelt(part, before)
    ]
    if not changes or not state.transmitted_steps():
        return None
    return (
        f'The route "{route_id}" remembers what it sent, but {"; ".join(changes)}.\n'
        f"  The same data under a new name: waybill activate --keep-state {route_id}\n"
        f"  Other data, so send everything:  waybill activate --reset-state {route_id}"
    )
