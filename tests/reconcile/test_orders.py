"""Documents in the ERP, from a queue and from the starter's shop."""

import csv
import shutil
from decimal import Decimal

import pytest

from tests.delivery.orders import booked, buyers, import_orders, place
from tests.reconcile.using import all_writes, fields, found, reconcile
from tests.starter.project import Starter
from waybill.sandbox import Sandbox, open_for_business

FLOWS = ("items", "stock", "customers", "orders")


@pytest.fixture
def starter(tmp_path):
    with Sandbox(items=12) as box:
        open_for_business(box)
        starter = Starter(box, tmp_path / "sync", "shopware")
        yield starter


def document(site, number):
    return next(order for order in site.erp.records("Orders") if order["NumAtCard"] == number)


def cancel(site, order):
    site.erp.update("Orders", order["DocEntry"], {"Cancelled": "tYES", "CancelStatus": "csYes"})


def copy_of(site, order):
    return site.erp.add(
        "Orders", {name: one for name, one in order.items() if name not in ("DocEntry", "DocNum")}
    )


def test_drifted_documents_become_cases_and_none_is_created_twice(site):
    import_orders(site)
    for number in range(1, 7):
        place(site, number, buyer=number)
    site.run("orders")
    assert reconcile(site, "orders").findings == []
    orders = {number: document(site, f"W{number}") for number in range(1, 7)}
    cancel(site, orders[1])
    copy_of(site, orders[2])
    site.erp.delete("Orders", orders[3]["DocEntry"])
    first, second = orders[4]["DocumentLines"]
    site.erp.update("Orders", orders[4]["DocEntry"], {"DocumentLines": [first, second | {"Quantity": 9}]})
    site.erp.update("BusinessPartners", orders[5]["CardCode"], {"CardName": "Renamed", "Phone1": "123"})
    drifted = {"W1": "cancelled", "W2": "duplicate", "W3": "missing", "W4": "differs"}

    result = reconcile(site, "orders")
    assert found(result) == drifted | {"W5": "differs"} and not all_writes(site)
    assert fields(result) == {
        ("W4", "DocumentLines[1].Quantity"): (2, 9),
        ("W5", "CardName"): ("Buyer 5", "Renamed"),
    }

    assert found(reconcile(site, "orders", repair=True)) == drifted
    assert [(one.method, one.json()) for one in all_writes(site)] == [("PATCH", {"CardName": "Buyer 5"})]
    route = site.workspace.route("orders")
    route.retry()
    assert {case.key for case in site.workspace.cases()} == set(drifted) and len(all_writes(site)) == 1

    route.resolve("W3", how="not_there")
    route.resolve("W1", how="there", target_key=copy_of(site, orders[1])["DocEntry"])
    route.dismiss("W2", "W4")
    result = reconcile(site, "orders", repair=True)
    assert (result.status, found(result, "accepted")) == ("succeeded", {"W2": "duplicate", "W4": "differs"})
    assert booked(site)["W3"] == 1 and len(buyers(site)) == 6 and not site.workspace.status().incidents

    cancel(site, orders[4])  # nobody has accepted that
    site.workspace.erase("W6")
    assert found(reconcile(site, "orders")) == {"W4": "cancelled"}


def test_the_starter_is_right_after_its_first_load_and_its_catalogue_is_repaired(starter):
    starter.sync(*FLOWS)
    starter.erp.delete("Items", "A00005")
    starter.sync("items", cleanup=True)
    for route in FLOWS:
        result = reconcile(starter, route)
        assert (result.findings, result.not_checked) == ([], {}) and result.checked
    shop, products = starter.shopware, {one["productNumber"]: one for one in starter.in_shopware("product")}
    tier = starter.in_shopware("product_price", productId=products["A00001"]["id"])[0]
    shop.delete("product_price", tier["id"])
    shop.upsert(
        "product", {"id": products["A00002"]["id"], "name": "Edited", "description": "The shop's own"}
    )
    shop.upsert("product", {"id": products["A00003"]["id"], "stock": 99_999})
    shop.delete("product", products["A00004"]["id"])
    shop.upsert("product", {"id": products["A00005"]["id"], "active": True})

    result = reconcile(starter, repair=True)
    assert found(result, "repaired") == {
        "A00001": "differs",
        "A00002": "differs",
        "A00004": "missing",
        "A00005": "orphaned",
    }
    assert shop.record("product", products["A00002"]["id"])["description"] == "The shop's own"
    assert set(found(reconcile(starter, "stock", repair=True), "repaired")) == {"A00003", "A00004"}
    for name in ("name", "stock", "price", "active"):
        assert {one["productNumber"]: one[name] for one in starter.in_shopware("product")} == {
            code: one[name] for code, one in products.items()
        }
    assert reconcile(starter).findings == reconcile(starter, "stock").findings == starter.sync(*FLOWS) == []


def test_a_tier_that_the_shop_has_added_is_drift_only_if_other_rows_are_to_be_removed(starter):
    starter.sync("items")
    ours = starter.in_shopware("product_price")
    added = {name: ours[0][name] for name in ("productId", "ruleId", "price")} | {"quantityStart": 5000}
    starter.shopware.upsert("product_price", added)
    assert reconcile(starter).findings == []

    starter.edit("routes/items.yaml", "other_rows: review", "other_rows: remove")
    starter.workspace.activate()
    assert found(reconcile(starter, repair=True), "repaired") == {"A00001": "differs"}
    assert [row["id"] for row in starter.in_shopware("product_price")] == [row["id"] for row in ours]


def test_a_deleted_state_is_rebuilt_and_no_order_is_booked_twice(starter):
    starter.sync(*FLOWS)
    first, *_ = numbers = [one["orderNumber"] for one in starter.in_shopware("order")][:3]
    cancel(starter, document(starter, first))  # a run alone would book it again
    keys = {(job.route, job.key): job.target_key for job in starter.workspace.history(limit=1000)}
    shutil.rmtree(starter.folder / ".waybill")

    assert starter.command("activate").exit_code == starter.command("recover", "--outdated").exit_code == 0
    for route in FLOWS:
        result = reconcile(starter, route, repair=True)
        assert list(found(result).values()) == ["cancelled"] * (route == "orders") and not all_writes(starter)

    assert {(job.route, job.key): job.target_key for job in starter.workspace.history(limit=1000)} == keys
    for route in FLOWS:
        starter.workspace.route(route).run()
        starter.workspace.lift_restore_mark(route)
        starter.workspace.route(route).run(full=True)
    assert not all_writes(starter) and [len(starter.booked(number)) for number in numbers] == [1, 1, 1]


def test_the_statement_lists_each_order_of_the_period_with_both_totals(starter):
    starter.sync("orders")
    *paid, unpaid = starter.in_shopware("order")
    cancel(starter, document(starter, paid[0]["orderNumber"]))
    path = starter.folder / "orders.csv"

    assert starter.command("reconcile", "orders", "--since", "2026-01-01", "--out", str(path)).exit_code == 1

    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    lines = {row["Key"]: row for row in rows}
    for order in paid[1:]:
        line, booking = lines[order["id"]], document(starter, order["orderNumber"])
        assert order["orderNumber"] in line["Record"] and line["Document"] == str(booking["DocNum"])
        totals = Decimal(line["Source total"]), Decimal(line["Target total"])
        assert totals == (order["amountTotal"], booking["DocTotal"])
        assert line["Result"] == ("agrees" if totals[0] == totals[1] else "exception")
    assert lines[paid[0]["id"]]["Result"] == "exception" and "cancelled" in lines[paid[0]["id"]]["Reason"]
    assert lines[unpaid["id"]]["Result"] == "left out"
    (sums,) = [row for row in rows if row["Record"] == "Sum"]
    assert Decimal(sums["Source total"]) == sum(order["amountTotal"] for order in paid)
    assert Decimal(sums["Target total"]) == sum(
        document(starter, one["orderNumber"])["DocTotal"] for one in paid[1:]
    )
    assert reconcile(starter, "orders", since="2020-01-01", until="2020-12-31").checked == 0
