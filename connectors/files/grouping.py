"""Makes one record of the rows that share a key: a document with lines, or a flaw if they contradict."""

from collections.abc import Iterable, Iterator, Set
from itertools import groupby

from waybill.connectors.files.pages import PAGE
from waybill.connectors.files.tables import Record
from waybill.connectors.listings import FLAW, ORIGIN
from waybill.connectors.protocols import Query
from waybill.connectors.scans import KeySet, keys_of


class Grouping:
    """Rows that follow each other are joined as they come. Only keys that lie scattered are held."""

    def __init__(self, query: Query, lines: str | None, head: Set[str]) -> None:
        """`head` are the columns that the route reads of a document itself."""
        self._query, self._lines, self._head = query, lines, head - {lines, ORIGIN}
        self._met, self._scattered = KeySet(), set[str]()
        self._last: str | None = None
        self._has_runs = self.lacks_keys = False

    def survey(self, page: list[Record]) -> None:
        keys = keys_of(self._query, page)
        self.lacks_keys = self.lacks_keys or None in keys
        runs = [key for key, _ in groupby([self._last, *keys])][1:]
        self._last, self._has_runs = keys[-1], self._has_runs or len(runs) < len(keys)
        self._scattered |= self._met.add(runs)
        if len(set(runs)) < len(runs):
            self._scattered.update(key for key, run in groupby(sorted(filter(None, runs))) if len([*run]) > 1)

    def whole(self, pages: Iterable[list[Record]]) -> Iterator[list[Record]]:
        self._met = KeySet()
        if not (self._lines or self._has_runs or self._scattered):
            yield from pages
            return
        page, rows_in_page = list[Record](), 0
        for rows in self._groups(pages):
            page.append(self._document(rows, self._lines) if self._lines else self._single(rows))
            if (rows_in_page := rows_in_page + len(rows)) >= PAGE:
                yield page
                page, rows_in_page = [], 0
        yield page

    def _groups(self, pages: Iterable[list[Record]]) -> Iterator[list[Record]]:
        held: dict[str, list[Record]] = {}
        keyed = (pair for page in pages for pair in zip(keys_of(self._query, page), page, strict=True))
        before: list[Record] = []
        is_due = False
        for key, run in groupby(keyed, lambda pair: pair[0]):
            rows = [row for _, row in run]
            if key is None and self._lines and before:  # or the document would go without a line
                place = _place(rows[0])
                before[0].setdefault(FLAW, f"{place} has no key, and may be one of its lines; fill it in")
            if is_due:
                yield before
            before, is_due = rows, key is not None and key not in self._scattered
            if key is None:
                yield from ([row] for row in rows)
            elif not is_due:
                held[key] = held.pop(key, [])  # in the order of their last rows
                held[key] += rows
        yield from held.values()
        yield from [before] * is_due  # the last, by which a cut is noticed

    def _single(self, rows: list[Record]) -> Record:
        first = rows[0]
        if other := next((row for row in rows if row | {ORIGIN: ""} != first | {ORIGIN: ""}), None):
            first[FLAW] = (
                f"{_place(other)} has the same key and other values; "
                "remove one, or add the column that tells them apart to source.key"
            )
        return first

    def _document(self, rows: list[Record], lines: str) -> Record:
        document = dict(rows[0])
        for row in rows[1:]:
            if FLAW in row:
                document.setdefault(FLAW, f"{_place(row)}: {row[FLAW]}")
            for name in self._head:
                if document.get(name, "") == "":
                    document[name] = row.get(name, "")
                elif row.get(name, "") not in ("", document[name]):
                    document.setdefault(FLAW, f"{name} is different in {_place(row)}, which has the same key")
        if len(rows) > 1:
            document[ORIGIN] += f" to {_place(rows[-1])}"
        document[lines] = [{name: row[name] for name in row if name not in (ORIGIN, FLAW)} for row in rows]
        return document


def _place(row: Record) -> str:
    return str(row[ORIGIN]).rpartition(", ")[2]
