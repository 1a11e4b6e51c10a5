"""Runs a search: selection, order, page, total and aggregations."""

import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from operator import itemgetter
from typing import Any

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.criteria import Aggregation, Criteria, SortKey
from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.filters import matching
from waybill.sandbox.shopware.model import Entity
from waybill.sandbox.shopware.paths import Join, parse_path
from waybill.sandbox.wire import Record

PAGES_COUNTED_AHEAD = 6


@dataclass(frozen=True, slots=True)
class Found:
    rows: list[Record]
    total: int
    aggregations: Record


def search(context: Context, criteria: Criteria, among: list[Record] | None = None) -> Found:
    entity = criteria.entity
    rows = list(context.store.tables[entity.name].values()) if among is None else among
    if criteria.ids:
        wanted = set(criteria.ids)
        rows = [row for row in rows if row["id"] in wanted]
    if criteria.term:
        texts = [name for name, field in entity.fields.items() if field.kind == "string"]
        queries = [{"type": "contains", "field": name, "value": criteria.term} for name in texts]
        rows = matching(context, entity, rows, [{"type": "or", "queries": queries}], "/term")
    rows = matching(context, entity, rows, criteria.filter, "/filter")
    aggregations = {each.name: _aggregate(context, entity, rows, each) for each in criteria.aggregations}
    rows = matching(context, entity, rows, criteria.post_filter, "/post-filter")

    rows = sorted(rows, key=itemgetter("id"))
    for key in reversed(criteria.sort):
        _sort(context, entity, rows, key)
    page = rows[criteria.offset :][: criteria.limit]
    look_ahead = criteria.offset + (criteria.limit or len(rows)) * PAGES_COUNTED_AHEAD + 1
    totals = {"none": len(page), "exact": len(rows), "next-pages": min(len(rows), look_ahead)}
    return Found(page, totals[criteria.count_mode], aggregations)


def _sort(context: Context, entity: Entity, rows: list[Record], key: SortKey) -> None:
    join = Join(context, entity, [key.path])
    foremost = max if key.descending else min
    rows.sort(
        key=lambda row: foremost(_rank(key.path.value(line), key.natural) for line in join.lines(row)),
        reverse=key.descending,
    )


def _rank(value: Any, natural: bool = False) -> tuple[int, Any]:
    """Nulls first, then numbers, then text."""
    if value is None:
        return 0, 0
    if isinstance(value, int | Decimal):
        return 1, value
    text = str(value).casefold()
    return 2, re.sub(r"\d+", lambda digits: digits[0].zfill(32), text) if natural else text


def _aggregate(context: Context, entity: Entity, rows: list[Record], aggregation: Aggregation) -> Record:
    path = parse_path(context, entity, aggregation.field)
    join = Join(context, entity, [path])
    found = (path.value(line) for row in rows for line in join.lines(row))
    values = [value for value in found if not isinstance(value, dict | list | None)]
    numbers = [Decimal(value) for value in values if not isinstance(value, str)]
    result: Record
    match aggregation.type:
        case "count":
            result = {"count": len(set(values))}
        case "min":
            result = {"min": min(values, key=_rank, default=None)}
        case "max":
            result = {"max": max(values, key=_rank, default=None)}
        case "sum":
            result = {"sum": sum(numbers)}
        case "avg":
            result = {"avg": sum(numbers) / len(numbers) if numbers else 0}
        case "terms":
            result = {"buckets": [{"key": str(key), "count": n} for key, n in Counter(values).items()]}
        case other:
            detail = f'The sandbox has no aggregation of type "{other}".'
            raise ShopwareError(400, "FRAMEWORK__INVALID_AGGREGATION_QUERY", detail, "/aggregations")
    return {"name": aggregation.name, **result, "apiAlias": f"{aggregation.name}_aggregation"}
