"""`verify`, `on_exit: review`, `wait_until` and `in_order`, on routes other than the starter's."""

from decimal import Decimal

import pytest

from tests.delivery.orders import booked, import_orders, order_step, place
from tests.site import counts, when
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault

NAME_IS_KEPT = [when("name", "equals", {"from": "ItemName"})]
IN_GROUP = [when("ItemsGroupCode", "equals", 100)]
NOT_A_DRAFT = [when("ItemName", "not_equals", "Draft")]
RECENT = [when("UpdateDate", "since_last_run")]


def reasons(site):
    return {case.key: case.reason for case in site.workspace.cases()}


def priced_orders(site, **step):
    order = order_step(verify=[when("DocTotal", "equals", {"from": "total"})]) | step
    order["mappings"][-1] = order["mappings"][-1] | {
        "mappings": [{"to": "ItemCode", "from": "sku"}, {"to": "UnitPrice", "value": 50}]
    }
    note = {
        "id": "note",
        "path": "BusinessPartners('C10001')",
        "mappings": [{"to": "Phone1", "from": "number"}],
    }
    import_orders(site, order, note)


def test_a_wrong_total_goes_to_review_until_the_target_is_corrected(site):
    priced_orders(site)
    place(site, 1, total=119)
    place(site, 2, total=Decimal("119.01"))
    assert counts(site.run("orders")) == {"succeeded": 1, "review": 1}
    assert reasons(site) == {
        "W2": "verify: the target has 119.00 in DocTotal, and the rule is: equals 119.01"
    }
    assert site.erp.record("BusinessPartners", "C10001")["Phone1"] == "W1"  # later steps wait

    route = site.workspace.route("orders")
    assert counts(route.retry("W2")) == {"review": 1}
    (wrong,) = (order for order in site.erp.records("Orders") if order["NumAtCard"] == "W2")
    site.erp.update("Orders", wrong["DocEntry"], {"DocTotal": Decimal("119.01")})
    assert counts(route.retry("W2")) == {"succeeded": 1}
    assert (booked(site), reasons(site)) == ({"W1": 1, "W2": 1}, {})


def test_an_adopted_record_is_verified_too(site):
    priced_orders(site)
    site.erp.add("Orders", {"CardCode": "C10001", "NumAtCard": "W1", "DocTotal": 5})
    place(site, 1, total=119)
    assert (counts(site.run("orders")), booked(site)) == ({"review": 1}, {"W1": 1})


@pytest.mark.parametrize(("fault", "status"), [(503, "blocked"), (400, "clarification")])
def test_what_could_not_be_read_back_is_verified_by_the_next_run(site, fault, status):
    site.settings(shop={"retries": 0})
    site.route(
        source={"filter": [when("ItemCode", "one_of", ["A00001", "A00002"])]}, step={"verify": NAME_IS_KEPT}
    )
    site.shop.faults.append(Fault(method="GET", match="/articles/", status=fault, times=None))
    assert counts(site.run()) == {status: 2}
    site.shop.faults.clear()
    site.shop.put("articles", "A00002", {"sku": "A00002", "name": "Cut sho"})
    assert (counts(site.run()), site.written()) == ({"skipped": 1, "review": 1}, [])
    assert '"Cut sho" in name' in reasons(site)["A00002"]

    site.workspace.route("items").dismiss("A00002")
    assert counts(site.run()) == {"skipped": 2}
    assert [request for request in site.shop.requests if "/articles" in request.path] == []


def test_an_order_is_verified_though_the_process_is_killed_after_booking_it(site):
    priced_orders(site)
    place(site, 1, total=5)
    site.workspace.activate()
    site.erp.faults.append(
        Fault(method="GET", match="/Orders.*DocEntry%20eq", call=lambda: process.kill(), drop=True)
    )
    process = site.spawn("run", "orders")
    process.communicate(timeout=120)
    assert (process.returncode, booked(site)) == (-9, {"W1": 1})
    assert (counts(site.run("orders")), booked(site)) == ({"review": 1}, {"W1": 1})


def test_a_condition_through_a_list_must_hold_for_every_element(site):
    priced_orders(site, verify=[when("DocumentLines[*].ItemCode", "starts_with", "A0")])
    place(site, 1)
    place(site, 2, lines=[{"sku": "A00001"}, {"sku": "0042"}])
    site.run("orders")
    assert list(reasons(site)) == ["W2"]
    assert 'has "A00001", "0042" in DocumentLines[*].ItemCode' in reasons(site)["W2"]


def test_each_element_of_a_bulk_is_verified(site):
    def lose_the_price():
        site.shop.put("articles", "A00001-2", {"sku": "A00001-2", "price": 0})

    rows = [
        {
            "to": "sku",
            "key": True,
            "transform": [{"concat": [{"from": "$.ItemCode"}, "-", {"from": "PriceList"}]}],
        },
        {"to": "price", "from": "Price"},
    ]
    step = {"for_each": "ItemPrices[*]", "mappings": rows, "bulk": {"path": "articles/bulk"}}
    step["verify"] = [when("price", "equals", {"from": "Price"})]
    site.route(source={"filter": [when("ItemCode", "one_of", ["A00001", "A00002"])]}, step=step)
    site.shop.faults.append(Fault(method="GET", match="/articles/A00001-2", call=lose_the_price))
    assert counts(site.run()) == {"succeeded": 1, "review": 1}
    assert reasons(site)["A00001"].startswith("element A00001-2: verify: the target has 0 in price")


def test_a_verify_that_cannot_work_is_a_finding(site):
    priced_orders(site, verify=[when("DocTotl", "equals", {"from": "total"})])
    site.route(
        step={
            "path": "articles",
            "key": {"source": "none"},
            "mappings": [{"to": "name", "from": "ItemName"}],
            "verify": NAME_IS_KEPT,
        }
    )
    site.command("fields")
    messages = " ".join(finding.message for finding in site.workspace.validate())
    assert "DocTotl" in messages
    assert "cannot be verified" in messages


@pytest.mark.parametrize("options", [{}, {"cleanup": True}])
def test_a_record_that_was_sent_and_leaves_gets_a_case_and_the_target_nothing(site, options):
    for code in ("A00001", "A00002", "A00003"):
        site.erp.update("Items", code, {"ItemsGroupCode": 100})
    site.route(source={"filter": IN_GROUP, "change_filter": RECENT, "on_exit": "review"})
    site.run()
    for code in ("A00001", "A00002"):
        site.erp.update("Items", code, {"ItemsGroupCode": 101})
    site.erp.add("Items", {"ItemCode": "NEVER SENT", "ItemsGroupCode": 101})
    assert (counts(site.run(**options))["review"], site.written()) == (2, [])
    assert reasons(site).keys() == {"A00001", "A00002"}
    assert "left the filter: ItemsGroupCode is 101" in reasons(site)["A00001"]

    route = site.workspace.route("items")
    assert (counts(route.retry("A00001")), site.written()) == ({"review": 1}, [])
    route.dismiss("A00001")
    site.erp.update("Items", "A00001", {"ItemName": "Still outside"})
    site.erp.update("Items", "A00002", {"ItemsGroupCode": 100})
    assert (site.run(**options).status, reasons(site), site.written()) == ("skipped", {}, [])

    site.erp.delete("Items", "A00003")
    site.run(full=True)
    assert "left the source" in reasons(site)["A00003"]


def test_an_event_notices_an_exit(site):
    site.route(source={"filter": NOT_A_DRAFT, "on_exit": "review"})
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": "Draft"})
    site.erp.delete("Items", "A00002")
    event = RunRequest("event", keys=("A00001", "A00002", "A00003", "NEVER THERE"), automatic=True)
    assert counts(site.workspace.route("items")._start(event)) == {"review": 2, "skipped": 1}
    assert reasons(site).keys() == {"A00001", "A00002"}


def test_an_event_that_passes_by_the_filter_still_waits(site):
    site.route(source={"filter": [when("ItemCode", "equals", "A00001")], "wait_until": NOT_A_DRAFT})
    site.erp.update("Items", "A00001", {"ItemName": "Draft"})
    site.workspace.activate()
    event = RunRequest("event", keys=("A00001", "A00002"), automatic=True, unfiltered=True)
    site.workspace.route("items")._start(event)
    assert (site.written(), site.workspace.status().routes[0].awaited) == (["A00002"], 1)


def test_a_dry_run_shows_an_exit_and_keeps_no_count_of_those_that_wait(site):
    site.route(source={"wait_until": NOT_A_DRAFT, "on_exit": "review"})
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": "Draft"})
    site.erp.add("Items", {"ItemCode": "NEW", "ItemName": "Draft"})
    assert counts(site.run(dry_run=True))["review"] == 1
    assert (reasons(site), site.workspace.status().routes[0].awaited) == ({}, 0)
    site.run()
    assert (list(reasons(site)), site.workspace.status().routes[0].awaited) == (["A00001"], 1)


def test_in_order_keeps_the_sources_order_though_an_answer_is_slow(site):
    import_orders(site, order_step(in_order=True))
    for number in range(1, 9):
        place(site, number)
    site.erp.faults.append(Fault(method="GET", match="/Orders", hang=0.1))
    site.run("orders")
    assert list(booked(site)) == [f"W{number}" for number in range(1, 9)]
