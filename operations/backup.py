"""`backup`, which works beside runs, and `restore`, which needs the state to itself."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.engine.engine import Engine
from waybill.operations.access import Access, lock_patience, operation
from waybill.state import backup as archives
from waybill.state.backup_mark import Restored
from waybill.state.folder import create_state_folder, locked, running_service
from waybill.state.salvage import salvage
from waybill.state.store import Store, stored_routes


@dataclass(frozen=True)
class BackupReport:
    path: str
    bytes: int


@dataclass(frozen=True)
class RestoreReport:
    backup_at: datetime
    snapshot: int
    routes: list[str]  # paused and marked
    set_aside: str | None


@operation("configuration", "full")
def backup(engine: Engine) -> BackupReport:
    """It takes no path, so that a token cannot choose where the service writes."""
    engine.active  # noqa: B018  (says so if nothing is active yet)
    path = archives.write_backup(engine.store)
    return BackupReport(str(path), path.stat().st_size)


def back_up_to(access: Access, destination: Path | None) -> BackupReport:
    """The caller moves the file, with the caller's own rights."""
    if destination is None:
        return access.call(backup)
    if access.service() != running_service(access.root):
        raise ConfigError("through WAYBILL_URL a backup stays on the service's machine; name no file")
    if destination.is_file() or not destination.parent.is_dir():
        raise ConfigError(f"{destination} exists already, or its folder does not; name another file")
    report = access.call(backup)
    path = Path(report.path)
    destination = destination / path.name if destination.is_dir() else destination
    archives.move_backup(path, destination)
    return replace(report, path=str(destination))


def restore(access: Access, path: Path, *, force: bool) -> RestoreReport:
    if service := access.service():
        raise ConfigError(f"this project is served at {service.url}; stop the service, and restore there")
    folder = create_state_folder(access.root)
    with (
        locked(folder, "a restore", lock_patience(), access.notice),
        archives.unpacked(path, folder) as (new, created_at),
    ):
        # A route that came after the backup has no state in it, and would create everything again.
        later_routes = {*Project.read(access.root).route_files, *stored_routes(folder)}
        with archives.examined(new, f"{path} cannot be restored") as store:
            active = Engine(access.root, store).active
            routes = sorted({*active.project.route_files, *stored_routes(new), *later_routes})
            _pause_and_mark(store, routes, created_at)
        if archives.has_state(folder):
            if not force:
                _refuse_over_newer_state(folder, created_at)
            with archives.examined(new, f"{path} cannot be restored") as store:
                salvage(folder, store, routes, created_at)
        aside = archives.replace_state(folder, new)
    return RestoreReport(
        datetime.fromtimestamp(created_at, UTC), active.snapshot.id, routes, str(aside) if aside else None
    )


@operation("execution", "full")
def lift_restore_mark(engine: Engine, route_id: str) -> None:
    """Cases that the mark has opened stay open."""
    engine.active.route(route_id)
    mark = engine.store.route(route_id, create=False).restore_mark
    if not mark.read():
        raise ConfigError(f'"{route_id}" is not marked as restored')
    for name in _with_feeders(engine, route_id):
        if engine.store.route(name, create=False).inbox.count():
            raise ConfigError(
                f'"{name}" has messages waiting, which may have gone out before; first: waybill run {name}'
            )
    mark.set(None)


def _with_feeders(engine: Engine, route_id: str) -> list[str]:
    """The route, and all whose messages can reach it."""
    routes, names = engine.active.routes(), [route_id]
    for name in names:
        names += [other for other in routes if other not in names and name in routes[other].supplied_routes]
    return names


def _pause_and_mark(store: Store, routes: list[str], created_at: float) -> None:
    reason = f"the state was restored from the backup of {_in_utc(created_at)}"
    for route_id in routes:
        store.switches.automate(route_id, False, reason)
        state = store.route(route_id)
        state.restore_mark.set(Restored(created_at, state.next_run_id()))
        # So that a run takes them up under the mark, while events still wait for `resume`.
        state.inbox.receive(store.events.messages(route_id))


def _refuse_over_newer_state(folder: Path, created_at: float) -> None:
    anyway = "to set it aside and restore anyway, add --force"
    with archives.examined(folder, f"the present state cannot be read ({anyway})") as store:
        last_activity = store.last_activity()
    if last_activity > created_at:
        raise ConfigError(
            f"the present state, of {_in_utc(last_activity)}, is newer than the backup of "
            f"{_in_utc(created_at)}; {anyway}"
        )


def _in_utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"
