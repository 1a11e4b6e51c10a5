import pytest

from tests.site import counts, when
from waybill.sandbox import Fault

GROUP = {
    "name": "Group",
    "object": "ItemGroups",
    "fields": ["GroupName"],
    "where": [when("Number", "equals", {"from": "ItemsGroupCode"})],
}
SPECIAL = {
    "name": "Special",
    "object": "SpecialPrices",
    "where": [when("ItemCode", "equals", {"from": "ItemCode"})],
}


def line_item(name="Item", rows="DocumentLines[*]", code="ItemCode"):
    where = [when("ItemCode", "equals", {"from": code})]
    return {
        "name": name,
        "rows": rows,
        "object": "Items",
        "fields": ["ItemName", "ItemPrices"],
        "where": where,
    }


def deliveries(site, additional_data, *rows):
    mappings = [{"to": "id", "from": "DocEntry", "key": True}, *rows]
    step = {"mappings": mappings, "bulk": {"path": "articles/bulk?key=id"}}
    site.route(source={"endpoint": "DeliveryNotes"}, step=step, additional_data=additional_data)


def asked(site, entity_set):
    return sum(f"/{entity_set}" in request.target for request in site.erp.requests)


def test_1000_deliveries_of_20_lines_need_few_requests(large_site):
    site, codes = large_site, large_site.codes()
    site.erp.clear("DeliveryNotes")
    for number in range(1000):
        site.erp.add("BusinessPartners", {"CardCode": f"K{number:05}", "CardName": f"Buyer {number}"})
        lines = [{"LineNum": line, "ItemCode": codes[(number * 20 + line) * 7 % 1500]} for line in range(20)]
        site.erp.add("DeliveryNotes", {"CardCode": f"K{number:05}", "DocumentLines": lines})
    buyer = {
        "name": "Buyer",
        "object": "BusinessPartners",
        "fields": ["CardName"],
        "where": [when("CardCode", "equals", {"from": "CardCode"})],
    }
    names = {
        "list": "names",
        "from": "DocumentLines[*]",
        "mappings": [{"to": "$", "from": "Element.Enrichments.Item.ItemName"}],
    }
    deliveries(site, [buyer, line_item()], names, {"to": "buyer", "from": "Enrichments.Buyer[0].CardName"})
    assert counts(site.run()) == {"succeeded": 1000}
    assert asked(site, "Items") < 20_000 / 100
    assert asked(site, "BusinessPartners") < 1000 / 100
    item_names = {item["ItemCode"]: item["ItemName"] for item in site.erp.records("Items")}
    articles = site.articles()
    for note in site.erp.records("DeliveryNotes"):
        article = articles[str(note["DocEntry"])]
        assert article["names"] == [item_names[line["ItemCode"]] for line in note["DocumentLines"]]
        assert article["buyer"] == f"Buyer {int(note['CardCode'][1:])}"


@pytest.mark.parametrize("metadata", [True, False])
def test_a_look_up_is_cached_for_the_run_and_its_change_is_a_change(large_site, metadata):
    site = large_site
    if not metadata:
        site.erp.faults.append(Fault(match="metadata", status=404, times=None))
    site.route(
        source={"key": "ItemCode"},
        additional_data=[GROUP],
        rows=[{"to": "group", "from": "Enrichments.Group[0].GroupName"}],
    )
    site.run()
    assert asked(site, "ItemGroups") == 1
    site.erp.update("ItemGroups", 100, {"GroupName": "Renamed"})
    site.run()
    assert site.written() == sorted(
        item["ItemCode"] for item in site.erp.records("Items") if item["ItemsGroupCode"] == 100
    )


def test_rows_three_levels_deep_and_a_filter_on_them(site):
    site.erp.clear("DeliveryNotes")
    batches = [{"BatchNumber": "A00002"}, {"BatchNumber": "unknown"}, {"BatchNumber": None}]
    note = site.erp.add(
        "DeliveryNotes", {"DocumentLines": [{"LineNum": 0, "ItemCode": "A00001", "BatchNumbers": batches}]}
    )
    inner = line_item("Inner", "DocumentLines[*].BatchNumbers[*]", "BatchNumberProperty")
    mappings = [
        {"to": "own", "from": "Element.Enrichments.Inner.ItemName"},
        {"to": "line", "from": "Parent.Enrichments.Item.ItemName"},
    ]
    rows = {
        "list": "batches",
        "from": inner["rows"],
        "filter": [when("Element.Enrichments.Inner", "is_not_empty")],
        "mappings": mappings,
    }
    deliveries(site, [line_item(), inner], rows)
    site.run()
    own, line = (site.erp.record("Items", code)["ItemName"] for code in ("A00002", "A00001"))
    assert site.articles()[str(note["DocEntry"])]["batches"] == [{"own": own, "line": line}]


def test_a_server_that_ignores_case_does_not_decide_the_match(site):
    site.erp.case_sensitive = False
    site.erp.update("Items", "A00001", {"ForeignName": "a00002"})
    site.erp.update("Items", "A00003", {"ForeignName": "O'Neil"})
    other = {
        "name": "Other",
        "object": "Items",
        "column": "ItemCode",
        "where": [when("ItemCode", "equals", {"from": "ForeignName"})],
    }
    site.route(additional_data=[other], rows=[{"to": "other", "from": "Enrichments.Other"}])
    site.run()
    assert {code: article["other"] for code, article in site.articles().items() if "other" in article} == {
        "A00003": ["O'Neil"]
    }


def test_reaching_the_row_limit_is_visible(site):
    site.erp.clear("SpecialPrices")
    for customer in ("C10003", "C10001", "C10002"):
        site.erp.add("SpecialPrices", {"ItemCode": "A00001", "CardCode": customer, "Price": 1})
    site.route(
        additional_data=[SPECIAL | {"column": "CardCode", "limit": 2}],
        rows=[{"to": "for", "from": "Enrichments.Special"}],
    )
    report = site.run()
    assert site.articles()["A00001"]["for"] == ["C10001", "C10002"]
    assert report.notes == ["additional data Special was cut off at its limit of 2 rows"]
    assert site.workspace.history(key="A00001")[0].reason == report.notes[0]


def test_a_sub_object_with_conditions_on_both_levels(site):
    where = [when("ItemCode", "equals", {"from": "ItemCode"}), when("ItemPrices.PriceList", "at_most", 2)]
    prices = {
        "name": "Prices",
        "object": "Items",
        "sub_object": "ItemPrices",
        "fields": ["ItemName", "ItemPrices.Price"],
        "where": where,
    }
    site.route(additional_data=[prices])
    item, message = site.erp.record("Items", "A00001"), site.json("preview", "items", "A00001")[1]
    assert message["Enrichments"]["Prices"] == [
        {"ItemName": item["ItemName"], "Price": row["Price"]} for row in item["ItemPrices"][:2]
    ]
    assert message["SubObjects"]["Prices"] == item["ItemPrices"][:2]
    assert message["OriginalPayload"]["ForeignName"] == item["ForeignName"]


def test_a_queues_pasted_message_is_previewed_with_its_additional_data(site):
    queue = {"connection": "shop", "origin": "queue", "endpoint": "orders/pending", "message_id": "id"}
    step = {"path": "Items", "mappings": [{"to": "ItemName", "from": "Enrichments.Group[0].GroupName"}]}
    site.route(source=queue, target="erp", step=step, additional_data=[GROUP])
    group = site.erp.records("ItemGroups")[0]
    site.write("record.json", {"id": "m1", "ItemsGroupCode": group["Number"]})
    pasted = str(site.folder / "record.json")

    code, message = site.json("preview", "items", "--record", pasted)
    assert (code, message["Enrichments"]) == (0, {"Group": [{"GroupName": group["GroupName"]}]})
    assert site.shop.requests == []
    assert site.workspace.route("items").map(message).documents == {
        "article": {"ItemName": group["GroupName"]}
    }
    for wrong in ([], ["m1"], ["m1", "--record", pasted]):
        assert site.command("preview", "items", *wrong).exit_code == 2


def test_conditions_other_than_equality(site):
    later = {
        "name": "Later",
        "object": "ItemGroups",
        "column": "Number",
        "where": [when("Number", "greater_than", {"from": "ItemsGroupCode"})],
    }
    first = {"name": "First", "object": "Items", "column": "ItemCode", "limit": 2}
    site.route(
        additional_data=[later, first],
        rows=[{"to": "later", "from": "Enrichments.Later"}, {"to": "first", "from": "Enrichments.First"}],
    )
    site.run()
    for item in site.erp.records("Items"):
        article = site.articles()[item["ItemCode"]]
        assert article.get("later", []) == list(range(item["ItemsGroupCode"] + 1, 106))
        assert article["first"] == site.codes()[:2]


def test_a_failed_look_up_never_sends_a_record_without_its_data(site):
    site.settings(erp={"retries": 0})
    site.route(additional_data=[GROUP])
    site.erp.faults.append(Fault(match="ItemGroups", status=500))
    assert (site.run().status, site.shop.writes) == ("failed", [])


def test_a_value_of_the_wrong_type_costs_only_its_record(site):
    for code in site.codes():
        site.erp.update("Items", code, {"ForeignName": "abc" if code == "A00001" else "100"})
    site.route(
        additional_data=[GROUP | {"where": [when("Number", "equals", {"from": "ForeignName"})]}],
        rows=[{"to": "group", "from": "Enrichments.Group[0].GroupName", "required": "technical"}],
    )
    assert counts(site.run()) == {"clarification": 1, "succeeded": 39}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"object": "ItemGroup"}, 'did you mean "ItemGroups"?'),
        ({"fields": ["GroupNam"]}, 'did you mean "GroupName"?'),
        (
            {"where": [when("Number", "equals", {"from": "GroupCode"})]},
            "additional_data[0].where[0].value.from",
        ),
        ({"where": []}, "add `where` or `limit`"),
        ({"limit": 1001}, "1000"),
        (
            {"rows": "ItemPrices[*]", "where": [when("GroupName", "equals", {"from": "Currency"})]},
            "the whole key",
        ),
    ],
)
def test_mistakes(site, changes, message):
    site.workspace.fields()
    site.route(additional_data=[GROUP | changes])
    assert message in site.command("validate").output
