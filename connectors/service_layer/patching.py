"""Builds a PATCH from three versions of a record: ours now, ours as last sent, and the server's.

Only what we changed is sent, so other people's edits stay. Rows are addressed the way the server
needs: a line without LineNum can overwrite another, and an address without RowNum is added again.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from waybill.config import json_codec
from waybill.config.errors import NeedsReview, RecordConflict
from waybill.connectors.protocols import Change

Document = dict[str, Any]


class _Rows(NamedTuple):
    identity: tuple[str, ...]  # tells which of the server's rows one of ours is; nothing: its position
    address: tuple[str, ...]  # tells the server which row is meant
    are_lines: bool = False


_KNOWN_ROWS = {
    "BPAddresses": _Rows(("AddressName", "AddressType"), ("BPCode", "AddressName", "AddressType", "RowNum")),
    "ContactEmployees": _Rows(("Name",), ("InternalCode",)),
    "ItemPrices": _Rows(("PriceList",), ("PriceList",)),
    "ItemWarehouseInfoCollection": _Rows(("WarehouseCode",), ("WarehouseCode",)),
}
_NEVER: Any = object()
_REMOVED = "was removed in the target, and we have changed it"
_LINE_NUMBERS = ("LineNum", "LineNumber", "LineId", "LineID")
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(T00:00:00Z)?")
_ROUNDING = Decimal("0.005")  # the ERP rounds what it is sent to the company's decimal places


def patch_for(change: Change, theirs: Document) -> Document:
    """Raises NeedsReview, or else a RecordConflict with every field in conflict."""
    ours = {
        name: value for name, value in json_codec.decode(change.body).items() if name not in change.key_fields
    }
    merge = _Merge(change)
    patch = merge.fields(ours, change.earlier, theirs, "")
    if merge.undecided:
        raise RecordConflict("; ".join(merge.reasons), merge.conflicts)
    if not change.force:
        return patch
    same = {name: value for name, value in ours.items() if value == theirs.get(name)}
    return {name: value for name, value in same.items() if not isinstance(value, list)} | patch


class _Merge:
    """`sent` holds the confirmed version first, then any that may have arrived."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._decided = (change.keep and change.conflicts) or {}
        self.conflicts: Document = {}  # also those that are decided, as the next decision replaces this one
        self.reasons: list[str] = []
        self.undecided = False

    def fields(self, ours: Document, sent: Sequence[Any], theirs: Document, at: str) -> Document:
        patch: Document = {}
        for name, value in ours.items():
            before = [one.get(name, _NEVER) if isinstance(one, dict) else _NEVER for one in sent]
            current, where = theirs.get(name), f"{at}{name}"
            if isinstance(value, list):
                rows = self._rows(name, value, before, current or [], where)
                patch |= {name: rows} if rows else {}
            elif isinstance(value, dict):
                inner = self.fields(value, before, current or {}, f"{where}.")
                patch |= {name: inner} if inner else {}
            elif self._is_due(value, before, current, where):
                patch[name] = value
        return patch

    def _is_due(self, value: Any, before: list[Any], current: Any, where: str) -> bool:
        if _same(value, current):
            return False
        if not before or before[0] is _NEVER:
            return True
        before = [one for one in before if one is not _NEVER]
        if all(_same(value, one) for one in before):
            return False  # only they changed it
        if any(_same(one, current, _ROUNDING) for one in before):
            return True
        what = f'was changed in the target to "{current}" since we sent "{before[0]}"'
        return self._ours_wins(where, current, f'{what}, and we now have "{value}"')

    def _ours_wins(self, where: str, current: Any, what: str) -> bool:
        """Notes a conflict. A decision holds only for the value that the person saw."""
        self.conflicts[where] = current
        self.reasons.append(f"{where} {what}")
        self.undecided |= self._decided.get(where, _NEVER) != current
        return self._change.keep == "ours"

    def _rows(self, name: str, ours: list[Any], sent: list[Any], theirs: list[Any], where: str) -> list[Any]:
        sent = [rows if isinstance(rows, list) else [] for rows in sent]
        if not theirs and not (sent and sent[0]):
            return ours
        kind = _kind_of(name, [*theirs, *ours])
        if kind is None:
            if (sent and all(rows == ours for rows in sent)) or _holds(theirs, ours):
                return []
            if not theirs:
                return ours if self._ours_wins(where, None, _REMOVED) else []
            raise NeedsReview(
                f"{where} has changed, but its rows cannot be told apart; "
                "change them in the ERP, and the rest is then updated"
            )
        earlier = [_pairs(kind, ours, rows) for rows in sent]
        matches = _pairs(kind, ours, theirs)
        if sent and _pairs(kind, _unpaired(sent[0], earlier[0]), _unpaired(theirs, matches)):
            fix = "remove it in the ERP, and the rest is then updated"
            raise NeedsReview(f"a row has gone from {where}; {fix}")
        changed, added = {}, []
        for index, row in enumerate(ours):
            before = [
                rows[pairs[index]] if index in pairs else None
                for rows, pairs in zip(sent, earlier, strict=True)
            ]
            is_new, here = not (earlier and index in earlier[0]), f"{where}[{index}]"
            if index in matches:
                changed[matches[index]] = self.fields(row, before, theirs[matches[index]], f"{here}.")
            elif is_new or (row != before[0] and self._ours_wins(here, None, _REMOVED)):
                numbers = kind.address if kind.are_lines else ()
                added.append({field: value for field, value in row.items() if field not in numbers})
        listed = [
            {field: row.get(field) for field in kind.address} | changed.get(index, {})
            for index, row in enumerate(theirs)
            if changed.get(index) or kind.are_lines  # new lines would overwrite old ones that are not named
        ]
        return listed + added if added or any(changed.values()) else []


def _holds(theirs: Any, ours: Any) -> bool:
    """Whether they have all of our values, row by row."""
    if isinstance(ours, list):
        return isinstance(theirs, list) and len(theirs) == len(ours) and all(map(_holds, theirs, ours))
    if isinstance(ours, dict):
        return isinstance(theirs, dict) and all(_holds(theirs.get(name), ours[name]) for name in ours)
    return _same(ours, theirs, _ROUNDING)


def _unpaired(rows: list[Any], pairs: dict[int, int]) -> list[Any]:
    return [row for index, row in enumerate(rows) if index not in pairs.values()]


def _kind_of(name: str, rows: list[Any]) -> _Rows | None:
    if not all(isinstance(row, dict) for row in rows):
        return None
    if name in _KNOWN_ROWS:
        return _KNOWN_ROWS[name]
    number = next((field for field in _LINE_NUMBERS if rows and field in rows[0]), None)
    return _Rows((number, "ItemCode"), (number,), are_lines=True) if number else None


def _pairs(kind: _Rows, ours: list[Any], others: list[Any]) -> dict[int, int]:
    """For each of our rows, the first free one of the others with the same identity."""
    free: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for index, row in enumerate(ours):
        fields = tuple(field for field in kind.identity if row.get(field) is not None)
        fields = fields[:1] if kind.are_lines else fields
        if fields not in free:
            free[fields] = {}
            for number in reversed(range(len(others))):
                free[fields].setdefault(tuple(str(others[number].get(field)) for field in fields), []).append(
                    number
                )
        candidates = free[fields].get(tuple(str(row[field]) for field in fields), [])
        while candidates and candidates[-1] in taken:
            candidates.pop()
        if candidates:
            pairs[index] = candidates.pop()
            taken.add(pairs[index])
    return pairs


def _same(ours: Any, theirs: Any, tolerance: Decimal = Decimal(0)) -> bool:
    if isinstance(ours, str) and isinstance(theirs, str) and (day := _DAY.fullmatch(theirs)):
        return ours.partition("T")[0] == day[1]  # a date field keeps no time
    ours, theirs = _plain(ours), _plain(theirs)
    if isinstance(ours, Decimal) and isinstance(theirs, Decimal):
        return abs(ours - theirs) <= tolerance
    return str(ours) == str(theirs)


def _plain(value: Any) -> Any:
    """Without the differences that the server's own spelling makes."""
    if isinstance(value, bool):
        return "tYES" if value else "tNO"
    if isinstance(value, int):
        return Decimal(value)
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else value
