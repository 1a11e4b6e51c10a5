"""`recover`: goes on with a state that is damaged, out of date or a copy, without creating anything twice."""

import time
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from waybill.config.errors import ConfigError, StateDamaged
from waybill.config.project import Project
from waybill.engine.engine import Engine
from waybill.operations.access import Access
from waybill.operations.restore import distrust, held_alone, pause
from waybill.state.backup import has_state
from waybill.state.database import DuckDB
from waybill.state.files import StateFile, stored_routes
from waybill.state.store import Store


@dataclass(frozen=True)
class RecoverReport:
    incomplete: list[str]  # files that are kept, though they lack their newest part
    lost: list[str]  # files that were missing or unreadable, and start empty
    was_a_copy: bool
    routes: list[str]  # paused and marked, as after a restore


def recover(access: Access, *, moved: bool, outdated: bool) -> RecoverReport:
    """An interrupted one leaves the state refused as before, and can be repeated."""
    if moved and outdated:
        raise ConfigError("a state was either moved whole or is out of date")
    with held_alone(access, "recover") as folder, closing(DuckDB(folder / "scratch")) as instance:
        if not has_state(folder):
            raise ConfigError("there is no state here; go back to a backup with `waybill restore FILE`")
        incomplete, lost = _set_aside_the_unreadable(folder, instance)
        damaged = {*incomplete, *lost}
        if was_a_copy := "project" not in damaged:
            with closing(Store(folder, instance)) as store:
                was_a_copy = store.copied is not None
        with closing(Store(folder, instance, checked=False)) as store:
            engine = Engine(access.root, store)
            routes = {name.removeprefix("routes/") for name in damaged if "/" in name}
            if outdated or "project" in damaged or (was_a_copy and not moved):
                routes |= {*stored_routes(folder), *Project.read(access.root).route_files}
                routes |= set(engine.active.project.route_files if store.active_snapshot_id() else ())
            routes = _with_suppliers(engine, routes)
            for route_id in sorted(routes):
                known_until = store.history(route_id).last_activity() or time.time()
                pause(store, route_id, "its state was recovered, and may lack what was sent last")
                distrust(store.route(route_id), known_until)
            if "project" in damaged:  # it may no longer know that one was revoked
                store.tokens.keep_only([])
            store.accept()
    return RecoverReport(incomplete, lost, was_a_copy, sorted(routes))


def _set_aside_the_unreadable(folder: Path, instance: DuckDB) -> tuple[list[str], list[str]]:
    """Gives the incomplete and the lost files. A failure such as a full disk is raised instead."""
    incomplete, lost = [], []
    for name in ["project", "events", *(f"routes/{one}" for one in stored_routes(folder))]:
        file = StateFile(folder, name)
        if not (name == "project" or file.is_expected()):
            continue
        if not (readable := _is_readable(file, instance)):  # the damage may be in its newest part alone
            file.set_aside(folder / "replaced", only_log=True)
        if not (readable or _is_readable(file, instance)):
            file.set_aside(folder / "replaced")
            lost.append(name)
            continue
        try:
            file.open(instance).close()
        except StateDamaged:
            incomplete.append(name)
    return incomplete, lost


def _is_readable(file: StateFile, instance: DuckDB) -> bool:
    if file.path.exists():
        with suppress(StateDamaged), closing(file.open_unchecked(instance)) as database:
            database.read_through()
            return True
    return False


def _with_suppliers(engine: Engine, routes: Collection[str]) -> set[str]:
    """A dispatch route must hand over again what the route behind it has lost."""
    active = engine.active.routes() if engine.store.active_snapshot_id() else {}
    suppliers = {name for name, route in active.items() if not set(route.supplied_routes).isdisjoint(routes)}
    return _with_suppliers(engine, {*routes, *suppliers}) if suppliers - set(routes) else set(routes)
