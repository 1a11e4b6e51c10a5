from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.mapping.helpers import GERMAN, ORDER, TYPED, compile_filter, holds, message, scope_with
from waybill.config.conditions import AllOf, AnyOf, Comparison, Today
from waybill.config.findings import Place
from waybill.config.settings import Settings
from waybill.config.structure import FieldInfo, RecordType
from waybill.mapping import MappingFailed, compile_conditions, typed_constant

EMPTIES = ["{}", '{"A": null}', '{"A": ""}', '{"A": []}']


@pytest.mark.parametrize(
    ("found", "op", "value", "expected"),
    [
        ('"L1"', "equals", "L1", True),
        ('"L1"', "equals", "l1", False),
        ('"L1"', "not_equals", "l1", True),
        ('"KSC-1"', "contains", "SC", True),
        ('"KSC-1"', "contains", "sc", False),
        ('"KSC-1"', "not_contains", "SC", False),
        ('"KSC-1"', "starts_with", "KSC-", True),
        ('"KSC-1"', "not_starts_with", "KSC-", False),
        ('"KSC-1"', "ends_with", "1", True),
        ('"L2"', "one_of", "[L1, L2, L2]", True),
        ('"L2"', "none_of", "[L1, L2]", False),
        ("100", "one_of", '[x, "100"]', True),
        ("100.0", "equals", "100", True),
        ('"100"', "equals", "100", True),
        ('"0100"', "equals", "100", False),
        ('"01067"', "equals", "01067", True),
        ("5", "equals", "five", False),
        ("0.3", "greater_than", "0.29999999999999999999", True),
        ("0", "at_least", "0", True),
        ("0", "less_than", "0", False),
        ("-1", "at_most", "0", True),
        ('"10"', "greater_than", "9", True),
        ('"C2"', "greater_than", "C1", True),
        ("true", "equals", "true", True),
        ("true", "equals", "1", False),
        ("0", "equals", "false", False),
        ("false", "equals", "tNO", True),
        ('"tYES"', "equals", "true", True),
        ("0", "is_empty", "null", False),
        ("false", "is_not_empty", "null", True),
        ('"2026-03-05T23:59:00Z"', "equals", "2026-03-06", True),
        ('"2026-03-05T08:00:00"', "greater_than", "2026-03-05T07:00:00", False),
        ('"2026-03-05T23:30:00+00:00"', "equals", "2026-03-06", True),
        ('"2026-03-06T00:00:00Z"', "equals", "{today: true}", True),
        ('"2026-03-05"', "less_than", "{today: true}", True),
        ('["a", 2]', "contains_value", "2", True),
        ('["ab"]', "contains_value", "a", False),
        ("5", "greater_than", "{from: Four}", True),
        ('"4"', "equals", "{from: Four}", True),
        ("4", "one_of", "{from: Some}", True),
        ("2", "equals", "{from: Some, aggregate: count}", True),
        ('"tools"', "equals", "{from: Group, table: groups}", True),
        ("5", "greater_than", "{from: Missing}", False),
        ("null", "equals", "{from: Missing}", False),
        ("5", "not_equals", "{from: Missing}", True),
    ],
)
def test_without_a_field_structure(found, op, value, expected):
    record = f'{{"A": {found}, "Four": 4, "Some": [3, 4], "Group": 100}}'
    assert holds(f"{{field: A, op: {op}, value: {value}}}", record) is expected


@pytest.mark.parametrize("record", EMPTIES)
def test_negations_hold_for_empty_values_and_nothing_else_does(record):
    negations = ["not_equals", "none_of", "not_contains", "not_starts_with"]
    others = ["equals", "one_of", "contains", "starts_with", "ends_with", "contains_value"]
    order = ["greater_than", "at_least", "less_than", "at_most"]
    holding = [op for op in negations + others + order if holds(f"{{field: A, op: {op}, value: 0}}", record)]
    assert holding == negations
    assert holds("{field: A, op: is_empty}", record) and not holds("{field: A, op: is_not_empty}", record)


@pytest.mark.parametrize(
    ("field", "found", "op", "value", "expected"),
    [
        ("CardCode", '"100"', "equals", "100", True),
        ("CardCode", '"2026-03-05T10:00:00"', "equals", "2026-03-05", False),
        ("DocNum", "42", "equals", "0042", True),
        ("DocTotal", "1500.3", "equals", '"1.500,3"', True),
        ("DocTotal", "0", "equals", '"0,00"', True),
        ("DocDate", '"2026-03-05T00:00:00Z"', "one_of", "[2026-03-04, 2026-03-05]", True),
        ("DocDate", '"2026-03-06"', "at_least", "{today: true}", True),
        ("DocDate", '"2026-03-06T10:00:00Z"', "equals", "{from: CardCode}", True),
        ("DocTime", '"09:30:00"', "equals", "9:30", True),
        ("DocTime", '"09:30:00"', "less_than", "12:30", True),
        ("Printed", "true", "equals", "yes", True),
        ("Cancelled", '"tNO"', "equals", "false", True),
        ("Cancelled", '"tNO"', "not_equals", "tYES", True),
    ],
)
def test_a_constant_takes_the_type_of_the_field(field, found, op, value, expected):
    record = f'{{"CardCode": "2026-03-06", "{field}": {found}}}'
    assert (
        holds(f"{{field: {field}, op: {op}, value: {value}}}", record, settings=GERMAN, **TYPED) is expected
    )


@pytest.mark.parametrize(("record", "expected"), [("AB", True), ("A", False), ("AC", True), ("BC", False)])
def test_a_list_means_all_and_groups_nest(record, expected):
    text = """
    - {field: A, op: is_not_empty}
    - any: [{field: B, op: is_not_empty}, {all: [{field: C, op: is_not_empty}, {field: D, op: is_empty}]}]
    """
    assert holds(text, dict.fromkeys(record, 1)) is expected


def test_groups_can_be_built_in_code():
    groups = AnyOf(any=[AllOf(all=[Comparison(field="A", op="equals", value=Today(today=True))])])
    assert compile_conditions([groups], scope_with(), Place(""))(message({"A": "2026-03-06"}))


def test_no_condition_always_holds():
    assert holds("[]", {}) is True


def test_today_is_the_companys_day_and_moves_on():
    clock = [datetime(2026, 3, 6, 3, tzinfo=UTC)]
    settings = Settings(timezone="America/Chicago")
    compiled, _ = compile_filter(
        "{field: A, op: equals, value: {today: true}}", settings=settings, now=lambda: clock[0]
    )
    assert compiled(message({"A": "2026-03-05"}))
    clock[0] = datetime(2026, 3, 6, 7, tzinfo=UTC)
    assert not compiled(message({"A": "2026-03-05"}))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('field: "Lines[*].ItemCode", op: equals, value: B', True),
        ('field: "Lines[*].ItemCode", op: not_equals, value: B', True),
        ('field: "Lines[*].ItemCode", op: starts_with, value: C', False),
        ('field: "Lines[*].Price", op: is_empty', True),
        ('field: "Lines[*].ItemCode", op: contains_value, value: A', True),
        ('field: "Lines[*].Batches[*].Quantity", op: at_least, value: 2', True),
    ],
)
def test_a_source_filter_holds_when_one_element_does(condition, expected):
    record = {"Lines": [{"ItemCode": "A", "Price": 1, "Batches": [{"Quantity": 2}]}, {"ItemCode": "B"}]}
    assert holds(f"{{{condition}}}", record, any_element=True, **TYPED) is expected
    assert holds(f"{{{condition}}}", {"Lines": []}, any_element=True, **TYPED) is False


def test_a_path_with_a_filter_is_its_match_or_the_list_of_them():
    record = {
        "Lines": [
            {"ItemCode": "A", "Price": 1},
            {"ItemCode": "B", "Price": 2},
            {"ItemCode": "C", "Price": None},
        ]
    }
    assert holds("{field: \"Lines[?@.ItemCode=='B'].Price\", op: greater_than, value: 1}", record)
    assert holds("{field: \"Lines[?@.ItemCode=='C'].Price\", op: is_empty}", record)
    assert holds('{field: "Lines[?@.Price>0]", op: is_not_empty}', record)


@pytest.mark.parametrize(("found", "op"), [([1], "equals"), ({"a": 1}, "contains"), ("many", "at_least")])
def test_a_value_that_cannot_be_compared_fails(found, op):
    with pytest.raises(MappingFailed):
        holds(f"{{field: A, op: {op}, value: 1}}", {"A": found})


@pytest.mark.parametrize(
    ("condition", "message_part", "fix_part"),
    [
        ("field: CardCode, op: greater_than, value: 1", "of type text", "starts_with"),
        ("field: DocTotal, op: contains, value: 1", "of type decimal", "at_least"),
        ("field: DocDate, op: starts_with, value: 2026", "of type date", "less_than"),
        ("field: Printed, op: at_most, value: 1", "of type boolean", "is_empty"),
        ("field: Cancelled, op: contains, value: t", "of type enum", "equals"),
        ('field: "Lines[*].ItemCode", op: equals, value: A', "is a list", "contains_value"),
        ("field: Lines, op: equals, value: A", "is a list", "is_not_empty"),
        ("field: CardCode, op: contains_value, value: A", "of type text", "contains"),
        ("field: Cancelled, op: equals, value: YES", "not a value of this field", '"tYES"'),
        ("field: EventType, op: equals, value: deleted", "not a value of this field", '"Delete"'),
        ("field: DocNum, op: equals, value: many", "is not a number", ""),
        ("field: DocDate, op: equals, value: March", "is not a date", "2026-12-31"),
        ("field: DocNum, op: equals, value: {today: true}", "is not a date", ""),
        ("field: CardCode, op: contains, value: {today: true}", "cannot compare with today", "equals"),
        ("field: CardCode, op: equals", "needs a value", "is_empty"),
        ("field: CardCode, op: is_empty, value: true", "takes no value", "remove"),
        ("field: CardCode, op: equals, value: [A, B]", "single value", "one_of"),
        ("field: CardCode, op: one_of, value: [A, {from: B}]", "takes constants", "any"),
        ("field: DocDate, op: since_last_run", "cannot stand here", "change_filter"),
        ("field: CardCode, op: is_present", "cannot stand here", "linked object"),
    ],
)
def test_a_condition_that_does_not_fit_its_field(condition, message_part, fix_part):
    _, (finding,) = compile_filter(f"{{{condition}}}", **TYPED)
    assert message_part in finding.message and fix_part in finding.fix


@pytest.mark.parametrize("field", ['"Enrichments.Group[0].Name"', "Steps.first.name"])
def test_additional_data_and_responses_keep_every_operator(field):
    known = {
        "enrichments": {"Group": RecordType({"Name": FieldInfo("text")})},
        "steps": {"first": {"name": "x"}},
    }
    assert compile_filter(f"{{field: {field}, op: greater_than, value: A}}", **known, **TYPED)[1] == []


@pytest.mark.parametrize(
    ("value", "field", "expected"),
    [
        (100, "CardCode", "100"),
        ("1,5", "DocTotal", Decimal("1.5")),
        (["7", 8], "DocNum", [7, 8]),
        ("2026-03-05T10:00:00", "DocDate", date(2026, 3, 5)),
        (Today(today=True), "DocDate", date(2026, 3, 6)),
        (True, "Cancelled", "tYES"),
        ("N", "Printed", False),
        ("2026-03-05", None, date(2026, 3, 5)),
        ("0042", None, "0042"),
    ],
)
def test_typed_constant(value, field, expected):
    found = typed_constant(value, ORDER.fields.get(field), scope_with(settings=GERMAN, **TYPED))
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("found", "operator", "value", "expected"),
    [
        ("Änne@Example.com", "equals", "änne@example.COM", True),
        ("Änne@Example.com", "not_equals", "änne@example.COM", False),
        ("Bolt", "one_of", "[NUT, BOLT]", True),
        ("Steel Bolt", "contains", "BOLT", True),
        ("Steel Bolt", "not_starts_with", "steel", False),
        (["Sale"], "contains_value", "SALE", True),
        ("Bolt", "equals", "{from: B}", True),
        ("Masse", "equals", "Maße", False),
        (None, "equals", "bolt", False),
    ],
)
def test_ignore_case(found, operator, value, expected):
    condition = f"{{field: A, op: {operator}, value: {value}, ignore_case: true}}"
    assert holds(condition, {"A": found, "B": "bOLT"}) is expected


@pytest.mark.parametrize("test", ["DocNum, op: equals, value: 1", "CardCode, op: is_empty"])
def test_ignore_case_is_for_text(test):
    (finding,) = compile_filter(f"{{field: {test}, ignore_case: true}}", **TYPED)[1]
    assert "compares no text" in finding.message
