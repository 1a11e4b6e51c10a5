"""Reads records by key, and tells one that is provably gone from one that could not be read."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RecordNotFound, RecordRejected, RunAborted, TryLater, WaybillError
from waybill.connectors.protocols import Connector, Page, Query
from waybill.connectors.scans import complete_scan
from waybill.mapping import MappingFailed
from waybill.planning.narrowing import both, comparison, narrowing
from waybill.planning.source_plan import SourcePlan

_KEYS_AT_A_TIME = 500

Results = dict[str, Any]  # a record, a RecordNotFound that proves it gone, or another exception


async def read_by_key(
    plan: SourcePlan, connector: Connector, query: Query, keys: Sequence[str]
) -> AsyncIterator[Results]:
    """A result for each key, whether or not the record passes the data filter."""
    query = replace(query, conditions=(), first_fields=plan.first_fields, with_archived=True)
    if keys and plan.fetch_one is None:
        async for results in _by_scan(plan, connector, query, keys):
            yield results
        return
    for start in range(0, len(keys), _KEYS_AT_A_TIME):
        wanted = keys[start : start + _KEYS_AT_A_TIME]
        # Bundled first. That also finds keys with a slash, which Apache refuses in a path.
        found = await _bundled(plan, connector, query, wanted) if plan.record_type else {}
        missing = [key for key in wanted if key not in found]
        found |= await _one_by_one(plan, connector, query, missing)
        # A gateway that has lost the system answers 404 to everything. A bundle has just ruled that out.
        if not plan.record_type and (doubted := [key for key in missing if _is_404(found[key])]):
            away = await _why_away(connector, query)
            found |= (
                dict.fromkeys(doubted, away) if away else await _one_by_one(plan, connector, query, doubted)
            )
        yield {key: found[key] for key in wanted}


async def _one_by_one(plan: SourcePlan, connector: Connector, query: Query, keys: Sequence[str]) -> Results:
    fetched = await asyncio.gather(*(_one(plan, connector, query, key) for key in keys))
    if aborted := next((error for error in fetched if isinstance(error, RunAborted)), None):
        raise aborted
    return dict(zip(keys, fetched, strict=True))


def _is_404(result: Any) -> bool:
    return isinstance(result, WaybillError) and result.answer is not None and result.answer[0] == 404


async def _why_away(connector: Connector, query: Query) -> TryLater | None:
    """None if the first page of the list shows that the system is there."""
    try:
        await anext(aiter(connector.scan(replace(query, partial=True))), None)
    except TryLater as error:
        return error
    except RecordRejected as error:
        if _is_404(error):
            return TryLater(f"the list is not found either ({error})", maybe_applied=False, outage=True)
    return None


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
        async for page in complete_scan(connector, replace(query, alternatives=alternatives)):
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
    async for page in complete_scan(connector, replace(query, thorough=True)):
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
