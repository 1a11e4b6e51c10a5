"""The `.waybill` folder's plain files: the lock, the service's address, and the field structures."""

import json
import os
import socket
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
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if not (ignore := folder / ".gitignore").exists():
            ignore.write_text("*\n")
    except OSError as error:
        raise RunAborted(f"the state folder {folder} cannot be used: {error.strerror}") from None
    return folder


@contextmanager
def locked(folder: Path, purpose: str, patience: float, on_wait: Callable[[str], None]) -> Iterator[None]:
    """DuckDB allows one process at a time, readers included. The system drops a dead process's lock."""
    lock, note = FileLock(folder / "lock", thread_local=False), folder / "lock.holder"

    def holder() -> str:
        try:
            return note.read_text(encoding="utf-8") or "another process"
        except OSError:
            return "another process"

    try:
        lock.acquire(timeout=min(patience, 1))
    except Timeout:
        on_wait(f"Waiting for {holder()}")
        try:
            lock.acquire(timeout=max(patience - 1, 0))
        except Timeout:
            raise StateBusy(f"the state is held by {holder()}; try again when that has ended") from None
    try:
        since = time.strftime("%H:%M:%S")
        note.write_text(
            f"{purpose} (process {os.getpid()} on {socket.gethostname()}, since {since})", "utf-8"
        )
        yield
    finally:
        note.unlink(missing_ok=True)
        lock.release()


@contextmanager
def announced(root: Path, address: ServiceAddress) -> Iterator[None]:
    """Tells commands in this folder where the service is. The lock beside the note shows that it is alive."""
    note = state_folder(root) / "service.json"
    try:
        with FileLock(state_folder(root) / "service.lock", thread_local=False):
            note.write_text(json.dumps(address._asdict()))
            note.chmod(0o600)
            yield
    finally:
        note.unlink(missing_ok=True)


def running_service(root: Path) -> ServiceAddress | None:
    note = state_folder(root) / "service.json"
    try:
        if note.exists():
            with FileLock(state_folder(root) / "service.lock", timeout=0):
                note.unlink(missing_ok=True)  # left by a service that was killed
    except Timeout:
        with suppress(OSError, ValueError):
            return ServiceAddress(**json.loads(note.read_text()))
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
    path.parent.mkdir(exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(msgspec.msgpack.encode(Fetched(structure, time.time())))
    partial.replace(path)
