from decimal import ROUND_HALF_UP, Decimal

from tests.site import counts
from waybill.sandbox import Fault

FLOWS = ("items", "stock", "customers", "orders", "deliveries")
KNOWN_BUYER = "office@c10001.example"


def product(starter, code="A00001"):
    (found,) = starter.in_shopware("product", productNumber=code)
    return found


def tiers(starter):
    rows = starter.in_shopware("product_price", productId=product(starter)["id"])
    return [(row["quantityStart"], row["quantityEnd"], row["price"][0]["net"]) for row in rows]


def cents(amount):
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


def deliver(starter, order, code, **values):
    copied = {name: order[name] for name in ("CardCode", "NumAtCard")}
    today = starter.erp.clock().date().isoformat()
    return starter.erp.add("DeliveryNotes", copied | {"DocDate": today, "TrackingNumber": code} | values)


def set_stock(starter, in_stock, committed):
    rows = [{"WarehouseCode": "01", "InStock": in_stock, "Committed": committed}]
    starter.erp.update("Items", "A00001", {"ItemWarehouseInfoCollection": rows}, stamp=False)


def test_the_five_flows_run_and_a_second_pass_writes_nothing(starter):
    erp = starter.erp
    starter.sync(*FLOWS)

    items = [item for item in erp.records("Items") if item["InventoryItem"] == "tYES"]
    assert len(starter.in_shopware("product")) == len(starter.in_shopware("product_visibility")) == 12
    for item in items:
        sold, net = product(starter, item["ItemCode"]), item["ItemPrices"][0]["Price"]
        assert (sold["name"], sold["active"]) == (item["ItemName"], item["Frozen"] == "tNO")
        assert (sold["price"][0]["net"], sold["price"][0]["gross"]) == (net, cents(net * Decimal("1.19")))
        stock = item["ItemWarehouseInfoCollection"]
        assert sold["stock"] == sum(row["InStock"] - row["Committed"] for row in stock)
    net = product(starter)["price"][0]["net"]
    assert tiers(starter) == [(1, 9, net), (10, 99, cents(net * 95 / 100)), (100, None, cents(net * 9 / 10))]

    (account,) = starter.in_shopware("customer", email="office@c10002.example")
    assert (account["customerNumber"], account["active"]) == ("C10002", True)
    defaults = [account[f"default{use}AddressId"] for use in ("Billing", "Shipping")]
    assert [starter.shopware.record("customer_address", one)["street"] for one in defaults] == [
        address["Street"] for address in erp.record("BusinessPartners", "C10002")["BPAddresses"]
    ]
    assert len(starter.in_shopware("customer", email=KNOWN_BUYER)) == 1

    *paid, unpaid = starter.in_shopware("order")
    assert starter.booked(unpaid["orderNumber"]) == []
    booked = [order for placed in paid for order in starter.booked(placed["orderNumber"])]
    assert [order["CardCode"] for order in booked] == ["C10001", "WEB10002", "WEB10003"]
    assert [(order["DocTotal"], order["DocTotal"] - order["VatSum"]) for order in booked] == [
        (order["amountTotal"], order["amountNet"]) for order in paid
    ]
    codes = [line["ItemCode"] for line in booked[1]["DocumentLines"]]
    assert codes[:4] == ["A00001", "A00002", "DISCOUNT", "SHIPPING"]
    addresses = booked[1]["AddressExtension"]
    assert (addresses["BillToStreet"], addresses["ShipToStreet"]) == ("Example Street 1", "Yard Lane 2")
    assert erp.record("BusinessPartners", "WEB10003")["CardName"] == "Test Buyer"

    deliver(starter, booked[1], "T1")
    starter.sync("deliveries", full=False)
    (shipped,) = starter.shopware.transitions
    assert shipped.id == paid[1]["primaryOrderDeliveryId"]
    assert (shipped.state, shipped.send_mail, shipped.tracking_codes) == ("shipped", True, ["T1"])

    assert starter.sync(*FLOWS) == []
    assert starter.workspace.validate() == []  # now against both field structures
    assert starter.command("test").exit_code == 0


def test_tiers_follow_the_erp_and_an_item_that_leaves_is_switched_off(starter):
    starter.sync("items")
    key = ("A00001", "*1")
    (period,) = starter.erp.record("SpecialPrices", key)["SpecialPriceDataAreas"]
    del period["SpecialPriceQuantityAreas"][0]
    starter.erp.update("SpecialPrices", key, {"SpecialPriceDataAreas": [period]})
    starter.sync("items")
    assert [tier[:2] for tier in tiers(starter)] == [(1, 99), (100, None)]

    starter.erp.update("SpecialPrices", key, {"SpecialPriceDataAreas": [period | {"Dateto": "2025-12-31"}]})
    starter.erp.delete("Items", "A00002")
    assert product(starter, "A00002")["active"]
    starter.sync("items", cleanup=True)
    assert tiers(starter) == []
    assert not product(starter, "A00002")["active"]


def test_a_product_that_the_shop_has_keeps_its_id_and_its_texts(starter):
    ids = starter.shopware.ids
    by_hand = {
        "productNumber": "A00001",
        "name": "By hand",
        "description": "Written for the shop",
        "taxId": ids["tax"]["19"],
        "stock": 1,
        "price": [{"currencyId": ids["currency"]["EUR"], "net": 1, "gross": 1, "linked": False}],
        "visibilities": [{"salesChannelId": ids["sales_channel"]["storefront"], "visibility": 30}],
    }
    known = starter.shopware.upsert("product", by_hand)
    set_stock(starter, 50, 8)
    starter.sync("items", "stock")
    sold = product(starter)
    assert (sold["id"], sold["description"], sold["stock"]) == (known, "Written for the shop", 42)
    assert sold["name"] == starter.erp.record("Items", "A00001")["ItemName"]


def test_what_the_shop_has_sold_is_not_offered_again(starter):
    set_stock(starter, 50, 0)
    starter.sync("items", "stock")
    starter.shopware.place_order(products={"A00001": 3})
    starter.erp.update("Items", "A00001", {"ItemName": "Renamed"})
    starter.sync("items", "stock")
    assert product(starter)["stock"] == 47
    set_stock(starter, 50, 3)
    starter.sync("stock")
    assert product(starter)["stock"] == 47


def test_stock_of_a_new_item_waits_until_the_item_is_there(starter):
    starter.sync("items", "stock")
    stock = [{"WarehouseCode": "01", "InStock": 5, "Committed": 0}]
    starter.erp.add("Items", {"ItemCode": "NEW", "SalesVATGroup": "A2", "ItemWarehouseInfoCollection": stock})
    assert counts(starter.workspace.route("stock").run())["blocked"] == 1
    starter.sync("items", "stock")
    assert (product(starter, "NEW")["stock"], starter.workspace.cases()) == (5, [])


def test_orders_and_customers_do_not_chase_each_other(starter):
    partner = starter.erp.record("BusinessPartners", "C10001")
    starter.sync("customers", "orders")
    starter.shopware.place_order(email=KNOWN_BUYER, address={"company": "Other", "street": "Elsewhere 9"})
    starter.shopware.place_order(email="guest@example.com", guest=True)
    assert [write.path for write in starter.sync("orders", "customers")] == ["/b1s/v2/Orders"] * 2
    assert starter.erp.record("BusinessPartners", "C10001") == partner


def test_an_account_follows_the_days_on_which_its_partner_is_active(starter):
    changes = {
        "C10001": {"ValidTo": "2020-01-01"},
        "C10002": {"Frozen": "tYES", "Valid": "tNO", "FrozenTo": "2020-01-01"},
        "C10003": {"Frozen": "tYES", "Valid": "tNO", "FrozenFrom": "2020-01-01"},
    }
    for code, values in changes.items():
        starter.erp.update("BusinessPartners", code, values)
    starter.sync("customers")
    active = {one["customerNumber"]: one["active"] for one in starter.in_shopware("customer")}
    assert [active[code] for code in changes] == [False, True, False]


def test_an_order_is_booked_once_when_it_is_paid_though_the_answer_is_lost(starter):
    starter.sync("orders")
    unpaid = starter.in_shopware("order")[-1]
    number = unpaid["orderNumber"]
    starter.erp.add("Orders", {"CardCode": "C10002", "NumAtCard": number})  # that customer's own number
    starter.shopware.transition("order_transaction", unpaid["primaryOrderTransactionId"], "paid")
    starter.erp.faults.append(Fault(method="POST", match="/Orders$", drop=True, after_commit=True))
    starter.sync("orders", "orders", full=False)
    assert [order["CardCode"] for order in starter.booked(number)] == ["C10002", "WEB10002"]


def test_orders_from_before_the_first_day_are_left_alone(starter):
    old = starter.shopware.place_order(values={"orderDateTime": "2026-01-02T10:00:00.000+00:00"})
    starter.sync("orders")
    assert starter.booked(old["orderNumber"]) == []


def test_several_parcels_make_one_mail_and_a_strangers_make_none(starter):
    starter.sync("orders")
    (order,) = starter.booked("10002")
    deliver(starter, order, "OTHER", CardCode="C10002")
    waiting = deliver(starter, order, None)
    assert starter.sync("deliveries") == []

    starter.erp.update("DeliveryNotes", waiting["DocEntry"], {"TrackingNumber": "T1"})
    deliver(starter, order, "T2")
    starter.sync("deliveries")
    deliver(starter, order, "T3")
    writes = starter.sync("deliveries")
    (shipped,) = starter.shopware.transitions
    assert shipped.tracking_codes == ["T1", "T2"]
    assert not any("/state/" in write.path for write in writes)
    assert starter.shopware.record("order_delivery", shipped.id)["trackingCodes"] == ["T1", "T2", "T3"]


def test_a_parcel_that_the_shop_does_not_get_or_should_not_have_got_has_a_case(starter):
    starter.sync("orders")
    (order,) = starter.booked("10002")
    email = starter.erp.record("BusinessPartners", order["CardCode"])["EmailAddress"]
    starter.erp.update("BusinessPartners", order["CardCode"], {"EmailAddress": "new@example.com"})
    parcel, route = deliver(starter, order, "T1"), starter.workspace.route("deliveries")
    route.run()
    (case,) = starter.workspace.cases()
    assert "another email address" in case.reason and not starter.shopware.transitions

    starter.erp.update("BusinessPartners", order["CardCode"], {"EmailAddress": email})
    starter.sync("deliveries", full=False)
    assert [one.tracking_codes for one in starter.shopware.transitions] == [["T1"]]
    assert starter.workspace.cases() == [] and route.reconcile().findings == []
    starter.erp.update("BusinessPartners", order["CardCode"], {"EmailAddress": "new@example.com"})
    assert starter.sync("deliveries") == []

    starter.erp.update("DeliveryNotes", parcel["DocEntry"], {"CancelStatus": "csYes"})
    route.run()
    (case,) = starter.workspace.cases()
    assert "CancelStatus" in case.reason
