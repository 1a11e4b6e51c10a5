"""The target's record in the shape of our document, so that the two can be compared field by field."""

from collections.abc import Collection, Sequence
from datetime import UTC, tzinfo
from decimal import Decimal
from typing import Any

from waybill.connectors.read_back import ReadBack
from waybill.mapping.numbers import read_numeral
from waybill.mapping.values import is_empty, is_number, read_moment, read_truth, to_text

_FLOAT_ERROR = Decimal("1e-13")  # of a fraction that has been through a double, relative to its size
_MOST_WEIGHED = 2500  # pairs of rows; longer lists go by their order

UNREAD: Any = object()  # for `sent`: any row of theirs may be one that we sent


class Projection:
    def __init__(self, rules: ReadBack, zone: tzinfo, whole_lists: Collection[str] = ()) -> None:
        """`whole_lists`: those in which no row of somebody else's may stand."""
        self._rules, self._zone, self._whole_lists = rules, zone, whole_lists

    def of(self, ours: Any, theirs: Any, sent: Any = None, name: str = "") -> Any:
        """Equal to ours unless the target has drifted. A row that they lack is None.

        `sent` is our last document: a row of it that we no longer have is not somebody else's.
        """
        if ours == theirs:
            return ours
        if type(ours) is dict:
            if type(theirs) is not dict and not is_empty(theirs):
                return theirs
            theirs = theirs or {}
            return {
                field: self.of(value, theirs.get(field), _member(sent, field), field)
                for field, value in ours.items()
            }
        if type(ours) is list and (type(theirs) is list or not theirs):
            return self._rows(ours, theirs or [], sent, name)
        return ours if self._same(ours, theirs) else theirs

    def _rows(self, ours: list[Any], theirs: list[Any], sent: Any, name: str) -> list[Any]:
        """In our order, and then those that should not be there."""
        free, rows = dict(enumerate(theirs)), list[Any]([None] * len(ours))
        before = sent if type(sent) is list else []
        places, earlier = self._pairs(ours, free, name), self._pairs(ours, dict(enumerate(before)), name)
        for index, place in places.items():
            was = UNREAD if sent is UNREAD else before[earlier[index]] if index in earlier else None
            rows[index] = self.of(ours[index], theirs[place], was, name)
        if not free:
            return rows
        foreign = {at for at, row in free.items() if type(row) is dict and self._rules.is_foreign(name, row)}
        if sent is UNREAD or name in self._whole_lists:
            foreign.clear()
        elif foreign:
            named = [row for row in before if self._identity(row, name)]
            foreign -= set(self._pairs(named, dict(free), name).values())
        fields = dict.fromkeys(field for row in (*ours, *before) if type(row) is dict for field in row)
        return rows + [
            {field: row[field] for field in fields if field in row} or row if type(row) is dict else row
            for at, row in free.items()
            if at not in foreign
        ]

    def _pairs(self, ours: Sequence[Any], free: dict[int, Any], name: str) -> dict[int, int]:
        """For each of our rows, the place of theirs, which is taken out of `free`. Order does not count."""
        pairs: dict[int, int] = {}
        unnamed = []
        indexes: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}
        for index, row in enumerate(ours if free else ()):
            if not (fields := self._identity(row, name)):
                unnamed.append(index)
                continue
            if fields not in indexes:
                indexes[fields] = {}
                for at, other in free.items():
                    indexes[fields].setdefault(self._spelt(other, fields), []).append(at)
            if places := [at for at in indexes[fields].get(self._spelt(row, fields), ()) if at in free]:
                pairs[index] = places[0]
                del free[places[0]]
        changed = []
        for index in unnamed:
            same = (
                at for at, other in free.items() if self.of(ours[index], other, None, name) == ours[index]
            )
            if (place := next(same, None)) is None:
                changed.append(index)
            else:
                pairs[index] = place
                del free[place]
        weighs = len(changed) * len(free) <= _MOST_WEIGHED
        likeness = [
            (-self._shared(ours[index], other), index, at)
            for index in (changed if weighs else ())
            for at, other in free.items()
        ]
        for _, index, at in sorted(likeness) or [
            (0, *pair) for pair in zip(changed, list(free), strict=False)
        ]:
            if index not in pairs and at in free:
                pairs[index] = at
                del free[at]
        return pairs

    def _identity(self, row: Any, name: str) -> tuple[str, ...]:
        fields = self._rules.row_key(name) if type(row) is dict else ()
        return tuple(field for field in fields if row.get(field) is not None)

    def _spelt(self, row: Any, fields: Sequence[str]) -> tuple[str, ...]:
        """One spelling for a day or a number that tells rows apart."""
        values = (_member(row, field) for field in fields)
        return tuple(
            to_text(Decimal(value).normalize()) if is_number(value) else str(value).partition("T00:00")[0]
            for value in values
        )

    def _shared(self, ours: Any, theirs: Any) -> int:
        if type(ours) is not dict or type(theirs) is not dict:
            return 0
        return sum(self._same(value, theirs.get(field)) for field, value in ours.items())

    def _same(self, ours: Any, theirs: Any) -> bool:
        if ours == theirs or (is_empty(ours) and (is_empty(theirs) or theirs == {})):
            return True
        if isinstance(ours, dict | list) or isinstance(theirs, dict | list):
            return False
        if type(ours) is bool or type(theirs) is bool:
            return read_truth(ours) == read_truth(theirs)
        is_text = self._rules.has_types and type(ours) is type(theirs) is str
        first, second = (None, None) if is_text else (read_number(ours), read_number(theirs))
        if first is not None and second is not None:
            error = 0 if first == first.to_integral_value() and abs(first) > 10**9 else _FLOAT_ERROR
            if abs(first - second) <= abs(first) * error:
                return True
        # A time without a zone is taken for UTC by some systems, and for the company's by others.
        for zone in (UTC, self._zone):
            if (moment := read_moment(ours, zone)) and moment == read_moment(theirs, zone):
                return True
        return self._rules.same(ours, theirs)


def without_gaps(projected: Any) -> Any:
    """As a document that could have been sent: without the fields and rows that they lack."""
    if type(projected) is dict:
        return {field: without_gaps(value) for field, value in projected.items() if value is not None}
    if type(projected) is list:
        return [without_gaps(row) for row in projected if row is not None]
    return projected


def _member(block: Any, field: str) -> Any:
    return block.get(field) if type(block) is dict else UNREAD if block is UNREAD else None


def read_number(value: Any) -> Decimal | None:
    return None if (number := read_numeral(value)) is None else Decimal(number)
