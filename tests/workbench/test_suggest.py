import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import waybill
from tests.mapping.helpers import TYPED
from tests.workbench.strategies import JSON
from waybill.config.findings import Place
from waybill.config.yaml_file import parse_yaml
from waybill.workbench.yaml_editing import YamlText

RECORD = {"Sku": "A1", "ItemName": "Key", "Valid": "tYES", "Name": "x", "Lines": [{"Qty": 2, "Price": 3}]}


def suggest(desk, sample, *options, typed=None):
    files = ["--sample", desk.write("sample.json", sample), "--record", desk.write("record.json", RECORD)]
    return desk.command("suggest", "items", *files, *options, typed=typed)


def test_new_fields_lists_and_list_fields_are_added_once(desk):
    route = desk.rows("""
        # the key
        - {to: sku,   from: Sku}  # keep
        - list: lines
          from: Lines[*]
          mappings:
            - to: qty
              from: Qty
    """)
    before = desk.route_text
    sample = {"sku": "", "item_name": "", "valid": True, "lines": [{"qty": 1}, {"price": 1}]}
    assert "New: 2 fields, 0 lists, 1 list field. Already there: 1 field, 1 list, 1 list field." in (
        suggest(desk, sample).stdout
    )
    after = desk.route_text
    assert after == before + (
        "        - {to: price, from: Price}\n"
        "    - {to: item_name, from: ItemName}\n"
        "    - {to: valid, from: Valid, transform: [to_boolean]}\n"
    )
    assert route.map(RECORD).documents["article"] == {
        "sku": "A1",
        "lines": [{"qty": 2, "price": 3}],
        "item_name": "Key",
        "valid": True,
    }
    assert "New: 0 fields, 0 lists, 0 list fields" in suggest(desk, sample).stdout
    assert desk.route_text == after


def test_a_row_without_a_sure_source_fails_validation_until_it_is_filled(desk):
    desk.rows("- {to: sku, from: Sku}")
    sample = {"maker": {"name": "x"}, "a.b": 1, "tags": ["x"], "lines": [{"qty": 1, "unit": ""}]}
    assert "Without a source: 4" in suggest(desk, sample).stdout
    findings = waybill.load(desk.folder).validate()
    assert [finding.line for finding in findings if "has no source" in finding.message] == [8, 9, 10, 15]
    assert len(findings) == 4
    assert "is unchanged" in suggest(desk, sample).stdout


def test_an_envelope_does_not_hide_the_names(desk):
    route = desk.steps("- {id: a, path: a}")
    suggest(desk, {"data": {"sku": ""}})
    assert route.map(RECORD).documents == {"a": {"data": {"sku": "A1"}}}


def test_merged_lists_and_whole_values_count_as_existing(desk):
    desk.rows("""
        - {to: meta, from: Meta}
        - {list: lines, rows: [{mappings: [{to: note, value: x}]}]}
        - {list: lines, from: "Lines[*]", mappings: [{to: qty, from: Qty}]}
    """)
    before = desk.route_text
    suggest(desk, {"meta": {"a": 1}, "lines": [{"note": "", "qty": 1, "price": 1}]})
    assert desk.route_text == before.replace("from: Qty}", "from: Qty}, {to: price, from: Price}")


NEW = "{to: sku, from: Sku}"
STEP = "- id: a\n  path: a\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (STEP + "# end", STEP + f"  mappings:\n    - {NEW}\n# end"),
        (STEP + "  mappings:  # soon\n", STEP + f"  mappings:  # soon\n    - {NEW}\n"),
        (STEP + "  mappings: []\n  name: ä", STEP + f"  mappings:\n    - {NEW}\n  name: ä"),
        ("- {id: a, path: ä😀}", f"- {{id: a, path: ä😀, mappings: [{NEW}]}}"),
        ("- {id: a, mappings: [], path: a}", f"- {{id: a, mappings: [{NEW}], path: a}}"),
        (
            STEP + "  mappings:\n  - {to: b, value: 1}",
            STEP + f"  mappings:\n  - {{to: b, value: 1}}\n  - {NEW}",
        ),
        (
            STEP + "  mappings: &rows\n   - to: b\n     value: |\n       text\n\n  name: n\n",
            STEP + f"  mappings: &rows\n   - to: b\n     value: |\n       text\n   - {NEW}\n\n  name: n\n",
        ),
        (
            STEP + "  mappings: [\n    {to: b, value: 1}  # one\n  ]\n",
            STEP + f"  mappings: [\n    {{to: b, value: 1}},  # one\n    {NEW}\n  ]\n",
        ),
        (
            STEP + "  mappings: [\n    {to: b, value: 1},\n  ]\n",
            STEP + f"  mappings: [\n    {{to: b, value: 1}},\n    {NEW},\n  ]\n",
        ),
    ],
)
def test_every_style_of_file_keeps_its_bytes(desk, before, after, newline):
    desk.steps(STEP)
    head = "\ufeff" + desk.route_text.removesuffix(STEP)
    (desk.folder / "routes/items.yaml").write_bytes((head + before).replace("\n", newline).encode())
    assert suggest(desk, {"sku": ""}).exit_code == 0
    assert desk.route_text == (head + after).replace("\n", newline)


@pytest.mark.parametrize("step", ["a", "b"])
def test_rows_that_two_steps_share_are_not_changed(desk, step):
    desk.steps("- {id: a, path: a, mappings: &m [{to: b, value: 1}]}\n- {id: b, path: b, mappings: *m}")
    before, result = desk.route_text, suggest(desk, {"sku": ""}, "--step", step)
    assert (result.exit_code, desk.route_text) == (2, before) and "anchor" in result.stderr


def test_many_rows_need_a_yes_and_a_dry_run_writes_nothing(desk):
    desk.steps(STEP)
    before, sample = desk.route_text, {f"f{number}": 1 for number in range(51)}
    assert "f50" in suggest(desk, sample, "--dry-run").stdout
    for answer in ("n\n", ""):
        refused = suggest(desk, sample, typed=answer)
        assert refused.exit_code == 2 and "Add 51 rows" in refused.stderr
    assert desk.route_text == before
    assert json.loads(suggest(desk, sample, "--yes", "--json").stdout)["new"]["fields"] == 51
    assert desk.route_text.count("- {to: f") == 51


def test_rows_from_the_field_structure_of_an_import(desk):
    head = "source: {connection: shop, endpoint: orders, key: id}\ntarget: erp\n"
    desk.steps("- id: order\n  path: Orders\n", head)
    assert "waybill fields" in desk.command("suggest", "items", "--structure").stderr
    desk.know_structure(TYPED["structure"])
    record = desk.write("order.json", {"card_code": "C", "lines": [{"batches": [{"number": 5}]}]})
    _, report = desk.json("suggest", "items", "--structure", "--record", record)
    assert report["new"] == {"fields": 7, "lists": 2, "list_fields": 4}
    assert {row["target"]: row["source"] for row in report["rows"] if row["source"]} == {
        "CardCode": "card_code",
        "Lines": "lines[*]",
        "Lines[].Batches": "batches[*]",
        "Lines[].Batches[].Number": "number",
    }


def test_sources_come_from_the_field_structure_of_an_export(desk):
    desk.know_structure(TYPED["structure"])
    desk.steps(STEP, "source: {connection: erp, endpoint: Orders}\ntarget: shop\n")
    _, report = desk.json("suggest", "items", "--sample", "-", typed='{"docTotal": 1}')
    assert report["rows"] == [{"target": "docTotal", "source": "DocTotal"}]


def test_a_pasted_response_lets_validation_check_paths(desk):
    desk.steps(STEP + "- {id: b, path: b, mappings: [{to: x, from: Steps.a.data.numbr}]}")
    assert "--step" in desk.command("suggest", "items", "--response", "-", typed="{}").stderr
    for response, fixes in [
        ({"data": {"number": 1}}, ['did you mean "number"?']),
        ({"data": {"numbr": 1}}, []),
    ]:
        desk.command("suggest", "items", "--step", "a", "--response", "-", typed=json.dumps(response))
        assert [finding.fix for finding in waybill.load(desk.folder).validate()] == fixes


def test_the_response_of_the_last_run(site):
    site.workspace.activate()
    assert site.command("suggest", "items", "--last-response").exit_code == 2
    site.run()
    assert site.command("suggest", "items", "--last-response").exit_code == 0
    (step,) = parse_yaml((site.folder / "routes/items.yaml").read_text("utf-8"), Place("")).document["steps"]
    assert step["sample_response"]["sku"] in site.codes()


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(JSON, JSON, st.sampled_from(["a: 1 # note\nb: 2\n", "{a: 1, b: 2}"]))
def test_any_response_is_read_back_as_it_was(first, second, original):
    text = YamlText("route.yaml", original)
    text.set((), "c", first)
    text.set((), "c", second)
    assert parse_yaml(str(text), Place("")).document == {"a": 1, "b": 2, "c": second}
