"""The items as pages, and the documents that they must become."""

import json
from functools import cache
from itertools import islice
from typing import NamedTuple

import orjson

from benchmarks.server.edition import Edition, changed, gone
from benchmarks.server.wire import response
from benchmarks.workload import PAGE_SIZE, Record, item, map_item, wide_item


class Page(NamedTuple):
    items: int
    answer: bytes


class Catalogue:
    """Renders each page once, beforehand. A `lean` one holds nothing, and so can also change its edition."""

    def __init__(self, count: int, recorded: Record | None = None, *, lean: bool = False) -> None:
        self._count = count
        self._recorded = recorded
        self.publish("original")
        self.page = self._render if lean else cache(self._render)
        starts = () if lean else range(0, count, PAGE_SIZE)
        self.unselected_bytes = sum(len(self.page(start, PAGE_SIZE, None).answer) for start in starts)

    def publish(self, edition: Edition) -> None:
        self._changed = changed(self._count) if edition != "original" else range(0)
        self._gone = gone(self._count) if edition == "thinned" else range(0)
        self.due = {"original": range(self._count), "changed": self._changed, "thinned": self._gone}[edition]

    def __len__(self) -> int:
        return self._count - len(self._gone)

    def __contains__(self, number: int) -> bool:
        return number < self._count and number not in self._gone

    def item(self, number: int) -> Record:
        source = wide_item(number, self._recorded) if self._recorded else item(number)
        return source | {"ItemName": f"Renamed {number}"} if number in self._changed else source

    def document(self, number: int) -> Record:
        return map_item(self.item(number)) | ({"active": False} if number in self._gone else {})

    def selection(self, select: str) -> frozenset[str] | None:
        """Small items ignore $select, so that every contender parses the same bytes."""
        return frozenset([*select.split(","), "@odata.etag"]) if select and self._recorded else None

    def _render(self, start: int, size: int, fields: frozenset[str] | None) -> Page:
        numbers = list(islice((one for one in range(start, self._count) if one not in self._gone), size + 1))
        items = [self.item(number) for number in numbers[:size]]
        if fields:
            items = [{name: value for name, value in whole.items() if name in fields} for whole in items]
        link = {"@odata.nextLink": f"Items?$skip={numbers[size]}"} if len(numbers) > size else {}
        return Page(len(items), response(self._encode({"value": items, **link})))

    def _encode(self, page: Record) -> bytes:
        if not self._recorded:
            return orjson.dumps(page)
        # Laid out as the real server does it, which is a fifth of a real item's size.
        return json.dumps(page, indent="\t", separators=(",", " : "), ensure_ascii=False).encode()
