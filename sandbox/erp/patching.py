"""Where the members of a collection land in a PATCH."""

from typing import NamedTuple

from waybill.sandbox.erp.model import Structure
from waybill.sandbox.wire import Record

_ASSIGNED_NUMBERS = {"LineNum", "RowNum", "InternalCode"}


class Member(NamedTuple):
    old: Record  # empty for a new member
    change: Record


def patched_members(
    structure: Structure, stored: list[Record], sent: list[Record], *, replace: bool
) -> list[Member]:
    """Members that are identified in full change, the others are appended; `replace` drops the rest."""
    targets = [_position(structure, stored, change) for change in sent]
    if structure.key == ("LineNum",) and not replace and len(set(targets) - {None}) < len(stored):
        # Reported from a live server: unless all old lines are listed, new ones overwrite them by position.
        targets = [
            position if change.get("LineNum") is None and position < len(stored) else target
            for position, (change, target) in enumerate(zip(sent, targets, strict=True))
        ]
    changes: dict[int, Record] = {}
    appended = []
    for change, target in zip(sent, targets, strict=True):
        values = {name: value for name, value in change.items() if name not in _ASSIGNED_NUMBERS}
        if target is None:
            appended.append(Member({}, values))
        else:
            changes[target] = changes.get(target, {}) | values
    kept = [position for position in range(len(stored)) if position in changes or not replace]
    return [Member(stored[position], changes.get(position, {})) for position in kept] + appended


def _position(structure: Structure, stored: list[Record], change: Record) -> int | None:
    for position, member in enumerate(stored):
        if all(name in change and change[name] == member[name] for name in structure.key):
            return position
    return None
