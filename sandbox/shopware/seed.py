"""The base data of a fresh shop. Its ids are the same in every sandbox."""

from collections.abc import Iterator
from decimal import Decimal

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.ids import DEFAULT_CURRENCY, SYSTEM_LANGUAGE, id_of
from waybill.sandbox.shopware.states import MACHINES, state_id, state_names
from waybill.sandbox.shopware.store import Store
from waybill.sandbox.shopware.writer import Writer
from waybill.sandbox.wire import Record

INSTALLED = "2025-01-06T08:00:00.000+00:00"
_TO_CENTS = {"decimals": 2, "interval": Decimal("0.01"), "roundForNet": True}
ROUNDING = {"itemRounding": _TO_CENTS, "totalRounding": _TO_CENTS}


def _currency(code: str, name: str, symbol: str, factor: str) -> Record:
    return {"isoCode": code, "shortName": code, "name": name, "symbol": symbol, "factor": factor, **ROUNDING}


_BASE_DATA: dict[str, dict[str, Record]] = {
    "language": {"en": {"id": SYSTEM_LANGUAGE, "name": "English"}, "de": {"name": "Deutsch"}},
    "currency": {
        "EUR": _currency("EUR", "Euro", "€", "1") | {"id": DEFAULT_CURRENCY, "isSystemDefault": True},
        "CHF": _currency("CHF", "Swiss francs", "Fr", "0.95"),
    },
    "tax": {"19": {"name": "Standard rate", "taxRate": 19}, "7": {"name": "Reduced rate", "taxRate": 7}},
    "rule": {"always": {"name": "Always valid (Default)", "priority": 100}},
    "country": {
        "DE": {"name": "Germany", "iso": "DE", "iso3": "DEU", "isEu": True},
        "AT": {"name": "Austria", "iso": "AT", "iso3": "AUT", "isEu": True},
        "CH": {"name": "Switzerland", "iso": "CH", "iso3": "CHE"},
    },
    "salutation": {
        key: {"salutationKey": key, "displayName": name, "letterName": "Dear"}
        for key, name in {"not_specified": "Not specified", "mr": "Mr.", "mrs": "Mrs."}.items()
    },
    "payment_method": {
        "invoice": {"name": "Invoice", "technicalName": "payment_invoicepayment"},
        "cash_on_delivery": {"name": "Cash on delivery", "technicalName": "payment_cashpayment"},
        "prepayment": {"name": "Paid in advance", "technicalName": "payment_prepayment"},
    },
    "shipping_method": {
        "standard": {"name": "Standard", "technicalName": "shipping_standard"},
        "express": {"name": "Express", "technicalName": "shipping_express"},
    },
    "customer_group": {
        "standard": {"name": "Standard customer group"},
        "trade": {"name": "Trade", "displayGross": False},
    },
    "sales_channel": {
        "storefront": {
            "name": "Storefront",
            "languageId": SYSTEM_LANGUAGE,
            "currencyId": DEFAULT_CURRENCY,
            "countryId": id_of("country DE"),
            "customerGroupId": id_of("customer_group standard"),
            "paymentMethodId": id_of("payment_method invoice"),
            "shippingMethodId": id_of("shipping_method standard"),
        }
    },
}

IDS: dict[str, dict[str, str]] = {
    entity: {name: row.get("id", id_of(f"{entity} {name}")) for name, row in rows.items()}
    for entity, rows in _BASE_DATA.items()
}


def seed_shop(store: Store) -> None:
    writer = Writer(Context(store))
    for entity, row in _rows():
        writer.write(ENTITIES[entity], row | {"createdAt": INSTALLED})
    writer.commit()


def _rows() -> Iterator[tuple[str, Record]]:
    for entity, rows in _BASE_DATA.items():
        for name, row in rows.items():
            yield entity, row | {"id": IDS[entity][name]}
    for entity in MACHINES:
        machine = f"{entity}.state"
        yield "state_machine", {"id": id_of(machine), "technicalName": machine, "name": _label(entity)}
        for state in state_names(entity):
            names = {"technicalName": state, "name": _label(state)}
            yield (
                "state_machine_state",
                {"id": state_id(entity, state), "stateMachineId": id_of(machine), **names},
            )


def _label(technical_name: str) -> str:
    return technical_name.replace("_", " ").capitalize()
