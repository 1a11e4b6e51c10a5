"""Notes the fields that a route reads and that no record of a run had. Most such names are misspelt."""

from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing
from typing import Any

from waybill.config.findings import closest
from waybill.mapping.scope import Trail
from waybill.mapping.values import is_annotation
from waybill.planning.route_plan import RoutePlan
from waybill.tasks.job import Batches

_EXAMPLES = 20  # of the objects that lacked a field


def watch_fields(plan: RoutePlan, fetch: Batches, notes: Counter[str], *, is_scan: bool) -> Batches:
    """Only where no field structure has vouched for the names."""
    if plan.source.record_type:
        return fetch
    trails = {
        trail[:length]
        for trail in plan.source.scope.reads.below("OriginalPayload")
        for length in range(1, len(trail) + 1)
        if not any(name == "Enrichments" or is_annotation(name) for name in trail[:length])
    }
    # A sample has vouched for the name, and a few records may all lack a field that is optional.
    return _watched(fetch, trails, notes, only_near_misses=bool(plan.route.source.sample) or not is_scan)


async def _watched(
    fetch: Batches, trails: set[Trail], notes: Counter[str], only_near_misses: bool
) -> Batches:
    unseen: dict[Trail, list[dict[str, Any]]] = {trail: [] for trail in sorted(trails)}
    async with aclosing(fetch):
        async for batch in fetch:
            records = [job.decode() for job in batch] if unseen else []
            for trail, examples in list(unseen.items()):
                holders = _objects_at(records, trail[:-1])
                if any(trail[-1] in one for one in holders):
                    del unseen[trail]
                else:
                    examples += holders[: _EXAMPLES - len(examples)]
            yield batch
    for trail, examples in unseen.items():
        # A path such as prices.*.net passes levels that its trail does not name.
        if examples and trail[-1] not in _names_within(examples):
            meant = closest(trail[-1], {name for one in examples for name in one})
            if meant or not only_near_misses:
                note = f'no record had the field "{".".join(trail)}"'
                notes[f'{note}; did you mean "{meant}"?' if meant else note] = 1


def _objects_at(values: list[Any], trail: Trail) -> list[dict[str, Any]]:
    objects = [one for one in values if type(one) is dict and one]
    for inner in [one for one in values if type(one) is list]:
        objects += _objects_at(inner, ())
    return _objects_at([one.get(trail[0]) for one in objects], trail[1:]) if trail else objects


def _names_within(values: list[Any]) -> Iterator[str]:
    while objects := _objects_at(values, ()):
        yield from (name for one in objects for name in one)
        values = [value for one in objects for value in one.values()]
