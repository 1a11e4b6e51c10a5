"""Reads records by key, and tells one that is provably gone from one that could not be read."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RecordNotFound, RecordRejected, RunAborted, TryLater
from waybill.connectors.protocols import Connector, Page, Query
from waybill.mapping import MappingFailed
from waybill.planning.narrowing import both, comparison, narrowing
from waybill.planning.source_plan import SourcePlan

_KEYS_AT_A_TIME = 500

Results = dict[str, Any]  # a record, a RecordNotFound that proves it gone, or another exception


async def read_by_key(
    plan: SourcePlan, connector: Connector, query: Query, keys: Sequence[str]
) -> AsyncIterator[Results]:
    """A result for each key, whether or not the record passes the data filter."""
    query = replace(query, conditions=(), first_fields=plan.first_fields)
    if keys and plan.fetch_one is None:
        async for results in _by_scan(plan, connector, query, keys):
            yield results
        return
    for start in range(0, len(keys), _KEYS_AT_A_TIME):
        wanted = keys[start : start + _KEYS_AT_A_TIME]
        # Bundled first. That also finds keys with a slash, which Apache refuses in a path.
        found = await _bundled(plan, connector, query, wanted) if plan.record_type else {}
        missing = [key for key in wanted if key not in found]
        fetched = await asyncio.gather(*(_one(plan, connector, query, key) for key in missing))
        if aborted := next((error for error in fetched if isinstance(error, RunAborted)), None):
            raise aborted
        found |= zip(missing, fetched, strict=True)
        yield {key: found[key] for key in wanted}


async def _bundled(plan: SourcePlan, connector: Connector, query: Query, keys: Sequence[str]) -> Results:
    alternatives = []
    for key in keys:
        try:
            parts = [comparison(name, "equals", value) for name, value in plan.key.parts(key).items()]
        except MappingFailed:
            continue
        alternatives.append(both(*narrowing(parts, plan.record_type, plan.scope)))
    found: Results = {}
    if alternatives:
        async for page in connector.scan(replace(query, alternatives=alternatives)):
            found |= _among(plan, page, set(keys))
    return found


async def _one(plan: SourcePlan, connector: Connector, query: Query, key: str) -> Any:
    try:
        record = plan.record_in_answer(await connector.fetch_one(query, plan.path_of(key)))
        if _key(plan, record).casefold() != key.casefold():
            raise MappingFailed("the answer is not that record; check source.fetch_one and source.record")
    except (RecordRejected, TryLater, MappingFailed, RunAborted) as error:
        return error
    return record


async def _by_scan(
    plan: SourcePlan, connector: Connector, query: Query, keys: Sequence[str]
) -> AsyncIterator[Results]:
    missing, any_record = set(keys), False
    async for page in connector.scan(query):
        any_record |= bool(page.records)
        found = _among(plan, page, missing)
        missing -= found.keys()
        yield found
        if not missing:
            return
    gone = RecordNotFound("a complete scan does not hold it")
    absence = gone if any_record else MappingFailed("the list is empty")
    remaining = [key for key in keys if key in missing]
    for start in range(0, len(remaining), _KEYS_AT_A_TIME):
        yield dict.fromkeys(remaining[start : start + _KEYS_AT_A_TIME], absence)


def _among(plan: SourcePlan, page: Page, keys: set[str]) -> Results:
    found: Results = {}
    for record, text in zip_longest(page.records, page.texts):
        if (key := _key(plan, record)) in keys:
            try:
                found[key] = json_codec.decode(text) if text else record
            except ValueError as error:
                found[key] = MappingFailed(f"it is broken JSON: {error}")
    return found


def _key(plan: SourcePlan, record: Any) -> str:
    try:
        return plan.key.of({"OriginalPayload": record})
    except MappingFailed:
        return ""
