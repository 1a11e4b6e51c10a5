"""The operators of a condition: which fields take them, and how each tests a value."""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any, get_args

from waybill.config.conditions import Operator
from waybill.config.structure import FieldInfo
from waybill.mapping.comparands import align, plain_number, plain_text, readings, show
from waybill.mapping.operands import as_elements
from waybill.mapping.scope import Scope
from waybill.mapping.shapes import ListShape, RecordShape, Shape
from waybill.mapping.values import MappingFailed, describe, is_empty, to_text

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


def value_test(name: str, operand: Any, field: FieldInfo | None, scope: Scope, *, typed: bool) -> ValueTest:
    """The test of an operator that is no negation. An empty value or operand passes none but `is_empty`."""
    if name == "is_empty":
        return is_empty
    if is_empty(operand):
        return lambda _: False
    if name == "one_of":
        return _one_of([one for one in as_elements(operand) if not is_empty(one)], field, scope, typed)
    if isinstance(operand, list):
        raise MappingFailed(f"{name} compares with a single value; one_of takes a list")
    if name in _TEXT:
        holds, text = _TEXT[name], to_text(operand)
        return lambda value: not is_empty(value) and holds(to_text(value), text)
    if name in ORDER:
        return _in_order(ORDER[name], operand, field, scope, typed)
    equals = _one_of([operand], field, scope, typed)
    return equals if name == "equals" else lambda value: any(map(equals, as_elements(value)))


def _one_of(operands: list[Any], field: FieldInfo | None, scope: Scope, typed: bool) -> ValueTest:
    choices = [readings(operand, field, scope, typed=typed, ordered=False) for operand in operands]
    # Where a value needs no conversion, one look-up decides.
    texts, numbers = set(map(plain_text, choices)), set(map(plain_number, choices))
    plain = {str: texts, int: numbers, Decimal: numbers}
    plain = {kind: wanted for kind, wanted in plain.items() if None not in wanted}

    def test(value: Any) -> bool:
        if (wanted := plain.get(type(value))) is not None:
            return value in wanted
        pairs = (align(value, options) for options in choices)
        return not is_empty(value) and any(pair and pair[0] == pair[1] for pair in pairs)

    return test


def _in_order(
    compare: Callable[[Any, Any], bool], operand: Any, field: FieldInfo | None, scope: Scope, typed: bool
) -> ValueTest:
    options = readings(operand, field, scope, typed=typed, ordered=True)
    number = plain_number(options)

    def test(value: Any) -> bool:
        if number is not None and (type(value) is int or type(value) is Decimal):
            return compare(value, number)
        if is_empty(value):
            return False
        if (pair := align(value, options)) is None:
            raise MappingFailed(f"{describe(value)} cannot be compared with {show(options[0].wanted)}")
        return compare(*pair)

    return test
