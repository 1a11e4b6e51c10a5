"""The `.waybill` folder's plain files: the lock, the service's address, and the field structures."""

import json
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout
from xxhash import xxh3_64_hexdigest

from waybill.config.errors import RunAborted
from waybill.config.structure import Structure


class StateBusy(RunAborted):
    pass


class ServiceAddress(NamedTuple):
    url: str
    token: str


def state_folder(root: Path) -> Path:
    return root / ".waybill"


def create_state_folder(root: Path) -> Path:
    folder = state_folder(root)
    with file_errors(f"the state folder {folder} cannot be used"):
        folder.mkdir(mode=0o700, exist_ok=True)
        make_private(folder)
        if not (ignore := folder / ".gitignore").exists():
            ignore.write_text("*\n", "utf-8")
    return folder


def earlier_states(folder: Path) -> list[str]:
    """Backups in their default place, and what was set aside."""
    return sorted(str(path) for name in ("backups", "replaced", "reset") for path in folder.glob(f"{name}/*"))


def make_private(path: Path) -> None:
    """Only its owner can, and a mounted volume may have another; then the files in it still are."""
    with suppress(PermissionError):
        if sys.platform != "win32" and (mode := path.stat().st_mode) & 0o077:
            path.chmod(mode & 0o700)


@contextmanager
def file_errors(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunAborted(f"{failure}: {error.strerror}") from None


@contextmanager
def locked(folder: Path, purpose: str, patience: float, on_wait: Callable[[str], None]) -> Iterator[None]:
    """DuckDB allows one process at a time, readers included. The system drops a dead process's lock."""
    lock, note = FileLock(folder / "lock", thread_local=False), folder / "lock.holder"

    def holder() -> str:
        try:
            return note.read_text(encoding="utf-8") or "another process"
        except OSError:
            return "another process"

    def acquired(seconds: float) -> bool:
        with file_errors(f"the state folder {folder} cannot be used"), suppress(Timeout):
            lock.acquire(timeout=seconds)
        return lock.is_locked

    if not acquired(min(patience, 1)):
        on_wait(f"Waiting for {holder()}")
        if not acquired(max(patience - 1, 0)):
            raise StateBusy(f"the state is held by {holder()}; try again when that has ended")
    try:
        who = f"process {os.getpid()} on {socket.gethostname()}, since {time.strftime('%H:%M:%S')}"
        with suppress(OSError):  # on a full disk the state can still be read
            note.write_text(f"{purpose} ({who})", "utf-8")
        yield
    finally:
        with suppress(OSError):
            note.unlink()
        lock.release()


@contextmanager
def announced(root: Path, address: ServiceAddress) -> Iterator[None]:
    """Tells commands in this folder where the service is. The lock beside the note shows that it is alive."""
    note = state_folder(root) / "service.json"
    try:
        with FileLock(state_folder(root) / "service.lock", thread_local=False):
            with file_errors(f"{note} cannot be written"):
                note.touch(0o600)
                note.write_text(json.dumps(address._asdict()), "utf-8")
            yield
    finally:
        with suppress(OSError):  # on Windows, a command may have it open
            note.unlink()


def running_service(root: Path) -> ServiceAddress | None:
    note = state_folder(root) / "service.json"
    with file_errors(f"the state folder {note.parent} cannot be used"):
        try:
            if note.exists():
                with FileLock(state_folder(root) / "service.lock", timeout=0):
                    note.unlink(missing_ok=True)  # left by a service that was killed
        except Timeout:
            with suppress(OSError, ValueError):
                return ServiceAddress(**json.loads(note.read_bytes()))
    return None


class Fetched(msgspec.Struct, frozen=True):
    """In a file of its own, so that `validate` needs neither lock nor network."""

    structure: Structure
    fetched_at: float


def _structure_path(root: Path, system: str) -> Path:
    return state_folder(root) / "structures" / f"{xxh3_64_hexdigest(system.encode())}.msgpack"


def cached_structure(root: Path, system: str) -> Fetched | None:
    try:
        return msgspec.msgpack.decode(_structure_path(root, system).read_bytes(), type=Fetched)
    except (OSError, msgspec.DecodeError):
        return None  # only a cache: the next run fetches it again


def cache_structure(root: Path, system: str, structure: Structure) -> None:
    create_state_folder(root)
    path = _structure_path(root, system)
    with file_errors(f"{path} cannot be written"):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(msgspec.msgpack.encode(Fetched(structure, time.time())))
        partial.replace(path)
