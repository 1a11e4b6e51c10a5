from datetime import UTC, datetime, timedelta

import pytest

from tests.shopware.routes import by_hand, connect, copy, run, searches
from tests.site import counts, when
from waybill.sandbox import Fault

PAID = when("transactions.stateMachineState.technicalName", "equals", "paid")
CHANGED = {"any": [when("updatedAt", "since_last_run"), when("transactions[*].updatedAt", "since_last_run")]}
NESTED = [
    {"to": "mail", "from": "orderCustomer.email"},
    {"to": "country", "from": "deliveries[0].shippingOrderAddress.country.iso"},
    {"to": "payments", "from": "transactions[*].stateMachineState.technicalName"},
    {
        "list": "lines",
        "from": "lineItems[?@.product.tax.taxRate > 0]",
        "mappings": [{"to": "maker", "from": "product.manufacturer.name"}],
    },
]


def days_ago(shop, days):
    shop.clock = lambda: datetime.now(UTC) - timedelta(days=days)


def withhold_schema(shop):
    shop.faults.append(Fault(match="entity-schema", status=403, times=None))


def rows_read(shop):
    return sum(request.response_bytes for request in searches(shop))


@pytest.mark.parametrize("has_schema", [True, False])
def test_the_associations_that_a_route_reads_are_loaded_and_no_others(site, shop, has_schema):
    by_hand(shop, "A00001", manufacturer={"name": "Acme"})
    order = shop.place_order(country="AT", payments=["cancelled", "failed", "paid"])
    if not has_schema:
        withhold_schema(shop)
    copy(site, NESTED, key="id")
    assert counts(run(site)) == {"succeeded": 1}
    assert site.articles()[order["orderNumber"]] == {
        "sku": order["orderNumber"],
        "mail": "buyer@example.com",
        "country": "AT",
        "payments": ["cancelled", "failed", "paid"],
        "lines": [{"maker": "Acme"}],
    }
    assert set(searches(shop)[-1].json()["associations"]) == {
        "orderCustomer",
        "deliveries",
        "transactions",
        "lineItems",
    }


def test_a_dispatch_route_loads_what_its_routes_read(site, shop):
    shop.place_order()
    site.write(
        "routes/inbound.yaml",
        {"source": {"connection": "web", "endpoint": "order"}, "dispatch": {"rules": [{"to": "items"}]}},
    )
    copy(site, NESTED[:1], origin="dispatch", key="id")
    run(site, "inbound")
    assert [article["mail"] for article in site.articles().values()] == ["buyer@example.com"]


def test_an_order_with_a_cancelled_and_a_later_paid_transaction_is_imported_once_as_paid(site, shop):
    site.erp.clear("Orders")
    lines = [{"to": "ItemCode", "from": "payload.productNumber"}, {"to": "Quantity", "from": "quantity"}]
    mappings = [
        {"to": "CardCode", "value": "C10001"},
        {"to": "NumAtCard", "from": "orderNumber"},
        {"to": "DocDueDate", "value": "2027-02-01"},
        {"to": "Comments", "from": "transactions[-1].stateMachineState.technicalName"},
        {"list": "DocumentLines", "from": "lineItems[?@.type=='product']", "mappings": lines},
    ]
    source = {"connection": "web", "endpoint": "order", "filter": [PAID], "change_filter": [CHANGED]}
    site.route(source=source, target="erp", steps=[{"id": "order", "path": "Orders", "mappings": mappings}])
    days_ago(shop, 10)
    order = shop.place_order(payments=["cancelled", "open"])
    assert (run(site).status, site.erp.records("Orders")) == ("skipped", [])

    days_ago(shop, 0)
    shop.transition("order_transaction", order["primaryOrderTransactionId"], "paid")
    assert shop.record("order", order["id"])["updatedAt"] is None
    assert [counts(run(site)), counts(run(site))] == [{"succeeded": 1}, {"skipped": 1}]
    (booked,) = site.erp.records("Orders")
    assert (booked["NumAtCard"], booked["Comments"]) == (order["orderNumber"], "paid")
    assert [line["ItemCode"] for line in booked["DocumentLines"]] == ["A00001", "A00002"]


def test_an_incremental_run_reads_new_and_changed_records_only(site, shop):
    days_ago(shop, 10)
    old = [shop.place_order() for _ in range(10)]
    copy(site, [{"to": "note", "from": "customerComment"}], change_filter=[CHANGED])
    run(site)
    everything = rows_read(shop)
    days_ago(shop, 0)
    shop.upsert("order", {"id": old[3]["id"], "customerComment": "Ring twice"})
    new = shop.place_order()
    assert counts(run(site)) == {"succeeded": 2}
    assert site.written() == [old[3]["orderNumber"], new["orderNumber"]]
    assert rows_read(shop) < everything / 3


@pytest.mark.parametrize(("endpoint", "entity"), [("product", "product"), ("product_manufacturer",) * 2])
def test_no_row_is_lost_when_one_is_deleted_between_two_pages(site, shop, endpoint, entity):
    connect(site, page_size=3)
    for number in range(9):  # the manufacturers have no counter, and seven of them share one createdAt
        shop.clock = lambda number=number: datetime(2026, 1, 1 + number // 7, tzinfo=UTC)
        by_hand(shop, f"P{number}", name=f"N{number}", manufacturer={"name": f"N{number}"})

    def delete_one_that_was_read():
        shop.delete(entity, searches(shop)[1].json()["filter"][1]["queries"][0]["value"][0])

    shop.faults.append(Fault(match="search", skip=1, call=delete_one_that_was_read))
    copy(site, endpoint=endpoint, number="name")
    assert (counts(run(site)), len(shop.records(entity))) == ({"succeeded": 9}, 8)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (when("productNumber", "equals", "ab"), ["ab"]),
        (when("name", "not_equals", "Bolt"), ["50%", "ab"]),
        (when("productNumber", "contains", "0%"), ["50%"]),
        (when("productNumber", "one_of", ["A|B", "ab"]), ["A|B", "ab"]),
        (when("ean", "is_empty"), ["50%", "ab"]),
        (when("weight", "not_equals", 2), ["50%", "ab"]),
        (when("stock", "greater_than", 1), ["A|B"]),
        (when("manufacturer.name", "starts_with", "Ac"), ["ab"]),
        (when("releaseDate", "equals", "2026-07-02"), ["50%"]),  # in Berlin; in UTC it is the day before
        (when("taxId", "equals", "no id"), []),
        ({"any": [when("stock", "at_least", 5), when("name", "not_contains", "olt")]}, ["50%", "A|B"]),
    ],
)
def test_a_filter_means_what_it_means_everywhere(site, shop, condition, expected):
    by_hand(shop, "ab", name="bolt", manufacturer={"name": "Acme"})
    by_hand(shop, "A|B", name="Bolt", ean="1", weight=2, stock=5)
    by_hand(shop, "50%", name="Nut", releaseDate="2026-07-01T22:30:00+00:00")
    copy(site, endpoint="product", number="productNumber", filter=[condition])
    assert (run(site).needs_attention, sorted(site.articles())) == (False, expected)


def test_an_id_is_found_in_capitals_where_case_is_ignored(site, shop):
    wanted, _ = by_hand(shop, "P1"), by_hand(shop, "P2")
    condition = when("id", "equals", wanted.upper()) | {"ignore_case": True}
    copy(site, endpoint="product", number="productNumber", filter=[condition])
    run(site)
    assert list(site.articles()) == ["P1"]


def test_two_conditions_may_be_met_by_different_rows(site, shop):
    shop.place_order(payments=["cancelled", "paid"]), shop.place_order(payments=["paid"])
    copy(site, filter=[PAID | {"value": "cancelled"}, PAID])
    assert counts(run(site)) == {"succeeded": 1}


def test_only_the_shops_own_not_found_proves_a_record_gone(site, shop):
    gone, _ = by_hand(shop, "P1"), by_hand(shop, "P2")
    event = [{"to": "event", "from": "EventType"}]
    copy(site, event, endpoint="product", number="productNumber", on_exit="deactivate")
    run(site)
    shop.delete("product", gone)
    no_route = {"errors": [{"status": "404", "code": "0", "detail": "No route found"}]}
    shop.faults.append(Fault(method="GET", match=gone, status=404, body=no_route))
    run(site, cleanup=True)
    assert site.articles()["P1"]["event"] == "Create"
    run(site, cleanup=True)
    assert site.articles()["P1"]["event"] == "Delete"


def test_a_transfer_reads_one_order_with_its_associations(site, shop):
    order, _ = shop.place_order(), shop.place_order()
    copy(site, NESTED[:1])
    site.workspace.activate()
    report = site.workspace.route("items").transfer(order["id"], "0123" * 8)
    assert site.articles() == {
        order["orderNumber"]: {"sku": order["orderNumber"], "mail": "buyer@example.com"}
    }
    assert "the source has no such record" in report.reason
