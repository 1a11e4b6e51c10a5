"""Fits an update to the stored record, so that what the shop's editors have added stays."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from waybill.config.errors import NeedsReview, RecordRejected
from waybill.connectors.answers import member
from waybill.connectors.protocols import Change
from waybill.connectors.shopware.documents import Removal, by_id, removal_of, without_marks
from waybill.connectors.shopware.schema import Schema, properties_of
from waybill.connectors.shopware.search import Json, Trail

_CURRENCY = "currencyId"
_WITHOUT_DEFAULT = {"product": ("productNumber", "stock")}  # not even in a variant
_COMPUTED = "percentage"  # of a price, from its list price


def needed(change: Change, row: Json, entity: str, schema: Schema) -> set[Trail]:
    """The fields of the stored record that the update depends on."""
    trails = set(_prices_in(row, entity, schema))
    for name in _watched_lists(change):
        if not (declared := properties_of(schema, entity).get(name)) or not declared.to_many:
            raise RecordRejected(f"`other_rows` needs an association, and the shop's schema has no {name}")
        trails.add((name, "id" if declared.mapping else declared.reference_field or "id"))
    return trails


def could_create(row: Json, entity: str) -> bool:
    """A sync creates a record that the shop lacks, unless a field is missing that has no default."""
    return not any(name not in row for name in _WITHOUT_DEFAULT.get(entity, ()))


def with_their_prices(row: Json, stored: Any, earlier: Sequence[Any]) -> Json:
    """The shop replaces a price whole. Other currencies and list prices stay, unless they were ours."""
    result = dict(row)
    for name, value in row.items():
        theirs, before = member(stored, name), [member(one, name) for one in earlier]
        if _is_price(value):
            result[name] = _merged(value, theirs, before) if _is_price(theirs) else value
        elif isinstance(value, list) and (kept := by_id(theirs)):
            sent = list(map(by_id, before))
            result[name] = [
                with_their_prices(one, kept[own], [rows.get(own) for rows in sent])
                if isinstance(own := member(one, "id"), str) and own in kept
                else one
                for one in value
            ]
    return result


def other_rows(change: Change, row: Json, stored: Json, entity: str, schema: Schema) -> Iterator[Removal]:
    """Those to remove. Raises NeedsReview where a person decides."""
    for name in _watched_lists(change):
        declared, ours = properties_of(schema, entity)[name], by_id(row.get(name))
        others = [
            row_id
            for row_id, one in by_id(stored.get(name)).items()
            # A variant may show its parent's rows.
            if row_id not in ours
            and (declared.mapping or one.get(declared.reference_field or "") == row["id"])
        ]
        if others and change.other_rows[name] == "review":
            rows = "1 row" if len(others) == 1 else f"{len(others)} rows"
            fix = "delete them in the shop and retry, or set the list's `other_rows` to remove or keep"
            raise NeedsReview(f"{name}: the shop has {rows} of its own; {fix}")
        if name in row:
            yield from (removal_of(declared, row["id"], row_id) for row_id in others)


def criteria_to_read(trails: Iterable[Trail], entity: str, schema: Schema) -> Json:
    """Asks for these fields alone, which is several times quicker than whole records."""
    criteria: Json = {}
    includes = {entity: {"id"}}
    for trail in trails:
        here, owner = criteria, entity
        for name in trail:
            includes.setdefault(owner, {"id"}).add(name)
            if (declared := properties_of(schema, owner).get(name)) and declared.relation:
                here = here.setdefault("associations", {}).setdefault(name, {})
                owner = declared.entity or ""
    return criteria | {"includes": {name: sorted(fields) for name, fields in includes.items()}}


def _watched_lists(change: Change) -> list[str]:
    """A review is for a record that is adopted. Rows that an editor adds later are meant to be there."""
    return [name for name, rule in change.other_rows.items() if rule == "remove" or not change.is_update]


def _prices_in(row: Any, entity: str | None, schema: Schema) -> Iterator[Trail]:
    properties = properties_of(schema, entity)
    for name, value in row.items():
        if (declared := properties.get(name)) and declared.to_many:
            for inner in by_id(value).values():
                yield from ((name, *trail) for trail in _prices_in(inner, declared.entity, schema))
        elif _is_price(value):
            yield (name,)


def _is_price(value: Any) -> bool:
    return (
        bool(value)
        and isinstance(value, list)
        and all(
            isinstance(one, dict) and isinstance(one.get(_CURRENCY), str) and "gross" in one for one in value
        )
    )


def _merged(ours: list[Json], theirs: list[Json], earlier: Sequence[Any]) -> list[Json]:
    prices = {one[_CURRENCY]: _writable(one) for one in theirs}
    mapped = {one[_CURRENCY]: one for one in ours}
    for sent in (one for before in earlier if _is_price(before) for one in before):
        if (currency := sent[_CURRENCY]) not in mapped:
            prices.pop(currency, None)
        elif currency in prices:
            prices[currency] = {name: value for name, value in prices[currency].items() if name not in sent}
    return [prices.pop(currency, {}) | one for currency, one in mapped.items()] + list(prices.values())


def _writable(price: Json) -> Json:
    return {
        name: _writable(value) if isinstance(value, dict) else value
        for name, value in without_marks(price).items()
        if value is not None and name != _COMPUTED
    }
