"""Spells values, keys and queries the way the Service Layer reads them."""

from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any
from urllib.parse import quote

from waybill.config.errors import RecordRejected
from waybill.config.structure import FieldInfo, RecordType


def literal(value: Any, field: FieldInfo | None = None) -> str:
    """Quoted by the field's type, else by the value's own type; never by its look ('0042' is text)."""
    numeric = field.kind in ("integer", "decimal") if field else isinstance(value, int | Decimal)
    if not numeric:
        return "'" + str(value).replace("'", "''") + "'"
    try:
        number = Decimal(value)
    except (InvalidOperation, TypeError, ValueError):
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > 40:
        raise RecordRejected(f'"{value}" is not a number')
    return str(int(number)) if number == int(number) else f"{number:f}"


def field_of(record_type: RecordType | None, name: str) -> FieldInfo | None:
    return record_type.fields.get(name) if record_type else None


def single_fetch_path(endpoint: str, record_type: RecordType) -> str:
    """As in Items('{{ItemCode}}') or SpecialPrices(ItemCode='{{ItemCode}}',CardCode='{{CardCode}}')."""
    if record_type.fetch_one:
        return record_type.fetch_one
    parts = []
    for name in record_type.key:
        mark = "" if record_type.fields[name].kind in ("integer", "decimal") else "'"
        parts.append((f"{name}=" if len(record_type.key) > 1 else "") + mark + "{{" + name + "}}" + mark)
    return f"{endpoint}({','.join(parts)})"


def record_path(endpoint: str, key: Any) -> str:
    return f"{endpoint}({encoded(literal(key))})"


def after(key: Sequence[str], last: Mapping[str, Any], record_type: RecordType | None) -> str:
    """The filter for the records that follow `last` in key order."""
    first, *rest = key
    value = literal(last[first], field_of(record_type, first))
    if not rest:
        return f"{first} gt {value}"
    return f"({first} gt {value} or ({first} eq {value} and {after(rest, last, record_type)}))"


def query_string(options: Mapping[str, str]) -> str:
    """Spaces become %20: the server does not read + as one."""
    return "&".join(f"{name}={encoded(value)}" for name, value in options.items() if value)


def encoded(text: str) -> str:
    return quote(text, safe="'(),")
