"""What a dry run found: how each document differs from the one last sent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal

Action = Literal["created", "adopted", "changed", "deactivated"]

MAX_LISTED = 1000


@dataclass(frozen=True)
class FieldDifference:
    field: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Difference:
    key: str
    action: Action
    step: str
    method: str
    path: str
    fields: list[FieldDifference]


@dataclass
class DryRun:
    """Every record is counted; the first MAX_LISTED documents are listed."""

    created: int = 0
    adopted: int = 0  # `find` leads to a record that the target has
    changed: int = 0
    deactivated: int = 0
    differences: list[Difference] = field(default_factory=list)


def field_differences(before: Any, after: Any, path: str = "") -> Iterator[FieldDifference]:
    if isinstance(after or before, dict) and isinstance(before or {}, dict) and isinstance(after or {}, dict):
        before, after = before or {}, after or {}
        for name in after | before:
            yield from field_differences(
                before.get(name), after.get(name), f"{path}.{name}" if path else name
            )
    elif isinstance(before, list) and isinstance(after, list):
        for index, pair in enumerate(zip_longest(before, after)):
            yield from field_differences(*pair, f"{path}[{index}]")
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield FieldDifference(path, before, after)
