"""Numbers and dates as people type them into a route or a table. What has two readings is refused."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from decimal import Decimal
from typing import Any

from waybill.config import numerals
from waybill.config.findings import Mistake
from waybill.config.numerals import AmbiguousNumber, MixedNumbers, has_two_readings
from waybill.config.settings import Separators
from waybill.mapping.numbers import Number, read_number, read_separated
from waybill.mapping.values import MappingFailed, describe, is_number, read_time, to_text

_LOCAL_DATE = re.compile(r"([0-9]{1,4})([./-]) ?([0-9]{1,2})\2 ?([0-9]{1,4})(,? [0-9]{1,2}:[0-9: APM]+)?")


def _refusal(mistake: Mistake) -> MappingFailed:
    return MappingFailed(f"{mistake}; {mistake.fix}")


def read_typed(value: Any, separators: Separators) -> Number | None:
    """In the company's separators, or else with a decimal point.

    A lone mark before three digits never groups thousands. So the separators, which may be known only once
    the ERP has been asked, decide whether a text is a number, but never which one.
    """
    if not isinstance(value, str):
        return read_number(value)
    if has_two_readings(value) and separators.decimal not in value:
        raise _refusal(AmbiguousNumber(value.strip()))
    number = read_separated(value, separators.decimal, separators.thousands)
    return read_number(value) if number is None else number


def typed_number(value: Any, separators: Separators) -> Number:
    if (number := read_typed(value, separators)) is None:
        raise MappingFailed(f"{describe(value)} is not a number")
    return number


def refuse_thousands(constant: Any, separators: Separators) -> None:
    """YAML reads 1.500 as one and a half. Where the comma is the decimal separator, few would mean that."""
    for one in constant if isinstance(constant, list) else [constant]:
        if separators.decimal == "," and _may_be_thousands(one):
            raise _refusal(AmbiguousNumber(to_text(one)))


def _may_be_thousands(value: Any) -> bool:
    return type(value) is Decimal and has_two_readings(text := to_text(value)) and text.endswith("0")


def column_reading(values: Iterable[Any], company: Separators) -> Separators:
    """The separators of a table's targets, which hold for all of them."""
    values = [value for value in values if isinstance(value, str) or is_number(value)]
    try:
        reading = numerals.column_separators(map(to_text, values))
    except MixedNumbers as mixed:
        raise _refusal(mixed) from None
    except AmbiguousNumber:
        for value in values:
            read_typed(value, company)
            refuse_thousands(value, company)
        return numerals.COMMA if company.decimal == "," else numerals.POINT
    if reading.decimal == "," and (number := next((one for one in values if type(one) is Decimal), None)):
        raise _refusal(AmbiguousNumber(to_text(number)))  # any other would have been mixed
    return reading


def as_number(value: Any, reading: Separators) -> Any:
    """A table's target as a number, if it is one."""
    number = read_separated(value, reading.decimal, reading.thousands) if isinstance(value, str) else None
    return value if number is None else number


def typed_date(value: Any) -> date | None:
    """04.03.2026 is the fourth of March everywhere; with slashes or dashes, countries differ."""
    found = _LOCAL_DATE.fullmatch(value.strip()) if isinstance(value, str) else None
    if not found or len(found[1]) == 3 or len(found[1]) + len(found[4]) < 3:
        return None
    first, second, last = int(found[1]), int(found[3]), int(found[4])
    if len(found[1]) == 4:
        candidates = [(first, second, last)]
    else:
        candidates = [(last, second, first), *([] if found[2] == "." else [(last, first, second)])]
    days = sorted({day for parts in candidates if (day := _day(*parts))})
    if not days or 4 not in (len(found[1]), len(found[4])):
        raise MappingFailed(f"{describe(value)} is not a whole date; write it as 2026-12-31")
    if len(days) > 1:
        raise MappingFailed(f"{describe(value)} is ambiguous; write {days[0]} or {days[1]}")
    return days[0]


def in_common_order(left: str, right: str, day_of: Callable[[str], date | None]) -> tuple[Any, Any]:
    """Two texts as the times, days or numbers that both spell. The alphabet would put 9,5 after 10,5."""
    texts = left, right
    if all(map(read_time, texts)):
        return read_time(left), read_time(right)
    is_day_first = [bool(_LOCAL_DATE.fullmatch(text)) and not text[:4].isdigit() for text in texts]
    if any(is_day_first) and all(_LOCAL_DATE.fullmatch(text) or day_of(text) for text in texts):
        days = day_of(left) or typed_date(left), day_of(right) or typed_date(right)
        if all(days):
            return days
    readings = numerals.POINT, numerals.COMMA
    pairs = [(numerals.read_number(left, one), numerals.read_number(right, one)) for one in readings]
    numbers = [(first, second) for first, second in pairs if first is not None and second is not None]
    if len({first.compare(second) for first, second in numbers}) > 1:
        raise MappingFailed(f"the order of {describe(left)} and {describe(right)} depends on the separators")
    return numbers[0] if numbers else texts


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
