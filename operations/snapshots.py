"""Lists, shows and compares snapshots, and goes back to one. What is shown holds no secret."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal

import yaml

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Place
from waybill.config.project import SETTINGS_FILE, Project
from waybill.config.secrets import REFERENCE, is_secret_header
from waybill.config.systems import without_secret_segments
from waybill.config.variables import VARIABLES_FILE
from waybill.config.yaml_file import parse_yaml
from waybill.engine.active import checked_draft
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.operations.activation import Activation, StateDecisions, make_active
from waybill.state.store import Snapshot

_CONTEXT_LINES = 3
_HIDDEN = "<hidden>"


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
        files, created_at = _files_of(snapshot.content), datetime.fromtimestamp(snapshot.created_at, UTC)
        entries.append(SnapshotEntry(number, created_at, number == active, _differing(before, files)))
        before = files
    return entries[::-1]


@operation("configuration", "read")
def snapshot_files(engine: Engine, number: int) -> dict[str, str]:
    return {name: _shown(name, file) for name, file in _files(engine, number).items()}


@operation("configuration", "read")
def snapshot_content(engine: Engine, number: int | None) -> str:
    """Of the active one by default."""
    return (engine.active.snapshot if number is None else _snapshot(engine, number)).content


@operation("configuration", "read")
def diff(engine: Engine, old: int | None, new: int | None) -> Comparison:
    """By default, from the active snapshot to the draft."""
    old = engine.store.active_snapshot_id() if old is None else old
    before = _files(engine, old)
    after = _files_of(checked_draft(engine.root).content()) if new is None else _files(engine, new)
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
    return {} if number is None else _files_of(_snapshot(engine, number).content)


def _differing(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    # As text, because 1.10 equals 1.1 and true equals 1, though a target is sent something else.
    return [name for name in sorted(before | after) if repr(before.get(name)) != repr(after.get(name))]


def _change(name: str, before: dict[str, Any], after: dict[str, Any]) -> FileChange:
    old, new = (_shown(name, files[name]).splitlines() if name in files else [] for files in (before, after))
    context = len(old) if name == SETTINGS_FILE else _CONTEXT_LINES  # to see which connection it is
    lines = list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:]
    return FileChange(
        name, "removed" if name not in after else "changed" if name in before else "added", lines
    )


class _Dumper(yaml.CSafeDumper):
    pass


_Dumper.add_representer(
    Decimal, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", f"{number:f}")
)


def _files_of(content: str) -> dict[str, Any]:
    """By file name: a route's text, or the data of the settings or of a table."""
    data = json_codec.decode(content)
    tables = {f"tables/{name}.yaml": table for name, table in data["tables"].items()}
    variables = {VARIABLES_FILE: data["variables"]} if "variables" in data else {}
    return {SETTINGS_FILE: data["settings"], **dict(data["routes"].values()), **tables, **variables}


def _shown(name: str, file: Any) -> str:
    if isinstance(file, str):
        return _without_secret_headers(name, file)
    data = _without_secret_urls(file) if name == SETTINGS_FILE else file
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


def _without_secret_urls(settings: dict[str, Any]) -> dict[str, Any]:
    """A snapshot holds none of a connection's other secrets."""
    connections = {
        name: one if REFERENCE.search(one["url"]) else one | {"url": without_secret_segments(one["url"])}
        for name, one in settings.get("connections", {}).items()
    }
    return settings | {"connections": connections}


def _without_secret_headers(name: str, text: str) -> str:
    place = Place(name)
    if not (parsed := parse_yaml(text, place, all_text=True)):
        raise ConfigError("the draft has mistakes", place.findings)
    for secret in sorted(set(_secret_header_values(parsed.document)), key=len, reverse=True):
        # A value that is written with escapes or over several lines cannot be cut out.
        text = text.replace(secret, _HIDDEN) if secret in text else f"# {_HIDDEN}: a header holds a secret\n"
    return text


def _secret_header_values(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and isinstance(headers := data.get("headers"), dict):
        for name, value in headers.items():
            if is_secret_header(name) and isinstance(value, str) and value and "{{" not in value:
                yield value
    for part in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _secret_header_values(part)
