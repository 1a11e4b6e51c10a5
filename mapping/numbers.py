"""Exact numbers: reading them from text, and arithmetic that ignores the caller's decimal context."""

import re
from collections.abc import Callable, Iterable
from decimal import ROUND_HALF_UP, Context, Decimal, Inexact, InvalidOperation, Overflow, Subnormal
from typing import Any

from waybill.config import numerals
from waybill.config.json_codec import MAX_EXPONENT
from waybill.mapping.values import MappingFailed, describe, is_empty, is_number

Number = int | Decimal
Calculation = Callable[[Number, Number], Number]

_QUOTIENT_DIGITS = 28
_ZERO = Decimal(0)
_OUT_OF_RANGE = "the result has too many digits"
_PLAIN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?")


def _context(digits: int, *traps: Any) -> Context:
    traps = (InvalidOperation, Overflow, Subnormal, *traps)
    return Context(digits, ROUND_HALF_UP, Emin=-MAX_EXPONENT, Emax=MAX_EXPONENT, clamp=0, traps=list(traps))


_EXACT = _context(2 * MAX_EXPONENT, Inexact)
_ROUNDING = _context(2 * MAX_EXPONENT)
_ENDLESS_QUOTIENT = _context(_QUOTIENT_DIGITS)


def read_number(value: Any) -> Number | None:
    """A number, or text that spells one as JSON does."""
    if not isinstance(value, str):
        return value if is_number(value) else None
    text = value.strip()
    if len(text) > MAX_EXPONENT or not _PLAIN.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else Decimal(text)


def read_numeral(value: Any) -> Number | None:
    """Stricter, for text that may be a code: with leading zeros or an exponent, it is no number."""
    if type(value) is str:
        return Decimal(value) if _NUMERAL.fullmatch(value) else None
    return value if is_number(value) else None


def read_separated(text: str, decimal: str, thousands: str) -> Number | None:
    number = numerals.read_separated(text, decimal, thousands)
    return int(number) if number is not None and decimal not in text and "e" not in text.lower() else number


def to_number(value: Any) -> Number:
    if (number := read_number(value)) is None:
        raise MappingFailed(f"{describe(value)} is not a number")
    return number


def to_integer(value: Any) -> int:
    number = to_number(value)
    if (whole := round_to(number, 0)) != number:
        raise MappingFailed(f"{describe(value)} is not a whole number; round it first")
    return int(whole)


def _exactly(operation: Callable[[Number, Number], Decimal]) -> Calculation:
    def calculate(left: Number, right: Number) -> Number:
        try:
            result = operation(left, right)
        except ArithmeticError:
            raise MappingFailed(_OUT_OF_RANGE) from None
        if type(left) is int and type(right) is int:
            return int(result)
        return result or result.copy_abs()  # never -0

    return calculate


add = _exactly(_EXACT.add)
subtract = _exactly(_EXACT.subtract)
multiply = _exactly(_EXACT.multiply)


def divide(dividend: Number, divisor: Number) -> Number:
    if not divisor:
        raise MappingFailed("division by zero")
    try:
        try:
            quotient = _EXACT.divide(dividend, divisor)
        except Inexact:
            quotient = _ENDLESS_QUOTIENT.divide(dividend, divisor)
        return _EXACT.add(quotient, 0)  # spells 1E+3 as 1000, and -0 as 0
    except ArithmeticError:
        raise MappingFailed(_OUT_OF_RANGE) from None


def round_to(number: Number, places: int, rounding: str = ROUND_HALF_UP) -> Decimal:
    try:
        result = Decimal(number).quantize(_ROUNDING.scaleb(1, -places), rounding, _ROUNDING)
    except ArithmeticError:
        raise MappingFailed(_OUT_OF_RANGE) from None
    return result or result.copy_abs()


def extreme(choose: Callable[..., Number | None], values: Iterable[Any]) -> Number | None:
    """With `min` or `max`. None where there is no number."""
    return choose((to_number(value) for value in values if not is_empty(value)), default=None)


def total(values: Iterable[Any]) -> Number:
    result, is_whole = _ZERO, True
    try:
        for value in values:
            if type(value) is not Decimal:
                value = 0 if is_empty(value) else to_number(value)
            result, is_whole = _EXACT.add(result, value), is_whole and type(value) is int
    except ArithmeticError:
        raise MappingFailed(_OUT_OF_RANGE) from None
    return int(result) if is_whole else result
