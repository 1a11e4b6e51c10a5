"""Switches: a route's automation, a connection, and a cleanup that waits."""

from dataclasses import replace

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion
from waybill.state.rows import ConnectionHold
from waybill.tasks.operating.desk import Desk, operation
from waybill.tasks.operating.reports import RunReport, run_report
from waybill.tasks.running import holds


@operation("execution", "full")
def switch(desk: Desk, name: str, on: bool) -> str:
    """Returns "route" or "connection", whichever the name stands for."""
    project, (kind, _, bare) = desk.active.project, name.rpartition(":")
    is_route = bare in project.route_files and kind in ("", "route")
    is_connection = bare in project.settings.connections and kind in ("", "connection")
    if is_route and is_connection:
        raise ConfigError(
            f'"{name}" is both a route and a connection; write route:{name} or connection:{name}'
        )
    if is_route:
        desk.store.switches.automate(bare, on)
    elif not is_connection:
        known = [*project.route_files, *project.settings.connections]
        raise ConfigError(f'no route or connection "{name}"; {suggestion(bare, known)}')
    elif on:
        desk.store.switches.hold(bare, None)
    else:
        holds.pause(desk.store.switches, bare)
    return "route" if is_route else "connection"


@operation("execution", "full")
def discard_cleanup(desk: Desk, route_id: str) -> RunReport:
    desk.active.route(route_id)
    ledger = desk.store.ledger(route_id, create=False)
    if not (suspension := ledger.dropouts.suspension()):
        raise ConfigError(f'"{route_id}" has no suspended cleanup')
    declined = replace(desk.store.history(route_id).run(suspension.run_id), status="cleanup_declined")
    ledger.dropouts.suspend(None)
    ledger.save_run(declined)
    return run_report(route_id, declined)


@operation("configuration", "read")
def connection_holds(desk: Desk) -> dict[str, ConnectionHold]:
    return desk.store.switches.holds()


@operation("execution", "read")
def may_start_by_itself(desk: Desk, route_id: str) -> bool:
    """A paused or blocked connection overrides the automation switch."""
    switches, active = desk.store.switches, desk.active
    if route_id not in switches.automated() or route_id not in active.project.route_files:
        return False
    return not switches.holds().keys() & active.route(route_id).connections
