"""Backups: a zip file of DuckDB files that stand for one moment. And the way back from one."""

import json
import os
import re
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import duckdb

from waybill.config.errors import ConfigError, RunAborted, StateDamaged, WaybillError
from waybill.state.database import DuckDB, FileKind
from waybill.state.files import WITNESSES
from waybill.state.folder import file_errors
from waybill.state.store import Store

_MANIFEST = "manifest.json"
_MOST_MANIFEST_BYTES = 10_000_000
_ABANDONED_SECONDS = 86_400
_SPARE_BYTES = 100_000_000
_FILE = re.compile(r"(project|events|routes/\w[\w.-]{0,99})\.duckdb")
# The project's file leaves first and comes last: without it, nothing runs on half a state.
_PARTS = ["project.duckdb", "project.duckdb.wal", "events.duckdb", "events.duckdb.wal", "routes", WITNESSES]


def write_backup(store: Store) -> tuple[Path, dict[str, str]]:
    """Into the state's own `backups` folder. Also gives the files that it lacks, each with the reason."""
    with file_errors("the backup cannot be written"), _workroom(store.folder) as room:
        created_at = time.time()
        names, left_out = store.copy_into(room)
        if reason := left_out.get("project.duckdb"):
            raise RunAborted(f"the backup cannot be written: {reason}")
        partial = room / "partial"
        partial.touch(0o600)
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_MANIFEST, json.dumps({"created_at": created_at, "files": names}))
            for name in names:
                archive.write(room / name, name)
                (room / name).unlink()  # the check needs the room
        _check(partial, room)
        path = store.folder / "backups" / f"waybill-{_stamp(created_at)}{'-incomplete' * bool(left_out)}.zip"
        path.parent.mkdir(mode=0o700, exist_ok=True)
        _publish(partial, path)
    return path, left_out


def require_room(folder: Path) -> None:
    """For a backup that nobody watches, which must not take the room that runs need."""
    with file_errors("the state cannot be measured"):
        files = [*folder.glob("*.duckdb"), *folder.glob("routes/*.duckdb")]
        needed, free = (
            2 * sum(one.stat().st_size for one in files) + _SPARE_BYTES,
            shutil.disk_usage(folder).free,
        )
    if free < needed:
        raise RunAborted(f"it needs {needed / 1e6:,.0f} MB in {folder}, where {free / 1e6:,.0f} MB are free")


def move_backup(path: Path, destination: Path) -> None:
    """It appears whole or not at all, on another file system too."""
    with TemporaryDirectory(prefix=".waybill-", dir=destination.parent) as room:
        _publish(Path(shutil.copy(path, room)), destination)
        path.unlink()


@contextmanager
def unpacked(path: Path, folder: Path) -> Iterator[tuple[Path, float]]:
    """The backup's files in a temporary place within the state's folder, and the time they stand for."""
    with _workroom(folder) as room:
        try:
            with zipfile.ZipFile(path) as archive:
                created_at, names = _checked_manifest(archive)
                if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(room).free:
                    raise ValueError("there is no room to unpack it")
                for name in names:
                    Path(archive.extract(name, room)).chmod(0o600)
        except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise ConfigError(f"{path} cannot be restored: {reason}. Nothing was changed.") from None
        yield room, created_at


@contextmanager
def examined(folder: Path, failure: str, *, checked: bool = False) -> Iterator[Store]:
    """For whoever holds the lock: a state that may be damaged."""
    try:
        with (
            closing(DuckDB(folder / "scratch")) as instance,
            closing(Store(folder, instance, checked=checked)) as store,
        ):
            yield store
    except (WaybillError, duckdb.Error) as error:
        reason = error.damage if isinstance(error, StateDamaged) else error
        raise ConfigError(f"{failure}: {reason}. Nothing was changed.") from None


def as_far_as_readable() -> AbstractContextManager[None]:
    return suppress(WaybillError, duckdb.Error)


def has_state(folder: Path) -> bool:
    return any((folder / name).exists() for name in _PARTS)


def replace_state(folder: Path, new: Path) -> Path | None:
    """The old state is set aside, not deleted; the result says where."""
    aside = folder / "replaced" / _stamp(time.time()) if has_state(folder) else None
    with file_errors("the state cannot be replaced; correct that and restore again"):
        if aside:
            aside.mkdir(parents=True)
            _move(_PARTS, folder, aside)
        _move(_PARTS[::-1], new, folder)
    return aside


def _check(path: Path, room: Path) -> None:
    """Unpacks it as a restore would, which proves its checksums, and opens and reads each file."""
    try:
        with unpacked(path, room) as (folder, _), closing(DuckDB(folder / "scratch")) as instance:
            for file in list(folder.rglob("*.duckdb")):
                kind = cast(FileKind, file.stem) if file.parent == folder else "route"
                with closing(instance.open(file, kind)) as database:
                    database.read_through()
    except WaybillError as error:
        raise RunAborted(f"the new backup failed its check, and was not kept: {error}") from None


def _checked_manifest(archive: zipfile.ZipFile) -> tuple[float, list[str]]:
    names = [name for name in archive.namelist() if name != _MANIFEST]
    if strange := next((name for name in names if not _FILE.fullmatch(name)), None):
        raise ValueError(f"it holds {strange[:100]!r}, which is no part of a backup")
    if _MANIFEST in archive.namelist() and "project.duckdb" in names:
        with archive.open(_MANIFEST) as text:
            manifest = json.loads(text.read(_MOST_MANIFEST_BYTES))
        match manifest:
            case {"created_at": float(created_at), "files": files} if (
                files == names and 0 < created_at < 1e11
            ):
                return created_at, names
    raise ValueError("it is not a complete backup of Waybill")


def _move(names: list[str], source: Path, destination: Path) -> None:
    for name in names:
        if (source / name).exists():
            (source / name).rename(destination / name)


def _publish(partial: Path, path: Path) -> None:
    with partial.open("r+b") as written:
        os.fsync(written.fileno())
    partial.rename(path)


def _stamp(moment: float) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(moment))}-{int(moment % 1 * 1000):03}"


@contextmanager
def _workroom(folder: Path) -> Iterator[Path]:
    for other in folder.glob("partial-*"):  # left by a process that was killed
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(other)
    with TemporaryDirectory(prefix="partial-", dir=folder) as room:
        yield Path(room)
