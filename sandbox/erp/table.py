"""The rows of one entity set, searched through cached sort orders."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any
from zlib import crc32

from waybill.sandbox.erp.conditions import Column, Condition, all_of, equal_to
from waybill.sandbox.erp.model import Key, Structure
from waybill.sandbox.wire import Record

Order = tuple[tuple[str, bool], ...]  # property, and whether it descends
CACHED_ORDERS = 16


def _scrambled(key: Key) -> int:
    """What an order leaves open is scrambled, so that no client comes to rely on it."""
    return crc32(repr(key).encode())


class Table:
    """Stored rows are replaced, never changed in place, so they may share their parts."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self._rows: dict[Key, Record] = {}
        self._sorted_keys: dict[tuple[Order, bool], list[Key]] = {}
        self._highest_number = 0

    def key_of(self, record: Record) -> Key:
        return tuple(record[name] for name in self.structure.key)

    def put(self, record: Record) -> None:
        key = self.key_of(record)
        old = self._rows.get(key)
        moved = [
            cached
            for cached in self._sorted_keys
            if old is None or any(old[name] != record[name] for name, _ in cached[0])
        ]
        kept = self._take_out(key, moved)
        self._rows[key] = record
        for cached in kept:
            insort(self._sorted_keys[cached], key, key=self._place(*cached))
        if isinstance(key[0], int):
            self._highest_number = max(self._highest_number, key[0])

    def remove(self, record: Record) -> None:
        key = self.key_of(record)
        self._take_out(key, list(self._sorted_keys))
        del self._rows[key]

    def clear(self) -> None:
        self._rows.clear()
        self._sorted_keys.clear()
        self._highest_number = 0

    def next_number(self) -> int:
        """The number of a removed row is not given out again."""
        return self._highest_number + 1

    def _take_out(self, key: Key, orders: list[tuple[Order, bool]]) -> list[tuple[Order, bool]]:
        """Takes a key out of cached orders and returns those that stay: only ascending ones bisect."""
        for cached in orders:
            if any(descending for _, descending in cached[0]):
                del self._sorted_keys[cached]
            elif key in self._rows:
                keys, place = self._sorted_keys[cached], self._place(*cached)
                del keys[keys.index(key, bisect_left(keys, place(key), key=place))]
        return [cached for cached in orders if cached in self._sorted_keys]

    def _place(self, order: Order, case_sensitive: bool) -> Callable[[Key], tuple[Any, ...]]:
        ranks = [self._rank(name, case_sensitive) for name, _ in order]
        return lambda key: (*(rank(key) for rank in ranks), _scrambled(key))

    def get(self, key: Key, case_sensitive: bool) -> Record | None:
        if key in self._rows or case_sensitive:
            return self._rows.get(key)
        columns = [Column(self.structure, name, case_sensitive) for name in self.structure.key]
        same_key = all_of([equal_to(column, part) for column, part in zip(columns, key, strict=True)])
        return next(self.find(same_key, (), case_sensitive), None)

    def find(self, condition: Condition, order: Order, case_sensitive: bool) -> Iterator[Record]:
        """Lazily, so that a page costs what it holds and not what follows it."""
        keys: Iterable[Key]
        if condition.among:
            name = min(condition.among, key=lambda name: name not in self.structure.key)
            keys = self._sort(
                self._having(name, condition.among[name], case_sensitive), order, case_sensitive
            )
        else:
            keys = self._from_lower_bound(condition, order, case_sensitive)
        return filter(condition.test, map(self._rows.__getitem__, keys))

    def _having(self, name: str, values: Iterable[Any], case_sensitive: bool) -> Iterator[Key]:
        keys, rank = self._index(((name, False),), case_sensitive), self._rank(name, case_sensitive)
        for value in values:
            yield from keys[bisect_left(keys, (value,), key=rank) : bisect_right(keys, (value,), key=rank)]

    def _from_lower_bound(self, condition: Condition, order: Order, case_sensitive: bool) -> Iterable[Key]:
        keys = self._index(order, case_sensitive)
        match order:
            case ((name, False), *_) if name in condition.at_least:
                start = bisect_left(keys, (condition.at_least[name],), key=self._rank(name, case_sensitive))
                return islice(keys, start, None)
        return keys

    def _index(self, order: Order, case_sensitive: bool) -> list[Key]:
        if (order, case_sensitive) not in self._sorted_keys:
            if len(self._sorted_keys) >= CACHED_ORDERS:
                self._sorted_keys.clear()
            self._sorted_keys[order, case_sensitive] = self._sort(self._rows, order, case_sensitive)
        return self._sorted_keys[order, case_sensitive]

    def _sort(self, keys: Iterable[Key], order: Order, case_sensitive: bool) -> list[Key]:
        result = sorted(keys, key=_scrambled)
        for name, descending in reversed(order):
            result.sort(key=self._rank(name, case_sensitive), reverse=descending)
        return result

    def _rank(self, name: str, case_sensitive: bool) -> Callable[[Key], tuple[Any, ...]]:
        """Nulls sort first, as on both HANA and SQL Server."""
        read = Column(self.structure, name, case_sensitive).read
        return lambda key: () if (value := read(self._rows[key])) is None else (value,)
