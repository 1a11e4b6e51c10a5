"""What `fields`, `map`, `validate` and `transfer` tell a person who is writing a route."""

from tests.site import shared, when
from waybill.config.project import Project
from waybill.connectors.shopware.schema import parse_schema, structure_of
from waybill.planning.structures import keep_structure

KEY_ROW = {"to": "article", "from": "ItemCode", "transform": [{"target_key": "items"}, "to_integer"]}
POSTED = {"path": "articles", "mappings": [{"to": "sku", "from": "ItemCode"}]}


def test_fields_names_the_sets_and_the_time_of_fetching(site):
    printed = site.command("fields", "erp").stdout
    assert all(text in printed for text in ("BusinessPartners, ", "waybill fields erp SET", "fetched 2"))
    site.erp.requests.clear()
    assert site.json("fields", "--offline")[1]["erp"]["fetched_at"]
    inside = site.command("fields", "erp", "Orders", "DocumentLines", "--offline", "--search", "quant").stdout
    assert ("Quantity" in inside, "CardCode" in inside, site.erp.requests) == (True, False, [])


def test_fields_prints_a_real_shops_product_one_level_at_a_time(site):
    structure = structure_of(parse_schema(shared("data/shopware/entity-schema.json").read_bytes()))
    site.connect("web", {"type": "shopware", "url": site.shop.url, "client_id": "a", "client_secret": "${B}"})
    keep_structure(Project.read(site.folder), "web", structure)
    printed = site.command("fields", "web", "product", "--offline").stdout
    assert len(printed.splitlines()) < 200
    assert "waybill fields web product FIELD" in printed
    assert "taxRate" in site.command("fields", "web", "product", "tax", "--offline").stdout


def test_check_keeps_the_first_field_structure_and_validate_says_what_it_cannot_check(site):
    assert "field names are not known for items" in site.command("validate").stderr
    site.command("check")
    assert (site.folder / "structures/erp.json").is_file()
    assert site.command("validate").stderr == ""


def test_map_says_where_a_dispatch_route_hands_a_record(desk):
    rules = [{"to": "items", "if": [when("type", "equals", "item")]}]
    source = {"connection": "shop", "endpoint": "events", "key": "id"}
    desk.write("routes/sort.yaml", {"source": source, "dispatch": {"rules": rules}})
    desk.rows("- {to: a, value: 1}", "source: {connection: shop, origin: dispatch, key: id}\ntarget: shop\n")
    handed = desk.command("map", "sort", "--save-test", "an item", typed='{"type": "item"}')
    assert (handed.exit_code, "handed to items" in handed.stdout) == (0, True)
    lost = desk.command("map", "sort", typed='{"type": "other"}')
    assert (lost.exit_code, lost.stdout) == (1, "no dispatch rule matches the record\n")
    assert desk.json("test")[1]["passed"] == 1


def test_map_and_saved_tests_know_recorded_keys(site):
    site.route(step=POSTED | {"key": {"source": "response", "path": "$.id"}})
    site.route("stock", step={"path": "stock", "mappings": [KEY_ROW]})
    stock, record = site.workspace.route("stock"), {"ItemCode": "A00001"}
    unknown = stock.map(record)
    assert (unknown.errors, "stands in" in unknown.warnings[0]) == ([], True)
    assert stock.map(record, keys={"items": {"A00001": 7}}).documents == {"article": {"article": 7}}
    site.run()
    (real,) = [one["id"] for one in site.articles().values() if one["sku"] == "A00001"]
    assert stock.map(record).documents == {"article": {"article": real}}
    assert "has recorded no key" in stock.map({"ItemCode": "new"}).errors[0].message
    stock.save_test(record, "a known item")
    stock.save_test({"ItemCode": "NEW1"}, "an item that waits")
    site.workspace.activate(reset_state=["items"])
    assert [case.passed for case in site.workspace.test()] == [True, True]


def test_map_says_why_a_row_that_reads_a_response_is_empty(desk):
    steps = "- {id: a, path: a, mappings: []}\n- {id: b, path: b, mappings: [{to: id, from: Steps.a.id}]}"
    route = desk.steps(steps)
    assert "Steps.a is empty here" in desk.command("map", "items", typed="{}").stdout
    assert route.map({}, responses={"a": {"id": 1}}).remarks == []


def test_a_transfer_says_which_keys_were_repeated(site):
    site.workspace.activate()
    result = site.command("transfer", "items", "A00001", "A00002", "A00001")
    assert "more than once, and sent once: A00001\n" in result.stderr
    assert site.written() == ["A00001", "A00002"]


def test_a_change_goes_to_the_record_that_a_location_header_named(site):
    rows = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}]
    site.route(step={"path": "articles", "key": {"source": "header", "name": "Location"}, "mappings": rows})
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": "Renamed"})
    assert site.run().jobs["succeeded"] == 1
    assert [one["name"] for one in site.articles().values() if one["sku"] == "A00001"] == ["Renamed"]
    assert len(site.articles()) == 40


def test_a_saved_test_may_expect_the_failure_of_a_row_whose_key_is_not_given(desk):
    desk.rows("- {to: id, from: a, transform: [{target_key: items}]}")
    case = {
        "record": {"a": 1},
        "documents": {"article": {}},
        "errors": [{"target": "id", "message": "during a run"}],
    }
    other = {"name": "stand-in", "record": {"a": 1}, "documents": {"article": {"id": "0"}}}
    desk.write("tests/items.yaml", {"route": "items", "cases": [case | {"name": "unknown"}, other]})
    assert desk.json("test")[1]["passed"] == 2


def test_a_transformation_that_is_written_as_an_option_of_its_row_is_led_to_transform(site):
    site.route(rows=[{"to": "group", "from": "ItemsGroupCode", "table": "groups"}, {"to": "a", "vaule": 1}])
    misplaced, misspelt = site.workspace.validate()
    assert misplaced.fix.endswith("`transform: [{table: ...}]`")
    assert misspelt.fix == 'did you mean "value"?'


def test_map_names_the_key_to_one_who_gives_a_documents_number(site):
    rows = [{"to": "number", "from": "DocNum", "key": True}]
    site.route(source={"endpoint": "Orders"}, step={"mappings": rows})
    assert "in Orders, whose key is DocEntry" in site.command("map", "items", "987654").stderr


def test_a_dry_run_counts_the_cases_beyond_those_that_it_lists(site):
    site.route(rows=[{"to": "number", "from": "ItemName", "transform": ["to_integer"]}])
    assert "40 records would get a case" in site.command("run", "items", "--dry-run", "--draft").stdout
