"""Backs up on a schedule, and removes the old backups that it has made itself."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from waybill.config.errors import RunAborted, WaybillError
from waybill.config.settings import Backups
from waybill.engine.engine import Engine
from waybill.state import backup as archives
from waybill.state.folder import file_errors
from waybill.state.scheduled_backups import ScheduledBackup

log = logging.getLogger("waybill")

_HOUR, _DAY = 3600, 86_400
_LEAST_KEPT = 3  # or the first backup after a long stop would replace all that are known to be good


def back_up_if_due(engine: Engine) -> None:
    """A failure is stored, and is an incident until a backup is whole again."""
    settings, record, now = (
        engine.active.project.settings.backups,
        engine.store.scheduled_backups,
        time.time(),
    )
    earlier = record.all()
    if not _is_due(engine, settings, earlier[0] if earlier else None, now):
        return
    try:
        new = _back_up(engine, settings, now)
        log.info("The state is backed up in %s.", new.path)
    except WaybillError as error:
        new = ScheduledBackup(now, None, 0, [], str(error))
    backups = [new, *(one for one in earlier if one.path)]
    record.replace(backups)
    if new.path:
        removed = [one for one in _expired(engine.root, backups, settings, now) if _remove(engine.root, one)]
        record.replace([one for one in backups if one not in removed])


def _is_due(engine: Engine, settings: Backups, last: ScheduledBackup | None, now: float) -> bool:
    """The first one, and the next after a failure, come within an hour. An activation may have mended it."""
    if settings.every_hours is None or engine.store.copied:  # a copy would remove the original's files
        return False
    if last and last.failure and last.made_at < engine.active.snapshot.created_at <= now:
        return True
    gap = settings.every_hours * _HOUR
    since = last.made_at if last else engine.store.snapshot(1).created_at
    # The clock may have been set back.
    return abs(now - since) >= (gap if last and not last.failure else min(gap, _HOUR))


def _back_up(engine: Engine, settings: Backups, now: float) -> ScheduledBackup:
    # It is never made: a share that is not mounted would turn into a folder on this disk.
    if settings.folder and not os.path.isdir(engine.root / settings.folder):  # noqa: PTH112  (never raises)
        raise RunAborted(f"the folder {settings.folder} does not exist, or cannot be reached")
    archives.require_room(engine.store.folder)
    file, left_out = archives.write_backup(engine.store)
    path, size = file.relative_to(engine.root), file.stat().st_size
    if settings.folder:
        path = Path(settings.folder, file.name)
        try:
            with file_errors(f"it cannot be put into {settings.folder}"):
                archives.move_backup(file, engine.root / path)
        finally:
            file.unlink(missing_ok=True)  # each failed try would leave another
    failure = "; ".join(f"it lacks {name}: {reason}" for name, reason in left_out.items())
    return ScheduledBackup(now, str(path), size, list(left_out), failure or None)


def _expired(
    root: Path, backups: Sequence[ScheduledBackup], settings: Backups, now: float
) -> Iterator[ScheduledBackup]:
    """An incomplete one is kept only for as long as it has the newest copy of one of the state's files."""
    whole, lacking = 0, None
    for one in backups:
        is_old = now - one.made_at > settings.keep_days * _DAY
        if not _is_there(root, one):
            if is_old:
                yield one
            continue
        has_newest_copy = lacking is None or bool(lacking - set(one.lacks))
        lacking = set(one.lacks) if lacking is None else lacking & set(one.lacks)
        whole += not one.lacks
        if not has_newest_copy and (one.lacks or (is_old and whole > _LEAST_KEPT)):
            yield one


def _is_there(root: Path, backup: ScheduledBackup) -> bool:
    """Another file under its name is not ours."""
    try:
        return (root / str(backup.path)).lstat().st_size == backup.bytes
    except OSError:
        return False


def _remove(root: Path, backup: ScheduledBackup) -> bool:
    try:
        if _is_there(root, backup):
            (root / str(backup.path)).unlink()
    except OSError as error:
        log.warning("The old backup %s cannot be removed: %s", backup.path, error.strerror)
        return False
    return True
