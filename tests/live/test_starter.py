"""The Shopware starter between each real system and the practice one for the other side."""

from contextlib import closing
from decimal import Decimal

import pytest

from tests.events.hooking import listening
from tests.live.company import Company, practice_company
from tests.live.project import LiveStarter
from tests.live.shopware import SHIPPING, PracticeShop, new_id
from tests.site import counts, wait_until
from waybill.sandbox.shopware.webhooks import LOOPBACK_HOSTS

FLOWS = ("items", "stock", "customers", "orders", "deliveries")
SUFFIXES = ("A", "O'Neil", "M8#20 Größe")


@pytest.fixture(params=["shopware", "company"])
def systems(request, box, tag):
    real = request.getfixturevalue(request.param)
    if request.param == "shopware":
        erp, shop = Company(practice_company(box.erp), tag), real
    else:
        erp, shop = real, PracticeShop(box.shopware, tag)
        shop.open()
    assert erp.tax_group, "the starter needs a sales tax group; give one to the item that marks the company"
    with closing((erp if real is shop else shop).http):
        yield erp, shop


@pytest.fixture
def starter(systems, tmp_path, tag):
    return LiveStarter(tmp_path / "sync", *systems, tag)


def test_items_and_stock_follow_the_erp(starter, systems):
    erp, shop = systems
    codes = [erp.add_item(suffix, net=10 + number) for number, suffix in enumerate(SUFFIXES)]
    assert starter.command("check").exit_code == 1  # a table names an item that is not there yet
    erp.add_item("SHIPPING", InventoryItem="tNO")
    assert starter.command("check").exit_code == 0
    assert (starter.workspace.validate(), starter.sync("items")) == ([], 3)
    products = shop.products()
    for number, code in enumerate(codes):
        (price,), net = products[code]["price"], 10 + number
        assert (products[code]["name"], products[code]["active"]) == (f"Test item {SUFFIXES[number]}", True)
        assert (price["net"], price["gross"]) == (net, net * Decimal("1.19"))
        assert [row["salesChannelId"] for row in products[code]["visibilities"]] == [shop.channel]

    shop.call("PATCH", f"product/{products[codes[0]]['id']}", {"stock": 7})
    starter.sync("stock")
    assert shop.products()[codes[0]]["stock"] == 0

    erp.update("Items", codes[1], ItemName="Renamed")
    assert starter.sync("items") == 1
    erp.update("Items", codes[2], SalesItem="tNO")
    starter.sync("items", full=True, cleanup=True)
    products = shop.products()
    assert products[codes[1]]["name"] == "Renamed"
    assert [products[code]["active"] for code in codes] == [True, True, False]
    assert starter.sync("items", "stock", full=True) == 0


def test_a_customer_gets_an_account_whose_address_follows_the_erp(starter, systems):
    erp, shop = systems
    partner = erp.add_customer("C")
    starter.sync("customers")
    (address,) = partner["BPAddresses"]
    names = {name: address[name] for name in ("BPCode", "AddressName", "AddressType", "RowNum")}
    erp.update("BusinessPartners", partner["CardCode"], BPAddresses=[names | {"Street": "New Street 5"}])
    starter.sync("customers")
    (account,) = shop.search("customer", ["addresses"], email=partner["EmailAddress"])
    assert (account["customerNumber"], account["company"]) == (partner["CardCode"], partner["CardName"])
    assert [row["street"] for row in account["addresses"]] == ["New Street 5"]


def test_an_order_is_booked_once_it_is_paid_and_its_parcel_is_reported(starter, systems):
    erp, shop = systems
    code, charge = erp.add_item("A", net=20), erp.add_item("SHIPPING", InventoryItem="tNO")
    starter.sync("items")
    first = shop.place_order(erp.email("buyer"), {code: 3})
    second = shop.place_order(erp.email("buyer").replace("buyer", "Buyer"), {code: 1})
    assert starter.sync("orders") == 0

    shop.pay(first)
    assert starter.sync("orders") == 1
    shop.pay(second)
    assert starter.sync("orders") == 1
    (partner,), (booked, _) = (
        erp.customers(),
        sorted(erp.documents("Orders"), key=lambda one: one["DocEntry"]),
    )
    assert (partner["CardName"], partner["EmailAddress"]) == ("Test Buyer", erp.email("buyer"))
    assert (booked["NumAtCard"], booked["CardCode"]) == (first["orderNumber"], partner["CardCode"])
    assert [(line["ItemCode"], line["Quantity"]) for line in booked["DocumentLines"][:2]] == [
        (code, 3),
        (charge, 1),
    ]
    assert (booked["DocTotal"], first["shippingTotal"]) == (first["amountTotal"], SHIPPING)

    # Of an item that is not stocked, so that the company needs no goods receipt.
    parcel = {"NumAtCard": first["orderNumber"], "TrackingNumber": "T-1"}
    erp.add_document("DeliveryNotes", partner["CardCode"], [charge], **parcel)
    starter.sync("deliveries")
    (delivery,) = shop.search("order-delivery", ["stateMachineState"], orderId=first["id"])
    assert (delivery["trackingCodes"], delivery["stateMachineState"]["technicalName"]) == (["T-1"], "shipped")

    starter.sync(*FLOWS, full=True)
    assert (starter.sync(*FLOWS, full=True), len(erp.documents("Orders"))) == (0, 2)


@pytest.mark.parametrize("systems", ["shopware"], indirect=True)
def test_a_wrong_tax_id_is_a_rejection_that_names_the_field(starter, systems):
    (erp, shop), wrong = systems, new_id()
    codes = [erp.add_item(suffix) for suffix in SUFFIXES]
    starter.table("shop_taxes", {erp.tax_group: wrong})
    assert counts(starter.run("items")) == {"clarification": 3}
    for case in starter.workspace.cases():
        assert case.reason.startswith(f'taxId: the shop has no tax with the id "{wrong}"')

    starter.table("shop_taxes", {erp.tax_group: shop.tax})
    starter.sync("items")
    assert (sorted(shop.products()), starter.workspace.cases()) == (sorted(codes), [])


@pytest.mark.parametrize("systems", ["shopware"], indirect=True)
def test_a_payment_arrives_by_a_hook_that_is_set_up_as_the_manual_says(systems, tmp_path, tag):
    erp, shop = systems
    if shop.http.base_url.host not in LOOPBACK_HOSTS:
        pytest.skip("only a shop on this machine can reach the service")
    shop.connection["webhook_secret"] = secret = new_id()
    starter = LiveStarter(tmp_path / "sync", erp, shop, tag)
    starter.edit(
        "routes/orders.yaml", "triggers:\n", "triggers:\n  - {type: event, operations: [created, changed]}\n"
    )
    code, _ = erp.add_item("A"), erp.add_item("SHIPPING", InventoryItem="tNO")
    starter.sync("items")
    order = shop.place_order(erp.email("buyer"), {code: 1})
    with listening(starter, "orders") as served:
        url = f"{served.url}/hooks/shop".replace("//", f"//waybill:{secret}@")
        shop.add("webhook", name=tag, eventName="state_enter.order_transaction.state.paid", url=url)
        shop.pay(order)
        (booked,) = wait_until(lambda: erp.documents("Orders"), 90)  # the shop's queue worker must run
    assert booked["NumAtCard"] == order["orderNumber"]
