"""Gives the cells of a table the type that the route uses them as. What has two readings is a flaw."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from waybill.config.findings import Mistake
from waybill.config.numerals import (
    COMMA,
    POINT,
    AmbiguousNumber,
    has_two_readings,
    read_number,
)
from waybill.connectors.files.tables import Columns
from waybill.connectors.listings import FLAW, Use
from waybill.mapping import MappingFailed, to_text
from waybill.mapping.typed_input import typed_date

NUMBERS: tuple[Use, ...] = ("number", ".", ",")

_READINGS = {".": POINT, ",": COMMA}
_PLAIN = re.compile(r"-?[0-9]{1,30}[.,](?:[0-9]{1,2}|[0-9]{4,30})")
_ALL_PLAIN = re.compile(rf"(?:{_PLAIN.pattern} )*+")
_SHORTENED = re.compile(
    r"[0-9]([.,][0-9]+)?E\+(1[1-9]|[2-9][0-9])"
)  # as Excel saves a long code, such as an EAN
_TIME = re.compile(r" ([0-9]{1,2}):([0-9]{2})(:[0-9]{2})?(?: ?([AP])M)?\Z")
_SAY_WHICH = "name the file's decimal separator under `options.decimal`"


class Typing:
    """For one file. All its pages are surveyed before the first is converted."""

    def __init__(self, uses: dict[str, Use], stated: str | None, usual: str | None) -> None:
        """`stated` is the file's decimal separator, if the route says; `usual` the company's."""
        self._uses, self._stated, self.usual = uses, stated, usual
        # For each column, the decimal separators that some number of it can only be read with.
        self._proven: dict[str, set[str]] = {name: set() for name in uses}

    def survey(self, page: Columns) -> None:
        for name, use in self._uses.items():
            if use in NUMBERS or (use == "as_it_is" and self._has_commas):
                texts = _texts(page, name)
                if use in NUMBERS or self._are_amounts(texts):
                    proven = self._proven[name]
                    proven.update([mark for mark in _READINGS.keys() - proven if _proves(texts, mark)])

    def apply(self, page: Columns, *, has_exponents: bool) -> None:
        """Without `has_exponents`, no cell holds "E+", and the columns of text need no look."""
        for name, use in self._uses.items():
            if has_exponents:
                _convert(page, name, _texts(page, name), _unless_shortened)
            if use in NUMBERS:
                if numbers := _plain_numbers(texts := _texts(page, name)):
                    page[name] = numbers
                else:
                    _convert(page, name, texts, partial(self._number, name))
            elif use == "date":
                _convert(page, name, _texts(page, name), _date)
            elif use == "as_it_is" and self._has_commas:
                texts = _texts(page, name)
                if ("," in self._proven[name] or "," in "".join(texts)) and self._are_amounts(texts):
                    _convert(page, name, texts, partial(self._respelt, name))

    @property
    def _has_commas(self) -> bool:
        return "," in (self._stated, self.usual)

    def _number(self, name: str, text: str) -> Any:
        """Text that is none stays, for the mapping to refuse or a fallback to replace."""
        if _PLAIN.fullmatch(text):
            return Decimal(text.replace(",", "."))
        if text.isascii() and text.isdigit():
            return int(text) if len(text) < 19 and (text[0] != "0" or text == "0") else text
        if has_two_readings(text):
            return read_number(text, _READINGS[self._decimal_of(name, text)])
        number = read_number(text, POINT)
        return next((one for one in (number, read_number(text, COMMA)) if one is not None), text)

    def _respelt(self, name: str, text: str) -> str:
        return to_text(self._number(name, text)) if "," in text or "." in text else text

    def _are_amounts(self, texts: Sequence[str]) -> bool:
        """With the company's decimal comma, which no target would read."""
        filled = list(filter(None, texts))
        return 2 * sum(read_number(text, COMMA) is not None for text in filled) > len(filled)

    def _decimal_of(self, name: str, text: str) -> str:
        """A lone mark before three digits groups thousands only if the route or other numbers show that."""
        if self._uses[name] in _READINGS:
            return self._uses[name]
        if self._stated:
            return self._stated
        marks = self._proven[name] or set().union(*self._proven.values())
        if len(marks) == 1:
            return min(marks)
        if not marks and self.usual and self.usual in text:
            return self.usual
        raise Mistake(str(AmbiguousNumber(text)), _SAY_WHICH)


def _texts(page: Columns, name: str) -> Sequence[str]:
    cells = page.get(name, ())
    return cells if {*map(type, cells)} == {str} else [cell if type(cell) is str else "" for cell in cells]


def _plain_numbers(texts: Sequence[str]) -> list[Decimal]:
    """All at once, which takes half the time. Empty unless each is as plain as most prices are."""
    spaced = " ".join([*texts, ""]).replace(",", ".")
    are_plain = _ALL_PLAIN.fullmatch(spaced) and spaced.count(" ") == len(texts)
    return list(map(Decimal, spaced.split())) if are_plain else []


def _proves(texts: Sequence[str], mark: str) -> bool:
    reading, together = _READINGS[mark], "".join(texts)
    if mark not in together and not re.search(rf"[{reading.thousands}][0-9]{{3}}[.,]", " ".join(texts)):
        return False
    marked = (text for text in texts if ("." in text or "," in text) and not has_two_readings(text))
    return any(read_number(text, reading) is not None for text in marked)


def _convert(page: Columns, name: str, texts: Sequence[str], read: Callable[[str], Any]) -> None:
    values, flaws = {}, {}
    for text in set(texts) - {""}:
        try:
            values[text] = read(text)
        except Mistake as mistake:
            flaws[text] = f"{name}: {mistake}; {mistake.fix}"
        except MappingFailed as error:
            flaws[text] = f"{name}: {error}"
    if values:
        page[name] = list(map(values.get, texts, page[name]))
    if flaws:
        page[FLAW] = [flaw or flaws.get(text) for flaw, text in zip(page[FLAW], texts, strict=True)]


def _unless_shortened(text: str) -> str:
    if _SHORTENED.fullmatch(text):
        raise Mistake(f'"{text}" has lost digits in a spreadsheet', "format the column as text")
    return text


def _date(text: str) -> str:
    if text[4:5] == "-" == text[7:8] or not (day := typed_date(text)):
        return text
    if not (time := _TIME.search(text)):
        return text if ":" in text else day.isoformat()
    hour = int(time[1]) % 12 + 12 * (time[4] == "P") if time[4] else int(time[1])
    return f"{day}T{hour:02}:{time[2]}{time[3] or ':00'}"
