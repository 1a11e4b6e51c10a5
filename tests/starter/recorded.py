"""Puts the orders that were recorded from a real shop into the practice one, as they are."""

import json
from decimal import Decimal

from tests.site import shared
from waybill.sandbox.shopware.states import state_id

ADDRESS = "id firstName lastName title company department street zipcode city phoneNumber"
ADDRESS += " additionalAddressLine1 additionalAddressLine2"


def recorded_orders():
    lines = shared("data/shopware/orders.jsonl").read_text().splitlines()
    return [json.loads(line, parse_float=Decimal) for line in lines]


def fields(record, names):
    return {name: record[name] for name in names.split()}


def load(shop, order):
    def known(entity, record, name):
        found = [row["id"] for row in shop.records(entity) if row[name] == record[name]]
        return found[0] if found else shop.upsert(entity, fields(record, NEW_CURRENCY))

    def with_state(entity, record, names):
        return fields(record, names) | {
            "stateId": state_id(entity, record["stateMachineState"]["technicalName"])
        }

    addresses = [order["billingAddress"], *(one["shippingOrderAddress"] for one in order["deliveries"])]
    header = "id orderNumber orderDateTime currencyFactor price shippingCosts billingAddressId"
    line = "id parentId identifier type label quantity position price"
    delivery = "id createdAt shippingOrderAddressId shippingDateEarliest shippingDateLatest shippingCosts"
    return shop.upsert(
        "order",
        with_state("order", order, f"{header} itemRounding totalRounding customerComment")
        | {
            "currencyId": known("currency", order["currency"], "isoCode"),
            "languageId": shop.ids["language"]["en"],
            "salesChannelId": shop.ids["sales_channel"]["storefront"],
            "orderCustomer": fields(order["orderCustomer"], "email firstName lastName company vatIds"),
            "addresses": [
                fields(one, ADDRESS) | {"countryId": known("country", one["country"], "iso")}
                for one in {one["id"]: one for one in addresses}.values()
            ],
            "lineItems": [
                fields(one, line) | {"payload": one["payload"] or {}} for one in order["lineItems"]
            ],
            "deliveries": [
                with_state("order_delivery", one, delivery)
                | {"shippingMethodId": shop.ids["shipping_method"]["standard"]}
                for one in order["deliveries"]
            ],
            "transactions": [
                with_state("order_transaction", one, "id createdAt amount")
                | {"paymentMethodId": known("payment_method", one["paymentMethod"], "technicalName")}
                for one in order["transactions"]
            ],
        },
    )


NEW_CURRENCY = "isoCode name shortName symbol factor itemRounding totalRounding"
