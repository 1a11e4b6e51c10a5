"""Reads a list to its end, and accepts the scan only if it can show that it is complete."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from functools import lru_cache
from itertools import compress, count
from typing import Any

from xxhash import xxh3_64_digest

from waybill.config.errors import RunAborted, TryLater
from waybill.config.findings import Place
from waybill.connectors.protocols import Connector, Page, Query
from waybill.mapping import compile_plain_path

MOST_WALKS = 3
MOST_IDLE_PAGES = 1000  # in a row; a server that filters after paging sends many empty ones
_PLAIN_KEYS = 100_000


class IncompleteScan(TryLater):
    """The records that came are real, but those that did not come may exist too."""

    def __init__(self, why: str) -> None:
        super().__init__(f"the scan is incomplete: {why}", maybe_applied=False, outage=False)


async def complete_scan(connector: Connector, query: Query, *, unique: bool = True) -> AsyncGenerator[Page]:
    """Every record, or an error. A list that leaves a doubt is read again, for what it had left out.

    Without `unique`, the list may rightly hold a key several times.
    """
    given: KeySet | None = None
    for number in count(1):
        walk, brought_more = _Walk(unique and len(query.alternatives) < 2), given is None
        async with aclosing(connector.scan(query)) as pages:  # type: ignore[type-var]
            async for page in pages:
                keys = keys_of(query, page.records)
                walk.note(page, keys)
                if given is not None:
                    page = _without(page, keys, given.add(keys))
                    brought_more |= bool(page.records)
                yield page
        if not (doubt := walk.doubt()):
            return
        if number == MOST_WALKS or not (brought_more or walk.changed):
            raise IncompleteScan(doubt)
        given = given or walk.keys


def keys_of(query: Query, records: list[Any]) -> list[str | None]:
    """What the system tells its records apart by, which need not be the route's key."""
    names = (query.record_type and query.record_type.key) or query.key or ["id"]
    columns = [map(_reader(name), records) for name in names]
    if len(columns) == 1:
        return [None if value is None or value == "" else str(value) for value in columns[0]]
    return [None if None in parts else repr(parts) for parts in zip(*columns, strict=True)]


@lru_cache(maxsize=256)
def _reader(name: str) -> Callable[[Any], Any]:
    if name.isidentifier():
        return lambda record: record.get(name) if type(record) is dict else None
    return compile_plain_path(name, Place(""))


def _without(page: Page, keys: list[str | None], unwanted: set[str]) -> Page:
    wanted = [key not in unwanted for key in keys]
    return page._replace(
        records=list(compress(page.records, wanted)), texts=list(compress(page.texts, wanted))
    )


class _Walk:
    """One reading of a list, from its first page to its last."""

    def __init__(self, unique: bool) -> None:
        self.keys = KeySet()
        self.changed = False  # the list did, so another walk may go better
        self._unique = unique
        self._rows = self._idle_pages = 0
        self._total: int | None = None  # of the page before
        self._least_total: int | None = None
        self._doubt: str | None = None

    def note(self, page: Page, keys: list[str | None]) -> None:
        repeated = self.keys.add(keys)
        self._rows += len(keys) - (len(repeated) if self._unique else 0)
        self._idle_pages = 0 if page.part or not repeated.issuperset(keys) else self._idle_pages + 1
        if self._idle_pages == MOST_IDLE_PAGES:
            raise RunAborted(
                f"the list does not end: {MOST_IDLE_PAGES:,} pages in a row brought no new record"
            )
        # Records that are added in front push as many onto the next page, and hide none.
        added = page.total - self._total if page.total and self._total else 0
        if self._unique and len(repeated) > max(added, 0):
            self._doubt = (
                f'the key "{min(repeated)}" came twice, on different pages; '
                "sort the list by a field that is unique and never changes, and see that the key is unique"
            )
        if page.shifted:
            self.changed = True
            self._doubt = self._doubt or "records moved to earlier pages while the list was read"
        if page.total is not None:
            self._least_total = (
                page.total if self._least_total is None else min(page.total, self._least_total)
            )
            self._total = page.total

    def doubt(self) -> str | None:
        if not self._doubt and self._rows < (self._least_total or 0):
            return f"the list states a total of {self._least_total:,} records, and ended after {self._rows:,}"
        return self._doubt


class KeySet:
    """A set of a million texts would take a hundred megabytes, so later keys take eight bytes each."""

    def __init__(self) -> None:
        self._first: set[str] = set()
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, keys: Iterable[str | None]) -> set[str]:
        """Returns those that it had before."""
        given, buckets = set(filter(None, keys)), self._buckets
        known = given & self._first
        if len(self._first) < _PLAIN_KEYS:
            self._first |= given
            return known
        for key in given - known:
            digest = xxh3_64_digest(key.encode())
            bucket = buckets[digest[0] << 5 | digest[1] >> 3]
            if digest in bucket:
                known.add(key)
            else:
                bucket += digest
        return known
