"""From the rows of a CSV file or a sheet to records. The header is the row with the route's columns."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from waybill.config.findings import Mistake, Position, closest
from waybill.connectors.files import limits
from waybill.connectors.files.pages import in_pages
from waybill.connectors.listings import FLAW, ORIGIN

Record = dict[str, Any]
Row = tuple[int, list[Any]]  # its number, and its cells; an empty one is ""
Checked = tuple[str, str | None, list[Any]]  # a row's origin, its flaw, and its cells
Columns = dict[str, Sequence[Any]]  # some rows, with ORIGIN and FLAW as columns; None where a row has no cell

_WITH_COMMA = re.compile(r"-?[0-9.]+,[0-9]+")
_SUMS = {
    "total",
    "totals",
    "subtotal",
    "grandtotal",
    "sum",
    "summe",
    "zwischensumme",
    "gesamt",
    "gesamtsumme",
}


class Unreadable(str):
    """In place of a cell: why it has no value."""


class Exact(str):
    """A workbook's number such as 1.125, which must not be read again as text is."""


class Wanted(NamedTuple):
    """The columns as the route spells them."""

    key: Sequence[str]
    read: frozenset[str]  # the key's too
    optional: frozenset[str] = frozenset()


def folded(name: Any) -> str:
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def likeness(cells: list[Any], wanted: Wanted) -> int:
    """How many of the route's columns this row names."""
    return len(set(map(folded, cells[: limits.COLUMNS])) & set(map(folded, wanted.read)))


def header_among(rows: Sequence[Row], wanted: Wanted) -> Row:
    """Of equals, the first. Without any likeness, the widest, for the message."""
    return max(rows, key=lambda row: likeness(row[1], wanted) or -1 / len(row[1]), default=(1, []))


class Table:
    def __init__(self, header: Row, wanted: Wanted, *, has_points: bool = False) -> None:
        """`has_points`: the route or the project says that its decimal separator is the point."""
        self.line, self._cells = header
        self._has_points = has_points
        if self.width > limits.COLUMNS:
            raise Mistake(
                f"it has more than {limits.COLUMNS:,} columns", "remove some", Position(self.line, 1)
            )
        self.names = list(map(sys.intern, self._names(wanted)))  # which are looked up in every record
        self._read = [index for index, name in enumerate(self.names) if name in wanted.read]
        self._key = self.names.index(wanted.key[0]) if wanted.key else 0

    @property
    def width(self) -> int:
        return len(self._cells)

    def checked(self, rows: Iterable[Row], origin: str, *, commas: bool = False) -> Iterator[Checked]:
        """`commas` separate the cells, so a decimal comma without quotes makes one cell more."""
        width, key, key_title, usual = self.width, self._key, self._cells[self._key], 0
        for line, cells in rows:
            if line <= self.line:
                continue
            usual = usual or len(cells)
            flaw = self._misfit(cells, commas, usual) if len(cells) != width else None
            if flaw or len(cells) <= key:
                pass
            elif cells[key] == key_title and cells[:width] == self._cells:  # on top of each printed page
                continue
            elif key_title in cells and sorted(map(str, cells[:width])) == sorted(map(str, self._cells)):
                fix = "give all rows the same order of columns"
                raise Mistake("a second header has the columns in another order", fix, Position(line, 1))
            elif not cells[key][-1:].isdigit() and folded(cells[key]).rstrip(":") in _SUMS:
                flaw = f'"{cells[key]}" seems to be a row of sums, and no record'
            yield f"{origin}, row {line}", flaw, cells

    def without_unreadable(self, row: Checked) -> Checked:
        origin, flaw, cells = row
        flaws = (f"{self.names[at]} {cells[at]}" for at in self._read if type(cells[at]) is Unreadable)
        return origin, flaw or next(flaws, None), ["" if type(cell) is Unreadable else cell for cell in cells]

    def pages(self, rows: Iterator[Checked]) -> Iterator[Columns]:
        """As columns, which are typed and stored much faster than records."""
        return map(self._columns, in_pages(rows))

    def _columns(self, rows: list[Checked]) -> Columns:
        origins, flaws, cells = zip(*rows, strict=True)
        named = zip(self.names, zip_longest(*cells), strict=False)
        return {name: column for name, column in named if name} | {FLAW: flaws, ORIGIN: origins}

    def _misfit(self, cells: list[Any], commas: bool, usual: int) -> str | None:
        counts = f"the row has {len(cells)} cells, and the header {self.width}"
        if len(cells) < self.width:
            return f"{counts}; it lacks a separator" if len(cells) <= max(self._read, default=0) else None
        fix = "put quotes around a value that holds the separator"
        if (commas and len(cells) != usual) or any(cell != "" for cell in cells[self.width :]):
            return f"{counts}; {fix}"
        if commas and not self._has_points and self._may_split_a_number(cells):
            return f"{counts}; {fix}; if no number has a decimal comma, set `options.decimal` to a point"
        return None

    def _may_split_a_number(self, cells: list[str]) -> bool:
        """An empty last column hides that, as the row then seems to end with a separator."""
        places = range(max(self._read, default=0) + 1)
        return any(_WITH_COMMA.fullmatch(",".join(cells[at : at + 2])) for at in places if at != self._key)

    def _names(self, wanted: Wanted) -> list[str]:
        """A column that the route reads gets the route's spelling."""
        titles, at = [str(cell) for cell in self._cells], Position(self.line, 1)
        names, folds, missing = list(titles), list(map(folded, titles)), []
        for name in sorted(wanted.read):
            alike = [index for index, fold in enumerate(folds) if fold == folded(name)]
            found = [index for index in alike if titles[index] == name] or alike
            if len(found) > 1:
                raise Mistake(f'{len(found)} columns are called "{name}"', "rename all but one", at)
            if found and names[found[0]] in wanted.read - {name}:
                raise Mistake(f'the route reads "{name}" and "{names[found[0]]}"', "spell them alike", at)
            if found:
                names[found[0]] = name
            elif name not in wanted.optional or name in wanted.key:
                missing.append(name)
        if missing:
            has = ", ".join(f'"{title[:40]}"' for title in titles[:20] if title) or "nothing"
            meant = closest(missing[0], set(titles) - wanted.read)
            fix = f'did you mean "{meant}"?' if meant else "add it, or name it under `options.optional`"
            raise Mistake(f'there is no column "{missing[0]}": the header has {has}', fix, at)
        return names


def records_of(columns: Columns) -> list[Record]:
    filled = {name: cells for name, cells in columns.items() if name != FLAW or any(cells)}
    blank = dict.fromkeys(filled)  # a copy has its full size at once
    records = [blank.copy() for _ in columns[ORIGIN]]
    for name, cells in filled.items():
        for record, cell in zip(records, cells, strict=True):
            if cell is None:
                del record[name]
            else:
                record[name] = cell
    return records
