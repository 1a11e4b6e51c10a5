"""What the shop refuses to store."""

from decimal import Decimal

from waybill.sandbox.shop.errors import ShopError
from waybill.sandbox.wire import Record

LONGEST_NAME = 255


def validated(document: object, pointer: str) -> Record:
    if not isinstance(document, dict):
        raise ShopError(422, "a document must be a JSON object", pointer)
    name = document.get("name")
    if isinstance(name, str) and len(name) > LONGEST_NAME:
        raise ShopError(422, f"name must not be longer than {LONGEST_NAME} characters", f"{pointer}/name")
    _refuse_negative_prices(document, pointer, is_price=False)
    return document


def _refuse_negative_prices(value: object, pointer: str, *, is_price: bool) -> None:
    """A price is any number in or below a field with "price" in its name."""
    if isinstance(value, dict):
        for name, member in value.items():
            if not isinstance(member, str):
                escaped = name.replace("~", "~0").replace("/", "~1")
                below_price = is_price or "price" in name.lower()
                _refuse_negative_prices(member, f"{pointer}/{escaped}", is_price=below_price)
    elif isinstance(value, list):
        for position, member in enumerate(value):
            _refuse_negative_prices(member, f"{pointer}/{position}", is_price=is_price)
    elif is_price and isinstance(value, int | Decimal) and value < 0:
        raise ShopError(422, "price must not be negative", pointer)
