import json

import pytest

from tests.mapping.helpers import Rows, document, errors, findings, mapped, mapper, message, parsed, wire
from waybill.config.tables import Table
from waybill.mapping import RECORDED_KEY, create_only_targets, key_is_generated

LINES = (
    '{"Lines": [{"Code": "A", "Total": 0.1}, {"Code": "", "Total": "0.2"}, {"Code": null, "Total": null}]}'
)


def test_rows_are_written_in_order_and_nest_by_their_targets():
    rows = """
    - {to: data.sku, from: Code}
    - {to: zip, value: 01067}
    - {to: data.price.net, value: 1.10}
    - {to: "['@odata.type']", value: NO}
    - {to: first name, value: false}
    """
    expected = (
        '{"data":{"sku":"A1","price":{"net":1.10}},"zip":"01067","@odata.type":"NO","first name":false}'
    )
    assert wire(document(rows, {"Code": "A1"})) == expected


@pytest.mark.parametrize("chain", ["{table: codes}", "{table: codes}, {table: codes}"])
def test_a_value_is_converted_alike_whichever_equal_values_came_before(chain):
    codes = {"1": "one", "1.0": "tenths", "1.00": "hundredths", "true": "yes", "blank": ""}
    tables = {"codes": Table(entries=codes | {word: word for word in codes.values() if word}, default="none")}
    rows = f"- {{to: a, from: A, transform: [{chain}]}}"
    compiled = mapper(rows, tables=tables)
    values = ["1", "true", "1.0", "1.00", '"1"', '"01"', '"blank"'] * 2
    found = [compiled(message(f'{{"A": {value}}}')).document.get("a") for value in values]
    assert found == ["one", "yes", "tenths", "hundredths", "one", "none", None] * 2


def test_constants_are_plain_and_unshared():
    compiled = mapper("- {to: tax, value: {rates: [19]}}")
    first = compiled(message({})).document["tax"]
    first["rates"].append(7)
    assert (type(first), type(first["rates"])) == (dict, list)
    assert compiled(message({})).document == {"tax": {"rates": [19]}}


@pytest.mark.parametrize("record", ["{}", '{"A": null}', '{"A": ""}', '{"A": []}', '{"A": "  "}'])
@pytest.mark.parametrize(
    ("behaviour", "expected", "clearable"),
    [
        ("null", "{}", [(("x", "a"), None)]),
        ("omit", "{}", []),
        ("write_null", '{"x":{"a":null}}', []),
        ("{fallback: ' none '}", '{"x":{"a":" none "}}', []),
        ("{fallback: ''}", '{"x":{"a":""}}', []),
        ("{fallback: 0}", '{"x":{"a":0}}', []),
        ("{fallback: false}", '{"x":{"a":false}}', []),
        ("{fallback: {from: Missing}}", "{}", [(("x", "a"), None)]),
    ],
)
def test_empty_behaviour(record, behaviour, expected, clearable):
    result = mapped(f"- {{to: x.a, from: A, transform: trim, empty: {behaviour}}}", record)
    assert (wire(result.document), result.clearable, result.errors) == (expected, clearable, [])


@pytest.mark.parametrize("value", ["0", "0.0", "false", "{}", '" "'])
def test_zero_and_false_are_not_empty(value):
    rows = "- {to: a, from: A, required: technical, empty: {fallback: x}}"
    assert wire(document(rows, f'{{"A": {value}}}')) == f'{{"a":{value}}}'


def test_a_row_whose_condition_fails_leaves_no_trace():
    result = mapped(
        "- {to: a.b, from: A, empty: write_null, required: technical, if: {field: B, op: is_not_empty}}"
    )
    assert (result.document, result.errors, result.clearable) == ({}, [], [])


def test_rows_with_conditions_are_alternatives_for_one_target():
    rows = """
    - {to: name, from: Name}
    - {to: name, from: Foreign, if: [{field: Language, op: equals, value: en}]}
    """
    assert document(rows, {"Name": "Dübel", "Foreign": "Plug", "Language": "en"}) == {"name": "Plug"}
    assert mapped(rows, {"Name": "Dübel", "Language": "en"}).clearable == []
    assert mapped(rows, {"Language": "en"}).clearable == [(("name",), None)]


@pytest.mark.parametrize(
    ("options", "categories"),
    [
        ("required: technical", ["clarification"]),
        ("required: business", ["review"]),
        ("required: [business, technical]", ["clarification"]),
        ("required: business, empty: write_null", ["review"]),
        ("required: business, empty: omit", ["review"]),
        ("required: business, empty: {fallback: x}", []),
    ],
)
def test_required(options, categories):
    assert [error.category for error in mapped(f"- {{to: a, from: A, {options}}}").errors] == categories


def test_a_failed_row_leaves_a_partial_result():
    rows = "[{to: a, from: A, transform: to_integer, empty: {fallback: 0}}, {to: b, from: B, key: true}]"
    result = mapped(rows, {"A": "x" * 500, "B": "B1"})
    assert (result.document, result.key, result.clearable) == ({"b": "B1"}, "B1", [])
    assert errors(result) == [("a", f'"{"x" * 40}..." is not a number')]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('"Lines[0].Total"', "0.1"),
        ('"Lines[*].Total", aggregate: sum', "0.3"),
        ('"Lines[0].Total", aggregate: sum', "0.3"),
        ('"Lines[0].Code", aggregate: count', "3"),
        ("Lines, aggregate: count", "3"),
        ("\"OriginalPayload.Lines[?@.Code!='']\", aggregate: count", "1"),
        ('"Lines[*]", aggregate: count, transform: {add: 1}', "4"),
        ('"None[*].Total", aggregate: sum', "0"),
        ('"None[*]", aggregate: count', "0"),
        ('"Lines[*].Code"', '["A","",null]'),
        ("\"Lines[?@.Code=='A'].Total\"", "0.1"),
    ],
)
def test_list_values(source, expected):
    assert wire(document(f"- {{to: n, from: {source}}}", LINES)["n"]) == expected


def test_a_sum_refuses_what_is_not_a_number():
    assert errors(mapped('- {to: n, from: "Lines[*].Code", aggregate: sum}', LINES)) == [
        ("n", '"A" is not a number')
    ]


def test_a_filter_that_matches_several_elements_is_no_single_value():
    (error,) = mapped("- {to: n, from: \"Lines[?@.Code==''].Total\"}", LINES).errors
    assert "matches 2 elements" in error.message


def test_sum_and_count_stand_wherever_an_operand_does():
    rows = """
    - {to: fallback, from: None, empty: {fallback: &n {from: "Lines[*]", aggregate: count}}}
    - {to: part, transform: {concat: [n, *n]}}
    - {to: case, transform: {cases: [{otherwise: *n}]}}
    - {to: argument, value: 2, transform: {multiply: *n}}
    """
    assert document(rows, LINES) == {"fallback": 3, "part": "n3", "case": 3, "argument": 6}


def test_every_part_of_the_message_is_a_source():
    rows = """
    - {to: event, from: EventType}
    - {to: group, from: "Enrichments.Group[0].Name"}
    - {to: street, from: "SubObjects.Addresses[-1].Street"}
    - {to: customer, from: Steps.new-customer.id, if: {field: Steps.new-customer.id, op: at_least, value: 1}}
    """
    known = {
        "enrichments": {"Group": None},
        "sub_objects": {"Addresses": None},
        "steps": {"new-customer": None},
    }
    parts = {
        "EventType": "Delete",
        "Enrichments": {"Group": [{"Name": "Tools"}]},
        "SubObjects": {"Addresses": [{"Street": "A"}, {"Street": "B"}]},
        "Steps": {"new-customer": {"id": 7}},
    }
    assert document(rows, {}, parts, **known) == {
        "event": "Delete",
        "group": "Tools",
        "street": "B",
        "customer": 7,
    }
    assert document(rows, {}, **known) == {}


def test_a_generated_key_is_generated_once():
    rows = "[{to: data.id, key: true, transform: new_guid}, {to: name, value: x, create_only: true}]"
    compiled, (mappings, _) = mapper(rows), parsed(Rows, rows)
    key = compiled(message({})).key
    assert compiled(message({})).key != key
    assert compiled(message({}, **{RECORDED_KEY: key})).document["data"] == {"id": key}
    assert key_is_generated(mappings) and not key_is_generated(mappings[1:])
    assert create_only_targets(mappings) == [("name",)]


@pytest.mark.parametrize(
    "condition",
    ["op: equals, value: Delete", "op: not_equals, value: Delete", "op: one_of, value: [Create, Change]"],
)
def test_change_detection_usually_reads_the_document_itself(condition):
    rows = f"[{{to: a, value: 1}}, {{to: b, value: 1, if: {{field: EventType, {condition}}}}}]"
    result = mapped(rows, {}, {"EventType": "Create"})
    assert result.comparable is result.document


def test_change_detection_leaves_out_excluded_and_generated_values():
    rows = """
    - {to: data.sku, from: Code}
    - {to: data.stock, from: Stock, detect_changes: false}
    - {to: sent, transform: [utc_now, {format_date: year}]}
    - {list: log, detect_changes: false, rows: [{mappings: [{to: text, value: x}]}]}
    - list: lines
      from: Lines[*]
      mappings: [{to: id, transform: [new_guid, upper]}, {to: n, from: Element}]
      rows: [{mappings: [{to: id, value: fixed}]}]
    """
    result = mapped(rows, {"Code": "A", "Stock": 5, "Lines": [1]})
    assert result.comparable == {"data": {"sku": "A"}, "lines": [{"n": 1}, {"id": "fixed"}]}
    assert result.document["data"] == {"sku": "A", "stock": 5} and "id" in result.document["lines"][0]


@pytest.mark.parametrize(
    "row",
    [
        "{to: a, from: EventType, transform: lower}",
        "{to: a, transform: {cases: [{if: {field: EventType, op: equals, value: Create}, then: 1},"
        " {if: {field: EventType, op: equals, value: Delete}, then: 2}, {otherwise: 3}]}}",
        "{list: a, rows: [{mappings: [{to: event, from: EventType}]}]}",
    ],
)
def test_create_turning_into_change_is_no_change(row):
    compiled = mapper(f"[{row}, {{to: b, value: 1}}]")
    create, change, delete = (
        compiled(message({}, EventType=event)) for event in ("Create", "Change", "Delete")
    )
    assert create.document != change.document
    assert create.comparable == change.comparable != delete.comparable


def test_a_step_that_can_never_detect_a_change_gets_a_warning():
    (finding,) = findings("[{to: a, from: A, detect_changes: false}, {to: b, transform: utc_now}]")
    assert finding.severity == "warning" and "never sent" in finding.message


def test_names_that_look_like_code_stay_names():
    name = '"); raise SystemExit {n} #'
    rows = json.dumps([{"to": name, "from": f"$['{name}']", "transform": ["upper"]}])
    assert mapper(rows)({"OriginalPayload": {name: "a"}}).document == {name: "A"}


@pytest.mark.parametrize("payload", [None, "text", 7, ["list"]])
def test_a_record_that_is_no_object_has_no_fields(payload):
    rows = "[{to: a, from: A, transform: upper}, {to: b.c, from: B}, {to: d, value: 1}]"
    assert mapper(rows)({"OriginalPayload": payload}).document == {"d": 1}
