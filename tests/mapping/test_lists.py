import pytest

from tests.mapping.helpers import TYPED, document, errors, mapped, message, scope_with, wire
from waybill.config.findings import Place
from waybill.config.structure import FieldInfo, RecordType
from waybill.mapping import compile_elements, compile_path

ORDER = {
    "DocNum": 7,
    "Lines": [
        {"ItemCode": "A", "Price": 5, "Batches": [{"Number": "a1"}, {"Number": "a2"}]},
        {"ItemCode": "B", "Price": 0, "Batches": None},
        {"ItemCode": "C", "Price": 9, "Batches": [{"Number": "c1"}]},
    ],
}


@pytest.mark.parametrize("known", [{}, TYPED])
@pytest.mark.parametrize("source", ["OriginalPayload.Lines[*].Batches[*]", "Lines[*].Batches"])
def test_an_element_reaches_itself_its_parent_and_the_main_record(source, known):
    rows = f"""
    - list: data.batches
      from: {source}
      filter: [{{field: Element.Number, op: not_equals, value: a2}}]
      mappings: [{{to: n, from: Number}}, {{to: item, from: Parent.ItemCode}}, {{to: doc, from: $.DocNum}}]
    """
    expected = [{"n": "a1", "item": "A", "doc": 7}, {"n": "c1", "item": "C", "doc": 7}]
    assert document(rows, ORDER, **known) == {"data": {"batches": expected}}


@pytest.mark.parametrize("known", [{}, TYPED])
def test_a_list_inside_a_list(known):
    rows = """
    - list: lines
      from: Lines[*]
      mappings:
        - list: lots
          from: Batches[*]
          mappings: [{to: $, transform: {concat: [{from: Parent.ItemCode}, {from: Number}]}}]
        - {to: item, from: ItemCode}
    """
    expected = [{"lots": ["Aa1", "Aa2"], "item": "A"}, {"item": "B"}, {"lots": ["Cc1"], "item": "C"}]
    result = mapped(rows, ORDER, **known)
    assert (result.document, result.clearable) == ({"lines": expected}, [])


def test_the_parent_is_the_row_immediately_above():
    rows = '- {list: out, from: "A[*].B[*].C[*]", mappings: [{to: $, from: Parent.id}]}'
    assert document(rows, {"A": [{"id": "a", "B": [{"id": "b", "C": [1, 2]}]}]}) == {"out": ["b", "b"]}


def test_a_bare_name_never_falls_back_to_the_main_record():
    assert document('- {list: l, from: "Lines[0]", mappings: [{to: n, from: DocNum}]}', ORDER) == {"l": [{}]}


@pytest.mark.parametrize("known", [{}, TYPED])
def test_row_level_additional_data_hangs_off_its_row(known):
    rows = """
    - list: out
      from: Lines[*].Batches[*]
      filter: [{field: Parent.Enrichments.Item.Kg, op: is_not_empty}]
      mappings: [{to: item, from: Parent.Enrichments.Item.Kg}, {to: lot, from: Element.Enrichments.Item.Kg}]
    """
    batch = {"Enrichments": {"Item": {"Kg": 2}}}
    lines = [{"Enrichments": {"Item": item}, "Batches": [batch]} for item in ({"Kg": 1}, None)]
    item = RecordType({"Kg": FieldInfo("decimal")})
    assert document(rows, {"Lines": lines}, row_enrichments={"Item": item}, **known) == {
        "out": [{"item": 1, "lot": 2}]
    }


def test_a_path_filter_can_refer_to_the_element():
    rows = '- {list: l, from: "Codes[*]", mappings: [{to: $, from: "$.Lines[?@.ItemCode==$.Element].Price"}]}'
    assert document(rows, {**ORDER, "Codes": ["C", "X", "A"]}) == {"l": [9, 5]}


def test_parts_of_a_text_are_trimmed_filtered_and_never_blank():
    rows = """
    - list: packages
      text: {from: Codes, separator: "|"}
      filter: [{field: Element, op: not_equals, value: 4712}]
      mappings: [{to: code, from: Element}, {to: doc, from: DocNum}]
    """
    expected = [{"code": "4711", "doc": 7}, {"code": "0047", "doc": 7}]
    assert document(rows, {"DocNum": 7, "Codes": " 4711|4712|| |0047 |"}) == {"packages": expected}


@pytest.mark.parametrize(
    ("value", "expected"), [("a.*b", {"l": ["a", "b"]}), (12, {"l": ["12"]}), (None, {})]
)
def test_the_separator_is_literal_and_elements_need_no_mappings(value, expected):
    assert document('- {list: l, text: {from: T, separator: ".*"}}', {"T": value}) == expected


def test_lists_of_one_target_merge_and_additional_rows_follow_their_elements():
    rows = """
    - list: prices
      from: Lines[*]
      filter: {any: [{field: Price, op: greater_than, value: 5}, {field: ItemCode, op: equals, value: A}]}
      mappings: [{to: net, from: Price}]
      rows:
        - if: {field: "Lines[*].ItemCode", op: contains_value, value: B}
          mappings: [{to: net, from: DocNum}]
        - if: {field: "Lines[*].ItemCode", op: contains_value, value: X}
          mappings: [{to: net, value: 1}]
    - {to: between, value: 1}
    - {list: prices, rows: [{mappings: [{to: net, value: 0}]}]}
    """
    assert wire(document(rows, ORDER)) == '{"prices":[{"net":5},{"net":9},{"net":7},{"net":0}],"between":1}'


@pytest.mark.parametrize(
    ("behaviour", "expected", "clearable"),
    [
        ("null", {}, [(("l",), [])]),
        ("omit", {}, []),
        ("write_null", {"l": None}, []),
        ("empty_list", {"l": []}, []),
    ],
)
def test_empty_behaviour_applies_after_merging(behaviour, expected, clearable):
    rows = f"[{{list: l, from: A}}, {{list: l, from: B, empty: {behaviour}}}]"
    result = mapped(rows, {"A": []})
    assert (result.document, result.clearable) == (expected, clearable)
    assert document(rows, {"A": [1]}) == {"l": [1]}


def test_a_required_list_is_judged_after_merging_and_only_if_it_applies():
    rows = """
    - {list: l, from: A, required: business, if: {field: On, op: equals, value: true}}
    - {list: l, from: B}
    """
    assert [(error.target, error.category) for error in mapped(rows, {"On": True}).errors] == [
        ("l", "review")
    ]
    assert document(rows, {"On": True, "B": [1]}) == {"l": [1]}
    assert document(rows, {"On": False}) == {}


def test_a_list_whose_condition_fails_leaves_no_trace():
    result = mapped("- {list: l, from: A, empty: empty_list, if: {field: B, op: is_not_empty}}", {"A": [1]})
    assert (result.document, result.clearable) == ({}, [])


def test_errors_name_the_element_and_spare_the_others():
    rows = """
    - list: l
      from: A[*]
      filter: [{field: N, op: at_least, value: 0}]
      mappings:
        - {to: code, from: Code, required: business}
        - {list: sizes, from: Sizes, mappings: [{to: $, from: Element, transform: to_integer}]}
    """
    result = mapped(rows, {"A": [{"N": 1, "Code": "a"}, {"N": "many"}, {"N": 1, "Sizes": ["1", "x"]}]})
    assert result.document == {"l": [{"code": "a"}, {"sizes": [1]}]}
    assert errors(result) == [
        ("l", 'the filter fails: "many" cannot be compared with 0'),
        ("l[1].code", "a value that the business requires is missing"),
        ("l[1].sizes[1]", '"x" is not a number'),
    ]
    assert [error.category for error in result.errors] == ["clarification", "review", "clarification"]


def test_elements_as_messages_of_their_own():
    place = Place("route.yaml")
    elements = compile_elements("Lines[*].Batches[*]", scope_with(**TYPED), place)
    number, item = (compile_path(text, elements.scope, place) for text in ("Number", "Parent.ItemCode"))
    found = [(number(one), item(one)) for one in elements.messages(message(ORDER))]
    assert (found, place.findings) == ([("a1", "A"), ("a2", "A"), ("c1", "C")], [])
