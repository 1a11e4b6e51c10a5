"""Builds the rows that a checkout in the storefront leaves behind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from waybill.sandbox.shopware.cart import Cart, TaxStatus
from waybill.sandbox.shopware.ids import DEFAULT_CURRENCY, SYSTEM_LANGUAGE
from waybill.sandbox.shopware.seed import IDS, ROUNDING
from waybill.sandbox.shopware.states import state_id
from waybill.sandbox.shopware.store import Store
from waybill.sandbox.shopware.values import stamp
from waybill.sandbox.wire import Record

NUMBER_RANGE_START = 10_000
_PERSON_FIELDS = ("salutationId", "firstName", "lastName", "company")
_STOREFRONT = {"salesChannelId": IDS["sales_channel"]["storefront"], "languageId": SYSTEM_LANGUAGE}
_ADDRESS = {
    "salutationId": IDS["salutation"]["not_specified"],
    "firstName": "Test",
    "lastName": "Buyer",
    "company": "Example Workshop Ltd",
    "street": "Example Street 1",
    "zipcode": "12345",
    "city": "Exampleton",
}


@dataclass(frozen=True, slots=True)
class Purchase:
    """What a buyer chooses. These are the options of `place_order`."""

    email: str = "buyer@example.com"
    products: Mapping[str, int] = field(default_factory=lambda: {"A00001": 2, "A00002": 1})
    payments: Sequence[str] = ("paid",)  # the state of each transaction, oldest first
    discount: Decimal | str | float = "2.00"
    shipping: Decimal | str | float = "4.90"
    free_shipping: bool = False  # by a promotion
    bundles: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # the parts of some products
    tax_status: TaxStatus = "gross"
    country: str = "DE"
    address: Mapping[str, Any] = field(default_factory=dict)
    shipping_address: Mapping[str, Any] | None = None  # what differs from the billing address
    payment_method: str = "invoice"
    shipping_method: str = "standard"
    guest: bool = False
    values: Mapping[str, Any] = field(default_factory=dict)  # further fields of the order


def order_payload(store: Store, purchase: Purchase) -> Record:
    discount, shipping = Decimal(str(purchase.discount)), Decimal(str(purchase.shipping))
    cart = Cart(
        store,
        purchase.products,
        discount,
        shipping,
        purchase.tax_status,
        free_shipping=purchase.free_shipping,
    )
    now = store.now()
    billing = {**_ADDRESS, "countryId": IDS["country"][purchase.country], **purchase.address}
    addresses = [billing | {"id": store.new_id()}]
    if purchase.shipping_address is not None:
        addresses.append({**billing, **purchase.shipping_address, "id": store.new_id()})
    transactions = _transactions(store, purchase, cart, now)
    delivery = {
        "stateId": state_id("order_delivery", "open"),
        "shippingOrderAddressId": addresses[-1]["id"],
        "shippingMethodId": IDS["shipping_method"][purchase.shipping_method],
        "shippingDateEarliest": (now + timedelta(days=1)).date().isoformat(),
        "shippingDateLatest": (now + timedelta(days=3)).date().isoformat(),
    }
    deliveries = [delivery | {"id": store.new_id(), "shippingCosts": one} for one in cart.delivery_costs]
    return {
        **_STOREFRONT,
        **ROUNDING,
        "orderNumber": str(NUMBER_RANGE_START + store.count_up("order numbers")),
        "orderDateTime": stamp(now),
        "stateId": state_id("order", "open"),
        "currencyId": DEFAULT_CURRENCY,
        "currencyFactor": 1,
        "price": cart.price,
        "shippingCosts": cart.shipping_costs,
        "orderCustomer": _order_customer(store, purchase, billing),
        "billingAddressId": addresses[0]["id"],
        "addresses": addresses,
        "lineItems": [
            line | {"position": position} for position, line in enumerate(_lines(store, purchase, cart), 1)
        ],
        "transactions": transactions,
        "primaryOrderTransactionId": transactions[-1]["id"] if transactions else None,
        "deliveries": deliveries,
        "primaryOrderDeliveryId": deliveries[0]["id"],
        **purchase.values,
    }


def _lines(store: Store, purchase: Purchase, cart: Cart) -> Iterator[Record]:
    for line in cart.lines:
        parts = cart.parts_of(line, purchase.bundles.get(line["payload"].get("productNumber"), {}))
        yield (line := line | {"id": store.new_id()})
        yield from (part | {"parentId": line["id"]} for part in parts)


def _transactions(store: Store, purchase: Purchase, cart: Cart, now: datetime) -> list[Record]:
    return [
        {
            "id": store.new_id(),
            "stateId": state_id("order_transaction", state),
            "paymentMethodId": IDS["payment_method"][purchase.payment_method],
            "amount": cart.amount,
            "createdAt": stamp(now + timedelta(milliseconds=attempt)),  # only this tells which is newest
        }
        for attempt, state in enumerate(purchase.payments)
    ]


def _order_customer(store: Store, purchase: Purchase, address: Record) -> Record:
    """The order's own copy of the buyer. A guest is a new customer every time."""
    person = {name: address[name] for name in _PERSON_FIELDS} | {"email": purchase.email}
    accounts = [each for each in store.where("customer", "email", purchase.email) if not each["guest"]]
    if accounts and not purchase.guest:
        copied = {name: accounts[0][name] for name in (*person, "customerNumber", "vatIds")}
        return copied | {"customerId": accounts[0]["id"]}
    person["customerNumber"] = str(NUMBER_RANGE_START + store.count_up("customer numbers"))
    address_id = store.new_id()
    customer = {
        **person,
        **_STOREFRONT,
        "guest": purchase.guest,
        "accountType": "business" if person["company"] else "private",
        "groupId": IDS["customer_group"]["standard" if purchase.tax_status == "gross" else "trade"],
        "defaultBillingAddressId": address_id,
        "defaultShippingAddressId": address_id,
        "addresses": [address | {"id": address_id}],
    }
    return person | {"customer": customer}
