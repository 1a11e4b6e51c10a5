"""`backup`, which works beside runs."""

from dataclasses import dataclass, replace
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.engine.engine import Engine
from waybill.operations.access import Access, operation
from waybill.state import backup as archives
from waybill.state.folder import file_errors, running_service


@dataclass(frozen=True)
class BackupReport:
    path: str
    bytes: int
    left_out: dict[str, str]  # the files that could not be copied, each with the reason


@operation("configuration", "full")
def backup(engine: Engine) -> BackupReport:
    """It takes no path, so that a token cannot choose where the service writes."""
    engine.active  # noqa: B018  (says so if nothing is active yet)
    path, left_out = archives.write_backup(engine.store)
    return BackupReport(str(path), path.stat().st_size, left_out)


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
    with file_errors(f"the backup is in {path}, but cannot be moved to {destination}"):
        archives.move_backup(path, destination)
    return replace(report, path=str(destination))
