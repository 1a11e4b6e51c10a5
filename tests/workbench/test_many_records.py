"""What a notebook does: read records, map them all, compare versions, and save one as a test."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from tests.site import when
from waybill import ConfigError

GROUP = {"to": "group", "from": "ItemsGroupCode", "transform": [{"table": "groups"}]}
PRICES = {"list": "prices", "from": "ItemPrices[*]", "mappings": [{"to": "net", "from": "Price"}]}
LOOK_UP = {
    "name": "Group",
    "object": "ItemGroups",
    "fields": ["GroupName"],
    "where": [when("Number", "equals", {"from": "ItemsGroupCode"})],
}
QUEUE = {
    "connection": "shop",
    "origin": "queue",
    "endpoint": "orders/pending",
    "records": "$.items",
    "message_id": "id",
    "key": "ItemCode",
    "acknowledge": {"endpoint": "orders/confirm", "mappings": [{"to": "id", "from": "id"}]},
}


def test_mapping_all_records_gives_what_a_run_sends_and_the_causes_of_its_cases(site):
    site.write("tables/groups.csv", "source,target\n100,a\n101,b\n102,c\n103,d\n")
    rows = [GROUP, PRICES, {"to": "more.group", "from": "Enrichments.Group[0].GroupName"}]
    source = {"filter": [when("ItemsGroupCode", "not_equals", 100)]}
    site.route(rows=rows, source=source, additional_data=[LOOK_UP])
    route = site.workspace.route("items")
    records = route.records()
    mapped = route.map_all(records)
    assert (len(records), len(route.records(limit=3))) == (route.count(), 3)
    assert len(route.records(filtered=False)) == 40
    assert site.erp.writes == site.shop.requests == []
    assert not (site.folder / ".waybill/project.duckdb").exists()
    assert "BarCode" in records.frame()  # which the route does not read

    site.run()
    documents = [one.documents["article"] for one in mapped if not one.errors]
    assert {one["sku"]: one for one in documents} == site.articles()
    assert sorted(mapped.failed) == sorted(site.workspace.cases().frame()["key"]) != []
    assert set(mapped.errors().index) == set(mapped.failed)
    found = site.workspace.causes().frame()
    causes = mapped.causes()
    assert dict(zip(causes["cause"], causes["records"], strict=True)) == dict(
        zip(found["reason"], found["count"], strict=True)
    )
    key = documents[0]["sku"]
    assert mapped.frame().loc[key, "more.group"] == site.articles()[key]["more"]["group"]
    nets = list(mapped.frame(rows="prices").loc[key, "net"])
    assert nets == [one["net"] for one in site.articles()[key]["prices"]]
    assert Decimal in map(type, nets)

    jobs = site.workspace.history(limit=100, since=datetime.now(UTC) - timedelta(hours=1)).frame()
    assert len(jobs) == len(records)
    assert jobs["seconds"].min() >= 0 < jobs["seconds"].max()
    assert site.workspace.history(since=datetime.now(UTC) + timedelta(hours=1)).frame().empty
    assert site.workspace.history(since="2999-01-01") == []
    with pytest.raises(ConfigError, match="is no time"):
        site.workspace.history(since="3/4/2026")


def test_two_versions_are_compared_over_the_same_records(site):
    stamp = {"to": "id", "transform": ["new_guid"]}
    site.route(rows=[stamp, {"to": "gone", "value": 1}])
    site.workspace.activate()
    route, (first, second) = site.workspace.route("items"), site.codes()[1:3]
    records = route.records(first, second)
    assert route.compare(records).empty
    only_first = {"to": "new", "value": True, "if": [when("ItemCode", "equals", first)]}
    site.route(rows=[stamp, only_first], source={"filter": [when("ItemCode", "equals", first)]})
    assert set(route.compare(records).itertuples(name=None)) == {
        (first, "article.gone", 1, "(left out)"),
        (first, "article.new", "(left out)", True),
        (second, "article.gone", 1, "(left out)"),
        (second, "(in filter)", True, False),
    }
    assert route.compare(records, 1, "active").empty
    with pytest.raises(ConfigError, match="not the same records"):
        route.map_all(records).compare(route.map_all(route.records(first)))
    site.route(additional_data=[LOOK_UP])
    with pytest.raises(ConfigError, match="read without the additional data Group"):
        route.map_all(records)


def test_a_queue_is_read_without_taking_its_messages_and_then_from_the_history(site):
    site.route(source=QUEUE)
    for code in ("B1", "B2"):
        site.shop.enqueue("orders", {"ItemCode": code, "ItemName": code})
    route = site.workspace.route("items")
    assert list(route.records().frame().index) == ["B1", "B2"]
    assert (len(site.shop.pending("orders")), site.shop.writes) == (2, [])
    site.run()
    assert sorted(route.records().frame().index) == ["B1", "B2"]
    assert site.json("map", "items", "B2")[1]["documents"] == {"article": site.articles()["B2"]}
    with pytest.raises(ConfigError, match='no record "B3"'):
        route.records("B3")


def test_a_files_records_are_read_as_a_run_reads_them(site):
    site.connect("drop", {"type": "files", "url": "in"})
    site.write("in/prices.csv", "itemcode;ITEMNAME;Price\n0042;Saw;1,5\n")
    source = {"connection": "drop", "endpoint": "prices.csv", "key": "ItemCode"}
    site.route(source=source, rows=[{"to": "gross", "from": "Price", "transform": [{"multiply": 2}]}])
    route = site.workspace.route("items")
    route.sample()
    (mapped,) = route.map_all(route.records())
    site.run()
    assert mapped.documents == route.map().documents == {"article": site.articles()["0042"]}
    assert mapped.documents["article"] == {"sku": "0042", "name": "Saw", "gross": 3}


def test_tables_show_markup_as_text_and_keep_long_numbers_whole(desk):
    route = desk.rows("- {to: n, from: n}\n- {to: t, from: t}")
    mapped = route.map_all([{"ItemCode": "<b>", "n": 2**62 + 1, "t": "<script>$x$"}, {"ItemCode": "B"}])
    assert mapped.frame().loc["<b>", "n"] == 2**62 + 1
    assert "&lt;script&gt;" in (html := mapped._repr_html_())
    assert "<b>" not in html
    assert route.map_all([]).frame().empty
    assert route.map_all([]).causes().empty
    for wrong in (
        lambda: route.map_all(mapped.frame()),
        lambda: mapped.frame(rows="x"),
        lambda: route.map({}, keys=[1]),
    ):
        with pytest.raises(ConfigError):
            wrong()


def test_a_saved_record_is_a_short_masked_test_that_passes_until_the_route_changes(desk):
    rows = """
        - {to: who, from: buyer.name}
        - {to: note, from: ItemName}
        - {to: at, transform: [new_guid]}
        - {to: group, from: group, transform: [{table: groups}]}
        - {list: lines, from: "lines[*]", mappings: [{to: net, from: price}]}
    """
    desk.write("tables/groups.csv", "source,target\nHand tools,a\n")
    route = desk.rows(rows)
    record = {"buyer": {"name": "Erika Muster"}, "ItemName": "${A} $${B}: 'no'", "unread": "x"}
    record |= {"group": "Hand tools", "lines": [{"price": Decimal("1.10"), "unread": 1}]}
    assert route.save_test(record, "an order") == "tests/items.yaml"
    route.save_test(record | {"group": 7}, "a group that the table lacks", event_type="Delete")
    text = (desk.folder / "tests/items.yaml").read_text()
    assert not any(word in text for word in ("Erika", "Muster", "unread"))
    assert desk.json("test")[1]["passed"] == 2
    with pytest.raises(ConfigError, match="already"):
        route.save_test(record, "an order")
    desk.rows(rows.replace("from: price", "from: price, transform: [{add: 1}]"))
    assert desk.command("test").stdout.count("expected 1.10, got 2.10") == 2


def test_a_record_whose_mask_would_change_its_course_is_saved_only_unmasked(desk):
    route = desk.steps(
        "- {id: a, path: a, if: [{field: surname, op: contains, value: Er}], mappings: [{to: a, value: 1}]}"
    )
    with pytest.raises(ConfigError, match="mapped otherwise"):
        route.save_test({"surname": "Erika"}, "a name")
    assert (
        desk.command("map", "items", "--save-test", "a", "--unmasked", typed='{"surname": "Erika"}').exit_code
        == 0
    )
    assert desk.json("test")[1]["passed"] == 1


def test_a_step_for_each_element_and_the_filter_can_be_saved_and_tested(desk):
    head = (
        "source: {connection: erp, endpoint: a, filter: [{field: n, op: equals, value: 1}]}\ntarget: shop\n"
    )
    rows = "[{to: q, from: q}, {to: id, transform: new_guid}]"
    step = f'- {{id: a, path: a, for_each: "lines[*]", mappings: {rows}}}'
    route = desk.steps(step, head)
    route.save_test({"n": 1, "lines": [{"q": 1}, {"q": 2}]}, "inside")
    route.save_test({"n": 2}, "outside")
    assert desk.json("test")[1]["passed"] == 2
    assert "does not pass the filter" in desk.command("map", "items", typed='{"n": 2}').stdout
    desk.steps(step, head.replace("equals", "not_equals"))
    printed = desk.command("test").stdout
    assert all(text in printed for text in ("the record passes the filter", "does not pass the filter"))
