"""The items as pages that are rendered once, and the documents that they must become."""

import json
from bisect import bisect_right
from functools import cache
from typing import NamedTuple

import orjson

from benchmarks.server.wire import response
from benchmarks.workload import PAGE_SIZE, Record, item, map_item, wide_item


class Page(NamedTuple):
    items: int
    answer: bytes


class Catalogue:
    def __init__(self, count: int, recorded: Record | None = None) -> None:
        self._count = count
        self._recorded = recorded
        self.page = cache(self._render)
        # As JSON, which takes a fraction of the memory of dictionaries.
        self.expected = {
            source["ItemCode"]: orjson.dumps(map_item(source)).decode()
            for source in map(self._item, range(count))
        }
        self._codes = list(self.expected)
        self.unselected_bytes = sum(
            len(self.page(start, PAGE_SIZE, None).answer) for start in range(0, count, PAGE_SIZE)
        )

    def position_after(self, code: str) -> int:
        return bisect_right(self._codes, code)

    def selection(self, select: str) -> frozenset[str] | None:
        """Small items ignore $select, so that every contender parses the same bytes."""
        return frozenset([*select.split(","), "@odata.etag"]) if select and self._recorded else None

    def _item(self, number: int) -> Record:
        return wide_item(number, self._recorded) if self._recorded else item(number)

    def _render(self, start: int, size: int, fields: frozenset[str] | None) -> Page:
        end = min(start + size, self._count)
        items = [self._item(number) for number in range(start, end)]
        if fields:
            items = [{name: value for name, value in whole.items() if name in fields} for whole in items]
        link = {"@odata.nextLink": f"Items?$skip={end}"} if end < self._count else {}
        return Page(len(items), response(self._encode({"value": items, **link})))

    def _encode(self, page: Record) -> bytes:
        if not self._recorded:
            return orjson.dumps(page)
        # Laid out as the real server does it, which is a fifth of a real item's size.
        return json.dumps(page, indent="\t", separators=(",", " : "), ensure_ascii=False).encode()
