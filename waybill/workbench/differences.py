"""Where two results of mapping one record differ."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from waybill.config.findings import Trail
from waybill.config.mappings import Mapping, Row
from waybill.config.route import Step
from waybill.mapping.targets import ITSELF, by_target, element_mappings
from waybill.mapping.transformations.catalogue import differs_every_time
from waybill.workbench.panel import ABSENT


def differences(
    expected: Any, found: Any, trail: Trail, ignore: Collection[str] = ()
) -> Iterator[tuple[Trail, Any, Any]]:
    """Numbers are compared by value, but true is not 1. `ignore` has names such as article.prices[*].id."""
    if ignore and ((name := field_name(trail)) in ignore or re.sub(r"\[\d+\]", "[*]", name) in ignore):
        return
    if isinstance(expected, list) and isinstance(found, list):
        expected, found = dict(enumerate(expected)), dict(enumerate(found))
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in expected | found:
            yield from differences(expected.get(key, ABSENT), found.get(key, ABSENT), (*trail, key), ignore)
    elif expected != found or isinstance(expected, bool) != isinstance(found, bool):
        yield trail, expected, found


def field_name(trail: Trail) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in trail).removeprefix(".")


def generated_fields(steps: Sequence[Step]) -> list[str]:
    """Those that are new each time, named as for `ignore`."""
    return [
        name for step in steps for name in _generated(step.mappings, step.id + "[*]" * bool(step.for_each))
    ]


def _generated(mappings: Sequence[Mapping], prefix: str) -> Iterator[str]:
    for target, group in by_target(mappings).items():
        name = prefix if target == (ITSELF,) else ".".join([prefix, *target])
        if any(isinstance(row, Row) and differs_every_time(row.transform) for row in group):
            yield name
        yield from _generated(element_mappings(group), f"{name}[*]")
