"""The recipes as the manual prints them, and the changelog's way from the earlier starter to this one."""

import re
from datetime import timedelta

from tests.site import REPOSITORY, counts

INVOICES, CANCELLATIONS = re.findall(
    r"```yaml\n(.*?)```", (REPOSITORY / "docs/recipes-orders.md").read_text("utf-8"), re.DOTALL
)


def test_invoices_reach_the_shop_and_the_order_is_paid_once_they_all_are(starter):
    def invoice(order, paid, entity_set="Invoices"):
        (booked,) = starter.booked(order["orderNumber"])
        copied = {name: booked[name] for name in ("CardCode", "NumAtCard")}
        return starter.erp.add(entity_set, copied | {"PaidToDate": paid})

    starter.write("routes/invoices.yaml", INVOICES)
    order, credited = (starter.shopware.place_order(payments=["open"]) for _ in range(2))
    starter.sync("orders")
    first, second = invoice(order, 10), invoice(order, 0)
    invoice(credited, credited["amountTotal"])
    invoice(credited, 0, "CreditNotes")
    starter.erp.add("Invoices", {"CardCode": "C10002", "NumAtCard": order["orderNumber"], "PaidToDate": 999})
    starter.sync("invoices")
    numbers = starter.shopware.record("order", order["id"])["customFields"]
    assert (numbers, starter.shopware.transitions) == (
        {"erp_invoices": f"{first['DocNum']}, {second['DocNum']}"},
        [],
    )

    starter.erp.update("Invoices", second["DocEntry"], {"PaidToDate": order["amountTotal"] - 10}, stamp=False)
    email = starter.erp.record("BusinessPartners", second["CardCode"])["EmailAddress"]
    starter.erp.update("BusinessPartners", second["CardCode"], {"EmailAddress": "new@example.com"})
    starter.workspace.route("invoices").run(full=True)
    assert str(second["DocEntry"]) in [case.key for case in starter.workspace.cases()]

    starter.erp.update("BusinessPartners", second["CardCode"], {"EmailAddress": email})
    starter.sync("invoices")
    assert [(one.id, one.state, one.send_mail) for one in starter.shopware.transitions] == [
        (order["primaryOrderTransactionId"], "paid", False)
    ]
    assert starter.sync("invoices", "orders") == []


def test_a_cancellation_reaches_the_erp_unless_goods_have_left(starter):
    starter.write("routes/cancellations.yaml", CANCELLATIONS)
    shop = starter.shopware
    cancelled, delivered, kept = (shop.place_order() for _ in range(3))
    starter.sync("orders")
    (booked,) = starter.booked(delivered["orderNumber"])
    first, *others = booked["DocumentLines"]
    starter.erp.update(
        "Orders", booked["DocEntry"], {"DocumentLines": [first | {"LineStatus": "bost_Close"}, *others]}
    )
    for order in cancelled, delivered, shop.place_order(email="never.booked@example.com"):
        shop.transition("order", order["id"], "cancel")
    starter.run("cancellations")
    states = [starter.booked(order["orderNumber"])[0]["Cancelled"] for order in (cancelled, delivered, kept)]
    (case,) = starter.workspace.cases()
    assert (states, case.key) == (["tYES", "tNO", "tNO"], delivered["id"])
    assert f"goods of the sales order {booked['DocNum']} have left" in case.reason

    assert counts(starter.run("orders"))["review"] == 2
    starter.workspace.route("orders").dismiss(cancelled["id"])
    shop.transition("order", cancelled["id"], "reopen")
    assert (counts(starter.run("orders"))["review"], starter.erp.writes) == (2, [])
    assert (
        '"tYES" in Cancelled'
        in {case.key: case.reason for case in starter.workspace.cases("orders")}[cancelled["id"]]
    )


def test_the_new_route_takes_over_from_the_earlier_one_without_resending(starter):
    """The folder holds the route and the tables that the first release's `init` wrote."""
    new = {
        name: (starter.folder / name).read_text() for name in ("routes/orders.yaml", "tables/vat_groups.yaml")
    }
    for file in (earlier := REPOSITORY / "tests/starter/earlier").rglob("*.yaml"):
        starter.write(file.relative_to(earlier), file.read_text())
    shop = starter.shopware
    by_hand = shop.place_order(payments=["open"])
    starter.sync("orders")
    before = starter.erp.records("Orders")

    tomorrow = starter.erp.clock().date() + timedelta(days=1)
    route = re.sub(
        r"value: \S+}   # FIRST DAY", f"value: {tomorrow}}}   # FIRST DAY", new["routes/orders.yaml"]
    )
    starter.write("routes/shop_orders.yaml", route.replace("table: vat_groups", "table: tax_groups"))
    starter.write("tables/tax_groups.yaml", new["tables/vat_groups.yaml"])
    last_day = f"\n  filter:\n    - {{field: orderDateTime, op: less_than, value: {tomorrow}}}\n"
    starter.edit("routes/orders.yaml", "\n  filter:\n", last_day)
    assert starter.sync("orders", "shop_orders") == []

    later = shop.place_order(values={"orderDateTime": f"{tomorrow}T10:00:00.000+00:00"})
    (prepaid,) = (order for order in starter.in_shopware("order") if order["orderNumber"] == "10004")
    shop.transition("order_transaction", prepaid["primaryOrderTransactionId"], "paid")
    starter.sync("orders", "shop_orders")
    after = starter.erp.records("Orders")
    assert after[: len(before)] == before
    assert [order["NumAtCard"] for order in after[len(before) :]] == ["10004", later["orderNumber"]]
    assert (starter.booked(by_hand["orderNumber"]), starter.workspace.cases()) == ([], [])
