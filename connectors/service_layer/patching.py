"""Builds a PATCH from three versions of a record: ours now, ours as last sent, and the server's.

Only what we changed is sent, so other people's edits stay. Rows are addressed the way the server
needs: a line without LineNum can overwrite another, and an address without RowNum is added again.
"""

from collections.abc import Sequence
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import NeedsReview, RecordConflict
from waybill.connectors.protocols import Change
from waybill.connectors.service_layer.rows import (
    Rows,
    gone_from,
    identity_of,
    kind_of,
    with_sent,
    with_theirs,
)
from waybill.connectors.service_layer.values import holds, is_stored_as, same

Document = dict[str, Any]

REPLACING = (
    "b1s-replacecollectionsonpatch"  # with this header, the server removes the rows that are not listed
)
_CLOSED = "bost_Close"
_NEVER: Any = object()
_REMOVED = "was removed in the target, and we have changed it"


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
    equal = {name: value for name, value in ours.items() if value == theirs.get(name)}
    return {name: value for name, value in equal.items() if not isinstance(value, list)} | patch


def closing_apart(patch: Document) -> tuple[Document, Document]:
    """The rest of a patch, and the part that closes lines. The server takes that only alone."""
    lines = patch.get("DocumentLines") or []
    closing = [line["LineNum"] for line in lines if line.get("LineStatus") == _CLOSED and "LineNum" in line]
    if not closing:
        return patch, {}
    others = [
        {
            name: value
            for name, value in line.items()
            if name != "LineStatus" or line.get("LineNum") not in closing
        }
        for line in lines
    ]
    closed = [{"LineNum": number, "LineStatus": _CLOSED} for number in closing]
    return patch | {"DocumentLines": others}, {"DocumentLines": closed}


class _Merge:
    """`sent` holds the confirmed version first, then any that may have arrived."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._replacing = any(
            (name.lower(), value.lower()) == (REPLACING, "true") for name, value in change.headers.items()
        )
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
                patch |= {} if rows is None else {name: rows}
            elif isinstance(value, dict):
                inner = self.fields(value, before, current or {}, f"{where}.")
                patch |= {name: inner} if inner else {}
            elif self._is_due(value, before, current, where):
                patch[name] = value
        return patch

    def _is_due(self, value: Any, before: list[Any], current: Any, where: str) -> bool:
        if same(value, current):
            return False
        if not before or before[0] is _NEVER:
            return True
        before = [one for one in before if one is not _NEVER]
        if all(same(value, one) for one in before):
            return False  # only they changed it
        if any(is_stored_as(one, current) for one in before):
            return True
        what = f'was changed in the target to "{current}" since we sent "{before[0]}"'
        return self._ours_wins(where, current, f'{what}, and we now have "{value}"')

    def _ours_wins(self, where: str, current: Any, what: str) -> bool:
        """Notes a conflict. A decision holds only for the value that the person saw."""
        self.conflicts[where] = current
        self.reasons.append(f"{where} {what}")
        self.undecided |= self._decided.get(where, _NEVER) != current
        return self._change.keep == "ours"

    def _rows(
        self, name: str, ours: list[Any], sent: list[Any], theirs: list[Any], where: str
    ) -> list[Any] | None:
        """None if nothing is to change."""
        sent = [rows if isinstance(rows, list) else [] for rows in sent]
        if not theirs and not (sent and sent[0]):
            return ours or None
        kind = kind_of(name, [*theirs, *ours])
        if kind is None:
            return self._unknown_rows(ours, sent, theirs, where)
        earlier = [with_sent(kind, ours, rows) for rows in sent]
        matches = with_theirs(kind, ours, sent, earlier, theirs)
        gone: dict[int, tuple[int, int]] = {}  # by its place among theirs: a version, and its place in that
        for version, rows in enumerate(sent):
            for place, there in gone_from(kind, rows, earlier[version], theirs, matches).items():
                gone.setdefault(there, (version, place))
        for index in range(len(ours)) if kind.reusable else ():
            if gone and index not in matches and index not in earlier[0]:
                matches[index] = min(gone, key=gone.__getitem__)
                version, place = gone.pop(matches[index])
                earlier[version][index] = place
        removed = [
            there
            for there, (version, place) in gone.items()
            if self._may_remove(kind, sent[version][place], theirs[there], where, there)
        ]
        changed, added = {}, []
        for index, row in enumerate(ours):
            before = [
                rows[pairs[index]] if index in pairs else None
                for rows, pairs in zip(sent, earlier, strict=True)
            ]
            is_new, here = not (earlier and index in earlier[0]), f"{where}[{index}]"
            if index in matches:
                there = theirs[matches[index]]
                if is_new and kind.are_lines:
                    row = self._as_change(kind, row, before, there, here)
                patch = changed[matches[index]] = self.fields(row, before, there, f"{here}.")
                if kind.are_lines and "ItemCode" in patch:  # or the line gets the new item's price and text
                    patch |= {
                        name: there[name] for name in row if name not in patch and _is_plain(there.get(name))
                    }
            elif is_new or (row != before[0] and self._ours_wins(here, None, _REMOVED)):
                numbers = kind.address if kind.are_lines else ()
                added.append({field: value for field, value in row.items() if field not in numbers})
        listed = [
            self._named(kind, row) | changed.get(index, {})
            for index, row in enumerate(theirs)
            if index not in removed and (changed.get(index) or kind.all_listed or self._replacing)
        ]
        return listed + added if added or removed or any(changed.values()) else None

    def _as_change(
        self, kind: Rows, ours: Document, sent: list[Any], theirs: Document, where: str
    ) -> Document:
        """Of a line that we add and they have: a lost write has brought it, or somebody has entered it."""
        ours = {name: value for name, value in ours.items() if name not in identity_of(kind, ours)}
        versions = [{}, ours, *filter(None, sent)] if self._change.is_update else [theirs]
        edits = {
            name: theirs.get(name)
            for name in ours
            if theirs.get(name) != [] and not any(holds(theirs.get(name), one.get(name)) for one in versions)
        }
        what = f"was entered in the target with another {', '.join(edits)} than we now have"
        return ours if not edits or self._ours_wins(where, edits, what) else {}

    def _unknown_rows(
        self, ours: list[Any], sent: list[Any], theirs: list[Any], where: str
    ) -> list[Any] | None:
        if (sent and all(rows == ours for rows in sent)) or holds(theirs, ours):
            return None
        if not theirs:
            return ours if self._ours_wins(where, None, _REMOVED) else None
        if self._replacing and sent and holds(theirs, sent[0]):
            return ours
        raise NeedsReview(
            f"{where} has changed, but its rows cannot be told apart; "
            "change them in the ERP, and the rest is then updated"
        )

    def _may_remove(self, kind: Rows, sent: Document, theirs: Document, where: str, index: int) -> bool:
        if not self._replacing:
            raise NeedsReview(
                f"a row has gone from {where}; remove it in the ERP, and the rest is then updated"
            )
        edits = {
            name: theirs.get(name)
            for name, value in sent.items()
            if name not in kind.address and not holds(theirs.get(name), value)
        }
        what = "was changed in the target, and we no longer have it"
        return not edits or self._ours_wins(f"{where}[{index}]", edits, what)

    def _named(self, kind: Rows, row: Document) -> Document:
        """A row of theirs that is to stay. Under replacing, only a line is known to keep what is omitted."""
        if self._replacing and not kind.are_lines:
            return dict(row)
        return {field: row[field] for field in kind.address if field in row}


def _is_plain(value: Any) -> bool:
    return not (value is None or isinstance(value, list | dict))
