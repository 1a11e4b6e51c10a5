"""Field structures as last fetched. Plain files, so that `validate` needs neither lock nor network."""

import time
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from waybill.config.structure import Structure
from waybill.state.folder import create_state_folder, state_folder


class Fetched(msgspec.Struct, frozen=True):
    structure: Structure
    fetched_at: float


def _path(root: Path, system: str) -> Path:
    return state_folder(root) / "structures" / f"{xxh3_64_hexdigest(system.encode())}.msgpack"


def cached_structure(root: Path, system: str) -> Fetched | None:
    try:
        return msgspec.msgpack.decode(_path(root, system).read_bytes(), type=Fetched)
    except (OSError, msgspec.DecodeError):
        return None  # only a cache: the next run fetches it again


def cache_structure(root: Path, system: str, structure: Structure) -> None:
    create_state_folder(root)
    path = _path(root, system)
    path.parent.mkdir(exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(msgspec.msgpack.encode(Fetched(structure, time.time())))
    partial.replace(path)
