"""Exact arithmetic. Each transformation takes numbers and numeric text."""

from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from typing import Any, ClassVar

from pydantic import Field

from waybill.config.conditions import Operand, Reference, Today
from waybill.config.findings import Place
from waybill.mapping import numbers
from waybill.mapping.numbers import Calculation, Number, to_number
from waybill.mapping.operands import Convert, compile_operand
from waybill.mapping.scope import Scope
from waybill.mapping.transformations.base import Converter, Example
from waybill.mapping.typed_input import read_typed, refuse_thousands
from waybill.mapping.values import MappingFailed, Message, describe, is_empty


def _constant(operand: Any, scope: Scope, place: Place) -> Number | None:
    """None for a reference, and after a finding."""
    if operand is None or isinstance(operand, Reference):
        return None
    try:
        refuse_thousands(operand, scope.settings.separators)
        if (constant := read_typed(operand, scope.settings.separators)) is not None:
            return constant
        shown = "today" if isinstance(operand, Today) else describe(operand)
        place.error(f"{shown} is not a number", "write it like 1500.3, or set `separators` in waybill.yaml")
    except MappingFailed as failure:
        place.error(*str(failure).split("; ", 1))
    return None


def _number(operand: Any, scope: Scope, place: Place) -> Callable[[Message], Number]:
    if not isinstance(operand, Reference):
        constant = _constant("" if operand is None else operand, scope, place)
        return lambda _: constant or 0
    read, path = compile_operand(operand, replace(scope, wants_number=True), place), operand.path

    def read_number(message: Message) -> Number:
        if is_empty(value := read(message)):
            raise MappingFailed(f"{path} is empty, so there is nothing to calculate with")
        return to_number(value)

    return read_number


class _Calculation(Converter):
    operand: Operand
    calculation: ClassVar[Calculation]

    def compile(self, scope: Scope, place: Place) -> Convert:
        calculation, argument = type(self).calculation, _number(self.operand, scope, place)
        return lambda value, message: calculation(
            value if type(value) is Decimal else to_number(value), argument(message)
        )


class Add(_Calculation):
    """The value plus an operand."""

    calculation = numbers.add
    operand: Operand = Field(alias="add", description="An operand.")
    examples = [
        Example("{add: 0.2}", "0.1", "0.3"),
        Example('{add: {from: "Lines[*]", aggregate: count}}', "1", "3", record='{"Lines": [{}, {}]}'),
    ]


class Subtract(_Calculation):
    """The value minus an operand."""

    calculation = numbers.subtract
    operand: Operand = Field(alias="subtract", description="An operand.")
    examples = [Example("{subtract: {from: Committed}}", "10", "7", record='{"Committed": 3}')]


class Multiply(_Calculation):
    """The value times an operand. A factor of -1 turns the sign."""

    calculation = numbers.multiply
    operand: Operand = Field(alias="multiply", description="An operand.")
    examples = [Example("{multiply: 1.19}", "2.50", "2.9750"), Example("{multiply: -1}", '"4.90"', "-4.90")]


class Divide(_Calculation):
    """The value divided by an operand. A quotient that never ends is rounded to 28 digits."""

    calculation = numbers.divide
    operand: Operand = Field(alias="divide", description="An operand.")
    examples = [
        Example("{divide: 1000}", "1250", "1.25"),
        Example("{divide: 3}", "2", "0.6666666666666666666666666667"),
        Example("{divide: {from: Pack}}", "6", record='{"Pack": 0}', fails="division by zero"),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        if _constant(self.operand, scope, Place("")) == 0:
            place.error("the divisor is zero")
        return super().compile(scope, place)


class Absolute(Converter):
    """The value without its sign."""

    examples = [Example("absolute", "-4.90", "4.90"), Example("absolute", "3", "3")]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return lambda value, _: max(number := to_number(value), numbers.multiply(number, -1))


def _places(name: str) -> Any:
    return Field(alias=name, ge=0, le=100, strict=True, description="The number of decimal places.")


class _Rounding(Converter):
    places: int
    direction: ClassVar[str]

    def compile(self, scope: Scope, place: Place) -> Convert:
        places, direction = self.places, self.direction
        return lambda value, _: numbers.round_to(to_number(value), places, direction)


class Round(_Rounding):
    """Rounds half away from zero."""

    direction = ROUND_HALF_UP
    places: int = _places("round")
    examples = [Example("{round: 2}", "1.785", "1.79"), Example("{round: 0}", "-2.5", "-3")]


class RoundDown(_Rounding):
    """Rounds towards the lower number."""

    direction = ROUND_FLOOR
    places: int = _places("round_down")
    examples = [Example("{round_down: 0}", "5.9", "5"), Example("{round_down: 1}", "-2.51", "-2.6")]


class RoundUp(_Rounding):
    """Rounds towards the higher number."""

    direction = ROUND_CEILING
    places: int = _places("round_up")
    examples = [Example("{round_up: 0}", "5.1", "6"), Example("{round_up: 2}", "1.5", "1.50")]


class Clamp(Converter):
    """Keeps the value within limits. One of the two is enough."""

    lowest: Operand = Field(None, alias="min", description="An operand.")
    highest: Operand = Field(None, alias="max", description="An operand.")
    examples = [Example("{clamp: {min: 0}}", "-4", "0"), Example("{clamp: {min: 0, max: 99}}", "250", "99")]

    def compile(self, scope: Scope, place: Place) -> Convert:
        lowest = None if self.lowest is None else _number(self.lowest, scope, place.at("min"))
        highest = None if self.highest is None else _number(self.highest, scope, place.at("max"))
        low, high = (_constant(limit, scope, Place("")) for limit in (self.lowest, self.highest))
        if not (lowest or highest):
            place.error("clamp needs `min` or `max`", "write {clamp: {min: 0}}")
        elif low is not None and high is not None and low > high:
            place.error("`min` is above `max`", "swap them")

        def clamp(value: Any, message: Message) -> Number:
            number = to_number(value)
            if lowest:
                number = max(number, lowest(message))
            return min(number, highest(message)) if highest else number

        return clamp
