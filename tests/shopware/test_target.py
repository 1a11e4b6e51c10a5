from decimal import Decimal

import pytest

from tests.shopware.routes import (
    BULK,
    FIND_PRODUCT,
    PRODUCT,
    PRODUCT_ID,
    TIER,
    TIERS,
    by_hand,
    connect,
    export,
    item,
    own_id,
    run,
    searches,
    ship_deliveries,
    tiers,
)
from tests.site import counts, when
from waybill.sandbox import Fault
from waybill.sandbox.shopware.schema import entity_schema


def export_hundred(site):
    site.shop.page_size = 100
    export(site, [item(f"A{number:03}") for number in range(100)], **BULK)


def tier_prices(shop):
    return {row["quantityStart"]: row["price"][0]["net"] for row in shop.records("product_price")}


def test_the_erps_items_arrive_exactly_and_a_second_pass_writes_nothing(site, shop):
    site.route(target="web", step={"path": "product", "mappings": [PRODUCT_ID, *PRODUCT]} | BULK)
    assert counts(run(site)) == {"succeeded": 40}
    assert sorted(product["productNumber"] for product in shop.records("product")) == site.codes()
    assert (counts(run(site)), shop.writes) == ({"skipped": 40}, [])


def test_an_upsert_is_repeated_after_a_lost_answer(site, shop):
    shop.faults.append(Fault(match="sync", drop=True, after_commit=True))
    export(site, [item(tiers=tiers(from_1=9))], [PRODUCT_ID, *PRODUCT, TIERS])
    assert (counts(run(site)), len(shop.writes)) == ({"succeeded": 1}, 2)
    assert (len(shop.records("product")), len(shop.records("product_price"))) == (1, 1)


@pytest.mark.parametrize(
    ("key", "step"), [([PRODUCT_ID], {}), ([PRODUCT_ID], BULK), ([], {})], ids=["upsert", "bulk", "patch"]
)
def test_tier_prices_change_and_are_dropped_with_one_write(site, shop, key, step):
    for prices in [{1: 9, 10: 8, 100: 7}, {1: 9, 10: 6, 100: 7}, {1: 9, 10: 6}, {}]:
        rows = [{"start": start, "net": net} for start, net in prices.items()]
        export(site, [item(tiers=rows)], [*key, *PRODUCT, TIERS], **step)
        assert (counts(run(site)), len(shop.writes)) == ({"succeeded": 1}, 1)
        assert (tier_prices(shop), len(shop.records("product_price"))) == (prices, len(prices))


def test_a_row_is_dropped_although_the_answer_to_its_creation_was_lost(site, shop):
    connect(site, retries=0, settle=0.1)
    shop.faults.append(Fault(match="sync", status=502, after_commit=True))
    for rows in (tiers(from_1=9, from_10=8), tiers(from_1=9)):
        export(site, [item(tiers=rows)], [PRODUCT_ID, *PRODUCT, TIERS])
        run(site)
    assert tier_prices(shop) == {1: 9}


@pytest.mark.parametrize("mapped", [False, True])
def test_rows_that_we_did_not_create_stay(site, shop, mapped):
    listed = TIERS | {"mappings": [{"to": "id", "from": "id"}, *TIER]} if mapped else TIERS
    export(site, [item()], [PRODUCT_ID, *PRODUCT, listed])
    run(site)
    (product,) = shop.records("product")
    theirs = {"productId": product["id"], "ruleId": shop.ids["rule"]["always"], "price": product["price"]}
    row_id = shop.upsert("product_price", theirs | {"quantityStart": 50})
    for rows in ([{"id": row_id, "start": 5, "net": 3}], []):
        export(site, [item(tiers=rows)], [PRODUCT_ID, *PRODUCT, listed])
        assert counts(run(site)) == {"succeeded": 1}
    assert [row["id"] for row in shop.records("product_price")] == [row_id]


def test_of_a_dropped_category_only_the_link_is_deleted(site, shop):
    # The practice shop has no categories, so its schema is widened and its answer replaced.
    schema, links = (
        entity_schema(),
        {"mapping": "product_category", "local": "productId", "reference": "categoryId"},
    )
    categories = {"type": "association", "relation": "many_to_many", "entity": "category"} | links
    schema["product"]["properties"]["categories"] = categories
    shop.faults.append(Fault(match="entity-schema", status=200, body=schema, times=None))
    shop.faults.append(Fault(match="sync", status=200, body={"data": []}, times=None))
    listed = {"list": "categories", "from": "groups[*]", "mappings": [own_id("group", {"from": "name"})]}
    sent = []
    for names in ("ab", "a"):
        export(site, [item(groups=[{"name": name} for name in names])], [PRODUCT_ID, *PRODUCT, listed])
        run(site)
        sent.append(shop.writes[0].json())
    product = sent[0][0]["payload"][0]
    link = {"productId": product["id"], "categoryId": product["categories"][1]["id"]}
    assert sent[1][:-1] == [{"entity": "product_category", "action": "delete", "payload": [link]}]


def test_without_the_schema_a_dropped_row_is_a_case(site, shop):
    shop.faults.append(Fault(match="entity-schema", status=403, times=None))
    for rows in (tiers(from_1=9, from_10=8), tiers(from_1=9)):
        export(site, [item(tiers=rows)], [PRODUCT_ID, *PRODUCT, TIERS])
        report = run(site)
    assert "a row of prices cannot be removed" in report.problems[0].reason


def test_one_bad_row_in_a_bulk_of_100_costs_one_case(site, shop):
    shop.reject = lambda _, row: "not this one" if row.get("productNumber") == "A042" else None
    export_hundred(site)
    report = run(site)
    assert (counts(report), len(shop.records("product")), len(shop.writes)) == (
        {"succeeded": 99, "clarification": 1},
        99,
        2,
    )
    assert (report.problems[0].key, "not this one" in report.problems[0].reason) == ("A042", True)


def test_the_pointer_is_understood_behind_a_delete(site, shop):
    mappings = [PRODUCT_ID, *PRODUCT, TIERS]
    export(site, [item("A1", tiers=tiers(from_1=9)), item("A2", tiers=tiers(from_2=9))], mappings, **BULK)
    run(site)
    export(site, [item("A1"), item("A2", tiers=[{"start": Decimal("2.5"), "net": 9}])], mappings, **BULK)
    (problem,) = run(site).problems
    assert (problem.key, "prices/0/quantityStart" in problem.reason) == ("A2", True)
    assert (tier_prices(shop), len(shop.writes)) == ({2: 9}, 2)


def test_a_database_error_without_a_pointer_is_found_by_halving(site, shop):
    connect(site, retries=0)
    by_hand(shop, "A042")
    export_hundred(site)
    report = run(site)
    assert (counts(report), report.problems[0].key) == ({"succeeded": 99, "clarification": 1}, "A042")


def test_without_an_own_id_it_is_a_post_and_then_a_patch(site, shop):
    export(site, [item()], PRODUCT)
    run(site)
    (product,) = shop.records("product")
    export(site, [item(ItemName="New")], PRODUCT)
    run(site)
    assert [(write.method, write.path) for write in shop.writes] == [
        ("PATCH", f"/api/product/{product['id']}")
    ]
    assert [one["name"] for one in shop.records("product")] == ["New"]


@pytest.mark.parametrize("key", [[], [PRODUCT_ID]], ids=["the shop's id", "our id"])
def test_find_adopts_a_product_under_the_id_that_it_has(site, shop, key):
    theirs = by_hand(shop, "A1")
    for name in ("First", "Second"):
        export(site, [item(code, ItemName=name) for code in ("A1", "A2")], [*key, *PRODUCT], **FIND_PRODUCT)
        assert counts(run(site)) == {"succeeded": 2}
        assert [product["name"] for product in shop.records("product")] == [name, name]
    assert shop.record("product", theirs)["stock"] == 1


def test_a_post_whose_answer_is_lost_is_found_and_not_sent_again(site, shop):
    shop.faults.append(Fault(method="POST", match="/api/product", drop=True, after_commit=True))
    export(site, [item()], PRODUCT, **FIND_PRODUCT)
    assert (counts(run(site)), len(shop.writes)) == ({"succeeded": 1}, 1)


def test_stock_goes_as_an_integer_and_never_creates(site, shop):
    export(site, [item("A1", stock=Decimal("5.0"))])
    run(site)
    export(
        site, [item("A2", stock=1)], [PRODUCT_ID, {"to": "stock", "from": "stock"}], path="product/{{key}}"
    )
    assert [problem.key for problem in run(site).problems] == ["A2"]
    assert [product["stock"] for product in shop.records("product")] == [5]


def test_deleting_a_record_is_safe_to_repeat(site, shop):
    shop.faults.append(Fault(method="DELETE", drop=True, after_commit=True))
    export(site, [item(id=by_hand(shop, "A1"))], [], path="product/{{id}}", method="DELETE")
    assert (counts(run(site)), shop.records("product")) == ({"succeeded": 1}, [])


def test_a_delivery_gets_its_tracking_codes_and_is_shipped_once(site, shop):
    order, _ = shop.place_order(), shop.place_order()
    shop.faults.append(Fault(match="state/ship", drop=True, after_commit=True))
    ship_deliveries(site, {order["orderNumber"]: ["T1", "T2"]})
    assert counts(run(site)) == {"succeeded": 1}
    assert [(one.id, one.state, one.send_mail, one.tracking_codes) for one in shop.transitions] == [
        (order["deliveries"][0]["id"], "shipped", False, ["T1", "T2"])
    ]
    assert order["orderNumber"].encode() in searches(shop)[0].body
    run(site)
    assert shop.writes == []


@pytest.mark.parametrize(
    "read", [{"path": "order/{{id}}"}, {"path": "order", "find": [when("id", "equals", {"from": "id"})]}]
)
def test_a_read_step_loads_the_associations_that_later_steps_read(site, shop, read):
    pay = {"id": "pay", "path": "_action/order_transaction/{{Steps.order.transactions[-1].id}}/state/paid"}
    order = shop.place_order(payments=["cancelled", "open"])
    site.rest_route([item(id=order["id"])], target="web", steps=[{"id": "order", "mode": "read"} | read, pay])
    run(site)
    assert [(one.id, one.send_mail) for one in shop.transitions] == [
        (order["primaryOrderTransactionId"], True)
    ]


def test_a_dry_run_of_a_patch_lists_only_what_changes(site):
    mappings = [*PRODUCT, TIERS]
    export(site, [item(tiers=tiers(from_1=9, from_10=8))], mappings, **FIND_PRODUCT)
    run(site)
    export(site, [item(ItemName="Renamed", tiers=tiers(from_1=9, from_10=7))], mappings, **FIND_PRODUCT)
    (difference,) = run(site, dry_run=True).dry_run.differences
    assert [(one.field, one.before, one.after) for one in difference.fields] == [
        ("name", "Item A1", "Renamed"),
        ("prices[1].price[0].net", 8, 7),
        ("prices[1].price[0].gross", Decimal("9.52"), Decimal("8.33")),
    ]
