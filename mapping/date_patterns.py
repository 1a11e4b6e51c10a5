"""Patterns such as dd.MM.yyyy. Babel splits and writes them; `strptime` reads them."""

import re
from collections.abc import Callable
from datetime import datetime
from itertools import pairwise

from babel import Locale
from babel.dates import parse_pattern, tokenize_pattern

from waybill.config.findings import Mistake
from waybill.mapping.values import MappingFailed, describe

# Only what both libraries understand. That also refuses YYYY and DD, which look right and are not.
_DIRECTIVES = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "EEEE": "%A",
    "EEE": "%a",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "a": "%p",
    "mm": "%M",
    "m": "%M",
    "ss": "%S",
    "s": "%S",
    "SSS": "%f",
    "XXX": "%z",
    "Z": "%z",
}
_QUOTED = re.compile(r"'[^']*'")
_LETTER_RUN = re.compile(r"([A-SU-Za-z])\1*")  # the T of ISO dates needs no quotes
_ENGLISH = Locale("en")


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
    if "m" in letters and not letters & {"H", "h", "s"}:
        raise Mistake('"m" is the minute, and the month is "M"')
    return fields


def writer(pattern: str) -> Callable[[datetime], str]:
    _fields(pattern)
    parsed = parse_pattern(pattern)
    # Babel would round 0.9996 seconds up to a fourth digit.
    return lambda moment: parsed.apply(
        moment.replace(microsecond=moment.microsecond // 1000 * 1000), _ENGLISH
    )


def reader(pattern: str) -> Callable[[str], datetime]:
    fields = _fields(pattern)
    letters = [field[0] for field in fields if field != "XXX"]
    if not {"y", "M", "d"} <= set(letters):
        raise Mistake("the pattern needs a year, a month and a day")
    if len(set(letters)) < len(letters) or {"XXX", "Z"} <= set(fields):
        raise Mistake("the pattern names a part twice")
    if "h" in letters and "a" not in letters:
        raise Mistake('"h" counts to 12 and needs "a" for AM or PM; "H" counts to 24')
    tokens = tokenize_pattern(pattern)
    layout = "".join(
        part.replace("%", "%%") if isinstance(part, str) else _DIRECTIVES[part[0] * part[1]]
        for _, part in tokens
    )
    # strptime takes one digit for two, so it would guess at 2026111 as yyyyMMdd.
    digit_runs = _fixed_digit_runs(pattern)

    def read(text: str) -> datetime:
        try:
            if all(run.search(text) for run in digit_runs):
                return datetime.strptime(text, layout)  # noqa: DTZ007 - the caller knows the zone
        except ValueError:
            pass
        raise MappingFailed(f"{describe(text)} is not a date in the form {pattern}")

    return read


def _fixed_digit_runs(pattern: str) -> list[re.Pattern[str]]:
    """For fields that touch each other: how many digits must stand together."""
    runs = re.findall(r"[yMdHhms]+", _QUOTED.sub(" ", pattern).replace("MMM", " "))
    touching = [run for run in runs if any(left != right for left, right in pairwise(run))]
    return [re.compile(rf"[0-9]{{{len(run)}}}") for run in touching]
