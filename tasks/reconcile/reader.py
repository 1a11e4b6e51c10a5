"""Reads what the target has of a step's records, in as few requests as the system allows."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from waybill.config import json_codec
from waybill.config.errors import RecordNotFound, RecordRejected, RunAborted, TryLater, WaybillError
from waybill.connectors.protocols import Connector, Query
from waybill.connectors.scans import complete_scan
from waybill.mapping import MappingFailed, Message
from waybill.planning.finder import Finder, Search, listed
from waybill.planning.read_back import ReadBackPlan
from waybill.planning.step_plan import StepPlan
from waybill.state.spool import Spool

A = TypeVar("A")
R = TypeVar("R")
Held = list[Any] | WaybillError  # the records, or why they could not be read
Wanted = tuple[str, Message]  # a key in the target, with the message that its path is made from

NameOf = Callable[[Any], str | None]

_UNINDEXED_SEARCHES = 200  # at a time: each hit is tested against each of them
_NO_SUCH_METHOD = (405, 501)


class TargetReader:
    """An empty result is the system's own word. Whatever concerns more than one record is raised."""

    def __init__(self, step: StepPlan, plan: ReadBackPlan, connector: Connector) -> None:
        self._step, self._plan, self._connector = step, plan, connector
        self.why_not = plan.why_not
        self._spools: dict[str, Spool] = {}  # the step's list by key, and that of its `find`
        self._filling = asyncio.Lock()
        self._answered_path: str | None = None  # at which a record was last read

    def forget_lists(self) -> None:
        while self._spools:
            self._spools.popitem()[1].close()

    async def by_key(self, wanted: Sequence[Wanted], *, fresh: bool) -> list[Held]:
        """With `fresh`, a "not found" is checked against a sign that the system is there."""
        keys = [key for key, _ in wanted]
        if not keys:
            return []
        if self._plan.by == "search":
            return await self._searched(keys)
        if self._plan.by == "single":
            return await self._one_by_one(wanted, proven=fresh)
        found = list[Held](await self._listed("key", self._plan.query(), self._plan.key_of, keys))
        if fresh and self._plan.has_path:  # a list may leave out inactive records, or end after one page
            unlisted = [index for index, held in enumerate(found) if not held]
            asked = await in_lanes(
                self._connector.concurrency, lambda index: self._one(*wanted[index]), unlisted
            )
            for index, held in zip(unlisted, asked, strict=True):
                found[index] = [] if isinstance(held, WaybillError) and _has_no_get(held) else held
        return found

    async def by_find(self, searches: Sequence[Search]) -> list[Held]:
        """With the cancelled ones."""
        finder = self._step.finder
        assert finder
        if finder.whole_list is not None and finder.has_index:
            query = replace(self._plan.query(), endpoint=finder.whole_list, records=listed)
            names = [str(finder.index_of(search)) for search in searches]
            found = await self._listed("find", query, lambda record: str(finder.index_in(record)), names)
            return [_among(finder, search, rows) for search, rows in zip(searches, found, strict=True)]
        return await find_all(self._step, self._connector, searches, self._plan.trails)

    async def _searched(self, keys: list[str]) -> list[Held]:
        found: dict[str | None, Any] = {}
        if (query := self._plan.query(list(dict.fromkeys(keys)))).alternatives:
            wanted = {key.casefold() for key in keys}
            async for page in complete_scan(self._connector, query):
                for record in page.records:
                    if (key := self._plan.key_of(record)) and key.casefold() in wanted:
                        found[key] = record
                        found.setdefault(key.casefold(), record)  # a database may ignore case
        spellings = {key for key in keys if key in found and self._plan.key_of(found[key]) == key}
        records = [found.get(key) or found.get(key.casefold()) for key in keys]
        return [
            [record]
            if record and (own := self._plan.key_of(record)) and (own == key or own not in spellings)
            else []
            for key, record in zip(keys, records, strict=True)
        ]

    async def _listed(self, which: str, query: Query, name_of: NameOf, names: list[str]) -> list[list[Any]]:
        """The list is read once, however many batches ask."""
        async with self._filling:
            if which not in self._spools:
                self._spools[which] = await self._spool(query, name_of)
        found: defaultdict[str, list[Any]] = defaultdict(list)
        for name, text in self._spools[which].get(names):
            found[name].append(json_codec.decode(text))
        return [found[name] for name in names]

    async def _spool(self, query: Query, name_of: NameOf) -> Spool:
        spool, any_record, any_name = Spool(), False, False
        async for page in complete_scan(self._connector, query, unique=False):
            if not all(type(record) is dict for record in page.records):
                raise RunAborted(f"{query.endpoint} does not answer with a list of records")
            rows = [(name, json_codec.encode(one)) for one in page.records if (name := name_of(one))]
            any_record, any_name = any_record or bool(page.records), any_name or bool(rows)
            spool.add(rows)
        if any_record and not any_name:
            names = ", ".join(self._plan.key_fields)
            raise RunAborted(f'no listed record has "{names}"; name the field of its key as `read_back.key`')
        await asyncio.to_thread(spool.seal)
        return spool

    async def _one_by_one(self, wanted: Sequence[Wanted], *, proven: bool) -> list[Held]:
        results = await in_lanes(self._connector.concurrency, lambda one: self._one(*one), wanted)
        refusals = [one for one in results if isinstance(one, WaybillError) and one.answer]
        if not self._answered_path and len(refusals) == len(results):
            if all(map(_has_no_get, refusals)):
                self.why_not = f"the target does not give a record at the path of its update: {refusals[0]}"
        elif proven and [] in results and not await self._is_answering():
            doubt = RecordRejected(
                'the target says "not found", but gives no other record and no list either'
            )
            return [one or doubt for one in results]
        return results

    async def _one(self, key: str, message: Message) -> Held:
        try:
            path = self._plan.path(message, key)
            answer = await self._fetch(path, self._plan.trails)
            record = self._plan.record_in_answer(answer)
        except RecordNotFound:
            return []
        except (RecordRejected, MappingFailed, TryLater) as error:
            if error.outage:
                raise
            return error
        if not isinstance(record, dict):
            return RecordRejected("the answer is not a record; say where it holds one as `read_back.record`")
        if wrapper := self._wrapper_in(record):
            return RecordRejected(
                f"the answer has the record inside; write `read_back: {{record: $.{wrapper}}}`"
            )
        self._answered_path = path
        return [record]

    async def _fetch(self, path: str, trails: frozenset[tuple[str, ...]] = frozenset()) -> Any:
        query = Query(path, trails=trails, options=self._step.target.options)
        return await self._connector.fetch_one(query, path)

    def _wrapper_in(self, answer: dict[str, Any]) -> str | None:
        """Or else every field would be called drift, and every record be written again."""
        ours = self._plan.field_names
        inner = (name for name, one in answer.items() if type(one) is dict and not ours.isdisjoint(one))
        return next(inner, None) if ours.isdisjoint(answer) else None

    async def _is_answering(self) -> bool:
        """A wrong path, or a gateway that has lost the system, is "not found" for every record."""
        try:
            if path := self._answered_path:
                try:
                    return await self._fetch(path) is not None
                except RecordNotFound:  # that one may have been deleted just now
                    pass
            if not self._plan.names_record:
                return False
            await self._fetch(self._plan.collection)
        except RecordRejected:
            return False
        return True


def _has_no_get(error: WaybillError) -> bool:
    return error.answer is not None and error.answer[0] in _NO_SUCH_METHOD


def _among(finder: Finder, search: Search, records: list[Any]) -> Held:
    try:
        return finder.among(search, records)
    except MappingFailed as error:
        return error


async def find_all(
    step: StepPlan, connector: Connector, searches: Sequence[Search], trails: frozenset[tuple[str, ...]]
) -> list[Held]:
    """Searches at the same path share their requests."""
    finder, results = step.finder, list[Held]([[] for _ in searches])
    assert finder
    by_path: defaultdict[str, list[int]] = defaultdict(list)
    for index, search in enumerate(searches):
        by_path[search.path].append(index)

    async def at(places: list[int]) -> None:
        found: Sequence[Held]
        try:
            found = await finder.all_hits(connector, [searches[index] for index in places], trails)
        except RecordRejected as error:
            found = [error] * len(places)
        for index, rows in zip(places, found, strict=True):
            results[index] = rows

    size = len(searches) if finder.has_index else _UNINDEXED_SEARCHES
    bundles = [some[start : start + size] for some in by_path.values() for start in range(0, len(some), size)]
    await in_lanes(connector.concurrency, at, bundles)
    return results


async def in_lanes(count: int, read: Callable[[A], Awaitable[R]], wanted: Sequence[A]) -> list[R]:
    """In order. The first error ends all lanes."""
    results: dict[int, R] = {}
    queue = iter(enumerate(wanted))

    async def lane() -> None:
        for index, one in queue:
            results[index] = await read(one)

    lanes = [asyncio.create_task(lane()) for _ in range(min(count, len(wanted)))]
    try:
        await asyncio.gather(*lanes)
    finally:
        for task in lanes:
            task.cancel()
        await asyncio.gather(*lanes, return_exceptions=True)
    return [results[index] for index in range(len(wanted))]
