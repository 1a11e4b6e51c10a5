"""Switches: a route's automation, and a connection."""

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.state.rows import ConnectionHold


@operation("execution", "full")
def switch(engine: Engine, name: str, on: bool) -> str:
    """Returns "route" or "connection", whichever the name stands for."""
    project, (kind, _, bare) = engine.active.project, name.rpartition(":")
    is_route = bare in project.route_files and kind in ("", "route")
    is_connection = bare in project.settings.connections and kind in ("", "connection")
    if is_route and is_connection:
        raise ConfigError(
            f'"{name}" is both a route and a connection; write route:{name} or connection:{name}'
        )
    if is_route:
        engine.store.switches.automate(bare, on)
    elif not is_connection:
        known = [*project.route_files, *project.settings.connections]
        raise ConfigError(f'no route or connection "{name}"; {suggestion(bare, known)}')
    elif on:
        engine.store.switches.hold(bare, None)
    else:
        engine.store.switches.pause(bare)
    return "route" if is_route else "connection"


@operation("configuration", "read")
def connection_holds(engine: Engine) -> dict[str, ConnectionHold]:
    return engine.store.switches.holds()


@operation("execution", "read")
def may_start_by_itself(engine: Engine, route_id: str) -> bool:
    return engine.may_start_by_itself(route_id)
