"""A target record is the same one however its system and its path are spelt, and whichever route writes."""

from urllib.parse import urlsplit

from tests.delivery.orders import CUSTOMER, import_orders, order_step, place
from tests.delivery.situations import EVENT, IN_SCOPE, connect, deactivated, rename
from tests.site import counts, wait_until, when
from waybill.sandbox import Fault, Sandbox

OUTLET = {"filter": [when("ItemName", "equals", "OUT")]}
FROZEN_ON_EXIT = {
    "to": "Frozen",
    "transform": [
        {"cases": [{"if": [when("EventType", "equals", "Delete")], "then": "tYES"}, {"otherwise": "tNO"}]}
    ],
}


def test_two_companies_behind_one_address_are_two_systems(site):
    def route_to(company, **source):
        products = {"connection": "shop", "endpoint": "products", "records": "$.items", "key": "ItemCode"}
        rows = [{"to": "ItemCode", "from": "ItemCode", "key": True}, FROZEN_ON_EXIT]
        step = {"id": "item", "path": "Items", "mappings": rows}
        site.route(company, source=products | source, step=step, target=company)

    for code in ("P1", "P2"):
        site.shop.put("products", code, {"ItemCode": code, "ItemName": "in"})
    route_to("north")
    route_to("south", **IN_SCOPE)
    # A sandbox has one company, so two of them take turns at one address.
    with Sandbox(items=0) as north:
        north.erp.company, url = "NORTH", north.erp.url()
        for company in ("north", "south"):
            connect(site, company, like="erp", url=url, company=company.upper())
        assert counts(site.run("north")) == {"succeeded": 2}
    with Sandbox(items=0, erp_port=urlsplit(url).port) as south:
        south.erp.company = "SOUTH"
        site.run("south")
        site.shop.put("products", "P1", {"ItemCode": "P1", "ItemName": "OUT"})
        site.run("south", cleanup=True)
    assert [box.erp.record("Items", "P1")["Frozen"] for box in (north, south)] == ["tNO", "tYES"]


def test_two_spellings_of_one_address_are_one_system(site):
    connect(site, "same_shop", like="shop", url=f"{site.shop.url}/")
    site.route(source=IN_SCOPE, rows=EVENT)
    site.route("outlet", source=OUTLET, rows=EVENT, target="same_shop")
    site.run()
    rename(site, "A00001", "OUT")
    rename(site, "A00002", "OUT for good")
    site.run("outlet")
    site.run(cleanup=True)
    assert deactivated(site) == ["A00002"]


def test_a_late_delete_does_not_land_after_another_routes_write(site):
    site.settings(shop={"retries": 0, "settle": 1.2})
    site.route(source=IN_SCOPE, rows=EVENT)
    site.route("outlet", source=OUTLET, rows=EVENT)
    site.run()
    rename(site, "A00001", "OUT")
    site.shop.faults.append(late := Fault(method="PUT", status=504, commit_after=1))
    site.run(cleanup=True)
    assert counts(site.run("outlet")) == {"succeeded": 1}
    wait_until(lambda: not site.shop.late_commits)
    assert (late.fired, deactivated(site)) == (1, [])
    site.run(cleanup=True)
    assert deactivated(site) == []


def test_a_path_with_a_leading_slash_names_the_same_set(site):
    import_orders(site, CUSTOMER, order_step({"from": "Steps.customer.CardCode"}, path="/Orders"))
    place(site, 1)
    assert counts(site.run("orders")) == {"succeeded": 1}
    (order,) = site.erp.records("Orders")
    assert site.workspace.history(key="W1")[0].target_key == str(order["DocEntry"])
