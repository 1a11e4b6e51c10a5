"""The starter's orders, judged by what the practice ERP holds."""

import os
import random
from decimal import Decimal

import pytest

from tests.site import counts
from tests.starter.recorded import load, recorded_orders
from waybill.sandbox import Sandbox, open_for_business

CARTS = 2000 if os.environ.get("WAYBILL_FULL_FAULT_TEST") else 80
KNOWN_BUYER = "office@c10001.example"


@pytest.fixture
def box():
    with Sandbox(items=60) as running:
        open_for_business(running)
        for order in running.shopware.records("order"):
            running.shopware.delete("order", order["id"])
        running.erp.clear("Orders")
        yield running


def cases(starter):
    labelled = {order["id"]: order["orderNumber"] for order in starter.shopware.records("order")}
    return {labelled.get(case.key, "deleted"): case.reason for case in starter.workspace.cases()}


def totals(starter):
    return [(order["NumAtCard"], order["DocTotal"]) for order in starter.erp.records("Orders")]


def paid_totals(orders):
    return [(order["orderNumber"], order["amountTotal"]) for order in orders]


def lines(order, *names):
    return [tuple(line[name] for name in names) for line in order["DocumentLines"]]


def waiting(starter):
    return starter.workspace.status("orders").routes[0].awaited


def sell(starter, number, gross, rate):
    ids = starter.shopware.ids
    net = round(gross * 100 / (100 + rate), 4)
    price = {"currencyId": ids["currency"]["EUR"], "net": net, "gross": gross, "linked": False}
    product = {"productNumber": number, "name": number, "taxId": ids["tax"][str(rate)], "stock": 0}
    starter.shopware.upsert("product", product | {"price": [price]})


def test_each_recorded_order_ends_right_or_in_a_fair_case(starter):
    orders, shop = {order["orderNumber"]: order for order in recorded_orders()}, starter.shopware
    (routes := starter.folder / "routes/orders.yaml").write_text(
        routes.read_text().replace("op: at_least, value: 20", "op: at_least, value: 19", 1)
    )
    refunded = orders["10007"]
    (payment,) = refunded["transactions"]
    for record, state in (refunded, "open"), (payment, "paid"):  # as it was when it was booked
        record["stateMachineState"] = {"technicalName": state}
    for order in orders.values():
        load(shop, order)
    starter.run("orders")
    shop.transition("order_transaction", payment["id"], "refund")
    shop.transition("order", refunded["id"], "cancel")
    starter.run("orders")

    unbooked = ("10004", "10013", "10014", "10017", "10018")
    assert totals(starter) == paid_totals(
        one for one in orders.values() if one["orderNumber"] not in unbooked
    )
    booked, found = {order["NumAtCard"]: order for order in starter.erp.records("Orders")}, cases(starter)
    for number, order in booked.items():
        goods = [one for one in orders[number]["lineItems"] if one["type"] == "product"]
        assert [
            one for one in lines(order, "ItemCode", "Quantity") if one[0] not in ("SHIPPING", "DISCOUNT")
        ] == [(one["payload"]["productNumber"], one["quantity"]) for one in goods]
        assert abs(order["VatSum"] - order["DocTotal"] + orders[number]["amountNet"]) <= Decimal("0.01")
    assert {booked[number]["CardCode"] for number in ("10000", "10005", "10009")} == {"WEB10000"}
    groups = [set(lines(booked[number], "VatGroup")) for number in ("10003", "10006", "10012", "10002")]
    assert groups == [{("A0",)}, {("A0",)}, {("A6",)}, {("A2",)}]
    assert (sorted(found), waiting(starter)) == (["10004", "10007", "10013", "10014", "10018"], 1)
    assert '"AT 20.0" is not in the table "vat_groups"' in found["10004"]
    assert 'stateMachineState.technicalName is "cancelled"' in found["10007"]
    assert '"USD" is not in the table "currencies"' in found["10013"]
    assert '"custom" is not in the table "charges"' in found["10018"]
    assert "the payment is over 193.01, but the order's total is 198.01" in found["10018"]

    # Each is booked once its case is followed.
    starter.edit("tables/currencies.yaml", "EUR: EUR", "EUR: EUR\n  USD: USD\n  CHF: CHF")
    starter.edit("tables/charges.yaml", "entries:", "entries:\n  custom: SHIPPING")
    starter.edit("tables/vat_groups.yaml", "entries:", "entries:\n  AT 20.0: A2")  # at 19 %, so it is wrong
    shop.upsert("order", {"id": orders["10018"]["id"], "tags": [{"name": "settled"}]})
    starter.run("orders")
    assert totals(starter)[-3:] == paid_totals(orders[number] for number in ("10013", "10014", "10018"))
    assert sorted(found := cases(starter)) == ["10004", "10007"]
    assert "the target has 896.82 in DocTotal, and the rule is: equals 904.35" in found["10004"]


def test_any_cart_is_booked_at_the_shops_total_and_oldest_first(starter):
    chance, shop = random.Random(15), starter.shopware
    numbers = [item["ItemCode"] for item in starter.erp.records("Items") if item["InventoryItem"] == "tYES"]
    for number in numbers:
        cents = chance.choice([chance.randint(1, 99), chance.randint(100, 9999), chance.randint(1, 500_000)])
        sell(starter, number, Decimal(cents) / 100, chance.choice([7, 19]))
    starter.erp.update("BusinessPartners", "C10001", {"DiscountPercent": 5})
    placed = []
    for _ in range(CARTS):
        status = chance.choice(["gross", "gross", "net", "tax-free"])
        products = {
            number: chance.choice([1, 2, 3, 7, chance.randint(1, 200), chance.randint(1, 15_000)])
            for number in chance.sample(numbers, chance.randint(1, 8))
        }
        order = shop.place_order(
            email=chance.choice([KNOWN_BUYER, "buyer@example.com"]),
            products=products,
            bundles={next(iter(products)): {chance.choice(numbers): 2}} if chance.random() < 0.2 else {},
            discount=chance.choice([0, Decimal(chance.randint(1, 20_000)) / 100]),
            shipping=Decimal(chance.randint(0, 1500)) / 100,
            free_shipping=chance.random() < 0.2,
            tax_status=status,
            country="CH" if status == "tax-free" else "DE",
        )
        placed.append((order, products))
    starter.sync("orders")

    assert totals(starter) == paid_totals(order for order, _ in placed)
    booked = starter.erp.records("Orders")
    for order, (_, products) in zip(booked, placed, strict=True):
        assert [one for one in lines(order, "ItemCode", "Quantity") if one[0] in numbers] == [
            *products.items()
        ]
    rounded = [order for order in booked if ("Rounding",) in lines(order, "ItemDescription")]
    assert CARTS / 10 < len(rounded) < CARTS * 0.7  # so both kinds were tried
    assert starter.sync("orders") == []


def test_all_payments_of_an_order_count_together(starter):
    def place(*payments):
        order = starter.shopware.place_order(payments=[state for state, _ in payments])
        for row, (_, share) in zip(order["transactions"], payments, strict=True):
            amount = row["amount"] | {"totalPrice": order["amountTotal"] * Decimal(share)}
            starter.shopware.upsert("order_transaction", {"id": row["id"], "amount": amount})
        return order["orderNumber"]

    short, twice = place(("paid", "0.5"), ("open", "1")), place(("paid", "1"), ("paid", "1"))
    settled = [
        place(("paid", "0.5"), ("authorized", "0.5")),
        place(("cancelled", "0.5"), ("paid", "1")),
        place(("paid", "1"), ("refunded", "1")),
    ]
    place(("cancelled", "1"), ("refunded", "1"))
    starter.run("orders")
    assert [number for number, _ in totals(starter)] == settled
    assert (sorted(cases(starter)), waiting(starter)) == ([short, twice], 0)


def test_the_whole_address_arrives_and_nothing_of_the_partners(starter):
    own = dict.fromkeys(("AddressName2", "StreetNo", "BuildingFloorRoom", "Block", "County", "State"), "OLD")
    addresses = [own | {"AddressName": use, "AddressType": f"bo_{use}To"} for use in ("Ship", "Bill")]
    starter.erp.update("BusinessPartners", "C10001", {"BPAddresses": addresses})
    austria = starter.shopware.ids["country"]["AT"]
    state = starter.shopware.upsert(
        "country_state", {"countryId": austria, "name": "Tyrol", "shortCode": "AT-7"}
    )
    elsewhere = {
        "title": "Dr.",
        "firstName": "Other",
        "lastName": "Person",
        "company": "Site Ltd",
        "department": "Stores",
        "additionalAddressLine1": "Gate 4",
        "additionalAddressLine2": "Rear yard",
        "street": "Yard Lane 2",
        "countryId": austria,
        "countryStateId": state,
    }
    starter.shopware.place_order(
        email=KNOWN_BUYER.upper(), address={"company": None}, shipping_address=elsewhere
    )
    starter.shopware.place_order(
        country="AT",
        shipping_address={"countryId": starter.shopware.ids["country"]["CH"]},
        tax_status="tax-free",
    )
    starter.sync("orders")
    order, export = starter.erp.records("Orders")
    assert order["CardCode"] == "C10001"
    assert {name: value for name, value in order["AddressExtension"].items() if value} == {
        "ShipToAddress2": "Site Ltd",
        "ShipToAddress3": "Dr. Other Person",
        "ShipToBuilding": "Stores, Gate 4",
        "ShipToBlock": "Rear yard",
        "ShipToStreet": "Yard Lane 2",
        "ShipToZipCode": "12345",
        "ShipToCity": "Exampleton",
        "ShipToCounty": "Tyrol",
        "ShipToCountry": "AT",
        "BillToAddress3": "Test Buyer",
        "BillToStreet": "Example Street 1",
        "BillToZipCode": "12345",
        "BillToCity": "Exampleton",
        "BillToCountry": "DE",
    }
    assert set(lines(export, "VatGroup")) == {("A0",)}


def test_a_bundle_is_booked_as_a_whole_or_as_its_parts_but_never_as_both(starter):
    shop, parts = starter.shopware, {"A00001": {"A00003": 1}}
    whole, container, wrong = (shop.place_order(products={"A00001": 2}, bundles=parts) for _ in range(3))
    for order in container, wrong:
        (bundle,) = (line for line in order["lineItems"] if line["position"] == 1)
        shop.upsert("order_line_item", {"id": bundle["id"], "type": "container"})
    (part,) = (line for line in wrong["lineItems"] if line["parentId"])
    shop.delete("order_line_item", part["id"])
    shop.upsert(
        "order_line_item",
        {
            "id": bundle["id"],
            "type": "product",
            "quantity": 1,
            "price": part["price"] | {"calculatedTaxes": [{"taxRate": 19, "price": 11.9, "tax": 1.9}]},
        },
    )
    starter.run("orders")
    assert totals(starter) == paid_totals([whole, container])
    assert [lines(order, "ItemCode", "Quantity")[0] for order in starter.erp.records("Orders")] == [
        ("A00001", 2),
        ("A00003", 2),
    ]
    assert "the lines miss the order's total of 26.70 by 11.90" in cases(starter)[wrong["orderNumber"]]


def test_an_order_waits_only_if_it_is_to_be_paid_in_advance(starter):
    def place(method, *payments):
        return shop.place_order(payment_method=method, payments=payments)

    shop = starter.shopware
    due = [place("invoice", "open"), place("cash_on_delivery", "open"), place("prepayment", "authorized")]
    due.append(place("invoice", "cancelled", "reminded"))
    paid, cancelled, deleted, _ = *(place("prepayment", "open") for _ in range(3)), place("invoice", "failed")
    place("prepayment", "refunded")
    starter.sync("orders")
    assert (totals(starter), waiting(starter)) == (paid_totals(due), 4)
    assert "orders: 4 waiting" in starter.command("status").stdout

    shop.transition("order_transaction", paid["primaryOrderTransactionId"], "paid")
    shop.transition("order", cancelled["id"], "cancel")
    shop.delete("order", deleted["id"])
    starter.sync("orders", full=False)
    assert (totals(starter), waiting(starter)) == (paid_totals([*due, paid]), 2)
    starter.sync("orders")
    assert waiting(starter) == 1


def test_what_happens_to_an_order_after_booking_opens_a_case(starter):
    shop = starter.shopware
    placed = [shop.place_order(payment_method="prepayment") for _ in range(7)]
    cancelled, refunded, partly, reopened, moved, deleted, shipped = placed
    starter.sync("orders")
    shop.transition("order", cancelled["id"], "cancel")
    for order, action in (refunded, "refund"), (partly, "refund_partially"), (reopened, "reopen"):
        shop.transition("order_transaction", order["primaryOrderTransactionId"], action)
    shop.upsert("order_address", {"id": moved["billingAddressId"], "street": "New Street 5"})
    shop.delete("order", deleted["id"])
    shop.transition("order", shipped["id"], "process")
    shop.transition("order_delivery", shipped["primaryOrderDeliveryId"], "ship")

    assert counts(starter.run("orders"))["review"] == 5
    assert counts(starter.run("orders", full=True)) == {"review": 6, "skipped": 1}
    found = cases(starter)
    words = ['"cancelled"', '"refunded"', "a part of the payment", '"open"', "has changed"]
    for order, word in zip(placed, words, strict=False):
        assert word in found[order["orderNumber"]]
    assert "left the source" in found["deleted"]
    assert (
        starter.workspace.cases(keys=[deleted["id"]], details=True)[0].source["amountTotal"]
        == deleted["amountTotal"]
    )
    assert (totals(starter), starter.erp.writes, waiting(starter)) == (paid_totals(placed), [], 0)


def test_a_company_with_branches_and_without_vat_groups_needs_one_setting_each(starter):
    starter.erp.localize(branches=[1, 3], vat_groups=False)
    order = starter.shopware.place_order()
    starter.run("orders")
    assert "branch" in cases(starter)[order["orderNumber"]]
    starter.edit("routes/orders.yaml", "branch, value: 0}", "branch, value: 3}")
    starter.run("orders")
    assert "TaxCode" in cases(starter)[order["orderNumber"]]
    starter.edit("routes/orders.yaml", "to: VatGroup", "to: TaxCode")
    starter.sync("orders")
    assert totals(starter) == paid_totals([order])
    assert starter.erp.records("Orders")[0]["BPL_IDAssignedToInvoice"] == 3


def test_an_order_with_free_shipping_gets_its_tracking_code_and_one_mail(starter):
    order = starter.shopware.place_order(free_shipping=True)
    starter.sync("orders")
    (booked,) = starter.erp.records("Orders")
    parcel = {"DocDate": starter.erp.clock().date().isoformat(), "TrackingNumber": "T1"}
    starter.erp.add("DeliveryNotes", parcel | {name: booked[name] for name in ("CardCode", "NumAtCard")})
    starter.sync("deliveries")
    (shipped,) = starter.shopware.transitions
    assert (shipped.id, shipped.send_mail, shipped.tracking_codes) == (
        order["primaryOrderDeliveryId"],
        True,
        ["T1"],
    )


def test_an_order_for_nothing_is_not_proven_by_the_empty_total_in_foreign_currency(starter):
    sell(starter, "A00001", 0, 19)
    starter.shopware.place_order(products={"A00001": 1}, discount=0, shipping=0)
    starter.sync("orders")
    (booked,) = starter.erp.records("Orders")
    route = starter.workspace.route("orders")
    assert (booked["DocTotal"], route.reconcile().findings) == (0, [])
    starter.erp.update("Orders", booked["DocEntry"], {"DocTotal": 5})
    assert len(route.reconcile().findings) == 1
