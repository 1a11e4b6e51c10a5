import copy
from datetime import date
from decimal import Decimal

import pytest

import waybill
from tests.mapping.helpers import TYPED

TWO_STEPS = """
- id: customer
  path: customers
  if: [{field: Total, op: greater_than, value: 0}]
  sample_response: {id: 7}
  mappings: [{to: code, from: CardCode}]
- id: order
  path: orders
  mappings:
    - {to: customer, from: Steps.customer.id}
    - {to: event, from: EventType}
"""
WITH_GROUP = """\
source: {connection: erp, endpoint: Items, key: ItemCode}
additional_data:
  - {name: Group, object: ItemGroups, fields: [Name], where: [{field: Number, op: equals, value: 1}]}
target: shop
"""


def problems(result):
    return [(error.step, error.target, error.message) for error in result.errors]


def test_a_failed_row_leaves_a_partial_document_and_nothing_is_written(desk):
    route = desk.rows("""
        - {to: sku, from: ItemCode, key: true}
        - {to: name, from: ItemName, required: business}
        - {to: count, from: Count, transform: [to_integer]}
        - {to: channel, value: b2b}
    """)
    before = desk.files()
    result = route.map({"Count": "many"})
    assert result.documents == {"article": {"channel": "b2b"}}
    assert problems(result) == [
        ("article", "name", "a value that the business requires is missing"),
        ("article", "count", '"many" is not a number'),
        ("article", "sku", "the key is empty"),
    ]
    assert desk.files() == before


def test_python_values_are_read_exactly_and_left_alone(desk):
    route = desk.rows("""
        - {to: sum, from: Net, transform: [{add: 0.2}]}
        - {to: day, from: Day, transform: [{format_date: german_date}]}
        - {to: tags, from: Tags}
    """)
    record = {"Net": 0.1, "Day": date(2026, 3, 5), "Tags": ["a"]}
    before = copy.deepcopy(record)
    document = route.map(record).documents["article"]
    assert document == {"sum": Decimal("0.3"), "day": "05.03.2026", "tags": ["a"]}
    document["tags"].append("b")
    assert record == before
    with pytest.raises(waybill.ConfigError, match="JSON cannot hold NaN"):
        route.map({"Net": float("nan")})


def test_responses_event_type_and_skipped_steps(desk):
    route = desk.steps(TWO_STEPS)
    record = {"CardCode": "C1", "Total": 5}
    assert route.map(record).documents == {"customer": {"code": "C1"}, "order": {"customer": 7}}
    other = route.map(record, event_type="Delete", responses={"customer": {"id": 9}})
    assert other.documents["order"] == {"customer": 9, "event": "Delete"}
    skipped = route.map({"Total": 0})
    assert (skipped.documents, skipped.skipped) == ({"order": {}}, ["customer"])
    assert "customer: skipped" in repr(skipped)
    assert [error[:2] for error in problems(route.map({"Total": [1]}))] == [("customer", "if")]
    assert 'did you mean "customer"?' in route.map(record, responses={"custmer": {}}).warnings[0]
    with pytest.raises(waybill.ConfigError, match='did you mean "Delete"'):
        route.map(record, event_type="Deleted")


def test_an_import_is_always_a_change(desk):
    head = "source: {connection: shop, endpoint: orders, key: id}\ntarget: erp\n"
    route = desk.rows("- {to: Comments, from: EventType}", head)
    result = route.map({}, event_type="Delete")
    assert result.documents["article"] == route.map({}).documents["article"] == {"Comments": "Change"}
    assert "always Change" in result.warnings[-1]


@pytest.mark.parametrize(
    ("row", "meant"),
    [
        ("{to: a, form: CardCode}", "from"),
        ("{to: a, from: CardCode, transform: [{table: group}]}", "groups"),
        ("{to: a, from: CardCode, transform: [trimm]}", "trim"),
        ("{to: a, from: Steps.custmer.id}", "customer"),
        ("{to: a, from: Steps.customer.numbr}", "number"),
        ("{to: a, from: CardCod}", "CardCode"),
    ],
)
def test_a_misspelling_gives_file_line_and_suggestion(desk, row, meant):
    desk.know_structure(TYPED["structure"])
    desk.write("tables/groups.csv", "source;target\n1;a\n")
    route = desk.steps(
        f"- {{id: customer, path: c, sample_response: {{number: 1}}}}\n"
        f"- {{id: b, path: b, mappings: [{row}]}}",
        "source: {connection: erp, endpoint: Orders, key: DocNum}\ntarget: shop\n",
    )
    with pytest.raises(waybill.ConfigError) as raised:
        route.map({})
    (finding,) = raised.value.findings
    assert (finding.file, finding.line, finding.fix) == ("routes/items.yaml", 5, f'did you mean "{meant}"?')


def test_a_broken_table_stops_the_panel(desk):
    desk.write("tables/groups.csv", "100;tools\n")
    desk.rows("- {to: a, from: A}")
    result = desk.command("map", "items", typed="{}")
    assert result.exit_code == 2 and "tables/groups.csv:1:1" in result.stderr


def test_the_table_has_a_line_for_each_element_and_escapes_everything(desk):
    route = desk.rows("""
        - {to: "<b>", from: Name}
        - list: lines
          from: Lines[*]
          mappings: [{to: n, from: N, transform: [to_integer]}]
        - {list: tags, text: {from: Tags, separator: "|"}, mappings: [{to: $, from: Element}]}
    """)
    result = route.map({"Name": "<script>", "Lines": [{"N": 1}, {"N": "<i>"}], "Tags": "a"})
    assert result.lines(result.steps[0]) == [
        ("<b>", "Name", '"<script>"', ""),
        ("lines", "Lines[*]", "2 elements", ""),
        ("lines[0].n", "N | to_integer", "1", ""),
        ("lines[1].n", "N | to_integer", "(left out)", '"<i>" is not a number'),
        ("tags", "parts of Tags", "1 element", ""),
        ("tags[0]", "Element", '"a"', ""),
    ]
    html = result._repr_html_()
    assert "&lt;script&gt;" in html and not any(tag in html for tag in ("<b>", "<script>", "<i>"))
    long = route.map({"Lines": [{"N": 1}] * 999 + [{"N": "x"}]}).lines(result.steps[0])
    assert (len(long), long[-2].target, long[-1].target) == (202, "lines[999].n", "and 802 more")


@pytest.mark.parametrize(
    "pasted",
    [
        '{"Price": 1.10}',
        '\ufeff{\r\n"Price": 1.10}\r\n',
        '[{"Price": 1.10}]',
        '{"@odata.context": "x", "value": [{"Price": 1.10}]}',
        '{"OriginalPayload": {"Price": 1.10}, "Enrichments": {}, "EventType": null}',
    ],
)
def test_a_record_as_people_paste_it(desk, pasted):
    desk.rows("- {to: price, from: Price}")
    from_file = desk.command("map", "items", "--json", "--record", desk.write("record.json", pasted))
    assert '"price": 1.10' in from_file.stdout and from_file.exit_code == 0
    assert desk.command("map", "items", "--json", typed=pasted.encode()).stdout == from_file.stdout


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ('{\n  "ä": 1,\n  "ö": x\n}'.encode(), "standard input:3:8: not valid JSON"),
        (b'{"a":\n 1', "standard input:2:3"),
        (b'{"value": [{}, {}]}', "holds 2 records"),
        (b"[]", "holds no record"),
        (b"", "is empty"),
        ('{"a": "ä"}'.encode("cp1252"), "not UTF-8"),
        pytest.param(b" " * 20_000_001, "larger than 20,000,000 bytes", id="too large"),
    ],
)
def test_what_is_no_record_is_refused_with_its_cause(desk, pasted, cause):
    desk.rows("- {to: a, from: A}")
    result = desk.command("map", "items", typed=pasted)
    assert result.exit_code == 2 and cause in result.stderr


def test_the_command_takes_responses_and_exits_1_on_row_errors(desk):
    desk.steps(TWO_STEPS)
    answer = desk.write("answer.json", {"id": 9})
    options = ["--event-type", "create", "--response", f"customer={answer}"]
    code, report = desk.json("map", "items", *options, typed='{"Total": 1}')
    assert (code, report["documents"]["order"]) == (0, {"customer": 9, "event": "Create"})
    failed = desk.command("map", "items", typed='{"Total": "x"}')
    assert failed.exit_code == 1 and "cannot be compared" in failed.stdout
    assert desk.command("map", "items", "--response", answer, typed="{}").exit_code == 2


def test_additional_data_comes_from_a_file_or_from_the_pasted_message(desk):
    desk.rows('- {to: group, from: "Enrichments.Group[0].Name"}', WITH_GROUP)
    message = '{"OriginalPayload": {}, "Enrichments": {"Group": [{"Name": "pasted"}]}}'
    assert desk.json("map", "items", typed=message)[1]["documents"]["article"] == {"group": "pasted"}
    other = desk.write("more.json", {"Group": {"Name": "given"}})
    _, report = desk.json("map", "items", "--enrichments", other, typed=message)
    assert report["documents"]["article"] == {"group": "given"}


def test_the_output_of_preview_can_be_piped_in(site):
    code = site.codes()[0]
    site.write("message.json", site.command("preview", "items", code, "--json").stdout)
    _, report = site.json("map", "items", "--record", str(site.folder / "message.json"))
    assert report["documents"]["article"]["sku"] == code


def test_a_step_with_for_each_gives_a_document_for_each_element(desk):
    rows = [{"to": "net", "from": "Price", "required": "technical"}]
    step = {"id": "price", "path": "prices", "for_each": "ItemPrices[*]", "mappings": rows}
    route = {"source": {"connection": "erp", "endpoint": "Items"}, "target": "shop", "steps": [step]}
    desk.write("routes/items.yaml", route)
    result = waybill.load(desk.folder).route("items").map({"ItemPrices": [{"Price": 1}, {}]})
    assert result.documents == {"price": [{"net": 1}, {}]}
    assert [error.target for error in result.errors] == ["[1].net"]
    assert "[0].net" in result._repr_html_()
