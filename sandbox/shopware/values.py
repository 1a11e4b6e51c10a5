"""Checks a written value and brings it into its stored form."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from waybill.sandbox.shopware.errors import (
    BLANK,
    CONSTRAINT,
    TOO_LONG,
    UNCLASSIFIED,
    WRONG_TYPE,
    ShopwareError,
    Violation,
    Violations,
)
from waybill.sandbox.shopware.ids import DEFAULT_CURRENCY, is_id
from waybill.sandbox.shopware.model import Field
from waybill.sandbox.wire import Record, encode

# As in PHP, a tag that is never closed takes the rest of the text with it.
_TAG = re.compile(r"<(?!\s)[^>]*>?")
_SCRIPT = re.compile(r"<script\b.*?</script>|\s+on\w+=\"[^\"]*\"(?=[^<>]*>)", re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_STRICT_TYPES = {"int": int, "boolean": bool, "list": list, "object": dict}


def stamp(moment: datetime) -> str:
    """A time as the API shows it. One without an offset counts as UTC."""
    utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return utc.isoformat(timespec="milliseconds")


def as_number(value: object) -> Decimal | int | None:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return Decimal(value)
    return value if isinstance(value, int | Decimal) and not isinstance(value, bool) else None


def blank(pointer: str) -> ShopwareError:
    return Violation(BLANK, "This value should not be blank.", pointer, value="null")


def wrong_type(expected: str, value: Any, pointer: str) -> ShopwareError:
    template = "This value should be of type {{ type }}."
    return Violation(WRONG_TYPE, template, pointer, value=encode(value).decode(), type=expected)


def stored_value(field: Field, value: Any, pointer: str) -> Any:
    if value is None:
        return None
    match field.kind:
        case "string" | "text" | "password":
            return _text(field, value, pointer)
        case "uuid":
            return checked_id(value, pointer)
        case "float":
            return _number(value, pointer)
        case "date":
            return _date(value)
        case "price":
            return _prices(value, pointer)
        case "object" if value == []:  # PHP cannot tell an empty list from an empty map
            return {}
    if type(value) is not _STRICT_TYPES[field.kind]:
        raise wrong_type(field.kind, value, pointer)
    return value


def checked_id(value: Any, pointer: str) -> str:
    if not is_id(value):
        detail = f'"{value}" is not an id of 32 lower-case hexadecimal characters.'
        raise ShopwareError(400, "FRAMEWORK__INVALID_UUID", detail, pointer)
    return str(value)


def _text(field: Field, value: Any, pointer: str) -> str | None:
    if not isinstance(value, str):
        raise wrong_type("string", value, pointer)
    text = (_SCRIPT if field.html else _TAG).sub("", value)
    if field.kind == "string" and len(text) > field.max_length:
        template = "This value is too long. It should have {{ limit }} characters or less."
        sizes = {"limit": field.max_length, "value_length": len(text)}
        raise Violation(TOO_LONG, template, pointer, value=encode(text).decode(), **sizes)
    return text if text.strip() else None


def _number(value: Any, pointer: str) -> Decimal | int:
    number = as_number(value)
    if number is None:
        raise wrong_type("numeric", value, pointer)
    return number


def _date(value: Any) -> str:
    try:
        return stamp(datetime.fromisoformat(value))
    except (TypeError, ValueError, OverflowError):
        detail = f"Failed to parse time string ({value}) at position 0"
        raise ShopwareError(500, UNCLASSIFIED, detail) from None


def _prices(value: Any, pointer: str) -> list[Record] | None:
    if not isinstance(value, list):
        raise wrong_type("list", value, pointer)
    prices = [_price(price, f"{pointer}/{index}") for index, price in enumerate(value)]
    if prices and all(price["currencyId"] != DEFAULT_CURRENCY for price in prices):
        raise Violation(CONSTRAINT, "No price for the default currency is defined.", pointer)
    return prices or None


def _price(price: Any, pointer: str) -> Record:
    amounts = _amounts(price, pointer, "currencyId")
    compared = {
        name: None if price.get(name) is None else _amounts(price[name], f"{pointer}/{name}")
        for name in ("listPrice", "regulationPrice")
    }
    return {"currencyId": checked_id(price["currencyId"], f"{pointer}/currencyId")} | amounts | compared


def _amounts(price: Any, pointer: str, *also_required: str) -> Record:
    if not isinstance(price, dict):
        raise wrong_type("object", price, pointer)
    if missing := [key for key in (*also_required, "net", "gross", "linked") if price.get(key) is None]:
        raise Violations([blank(f"{pointer}/{key}") for key in missing])
    if not isinstance(price["linked"], bool):
        raise wrong_type("boolean", price["linked"], f"{pointer}/linked")
    amounts = {key: _number(price[key], f"{pointer}/{key}") for key in ("net", "gross")}
    return amounts | {"linked": price["linked"]}
