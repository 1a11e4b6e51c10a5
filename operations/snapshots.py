"""Lists and compares snapshots, and goes back to one."""

import difflib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from waybill.config.errors import ConfigError
from waybill.config.project import SETTINGS_FILE, Project
from waybill.engine.active import checked_draft
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.operations.activation import Activation, StateDecisions, make_active
from waybill.operations.snapshots_files import files_of, shown
from waybill.state.store import Snapshot

_CONTEXT_LINES = 3


@dataclass(frozen=True)
class SnapshotEntry:
    id: int
    created_at: datetime
    active: bool
    changed_files: list[str]  # against the snapshot with the number before


@dataclass(frozen=True)
class FileChange:
    file: str
    change: Literal["added", "changed", "removed"]
    lines: list[str]  # of a unified diff; none if only a secret or a line's end differs


@dataclass(frozen=True)
class Comparison:
    old: int | None  # None: nothing is active yet
    new: int | None  # None: the draft
    files: list[FileChange]


@operation("configuration", "read")
def snapshots(engine: Engine, limit: int) -> list[SnapshotEntry]:
    """The newest first."""
    store, entries = engine.store, []
    last, active = store.snapshot_count(), store.active_snapshot_id()
    before = _files(engine, last - limit if last > limit else None)
    for number in range(max(last - limit, 0) + 1, last + 1):
        snapshot = store.snapshot(number)
        files, created_at = files_of(snapshot.content), datetime.fromtimestamp(snapshot.created_at, UTC)
        entries.append(SnapshotEntry(number, created_at, number == active, _differing(before, files)))
        before = files
    return entries[::-1]


@operation("configuration", "read")
def snapshot_files(engine: Engine, number: int) -> dict[str, str]:
    return {name: shown(name, file) for name, file in _files(engine, number).items()}


@operation("configuration", "read")
def diff(engine: Engine, old: int | None, new: int | None) -> Comparison:
    """By default, from the active snapshot to the draft."""
    old = engine.store.active_snapshot_id() if old is None else old
    before = _files(engine, old)
    after = files_of(checked_draft(engine.root).content()) if new is None else _files(engine, new)
    return Comparison(old, new, [_change(name, before, after) for name in _differing(before, after)])


@operation("configuration", "full")
def rollback(engine: Engine, number: int | None, decisions: StateDecisions) -> Activation:
    """The files stay as they are. Without a number: the snapshot that the active one replaced."""
    number = engine.store.predecessor(engine.active.snapshot.id) if number is None else number
    if number is None:
        raise ConfigError("the active snapshot is the first, so there is none to go back to")
    snapshot = _snapshot(engine, number)
    try:
        return make_active(engine, Project.from_content(engine.root, snapshot.content), decisions, number)
    except ConfigError as error:
        advice = error.summary.replace("waybill activate", f"waybill rollback {number}")
        raise ConfigError(advice.replace("the draft", f"snapshot {number}"), error.findings) from None


def _snapshot(engine: Engine, number: int) -> Snapshot:
    if not 1 <= number <= engine.store.snapshot_count():
        raise ConfigError(f"there is no snapshot {number}; see `waybill snapshots`")
    return engine.store.snapshot(number)


def _files(engine: Engine, number: int | None) -> dict[str, Any]:
    return {} if number is None else files_of(_snapshot(engine, number).content)


def _differing(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    # As text, because 1.10 equals 1.1 and true equals 1, though a target is sent something else.
    return [name for name in sorted(before | after) if repr(before.get(name)) != repr(after.get(name))]


def _change(name: str, before: dict[str, Any], after: dict[str, Any]) -> FileChange:
    old, new = (shown(name, files[name]).splitlines() if name in files else [] for files in (before, after))
    context = len(old) if name == SETTINGS_FILE else _CONTEXT_LINES  # to see which connection it is
    lines = list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:]
    return FileChange(
        name, "removed" if name not in after else "changed" if name in before else "added", lines
    )
