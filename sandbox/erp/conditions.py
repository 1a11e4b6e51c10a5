"""Conditions with SQL's three-valued logic, where None stands for unknown."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from waybill.sandbox.erp.errors import unknown_property
from waybill.sandbox.erp.model import Enumeration, Scalar, Structure
from waybill.sandbox.wire import Record


class Column:
    """A property as the database compares and sorts it."""

    def __init__(self, structure: Structure, name: str, case_sensitive: bool) -> None:
        kind = structure.properties.get(name)
        if kind is None or isinstance(kind, Structure):
            raise unknown_property(name)
        self.name = name
        self.kind = kind
        self._folds_case = kind is Scalar.TEXT and not case_sensitive

    def comparable(self, value: Any) -> Any:
        if value is None:
            return None
        if self._folds_case:
            return value.lower()
        if isinstance(self.kind, Enumeration):
            return self.kind.letters[value]
        return value[:5] if self.name == "DocTime" else value  # that column has no seconds

    def read(self, record: Record) -> Any:
        return self.comparable(record[self.name])


@dataclass(frozen=True)
class Condition:
    """A test, and what it implies about single columns, which spares a table the full scan."""

    test: Callable[[Record], bool | None]
    at_least: dict[str, Any] = field(default_factory=dict)
    among: dict[str, frozenset[Any]] = field(default_factory=dict)


EVERYTHING = Condition(lambda record: True)


def equal_to(column: Column, value: Any) -> Condition:
    wanted = column.comparable(value)
    if wanted is None:
        return Condition(lambda record: None, among={column.name: frozenset()})

    def test(record: Record) -> bool | None:
        actual = column.read(record)
        return None if actual is None else bool(actual == wanted)

    return Condition(test, {column.name: wanted}, {column.name: frozenset([wanted])})


def compared(
    left: Callable[[Record], Any], holds: Callable[[Any, Any], bool], right: Callable[[Record], Any]
) -> Callable[[Record], bool | None]:
    def test(record: Record) -> bool | None:
        first, second = left(record), right(record)
        return None if first is None or second is None else holds(first, second)

    return test


def like(column: Column, pattern: str) -> Condition:
    """SQL's LIKE: `%` is any text and `_` any one character."""
    first, *others = [
        ".".join(map(re.escape, part.split("_"))) for part in column.comparable(pattern).split("%")
    ]
    # Atomic groups take the first fit of each middle part, so many wildcards cannot blow up.
    middle = "".join(f"(?>.*?{part})" for part in others[:-1])
    matches = re.compile(first + middle + (f".*{others[-1]}" if others else ""), re.DOTALL).fullmatch

    def test(record: Record) -> bool | None:
        text = column.read(record)
        return None if text is None else matches(text) is not None

    return Condition(test)


def negated(condition: Condition) -> Condition:
    return Condition(lambda record: None if (result := condition.test(record)) is None else not result)


def all_of(parts: Sequence[Condition]) -> Condition:
    if len(parts) == 1:
        return parts[0]
    at_least: dict[str, Any] = {}
    among: dict[str, frozenset[Any]] = {}
    for part in parts:
        at_least |= {name: max(low, at_least.get(name, low)) for name, low in part.at_least.items()}
        among |= {name: values & among.get(name, values) for name, values in part.among.items()}
    return Condition(_decided_by(False, parts), at_least, among)


def any_of(parts: Sequence[Condition]) -> Condition:
    if len(parts) == 1:
        return parts[0]
    at_least = {
        name: min(part.at_least[name] for part in parts) for name in _shared(part.at_least for part in parts)
    }
    among = {
        name: frozenset(value for part in parts for value in part.among[name])
        for name in _shared(part.among for part in parts)
    }
    return Condition(_decided_by(True, parts), at_least, among)


def _shared(hints: Iterable[dict[str, Any]]) -> set[str]:
    return set.intersection(*map(set, hints))


def _decided_by(decisive: bool, parts: Sequence[Condition]) -> Callable[[Record], bool | None]:
    def test(record: Record) -> bool | None:
        outcome: bool | None = not decisive
        for part in parts:
            result = part.test(record)
            if result is decisive:
                return decisive
            if result is None:
                outcome = None
        return outcome

    return test
