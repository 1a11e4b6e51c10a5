"""Only what changed is sent."""

import random
import re
from decimal import Decimal

from tests.site import ROWS, counts, shared, when
from waybill.sandbox import Fault


def test_first_all_then_nothing_then_the_changes(large_site):
    site = large_site
    assert counts(site.run()) == {"succeeded": 1500}
    again = site.run()
    assert (again.status, counts(again), site.shop.requests) == ("skipped", {"skipped": 1500}, [])
    for code in ("A00001", "O'Neil", "A/B"):
        site.erp.update("Items", code, {"ItemName": "Changed"})
    site.erp.update("Items", "A00002", {"ForeignName": "not mapped"})
    site.run()
    assert site.written() == ["A/B", "A00001", "O'Neil"]
    assert counts(site.run(force=True)) == {"succeeded": 1500}


def test_the_documented_route_gives_the_documented_article(site):
    text = re.findall(r"```yaml\n(.*?)```", shared("interface.md").read_text(), re.DOTALL)[1]
    site.write("routes/items.yaml", text)
    prices = [{"PriceList": 1, "Price": Decimal("2.50")}, {"PriceList": 2, "Price": Decimal("1.50")}]
    stock = [
        {"WarehouseCode": "01", "InStock": Decimal("0.1")},
        {"WarehouseCode": "02", "InStock": Decimal("0.2")},
    ]
    item = {"ItemCode": "N1", "ItemName": "  Mallet ", "ItemsGroupCode": 100, "Valid": "tYES"}
    site.erp.add("Items", item | {"ItemPrices": prices, "ItemWarehouseInfoCollection": stock})
    assert site.run(full=True).status == "succeeded"
    group = site.erp.record("ItemGroups", 100)["GroupName"]
    assert next(request.body for request in site.shop.writes if request.target.endswith("/N1")).decode() == (
        f'{{"sku":"N1","name":"Mallet","category":"{group}","stock":0.3,"channel":"b2b","active":true,'
        '"prices":[{"gross":2.98},{"gross":1.79},{"gross":0}]}'
    )


def test_generated_values_and_the_event_type_are_no_change(site):
    rows = [
        {"to": "at", "transform": ["utc_now"]},
        {"to": "event", "from": "EventType"},
        {"to": "note", "from": "ForeignName", "detect_changes": False},
    ]
    site.route(rows=rows)
    site.run()
    assert site.articles()["A00001"]["event"] == "Create"
    site.erp.update("Items", "A00002", {"ForeignName": "new"})
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    assert (site.written(), site.articles()["A00001"]["event"]) == (["A00001"], "Change")


def test_a_guid_that_is_the_key_is_generated_once(site):
    site.settings(shop={"retries": 0})
    site.route(step={"mappings": [{"to": "id", "key": True, "transform": ["new_guid"]}, ROWS[1]]})
    site.shop.faults.append(Fault(method="PUT", status=500, after_commit=True))
    site.run()
    assert counts(site.run(force=True)) == {"succeeded": 40}
    assert [article["id"] for article in site.articles().values()] == list(site.articles())
    assert len(site.articles()) == 40


def test_a_change_that_may_have_arrived_is_undone_when_the_source_goes_back(site):
    site.settings(shop={"retries": 0, "settle": 0.1})
    site.run()
    name = site.articles()["A00001"]["name"]
    site.erp.update("Items", "A00001", {"ItemName": "Typo"})
    site.shop.faults.append(Fault(method="PUT", status=502, after_commit=True))
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": name})
    site.run()
    assert site.articles()["A00001"]["name"] == name


def test_a_patch_clears_what_was_sent_before_and_nothing_else(site):
    for code in site.codes():
        site.shop.put("articles", code, {"ean": "the shop's own"})
    rows = [{"to": "ean", "from": "BarCode"}, {"to": "other", "from": "ForeignName", "empty": "omit"}]
    site.route(step={"method": "PATCH"}, rows=rows)
    site.erp.update("Items", "A00001", {"BarCode": "1", "ForeignName": "kept"})
    site.erp.update("Items", "A00002", {"BarCode": None})
    site.run()
    for code in ("A00001", "A00002"):
        site.erp.update("Items", code, {"BarCode": None, "ForeignName": None, "ItemName": "new"})
    site.run()
    assert site.articles()["A00001"] == {"sku": "A00001", "name": "new", "ean": None, "other": "kept"}
    assert site.articles()["A00002"]["ean"] == "the shop's own"


def test_a_create_only_field_is_resent_as_first_sent(site):
    site.route(rows=[{"to": "seo.slug", "from": "ForeignName", "create_only": True}])
    site.erp.update("Items", "A00001", {"ForeignName": "first"})
    site.run()
    site.erp.update("Items", "A00001", {"ForeignName": "second"})
    assert counts(site.run()) == {"skipped": 40}
    for name in ("new", "newer"):
        site.erp.update("Items", "A00001", {"ItemName": name})
        site.run()
        assert site.articles()["A00001"] == {"sku": "A00001", "name": name, "seo": {"slug": "first"}}


def test_after_random_edits_and_faults_the_shop_equals_the_erp(site):
    chance = random.Random(7)
    site.settings(shop={"retries": 0, "settle": 0.1})
    site.route(source={"filter": [when("ItemName", "is_not_empty")]})
    for _ in range(8):
        for code in chance.sample(site.codes(), 15):
            site.erp.update("Items", code, {"ItemName": chance.choice("ab")})
        site.shop.faults[:] = [
            Fault(skip=chance.randrange(10), status=chance.choice([422, 500, 502]), after_commit=False),
            Fault(skip=chance.randrange(10), times=3, status=502, after_commit=True),
        ]
        site.run()
    site.shop.faults.clear()
    site.run()
    assert site.articles() == {
        item["ItemCode"]: {"sku": item["ItemCode"], "name": item["ItemName"]}
        for item in site.erp.records("Items")
    }
    assert site.workspace.status().routes[0].open_cases == 0
