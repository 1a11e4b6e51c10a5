"""Transformations that write and read dates. Babel splits and writes a pattern; `strptime` reads by it."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any

from pydantic import Field

from waybill.config.findings import Mistake, Place, closest
from waybill.config.model import Text
from waybill.mapping.operands import Convert, remembering
from waybill.mapping.scope import Scope
from waybill.mapping.transformations.base import Converter, Example
from waybill.mapping.transformations.text import on_text
from waybill.mapping.values import MappingFailed, describe, nothing, on_company_clock, read_moment

# Only what both libraries understand. That also refuses YYYY and DD, which look right and are not.
_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_HOUR = {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"}
_TIME = _HOUR | {"mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "SSS": "%f", "XXX": "%z", "Z": "%z"}
_DIRECTIVES = _DATE | _TIME | {"EEEE": "%A", "EEE": "%a"}
_QUOTED = re.compile(r"'[^']*'")
_LETTER_RUN = re.compile(r"([A-SU-Za-z])\1*")  # the T of ISO dates needs no quotes
_MINUTE_AS_MONTH = re.compile(r"[yd][-./]m+[-./][yd]|yyyymm|ddmmyy")
_MONTH_AS_MINUTE = re.compile(r"[Hh]:M|[Hh]MMs")
_FORMATS: dict[str, Callable[[datetime], str]] = {
    "iso_date": lambda moment: moment.date().isoformat(),
    "german_date": lambda moment: f"{moment.day:02}.{moment.month:02}.{moment.year:04}",
    "year": lambda moment: f"{moment.year:04}",
    "month": lambda moment: f"{moment.month:02}",
    "day": lambda moment: f"{moment.day:02}",
    "week": lambda moment: f"{moment.isocalendar().week:02}",
    "year_week": lambda moment: "{:04}-W{:02}".format(*moment.isocalendar()),
}
_NAMED_PATTERNS = {"iso_date": "yyyy-MM-dd", "german_date": "dd.MM.yyyy"}
_SOURCE_PATTERN = "The pattern of the source text, `iso_date` or `german_date`."


def _fields(pattern: str) -> list[str]:
    unquoted = _QUOTED.sub(" ", pattern)
    fields = [run.group() for run in _LETTER_RUN.finditer(unquoted)]
    if "'" in unquoted:
        raise Mistake("a quote in the pattern is not closed")
    if unknown := [field for field in fields if field not in _DIRECTIVES]:
        raise Mistake(f'"{unknown[0]}" is not part of a date pattern')
    if not fields:
        raise Mistake("the pattern names no part of a date")
    letters = {field[0] for field in fields}
    is_swapped = _MINUTE_AS_MONTH.search(unquoted) or _MONTH_AS_MINUTE.search(unquoted)
    if is_swapped or ("m" in letters and not letters & {"H", "h", "s"}):
        raise Mistake('"m" is the minute, and the month is "M"')
    if "h" in letters and "a" not in letters:
        raise Mistake('"h" counts to 12 and needs "a" for AM or PM; "H" counts to 24')
    return fields


def _writer(pattern: str) -> Callable[[datetime], str]:
    from babel import Locale, dates  # takes 40 ms to import

    _fields(pattern)
    write = partial(dates.parse_pattern(pattern).apply, locale=Locale("en"))
    # Babel would round 0.9996 seconds up to a fourth digit.
    return lambda moment: write(moment.replace(microsecond=moment.microsecond // 1000 * 1000))


def _reader(pattern: str) -> Callable[[str], datetime]:
    from babel.dates import tokenize_pattern

    fields = _fields(pattern)
    letters = [field[0] for field in fields if field != "XXX"]
    if not {"y", "M", "d"} <= set(letters):
        raise Mistake("the pattern needs a year, a month and a day")
    if len(set(letters)) < len(letters) or {"XXX", "Z"} <= set(fields):
        raise Mistake("the pattern names a part twice")
    tokens = tokenize_pattern(pattern)
    layout = "".join(
        part.replace("%", "%%") if isinstance(part, str) else _DIRECTIVES[part[0] * part[1]]
        for _, part in tokens
    )
    # Beside %H, strptime passes over a PM.
    layouts = [layout.replace("%H", "%I"), layout] if {"H", "a"} <= set(letters) else [layout]
    # strptime takes one digit for two, so it would guess at 2026111 as yyyyMMdd.
    digit_runs = _fixed_digit_runs(pattern)

    def read(text: str) -> datetime:
        for one in layouts if all(run.search(text) for run in digit_runs) else ():
            with suppress(ValueError):
                return datetime.strptime(text, one)  # noqa: DTZ007 - the caller knows the zone
        raise MappingFailed(f"{describe(text)} is not a date in the form {pattern}")

    return read


def _fixed_digit_runs(pattern: str) -> list[re.Pattern[str]]:
    """For fields that touch each other: how many digits must stand together."""
    runs = re.findall(r"[yMdHhms]+", _QUOTED.sub(" ", pattern).replace("MMM", " "))
    touching = [run for run in runs if any(left != right for left, right in pairwise(run))]
    return [re.compile(rf"[0-9]{{{len(run)}}}") for run in touching]


def _from_pattern(pattern: str, place: Place, *, reading: bool) -> Any:
    """The pattern's reader or writer; None after a finding."""
    try:
        return _reader(pattern) if reading else _writer(pattern)
    except Mistake as problem:
        meant = closest(pattern, _NAMED_PATTERNS if reading else _FORMATS)
        general = "write it like dd.MM.yyyy HH:mm:ss, with other letters in single quotes"
        place.error(str(problem), f'did you mean "{meant}"?' if meant else general)
        return None


class FormatDate(Converter):
    """Writes an ISO date or time in another form, as text. Weeks are ISO weeks.

    A value with an offset such as +01:00 or Z is moved to the company's zone. One from the Service
    Layer stays as it is, because that puts a Z behind its local time.
    """

    form: Text = Field(
        alias="format_date", description=f"{', '.join(f'`{name}`' for name in _FORMATS)} or a pattern."
    )
    examples = [
        Example("{format_date: iso_date}", '"2026-03-05T23:30:00Z"', '"2026-03-06"'),
        Example("{format_date: german_date}", '"2026-03-05"', '"05.03.2026"'),
        Example("{format_date: year}", '"2027-01-01"', '"2027"'),
        Example("{format_date: month}", '"2026-03-05"', '"03"'),
        Example("{format_date: day}", '"2026-03-05"', '"05"'),
        Example("{format_date: week}", '"2026-01-05"', '"02"'),
        Example("{format_date: year_week}", '"2027-01-01"', '"2026-W53"'),
        Example('{format_date: "dd.MM.yyyy HH:mm"}', '"2026-03-05T23:30:00+00:00"', '"06.03.2026 00:30"'),
        Example(
            "{format_date: year}",
            '"05.03.2026"',
            fails='"05.03.2026" is not an ISO date; read it with to_date first',
        ),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        write, zone = _FORMATS.get(self.form) or _from_pattern(self.form, place, reading=False), scope.zone

        def convert(text: str) -> str:
            if (moment := read_moment(text, zone)) is None:
                raise MappingFailed(f"{describe(text)} is not an ISO date; read it with to_date first")
            return write(moment)

        return remembering(on_text(convert)) if write is not None else nothing


def _reading(pattern: str, write: Callable[[datetime], str], scope: Scope, place: Place) -> Convert:
    read, zone = _from_pattern(_NAMED_PATTERNS.get(pattern, pattern), place, reading=True), scope.zone

    def convert(text: str) -> str:
        try:
            return write(on_company_clock(read(text.strip()), zone))
        except OverflowError:
            raise MappingFailed(f"{describe(text)} is outside the calendar") from None

    return remembering(on_text(convert)) if read else nothing


class ToDate(Converter):
    """Reads text by a pattern and gives an ISO date."""

    pattern: Text = Field(alias="to_date", description=_SOURCE_PATTERN)
    examples = [
        Example("{to_date: dd.MM.yyyy}", '"05.03.2026"', '"2026-03-05"'),
        Example("{to_date: yyyyMMdd}", "20260305", '"2026-03-05"'),
        Example(
            "{to_date: dd.MM.yyyy}", '"31.02.2026"', fails='"31.02.2026" is not a date in the form dd.MM.yyyy'
        ),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return _reading(self.pattern, _FORMATS["iso_date"], scope, place)


class ToDatetime(Converter):
    """Reads text by a pattern and gives an ISO date and time on the company's clock, without an offset."""

    pattern: Text = Field(alias="to_datetime", description=_SOURCE_PATTERN)
    examples = [
        Example('{to_datetime: "dd.MM.yyyy HH:mm"}', '"05.03.2026 14:30"', '"2026-03-05T14:30:00"'),
        Example('{to_datetime: "yyyy-MM-ddTHH:mm:ssXXX"}', '"2026-07-01T10:00:00Z"', '"2026-07-01T12:00:00"'),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return _reading(self.pattern, lambda moment: moment.replace(tzinfo=None).isoformat(), scope, place)
