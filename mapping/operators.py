"""The operators of a condition: which fields take them, and how each compares a value with its operand."""

import operator
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, get_args

from waybill.config.conditions import Operator, Today
from waybill.config.findings import suggestion
from waybill.config.structure import FieldInfo
from waybill.mapping.numbers import read_number, read_numeral
from waybill.mapping.operands import as_elements
from waybill.mapping.paths import EVENT_TYPE
from waybill.mapping.scope import Scope
from waybill.mapping.shapes import ListShape, RecordShape, Shape
from waybill.mapping.typed_input import in_common_order, read_typed, typed_date, typed_number
from waybill.mapping.values import (
    MappingFailed,
    describe,
    is_empty,
    is_number,
    read_time,
    read_truth,
    to_text,
)

ValueTest = Callable[[Any], bool]

NEGATIONS = {
    "not_equals": "equals",
    "none_of": "one_of",
    "not_contains": "contains",
    "not_starts_with": "starts_with",
    "is_not_empty": "is_empty",
}
ORDER = {
    "greater_than": operator.gt,
    "at_least": operator.ge,
    "less_than": operator.lt,
    "at_most": operator.le,
}
_TEXT: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
}
_EQUALITY = ("equals", "one_of", "is_empty")
Reader = Callable[[Any], Any]  # gives None for a value that it cannot read

_YEAR_AND_MONTH = re.compile(r"\d{4}-\d\d")
_LIKE_A_NUMBER = re.compile(r"[+-]?[\d' ]*[.,'][\d.,' ]+")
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


def fitting_operators(shape: Shape) -> list[str]:
    if isinstance(shape, ListShape):
        fitting: tuple[str, ...] = ("contains_value", "is_empty")
    elif isinstance(shape, RecordShape):
        fitting = ("is_empty",)
    elif shape.field is None:
        fitting = (*_EQUALITY, *ORDER, *_TEXT, "contains_value")
    elif shape.field.kind == "text":
        fitting = (*_EQUALITY, *_TEXT)
    else:
        fitting = _EQUALITY if shape.field.kind in ("boolean", "enum") else (*_EQUALITY, *ORDER)
    return [name for name in get_args(Operator) if NEGATIONS.get(name, name) in fitting]


def compares_text(name: str, field: FieldInfo | None) -> bool:
    return name not in ("is_empty", *ORDER) and (field is None or field.kind in ("text", "other"))


def compares_numbers(name: str, field: FieldInfo | None) -> bool:
    return name not in _TEXT and (field is None or field.kind in ("integer", "decimal"))


def compares_days(name: str, field: FieldInfo | None) -> bool:
    return name not in _TEXT and (field is None or field.kind == "date")


def value_test(
    name: str, operand: Any, field: FieldInfo | None, scope: Scope, *, typed: bool, ignore_case: bool = False
) -> ValueTest:
    """The test of an operator that is no negation. An empty value or operand passes none but `is_empty`."""
    if name == "is_empty":
        return is_empty
    if is_empty(operand):
        return lambda _: False
    if ignore_case:
        exact = value_test(name, in_lower_case(operand), field, scope, typed=typed)
        return lambda value: exact(in_lower_case(value))
    readings = partial(_readings, field=field, scope=scope, typed=typed, ordered=name in ORDER)
    if name == "one_of":
        return _one_of([readings(one) for one in as_elements(operand) if not is_empty(one)])
    if isinstance(operand, list):
        raise MappingFailed(f"{name} compares with a single value; one_of takes a list")
    if name in _TEXT:
        holds, text = _TEXT[name], to_text(operand)
        return lambda value: not is_empty(value) and holds(to_text(value), text)
    if name in ORDER:
        return _in_order(ORDER[name], readings(operand), scope)
    equals = _one_of([readings(operand)])
    return equals if name == "equals" else lambda value: any(map(equals, as_elements(value)))


def in_lower_case(value: Any) -> Any:
    if isinstance(value, list):
        return [in_lower_case(element) for element in value]
    return value.lower() if isinstance(value, str) else value


def _one_of(choices: list[list[Reading]]) -> ValueTest:
    # Where a value needs no conversion, one look-up decides.
    texts, numbers = set(map(_plain_text, choices)), set(map(_plain_number, choices))
    plain = {str: texts, int: numbers, Decimal: numbers}
    plain = {kind: wanted for kind, wanted in plain.items() if None not in wanted}
    amounts = {options[0].wanted for options in choices if options[0].read is read_numeral}

    def test(value: Any) -> bool:
        if (wanted := plain.get(type(value))) is not None:
            return value in wanted or (wanted is texts and bool(amounts) and read_numeral(value) in amounts)
        pairs = (_align(value, options) for options in choices)
        return not is_empty(value) and any(pair and pair[0] == pair[1] for pair in pairs)

    return test


def _in_order(compare: Callable[[Any, Any], bool], options: list[Reading], scope: Scope) -> ValueTest:
    number = _plain_number(options)
    plain = () if number is None else (int, Decimal)

    def test(value: Any) -> bool:
        if type(value) in plain:
            return compare(value, number)
        if is_empty(value):
            return False
        if (pair := _align(value, options)) is None:
            wanted = options[0].wanted
            shown = wanted.isoformat() if isinstance(wanted, date) else describe(wanted)
            raise MappingFailed(f"{describe(value)} cannot be compared with {shown}")
        return compare(*(in_common_order(*pair, scope.day_of) if type(pair[0]) is str else pair))

    return test


def typed_constant(value: Any, field: FieldInfo | None, scope: Scope) -> Any:
    """A constant, or each of a list of them, as the evaluator compares it. Raises MappingFailed."""
    if isinstance(value, list):
        return [typed_constant(element, field, scope) for element in value]
    if isinstance(value, Today):
        return scope.today()
    if field is None or field.kind in ("object", "other"):
        return scope.day_of(value) or value
    if field.kind == "enum":
        return _choice(value, field, scope)
    if field.kind in ("integer", "decimal"):
        return typed_number(value, scope.settings.separators)
    if field.kind == "date" and not scope.day_of(value) and (day := typed_date(value)):
        return day
    return _as_kind(value, field, scope)


def _readings(
    value: Any, field: FieldInfo | None, scope: Scope, *, typed: bool, ordered: bool
) -> list[Reading]:
    """The ways to compare a field with `value`, the first that fits winning.

    `typed` says that a person wrote the value, in the company's separators; otherwise it is data.
    """
    if field is not None:
        wanted = typed_constant(value, field, scope) if typed else _as_kind(value, field, scope)
        return [Reading(_reader(field, scope), wanted)]
    if day := scope.day_of(value):
        return [Reading(scope.day_of, day)]
    if isinstance(value, bool):
        return [Reading(_unless_number, value)]
    # Nothing is declared, so the field's value decides at run time which type the constant takes.
    text = to_text(value)
    if typed and (local := _local_readings(value, scope, ordered)):
        return local
    number = read_typed(value, scope.settings.separators) if typed else read_number(value)
    options = [
        # Many systems give amounts as text, such as "4.90".
        Reading(read_number if ordered else read_numeral if is_number(value) else _only_number, number),
        Reading(_only_truth, read_truth(value) if isinstance(value, str) else None),
        Reading(
            partial(_text_in_order, text, scope) if ordered and typed and number is None else _only_text,
            None if ordered and is_number(value) else text,
        ),
    ]
    return [option for option in options if option.wanted is not None]


def _local_readings(value: Any, scope: Scope, ordered: bool) -> list[Reading]:
    """For a date or a time in a local spelling, and for text with two readings. It may still be mere text."""
    as_text = [] if ordered else [Reading(_only_text, value)]
    if ordered and (time := read_time(value)):
        return [Reading(read_time, time)]
    try:
        read_typed(value, scope.settings.separators)
        day = typed_date(value)
    except MappingFailed as failure:
        if ordered:
            raise
        return [Reading(partial(_refuse_all_but_text, str(failure), scope), value)]
    return [Reading(scope.day_of, day), *([Reading(typed_date, day)] if ordered else as_text)] if day else []


def _text_in_order(typed: str, scope: Scope, value: Any) -> str | None:
    """None where the alphabet would order a date or a number that was typed in an unknown spelling."""
    if scope.day_of(value):
        return value if _YEAR_AND_MONTH.fullmatch(typed) else None
    return None if _LIKE_A_NUMBER.fullmatch(typed) and read_number(value) is not None else _only_text(value)


def _refuse_all_but_text(doubt: str, scope: Scope, value: Any) -> str | None:
    if is_number(value) or scope.day_of(value):
        raise MappingFailed(doubt)
    return _only_text(value)


def _align(value: Any, options: list[Reading]) -> tuple[Any, Any] | None:
    """The field's value and its counterpart in one type, or None if they have none in common."""
    if isinstance(value, list | dict):
        raise MappingFailed(f"{describe(value)} cannot be compared with a single value")
    for read, wanted in options:
        if (found := read(value)) is not None:
            return found, wanted
    return None


def _plain_text(options: list[Reading]) -> str | None:
    """What a text value must be to equal these readings, if it is compared just as it stands."""
    read, wanted = options[-1]
    return wanted if read in (_only_text, to_text) and not isinstance(options[0].wanted, date) else None


def _plain_number(options: list[Reading]) -> Any:
    wanted = options[0].wanted
    return wanted if is_number(wanted) else None


def _reader(field: FieldInfo, scope: Scope) -> Reader:
    match field.kind:
        case "integer" | "decimal":
            return read_number
        case "boolean":
            return read_truth
        case "date":
            return scope.day_of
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
