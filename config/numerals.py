"""Numbers as people and spreadsheets write them. 1.081 has two readings, so a column is read as a whole."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache

from waybill.config.findings import Mistake
from waybill.config.json_codec import MAX_EXPONENT
from waybill.config.settings import Separators

POINT = Separators.model_construct(decimal=".", thousands=",")
COMMA = Separators.model_construct(decimal=",", thousands=".")

_TWO_READINGS = re.compile(r"[+\-\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_ONLY_GROUPS = " \u00a0\u202f'\u2019"  # no country takes these for its decimal separator


class AmbiguousNumber(Mistake):
    def __init__(self, text: str) -> None:
        self.text, self.mark = text, text[-4]
        whole, fraction = text.replace(self.mark, ""), text.replace(",", ".").rstrip("0").rstrip(".")
        plain = f"{fraction}0" if has_two_readings(fraction) else fraction
        super().__init__(f'"{text}" could be {fraction} or {whole}', f"write {plain} or {whole}")


class MixedNumbers(Mistake):
    def __init__(self, text: str, other: str) -> None:
        self.text = text
        super().__init__(f'"{other}" and "{text}" have different decimal separators', "write them alike")


def has_two_readings(text: str) -> bool:
    return bool(_TWO_READINGS.fullmatch(text.strip()))


@cache
def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    group = re.escape(_ONLY_GROUPS + thousands)
    return re.compile(
        rf"(?P<sign>[+\-\u2212]?)(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<mark>[{group}])"
        r"[0-9]{3}(?:(?P=mark)[0-9]{3})*)"
        rf"(?:{re.escape(decimal)}(?P<fraction>[0-9]*))?(?P<power>[eE][+-]?[0-9]{{1,3}})?"
    )


def read_number(text: str, separators: Separators) -> Decimal | None:
    return read_separated(text, separators.decimal, separators.thousands)


def read_separated(text: str, decimal: str, thousands: str) -> Decimal | None:
    """A thousands separator is dropped only between groups of three, so that 1,5 never becomes 15."""
    pattern = _pattern(decimal, thousands)
    found = pattern.fullmatch(text.strip()) if len(text) <= MAX_EXPONENT else None
    if not found or not (found["whole"] or found["fraction"]):
        return None
    if found["power"] and found["mark"]:  # 1.081E+00 has no thousands
        return None
    sign, whole = "-" * (found["sign"] not in "+"), re.sub(r"\D", "", found["whole"])
    return Decimal(f"{sign}{whole}.{found['fraction'] or ''}{found['power'] or ''}")


def column_separators(texts: Iterable[str], prefer: Separators | None = None) -> Separators:
    """The one reading that fits all numbers among the texts. `prefer` decides where both fit."""
    proofs: dict[str, str] = {}  # a decimal separator -> a text that only it can read
    doubtful = None
    for text in map(str.strip, texts):
        if has_two_readings(text):
            doubtful = doubtful or text
        elif "." in text or "," in text:
            for one in (POINT, COMMA):
                if one.decimal not in proofs and read_number(text, one) is not None:
                    if proofs:
                        raise MixedNumbers(text, *proofs.values())
                    proofs[one.decimal] = text
    if proofs or not (doubtful or prefer):
        return COMMA if "," in proofs else POINT
    if prefer:
        return COMMA if prefer.decimal == "," else POINT
    raise AmbiguousNumber(doubtful or "")
