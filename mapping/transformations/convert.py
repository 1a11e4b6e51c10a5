"""Transformations that change a value's type."""

from decimal import Decimal
from typing import Any, Literal

from pydantic import Field

from waybill.config.findings import Place
from waybill.mapping.numbers import read_separated, to_integer, to_number
from waybill.mapping.operands import Convert, remembering
from waybill.mapping.scope import Scope
from waybill.mapping.transformations.base import Converter, Example
from waybill.mapping.values import MappingFailed, Message, describe, read_truth, to_text


class ToBoolean(Converter):
    """Reads true/false, 1/0, yes/no, Y/N and tYES/tNO in any case, and refuses the rest."""

    examples = [
        Example("to_boolean", '"tYES"', "true"),
        Example("to_boolean", "0", "false"),
        Example("to_boolean", '"maybe"', fails='"maybe" is neither yes nor no'),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        def convert(value: Any, _: Message) -> bool:
            if (truth := read_truth(value)) is None:
                raise MappingFailed(f"{describe(value)} is neither yes nor no")
            return truth

        return remembering(convert)


class ToInteger(Converter):
    """A whole number, from a number or numeric text. It refuses a fraction."""

    examples = [
        Example("to_integer", '"0042"', "42"),
        Example("to_integer", "12.0", "12"),
        Example("to_integer", "12.5", fails="12.5 is not a whole number; round it first"),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return lambda value, _: to_integer(value)


class ToDecimal(Converter):
    """An exact decimal from text. The other separator is dropped where it groups thousands."""

    separator: Literal[".", ","] = Field(
        ".", description="The decimal separator of the source data: `.` or `,`."
    )
    examples = [
        Example("to_decimal", '"1,234.50"', "1234.50"),
        Example('{to_decimal: {separator: ","}}', '"1.234,50"', "1234.50"),
        Example("to_decimal", '"1,5"', fails='"1,5" is not a number with the decimal separator "."'),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        separator, other = self.separator, "," if self.separator == "." else "."

        def convert(value: Any, _: Message) -> Decimal:
            number = read_separated(value, separator, other) if isinstance(value, str) else to_number(value)
            if number is None:
                raise MappingFailed(
                    f'{describe(value)} is not a number with the decimal separator "{separator}"'
                )
            return Decimal(number)

        return convert


class ToText(Converter):
    """A number or a boolean as text. Numbers keep their places and have no exponent."""

    examples = [Example("to_text", "1.10", '"1.10"'), Example("to_text", "false", '"false"')]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return lambda value, _: to_text(value)
