"""`find` together with `bulk`: one search for many records."""

from tests.shopware.routes import BULK, PRODUCT, PRODUCT_ID, by_hand, export, item, run, searches
from tests.site import counts, when
from waybill.sandbox import Fault

BY_NUMBER = {"find": [when("productNumber", "equals", {"from": "number"})], **BULK}
ROWS = [PRODUCT_ID, {"to": "productNumber", "from": "number"}, *PRODUCT[1:]]


def names(shop):
    return {row["productNumber"]: row["name"] for row in shop.records("product")}


def test_what_is_not_plain_gets_a_case_and_the_others_go_on(site, shop):
    for number in ("known", "shared", "CAPITALS"):
        by_hand(shop, number)
    numbers = ["new", "known", "shared", "shared", "twice", "twice", "capitals", ""]
    export(site, [item(f"A{row}", number=one) for row, one in enumerate(numbers)], ROWS, **BY_NUMBER)
    assert counts(run(site)) == {"succeeded": 4, "clarification": 4}
    assert names(shop) == {
        "new": "Item A0",
        "known": "Item A1",
        "shared": "Item A2",
        "twice": "Item A4",
        "CAPITALS": "By hand",
    }
    reasons = {case.key: case.reason for case in site.workspace.cases()}
    assert 'already recorded for "A2"' in reasons["A3"]
    assert 'already recorded for "A4"' in reasons["A5"]
    assert "ignore_case" in reasons["A6"]


def test_a_search_that_fails_is_never_taken_for_a_miss(site, shop):
    known = by_hand(shop, "known")
    export(site, [item("A1", number="known"), item("A2", number="new")], ROWS, **BY_NUMBER)
    shop.faults.append(Fault(match="/search/", status=400, times=None))
    assert (counts(run(site)), shop.writes) == ({"clarification": 2}, [])

    shop.faults[:] = [Fault(match="/search/", status=400)]  # then each record asks by itself
    assert counts(run(site)) == {"succeeded": 2}
    assert (shop.record("product", known)["name"], len(names(shop))) == ("Item A1", 2)
    assert len(searches(shop)) > 2


def test_other_rows_of_a_many_to_many_list_lose_only_their_link(site, shop):
    ours, theirs = (shop.upsert("category", {"name": name}) for name in ("Ours", "Theirs"))
    by_hand(shop, "known", categories=[{"id": theirs}])
    linked = {
        "list": "categories",
        "other_rows": "remove",
        "rows": [{"mappings": [{"to": "id", "value": ours}]}],
    }
    export(site, [item("A1", number="known")], [*ROWS, linked], **BY_NUMBER)
    assert counts(run(site)) == {"succeeded": 1}
    assert [link["categoryId"] for link in shop.records("product_category")] == [ours]
    assert len(shop.records("category")) == 2


def test_other_rows_is_refused_where_it_would_do_nothing(site):
    inner = {"list": "tags", "from": "tags", "other_rows": "remove"}
    site.route(rows=[{"list": "rows", "from": "ItemPrices[*]", "other_rows": "review", "mappings": [inner]}])
    assert sorted(finding.message for finding in site.workspace.validate()) == [
        "`other_rows` cannot stand inside a list",
        "the target's own rows of this list cannot be read",
    ]
