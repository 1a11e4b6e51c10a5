"""The right-hand side of a comparison, in the type of the field that it is compared with."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from waybill.config.conditions import Today
from waybill.config.findings import suggestion
from waybill.config.structure import FieldInfo
from waybill.mapping.dates import read_day, read_time
from waybill.mapping.numbers import read_number, read_typed, to_number
from waybill.mapping.paths import EVENT_TYPE
from waybill.mapping.scope import Scope
from waybill.mapping.values import MappingFailed, describe, is_number, read_truth, to_text

Reader = Callable[[Any], Any]  # gives None for a value that it cannot read

_EVENT_TYPES = ("Create", "Change", "Delete")
_EXPECTED = {
    "integer": "a number",
    "decimal": "a number",
    "boolean": "true or false",
    "date": "a date; write it as 2026-12-31",
    "time": "a time; write it as 14:30:00",
}


class Reading(NamedTuple):
    """If `read` can read the field's value, the result is compared with `wanted`."""

    read: Reader
    wanted: Any


def typed_constant(value: Any, field: FieldInfo | None, scope: Scope) -> Any:
    """A constant, or each of a list of them, as the evaluator compares it. Raises MappingFailed."""
    if isinstance(value, list):
        return [typed_constant(element, field, scope) for element in value]
    if isinstance(value, Today):
        return scope.today()
    if field is None or field.kind in ("object", "other"):
        return read_day(value, scope.zone) or value
    if field.kind == "enum":
        return _choice(value, field, scope)
    if field.kind in ("integer", "decimal"):
        return to_number(value, scope.settings.separators)
    return _as_kind(value, field, scope)


def readings(
    value: Any, field: FieldInfo | None, scope: Scope, *, typed: bool, ordered: bool
) -> list[Reading]:
    """The ways to compare a field with `value`, the first that fits winning.

    `typed` says that a person wrote the value, in the company's separators; otherwise it is data.
    """
    if field is not None:
        wanted = typed_constant(value, field, scope) if typed else _as_kind(value, field, scope)
        return [Reading(_reader(field, scope), wanted)]
    if day := read_day(value, scope.zone):
        return [Reading(partial(read_day, zone=scope.zone), day)]
    if isinstance(value, bool):
        return [Reading(_unless_number, value)]
    # Nothing is declared, so the field's value decides at run time which type the constant takes.
    text = to_text(value)
    number = read_typed(value, scope.settings.separators) if typed else read_number(value)
    options = [
        Reading(read_number if ordered else _only_number, number),
        Reading(_only_truth, read_truth(value) if isinstance(value, str) else None),
        Reading(_only_text, None if ordered and is_number(value) else text),
    ]
    return [option for option in options if option.wanted is not None]


def align(value: Any, options: list[Reading]) -> tuple[Any, Any] | None:
    """The field's value and its counterpart in one type, or None if they have none in common."""
    if isinstance(value, list | dict):
        raise MappingFailed(f"{describe(value)} cannot be compared with a single value")
    for read, wanted in options:
        if (found := read(value)) is not None:
            return found, wanted
    return None


def plain_text(options: list[Reading]) -> str | None:
    """What a text value must be to equal these readings, if it is compared just as it stands."""
    read, wanted = options[-1]
    return wanted if read in (_only_text, to_text) else None


def plain_number(options: list[Reading]) -> Any:
    wanted = options[0].wanted
    return wanted if is_number(wanted) else None


def show(wanted: Any) -> str:
    return wanted.isoformat() if isinstance(wanted, date) else describe(wanted)


def _reader(field: FieldInfo, scope: Scope) -> Reader:
    match field.kind:
        case "integer" | "decimal":
            return read_number
        case "boolean":
            return read_truth
        case "date":
            return partial(read_day, zone=scope.zone)
        case "time":
            return read_time
    return to_text


def _as_kind(value: Any, field: FieldInfo, scope: Scope) -> Any:
    converted = _reader(field, scope)(value)
    if converted is None:
        raise MappingFailed(f"{describe(value)} is not {_EXPECTED[field.kind]}")
    return converted


def _choice(value: Any, field: FieldInfo, scope: Scope) -> str:
    enums = scope.structure.enums if scope.structure else {}
    choices = _EVENT_TYPES if field is EVENT_TYPE else enums.get(field.type_name, ())
    text = to_text(value)
    if isinstance(value, bool) and "tYES" in choices:
        return "tYES" if value else "tNO"
    if choices and text not in choices:
        raise MappingFailed(f"{describe(value)} is not a value of this field; {suggestion(text, choices)}")
    return text


def _only_number(value: Any) -> Any:
    return value if is_number(value) else None


def _only_truth(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def _only_text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _unless_number(value: Any) -> bool | None:
    return None if is_number(value) else read_truth(value)
