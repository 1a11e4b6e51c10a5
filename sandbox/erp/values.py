"""Checks incoming values against the schema and brings them into their stored form."""

import re
from collections.abc import Mapping
from datetime import date, time
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from typing import Any

from waybill.sandbox.erp.errors import ErpError, too_long
from waybill.sandbox.erp.model import Enumeration, Kind, Scalar, Structure
from waybill.sandbox.wire import Record

_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:[T ]\d\d:\d\d.*|\d{6})?")
_TIME = re.compile(r"(\d\d):?(\d\d)(?::?(\d\d))?")


def stored_value(kind: Scalar | Enumeration, value: object) -> Any:
    """Raises ValueError for a value that is not of this kind."""
    match kind, value:
        case (_, None) | (Scalar.TEXT, str()):
            return value
        case _, bool():
            pass
        case Enumeration(letters=letters), str():
            for name, letter in letters.items():
                if value in (name, letter):
                    return name
        case Scalar.INTEGER, int():
            return value
        case Scalar.AMOUNT, int() | float() | Decimal():
            return _amount(Decimal(str(value)))
        case Scalar.DATE, str() | date() if parts := _DATE.fullmatch(str(value)):
            return date(*map(int, parts.groups())).isoformat()  # any time part is discarded
        case Scalar.TIME, str() | time() if parts := _TIME.fullmatch(str(value)):
            return time.fromisoformat(":".join(parts.groups("00"))).isoformat()
    expected = (
        kind.value if isinstance(kind, Scalar) else f"member of {kind.name} ({', '.join(kind.letters)})"
    )
    raise ValueError(f"{value!r} is not a {expected}")


def _amount(number: Decimal) -> Decimal:
    """Columns hold 19 digits, six of them after the point, and whole amounts are written as 5.0."""
    if not number.is_finite() or number.adjusted() >= 13:
        raise ValueError(f"{number} is out of range")
    places = min(max(-int(number.as_tuple().exponent), 1), 6)
    return number.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)


def money(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


def checked(structure: Structure, values: Mapping[str, Any]) -> Record:
    """The given properties in stored form. Members of collections stay as partial as they came."""
    result: Record = {}
    for name, value in values.items():
        kind = structure.properties.get(name)
        if kind is None:
            raise ErpError(400, -1000, f"Property '{name}' of '{structure.name}' is invalid")
        try:
            result[name] = _part(kind, value) if isinstance(kind, Structure) else stored_value(kind, value)
        except ValueError as error:
            raise ErpError(400, -1004, f"Property '{name}' of '{structure.name}': {error}") from error
    return result


def _part(structure: Structure, members: object) -> Record | list[Record]:
    if structure.single:
        if not isinstance(members, Mapping):
            raise ValueError("expected an object")
        return checked(structure, members)
    if not isinstance(members, list) or not all(isinstance(member, Mapping) for member in members):
        raise ValueError("expected a list of objects")
    return [checked(structure, member) for member in members]


def check_lengths(structure: Structure, values: Record) -> None:
    for name, value in values.items():
        kind = structure.properties[name]
        if isinstance(kind, Structure):
            for member in [value] if kind.single else value:
                check_lengths(kind, member)
        elif name in structure.lengths and len(value or "") > structure.lengths[name]:
            raise too_long(name, structure.name)


def completed(structure: Structure, values: Record) -> Record:
    """Checked values with a default for every missing property, also inside collections."""
    record = blank(structure) | values
    for name, kind in structure.properties.items():
        if isinstance(kind, Structure) and kind.single:
            record[name] = completed(kind, record[name])
        elif isinstance(kind, Structure):
            record[name] = _numbered(kind, [completed(kind, member) for member in record[name]])
    return record


def _numbered(structure: Structure, members: list[Record]) -> list[Record]:
    for counter in {"LineNum", "RowNum"} & structure.properties.keys():
        last = max((member[counter] for member in members if member[counter] is not None), default=-1)
        unnumbered = [member for member in members if member[counter] is None]
        for number, member in enumerate(unnumbered, last + 1):
            member[counter] = number
    return members


@cache
def blank(structure: Structure) -> Record:
    empty = {name: _empty(kind) for name, kind in structure.properties.items()}
    return empty | checked(structure, structure.defaults)


def _empty(kind: Kind) -> object:
    if isinstance(kind, Structure):
        return {} if kind.single else []
    if isinstance(kind, Enumeration):
        return next(iter(kind.letters))
    return Decimal("0.0") if kind is Scalar.AMOUNT else None
