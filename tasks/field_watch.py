"""Notes the fields that a route reads and that no record of a run had. Most such names are misspelt."""

from collections import Counter
from collections.abc import Iterable, Iterator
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
            for trail, examples in list(unseen.items()):
                for holder in _objects_at((job.decode() for job in batch), trail[:-1]):
                    if trail[-1] in holder:
                        del unseen[trail]
                        break
                    if len(examples) < _EXAMPLES:
                        examples.append(holder)
            yield batch
    for trail, examples in unseen.items():
        # A path such as prices.*.net passes levels that its trail does not name.
        if examples and trail[-1] not in _names_within(examples):
            meant = closest(trail[-1], {name for one in examples for name in one})
            if meant or not only_near_misses:
                note = f'no record had the field "{".".join(trail)}"'
                notes[f'{note}; did you mean "{meant}"?' if meant else note] = 1


def _objects_at(values: Iterable[Any], trail: Trail) -> Iterator[dict[str, Any]]:
    for one in values:
        if type(one) is list:
            yield from _objects_at(one, trail)
        elif type(one) is dict and one:
            yield from _objects_at([one.get(trail[0])], trail[1:]) if trail else [one]


def _names_within(values: list[Any]) -> Iterator[str]:
    while objects := list(_objects_at(values, ())):
        yield from (name for one in objects for name in one)
        values = [value for one in objects for value in one.values()]
