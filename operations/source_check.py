"""Asks a source what the state cannot tell: about a record that was never sent, or has changed since."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from waybill.config import json_codec
from waybill.config.conditions import Condition
from waybill.config.errors import RunAborted, WaybillError
from waybill.connectors.scans import complete_scan
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.planning.narrowing import EVERYTHING, changed, comparison, narrowing, searched_field
from waybill.planning.source_plan import SourcePlan
from waybill.state.route_state import RouteState
from waybill.state.rows import JobRow
from waybill.state.search import patterns
from waybill.tasks.compare import FieldDifference, field_differences
from waybill.tasks.fetch.source import BATCH_SIZE, Source
from waybill.tasks.job import Job, new_message

_SECONDS = 15
_MOST_HITS = 20
_MOST_FIELDS = 20


@dataclass(frozen=True)
class Unsent:
    key: str
    label: str
    why: Literal[
        "outside", "awaited", "unread"
    ]  # outside the data filter, waiting for `wait_until`, or neither
    unmet: str  # what it holds in the fields of the condition that it fails


@dataclass(frozen=True)
class SourceAnswer:
    route: str
    records: list[Unsent]
    problem: str | None  # why there may be more


@dataclass(frozen=True)
class SourceChange:
    key: str
    kind: Literal["changed", "outside", "gone", "unread"]
    fields: list[FieldDifference] = field(default_factory=list)


@operation("execution", "read")
async def search_sources(engine: Engine, text: str) -> list[SourceAnswer]:
    """For records that their route does not know. A queue is not asked, since reading may take a message."""
    patterns(text)
    names = [name for name, route in engine.active.routes().items() if route.source.origin == "dataset"]
    return await asyncio.gather(*(_search(engine, name, text) for name in names if text.strip()))


@operation("execution", "read")
async def source_changes(engine: Engine, route_id: str, job_ids: list[int]) -> list[SourceChange]:
    """For those of the jobs whose stored record is not known to be the source's present one."""
    state, changes = engine.store.route(route_id, create=False), list[SourceChange]()
    if engine.active.route(route_id).source.origin != "dataset":
        waiting = await _waiting_messages(engine, route_id, state)
        return await asyncio.to_thread(_against_later_messages, state, job_ids, waiting)
    read = 0
    try:
        async with _source(engine, route_id) as source:
            while some := job_ids[read : read + BATCH_SIZE]:
                stored = {row.record_key: row for row in await asyncio.to_thread(state.jobs, some)}
                async for jobs in source.read_again([Job(key, new_message(None)) for key in stored]):
                    changes += await _changes(source, jobs, stored)
                read += len(some)
    except WaybillError:
        rest = await asyncio.to_thread(state.jobs, job_ids[read:])
        changes += [SourceChange(row.record_key, "unread") for row in rest]
    return list({one.key: one for one in reversed(changes)}.values())[::-1]


def changed_fields(before: Any, after: Any) -> list[FieldDifference]:
    """Of two versions of a source record, without what Waybill or the protocol has added."""
    found = field_differences(before, after)
    return [one for one in found if "odata." not in one.field and "Enrichments" not in one.field][
        :_MOST_FIELDS
    ]


@asynccontextmanager
async def _source(engine: Engine, route_id: str) -> AsyncIterator[Source]:
    route, connections = engine.active.route(route_id), engine.connections(engine.active)
    try:
        async with asyncio.timeout(_SECONDS):
            await connections.connect([route.source.connection])
            plan = await connections.plan(route_id, route)
            yield Source(plan, connections.connectors[route.source.connection])
    except TimeoutError:
        raise RunAborted(f"the source could not be read to its end within {_SECONDS} s") from None
    except WaybillError as error:
        connections.note_failure(error)  # or each search would offer a refused password again
        raise


async def _search(engine: Engine, route_id: str, text: str) -> SourceAnswer:
    words, found = text.casefold().split(), dict[str, Unsent]()
    try:
        state = engine.store.route(route_id, create=False)
        async with _source(engine, route_id) as source:
            narrowed = _alternatives(source.plan, max(text.split(), key=len))
            query = replace(source.query, conditions=(), alternatives=narrowed)
            async with aclosing(complete_scan(source.connector, query)) as pages:
                async for page in pages:
                    named = [_named(source, record) for record in page.records]
                    hits = {job.key: job for job in named if _has_all(job, words)}
                    found |= await _unsent(source, state, hits)
                    if len(found) > _MOST_HITS:
                        raise RunAborted("there are more; narrow the search to find them")
    except WaybillError as error:
        return SourceAnswer(route_id, list(found.values())[:_MOST_HITS], str(error))
    return SourceAnswer(route_id, list(found.values()), None)


def _alternatives(plan: SourcePlan, word: str) -> list[Condition]:
    """For a server that can search by the fields of the key and the label. Otherwise all is read."""
    tests: list[Condition] = []
    for name in dict.fromkeys([*plan.key.fields, *(plan.label.paths if plan.label else ())]):
        known = searched_field(name, plan.record_type, plan.scope)
        if known and known.kind == "text":
            tests.append(changed(comparison(name, "contains", word), ignore_case=True))
        elif known and known.kind == "integer" and word.isdecimal() and len(word) <= 9:
            tests.append(comparison(name, "equals", int(word)))
    return [one for one in narrowing(tests, plan.record_type, plan.scope) if one is not EVERYTHING]


def _named(source: Source, record: Any) -> Job:
    job = source.job_of(record)
    job.label = job.label_by(source.plan.label) if source.plan.label else None
    return job


def _has_all(job: Job, words: list[str]) -> bool:
    text = f"{job.key} {job.label or ''}".casefold()
    return not job.flaw and all(word in text for word in words)


async def _unsent(source: Source, state: RouteState, hits: dict[str, Job]) -> dict[str, Unsent]:
    transmissions, unfinished = await asyncio.to_thread(state.recall, list(hits))
    known = {row.record_key for row in transmissions if row.confirmed_job}
    known |= {row.record_key for row in unfinished}
    jobs = [job for key, job in hits.items() if key not in known]
    outside = await _outside(source, jobs)
    awaited = await asyncio.to_thread(state.awaited.among, list(outside))
    return {
        job.key: Unsent(
            job.key,
            job.label or job.key,
            "awaited" if job.key in awaited else "outside" if job.key in outside else "unread",
            source.plan.filter.unmet(job.decode()) if job.key in outside else "",
        )
        for job in jobs
    }


async def _outside(source: Source, jobs: list[Job]) -> set[str]:
    verdicts = await source.plan.filter.verdicts(source.connector, [job.decode() for job in jobs])
    return {job.key for job, verdict in zip(jobs, verdicts, strict=True) if verdict is False}


async def _changes(source: Source, jobs: list[Job], stored: dict[str, JobRow]) -> list[SourceChange]:
    changes = [SourceChange(job.key, "gone" if job.gone else "unread") for job in jobs if job.flaw]
    read = [job for job in jobs if not job.flaw]
    outside = await _outside(source, read)
    for job in read:
        row = stored[job.key]
        if job.key in outside or not job.has_record(row.source, source.plan.label_only_fields):
            kind: Literal["outside", "changed"] = "outside" if job.key in outside else "changed"
            changes.append(SourceChange(job.key, kind, changed_fields(row.record, job.decode())))
    return changes


async def _waiting_messages(engine: Engine, route_id: str, state: RouteState) -> dict[str, Any]:
    """For each record, the last of those that wait, as they do behind its case."""

    def by_key(source: Source) -> dict[str, Any]:
        records = (json_codec.decode(body) for batch in state.inbox.batches() for body in batch.values())
        return {source.job_of(record).key: record for record in records}

    if not await asyncio.to_thread(state.inbox.count):
        return {}
    async with _source(engine, route_id) as source:
        return await asyncio.to_thread(by_key, source)


def _against_later_messages(
    state: RouteState, job_ids: list[int], waiting: dict[str, Any]
) -> list[SourceChange]:
    stored = state.jobs(job_ids)
    newest = state.labels.newest_jobs([row.record_key for row in stored])
    later = {row.record_key: row.record for row in state.jobs(sorted(set(newest) - set(job_ids)))} | waiting
    return [
        SourceChange(row.record_key, "changed", fields)
        for row in stored
        if row.record_key in later and (fields := changed_fields(row.record, later[row.record_key]))
    ]
