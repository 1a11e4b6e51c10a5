"""Translates what the engine has said. It says and stores it in English, with the systems' own words in it.

Each entry of the catalogue `phrases` is one clause, with a name in braces for each part that varies. A clause
that none fits, such as a target's refusal, stays as it is.
"""

import re
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from waybill.console.language import catalogue, day, language, number

_LONGEST = 4000  # characters; the rest of a text stays as it is
_NAME = re.compile(r"\{(\w+)\}")
_CLAUSE_END = r"(?=$|[;:.] |\.$| \(|\))"
_NEXT_CLAUSE = re.compile(r"[;:.] | \(")
_PARTS = {
    "count": r"\d[\d,]*",
    "total": r"\d[\d,]*",
    "time": r"\d+ \w+",
    "day": r"\d{4}-\d\d-\d\d",
    "words": r".{1,500}?",  # clauses themselves
}
_VALUE = r"""(?:"[^"]{0,300}"|(?![;:] )[^"]){1,300}?"""
_QUOTED = r'[^"]{0,1000}'


class _Phrase(NamedTuple):
    fixed: str  # its longest piece
    pattern: re.Pattern[str]
    translation: str


def translated(text: str) -> str:
    return _translated(text[:_LONGEST], language()) + text[_LONGEST:]


@lru_cache(maxsize=1024)
def _translated(text: str, name: str) -> str:
    phrases, done, at = [one for one in _phrases(name) if one.fixed in text], "", 0
    while phrases and at < len(text):
        start = at
        for phrase in phrases:
            if found := phrase.pattern.match(text, at):
                parts = {part: _part(part, value) for part, value in found.groupdict().items()}
                done, start = done + phrase.translation.format(**parts), found.end()
                break
        at = gap.end() if (gap := _NEXT_CLAUSE.search(text, start)) else len(text)
        done += text[start:at]
    return done + text[at:]


def _part(name: str, value: str) -> str:
    if name in ("count", "total"):
        return number(int(value.replace(",", "")))
    if name == "day":
        with suppress(ValueError):
            return day(date.fromisoformat(value))
    return translated(value) if name in ("time", "words", "place") else value


@cache
def _phrases(name: str) -> list[_Phrase]:
    """Those with the most fixed words first, as they are the most exact."""
    entries = [(str(one.id), str(one.string)) for one in catalogue(name, "phrases") if one.id and one.string]
    entries.sort(key=lambda entry: -len(_NAME.sub("", entry[0])))
    return [_Phrase(max(_NAME.split(one)[::2], key=len), _pattern(one), other) for one, other in entries]


def _pattern(english: str) -> re.Pattern[str]:
    pieces = _NAME.split(english)
    pattern = re.escape(pieces[0])
    for name, after in zip(pieces[1::2], pieces[2::2], strict=True):
        part = _QUOTED if pattern.endswith('"') else _PARTS.get(name, _VALUE)
        pattern += f"(?P<{name}>{part}){re.escape(after)}"
    return re.compile(pattern + _CLAUSE_END)
