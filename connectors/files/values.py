"""Gives the cells of a table the type that the route uses them as. What has two readings is a flaw."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

from waybill.config.findings import Mistake
from waybill.config.numerals import (
    COMMA,
    POINT,
    AmbiguousNumber,
    has_two_readings,
    read_number,
)
from waybill.connectors.files.tables import Record
from waybill.connectors.listings import FLAW, Use
from waybill.mapping import MappingFailed, to_text
from waybill.mapping.typed_input import typed_date

NUMBERS: tuple[Use, ...] = ("number", ".", ",")

_READINGS = {".": POINT, ",": COMMA}
_PLAIN = re.compile(r"-?[0-9]{1,30}\.([0-9]{1,2}|[0-9]{4,30})")
_SHORTENED = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]{2}")  # as Excel saves a long code, such as an EAN
_TIME = re.compile(r" ([0-9]{1,2}):([0-9]{2})(:[0-9]{2})?(?: ?([AP])M)?\Z")
_SAY_WHICH = "name the file's decimal separator under `options.decimal`"


class Typing:
    """For one file, whose records `everything` gives once more."""

    def __init__(
        self,
        uses: dict[str, Use],
        everything: Callable[[], Iterable[list[Record]]],
        stated: str | None,
        usual: str | None,
    ) -> None:
        """`stated` is the file's decimal separator, if the route says; `usual` the company's."""
        self._uses, self._everything, self._stated, self._usual = uses, everything, stated, usual

    def apply(self, records: list[Record]) -> None:
        for name, use in self._uses.items():
            texts = [text if type(text := record.get(name)) is str else "" for record in records]
            together = "".join(texts)
            if use in NUMBERS:
                self._convert(records, name, texts, self._number)
            elif use == "date":
                self._convert(records, name, texts, self._date)
            elif use == "as_it_is" and "," in together and self._are_amounts(texts):
                self._convert(records, name, texts, self._respelt)
            if "E+" in together:
                self._convert(records, name, texts, None)

    def _convert(
        self, records: list[Record], name: str, texts: list[str], read: Callable[[str, str], Any] | None
    ) -> None:
        for record, text in zip(records, texts, strict=True):
            try:
                if text and read:
                    record[name] = read(name, text)
                elif _SHORTENED.fullmatch(text):
                    raise Mistake(f'"{text}" has lost digits in a spreadsheet', "format the column as text")
            except Mistake as mistake:
                record.setdefault(FLAW, f"{name}: {mistake}; {mistake.fix}")
            except MappingFailed as error:
                record.setdefault(FLAW, f"{name}: {error}")

    def _number(self, name: str, text: str) -> Any:
        """Text that is none stays, for the mapping to refuse or a fallback to replace."""
        if _PLAIN.fullmatch(text):
            return Decimal(text)
        if text.isascii() and text.isdigit():
            return int(text) if len(text) < 19 and (text[0] != "0" or text == "0") else text
        if has_two_readings(text):
            return read_number(text, _READINGS[self._decimal_of(name, text)])
        number = read_number(text, POINT)
        return next((one for one in (number, read_number(text, COMMA)) if one is not None), text)

    def _respelt(self, name: str, text: str) -> str:
        return to_text(self._number(name, text)) if "," in text or "." in text else text

    def _are_amounts(self, texts: list[str]) -> bool:
        """With the company's decimal comma, which no target would read."""
        filled = list(filter(None, texts)) if "," in (self._stated, self._usual) else []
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
        if not marks and self._usual and self._usual in text:
            return self._usual
        raise Mistake(str(AmbiguousNumber(text)), _SAY_WHICH)

    @cached_property
    def _proven(self) -> dict[str, set[str]]:
        """For each column, the decimal separators that some number of it can only be read with."""
        proven: dict[str, set[str]] = {name: set() for name in self._uses}
        for records in self._everything():
            for name, use in self._uses.items():
                texts = [text for record in records if type(text := record.get(name)) is str]
                if use in NUMBERS or (use == "as_it_is" and self._are_amounts(texts)):
                    proven[name].update(
                        mark
                        for text in set(texts)
                        if ("." in text or "," in text) and not has_two_readings(text)
                        for mark, reading in _READINGS.items()
                        if read_number(text, reading) is not None
                    )
        return proven

    def _date(self, name: str, text: str) -> str:
        if text[4:5] == "-" == text[7:8] or not (day := typed_date(text)):
            return text
        if not (time := _TIME.search(text)):
            return text if ":" in text else day.isoformat()
        hour = int(time[1]) % 12 + 12 * (time[4] == "P") if time[4] else int(time[1])
        return f"{day}T{hour:02}:{time[2]}{time[3] or ':00'}"
