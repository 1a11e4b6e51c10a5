"""A decision can be taken back or lead to another record, without a double and without a loss."""

import time

import pytest

from tests.delivery.orders import CUSTOMER, booked, import_orders, order_step, place
from tests.site import ROWS, when
from waybill import ConfigError
from waybill.operations.retention import apply_retention_if_due
from waybill.sandbox import Fault

ONE = {"filter": [when("ItemCode", "equals", "A00001")]}
FROM_BODY = {"source": "response", "path": "$.id"}
DELIVERY = order_step(find=False) | {"id": "delivery", "path": "DeliveryNotes"}


def in_doubt(site, *later_steps, arrived=True):
    import_orders(site, order_step(find=False), *later_steps)
    place(site, 1)
    site.erp.faults.append(Fault(method="POST", match="/Orders", status=502, after_commit=arrived))
    site.run("orders")
    return site.workspace.route("orders")


def entry(site):
    return site.erp.records("Orders")[0]["DocEntry"]


@pytest.mark.parametrize("dismissed", [False, True])
def test_not_there_for_a_later_step_never_hits_the_order(site, dismissed):
    route = in_doubt(site, DELIVERY)
    site.erp.clear("DeliveryNotes")
    site.erp.faults.append(Fault(method="POST", match="/DeliveryNotes", status=502))
    route.resolve("W1", how="there", target_key=entry(site))
    if dismissed:
        route.dismiss("W1")
    route.resolve("W1", how="not_there")
    with pytest.raises(ConfigError, match="seems to be"):
        route.resolve("W1", how="not_there")
    assert (booked(site), len(site.erp.records("DeliveryNotes"))) == ({"W1": 1}, 1)


def test_not_there_is_refused_after_another_person_has_found_it(site):
    route = in_doubt(site)
    attempt = site.workspace.cases()[0].attempt
    route.resolve("W1", how="there", target_key=entry(site), attempt=attempt)
    with pytest.raises(ConfigError, match="since you saw"):
        route.resolve("W1", how="not_there", attempt=attempt)
    assert booked(site) == {"W1": 1}


def test_a_wrong_there_can_be_taken_back_after_the_payloads_have_expired(site):
    route = in_doubt(site, arrived=False)
    route.resolve("W1", how="there", target_key=999, anyway=True)
    site.run("orders")
    with site.workspace.access.held("retention") as engine:
        apply_retention_if_due(engine, time.time() + 31 * 86400)
    route.resolve("W1", how="not_there")
    assert booked(site) == {"W1": 1}


def test_an_imports_case_stays_when_it_is_retried_outside_the_filter(site):
    source = {"connection": "shop", "endpoint": "sales", "records": "$.items", "key": "number"}
    import_orders(site, order_step(), source=source | {"filter": [when("state", "equals", "open")]})
    order = {"number": "W1", "state": "open", "lines": [{"sku": "A00001", "quantity": 1}]}
    site.shop.put("sales", "W1", order)
    site.erp.faults.append(Fault(method="POST", match="/Orders", status=400))
    site.run("orders")
    site.shop.put("sales", "W1", order | {"state": "shipped"})
    site.workspace.route("orders").retry()
    site.workspace.route("orders").retry("W1", fresh=False)
    assert booked(site) == {"W1": 1}


def test_no_backfill_leaves_out_only_the_orders_that_were_booked(site):
    import_orders(site)
    place(site, 1)
    site.erp.faults.append(Fault(method="POST", match="/Orders", status=400))
    site.run("orders")
    import_orders(site, CUSTOMER, order_step({"from": "Steps.customer.CardCode"}), DELIVERY)
    site.erp.clear("DeliveryNotes")
    site.workspace.activate(backfill={"orders/delivery": False})
    site.workspace.route("orders").retry("W1")
    assert (booked(site), len(site.erp.records("DeliveryNotes"))) == ({"W1": 1}, 1)


def test_a_case_names_the_element_that_a_decision_is_about(site):
    rows = [{"to": "list", "from": "PriceList", "key": True}]
    site.route(
        source=ONE, steps=[{"id": "price", "path": "prices", "for_each": "ItemPrices[*]", "mappings": rows}]
    )
    site.shop.faults += [
        Fault(method="POST", status=502, after_commit=True),
        Fault(method="POST", status=502),
    ]
    route = site.workspace.route("items")
    assert site.run().problems[0].reason.startswith("element 1: ")
    assert route.resolve("A00001", how="there").problems[0].reason.startswith("element 2: ")
    route.resolve("A00001", how="not_there")
    lists = [price["PriceList"] for price in site.erp.records("Items")[0]["ItemPrices"]]
    assert sorted(price["list"] for price in site.shop.records("prices").values()) == lists


def test_a_record_that_is_created_again_gets_its_later_steps(site):
    article = {"id": "article", "path": "articles/{{key}}", "mappings": ROWS, "update": {"method": "PATCH"}}
    price = {
        "id": "price",
        "method": "PATCH",
        "path": "articles/{{key}}",
        "mappings": [ROWS[0], {"to": "price", "value": 5}],
    }
    site.route(source=ONE, steps=[article, price])
    site.run()
    site.shop.delete("articles", "A00001")
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    site.workspace.route("items").resolve("A00001", how="not_there")
    assert site.articles()["A00001"] == {"sku": "A00001", "name": "new", "price": 5}


def test_later_steps_follow_a_record_that_was_entered_again_by_hand(site):
    article = {"id": "article", "path": "articles", "key": FROM_BODY, "update": {"method": "PATCH"}}
    link = {
        "id": "link",
        "path": "links/{{key}}",
        "mappings": [ROWS[0], {"to": "id", "from": "Steps.article.id"}],
    }
    site.route(source=ONE, steps=[article | {"mappings": [ROWS[1]]}, link])
    site.run()
    site.shop.clear("articles")
    site.shop.put("articles", "77", {"id": "77", "name": "new"})
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    site.shop.faults.append(Fault(method="PATCH", status=204, after_commit=True))
    site.workspace.route("items").resolve("A00001", how="there", target_key=77)
    assert site.shop.records("links")["A00001"]["id"] == "77"
