import decimal
import re
from datetime import date

import jsonschema
import pytest

from tests.mapping.helpers import GERMAN, compile_rows, document, errors, findings, mapped, message, wire
from waybill.config import json_codec
from waybill.config.findings import Place
from waybill.config.settings import Settings
from waybill.config.yaml_file import parse_yaml
from waybill.mapping.transformations.base import Generator
from waybill.mapping.transformations.catalogue import BY_NAME
from waybill.workbench.schema import transformation_schema

EXAMPLES = [(one, example) for one in BY_NAME.values() for example in one.examples]
GENERATORS = [one for one in BY_NAME.values() if issubclass(one, Generator)]


def transformed(chain, given, record="{}", **changes):
    payload = {**json_codec.decode(record), "In": json_codec.decode(given)}
    return mapped(f"- {{to: out, from: In, transform: [{chain}]}}", payload, **changes)


@pytest.mark.parametrize(("definition", "example"), EXAMPLES, ids=[example.entry for _, example in EXAMPLES])
def test_example(definition, example):
    if issubclass(definition, Generator):
        result = mapped(f"- {{to: out, transform: [{example.entry}]}}", example.record)
    else:
        result = transformed(example.entry, example.given, example.record)
    assert errors(result) == ([("out", example.fails)] if example.fails else [])
    if example.matches:
        assert re.fullmatch(example.matches, result.document["out"])
    else:
        assert wire(result.document) == (f'{{"out":{example.gives}}}' if example.gives else "{}")


@pytest.mark.parametrize("definition", BY_NAME.values(), ids=BY_NAME)
def test_definition_is_documented(definition):
    assert definition.__doc__ and definition.examples
    assert all(field.description for field in definition.model_fields.values())


def test_schema_takes_every_example_and_refuses_mistakes():
    schema = transformation_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)

    def valid(entry):
        return validator.is_valid(parse_yaml(entry, Place("")).document)

    assert [example.entry for _, example in EXAMPLES if not valid(example.entry)] == []
    wrong = [
        "trimm",
        "round",
        "{round: two}",
        "{replace: {serch: a}}",
        "{add: 1, round: 2}",
        "{cases: [{if: 1}]}",
    ]
    assert [entry for entry in wrong if valid(entry)] == []
    assert valid("{cases: [{if: {field: A, op: is_empty}, then: 1}]}")
    assert valid("{replace: {search: 0, with: 1}}")


@pytest.mark.parametrize(
    ("chain", "given", "gives"),
    [
        ("", '" as it is "', '" as it is "'),
        ('{replace: {search: "-", with: ""}}, {replace: {search: "/"}}', '"12-345/678"', '"12345678"'),
        ("{multiply: 1.19}, {round: 2}", "2.50", "2.98"),
        ("{multiply: 1.19}, {round: 2}", "1.50", "1.79"),
        ("{round: 2}", "-0.001", "0.00"),
        ("{multiply: -1}", "0.0", "0.0"),
        ("{add: 1}", "0", "1"),
        ("{add: 1}", "123456789012345678901234567890.5", "123456789012345678901234567891.5"),
        ("{divide: 0.1}", "100", "1000"),
        ("{divide: 4}", '" 10 "', "2.5"),
        ("to_text", "1e3", '"1000"'),
        ("to_text", "1e-7", '"0.0000001"'),
        ("to_boolean", '"TNO"', "false"),
        ("to_boolean", '"y"', "true"),
        ("to_boolean", "1.0", "true"),
        ('{to_decimal: {separator: ","}}', '"-0,5"', "-0.5"),
        ('{to_decimal: {separator: ","}}', '"1.500"', "1500"),
        ('{to_decimal: {separator: ","}}', "1.5", "1.5"),
        ("{substring: {length: 2}}", "12345", '"12"'),
        ("{table: packs}", '"crate"', "1"),
        ("{format_date: week}", '"2024-12-30"', '"01"'),
        ("{format_date: iso_date}", '"2026-10-24T23:30:00-06:00"', '"2026-10-25"'),
        ("{format_date: \"EEE, d MMM yy 'at' h a\"}", '"2026-03-05T14:00:00Z"', '"Thu, 5 Mar 26 at 3 PM"'),
        ('{format_date: "ss.SSSXXX"}', '"2026-07-01T10:00:59.9996"', '"59.999+02:00"'),
        ("{to_date: german_date}, {format_date: year_week}", '"1.1.2027"', '"2026-W53"'),
        ('{to_datetime: "M/d/yyyy h:mm a"}', '"3/5/2026 2:30 PM"', '"2026-03-05T14:30:00"'),
    ],
)
def test_chain(chain, given, gives):
    assert wire(transformed(chain, given).document) == f'{{"out":{gives}}}'


@pytest.mark.parametrize(
    ("chain", "given", "cause"),
    [
        ("{add: 1}", "true", "true is not a number"),
        ("{add: 1}", '"1_000"', "is not a number"),
        ("{add: 1}", '"NaN"', "is not a number"),
        ("{add: 1}", "1e999999999", "too many digits"),
        ("{add: {from: Other}}", "1", "Other is empty"),
        ("to_integer", "1e999999999", "too many digits"),
        ("to_text", "1e-999999999", "too many digits"),
        ("to_boolean", "2", "neither yes nor no"),
        ('{to_decimal: {separator: ","}}', '"1.5"', "is not a number"),
        ("to_decimal", '"12,34.5"', "is not a number"),
        ("upper", '{"secret": 1}', "expected a single value, found an object"),
        ("{to_date: yyyyMMdd}", '"2026111"', "is not a date"),
        ("{format_date: year}", '"0001-01-01T00:00:00+14:00"', "is not an ISO date"),
    ],
)
def test_value_that_cannot_be_converted(chain, given, cause):
    ((target, text),) = errors(transformed(chain, given))
    assert target == "out" and cause in text


@pytest.mark.parametrize("empty", ["null", '""', "[]"])
def test_an_empty_source_skips_the_chain(empty):
    result = transformed("{table: packs}, to_boolean", empty)
    assert (result.document, result.errors) == ({}, [])


def test_arithmetic_ignores_the_callers_context():
    with decimal.localcontext(decimal.Context(prec=2, rounding=decimal.ROUND_DOWN, traps=[decimal.Inexact])):
        result = transformed("{multiply: 1.19}, {add: 1000}, {divide: 3}, {round: 3}", "2.50")
    assert wire(result.document) == '{"out":334.325}'


@pytest.mark.parametrize(
    ("typed", "gives"), [("0,32", "0.32"), ("0.32", "0.32"), ("1.500,3", "1500.3"), ("1,500", "1.500")]
)
def test_constants_typed_as_text_follow_the_companys_separators(typed, gives):
    assert wire(transformed(f'{{multiply: "{typed}"}}', "1", settings=GERMAN).document["out"]) == gives


@pytest.mark.parametrize(
    ("name", "gives"), [("add", "6.5"), ("subtract", "5.5"), ("multiply", "3.0"), ("divide", "12")]
)
def test_an_argument_is_looked_up_in_a_table(name, gives):
    result = transformed(
        f"{{{name}: {{from: Unit, table: packs}}}}", "6", '{"Unit": "half"}', settings=GERMAN
    )
    assert wire(result.document["out"]) == gives


@pytest.mark.parametrize("definition", GENERATORS, ids=lambda one: one.name)
def test_a_generator_stands_first_and_takes_no_source(definition):
    entry = definition.examples[0].entry
    (late,) = findings(f"- {{to: a, from: A, transform: [trim, {entry}]}}")
    (sourced,) = findings(f"- {{to: a, from: A, transform: [{entry}]}}")
    assert "stands first only" in late.message and "produces its own value" in sourced.message


def test_the_first_matching_case_wins_and_no_match_is_empty():
    rows = """
    - to: size
      transform:
        - cases:
            - {if: [{field: N, op: at_least, value: 10}], then: {from: Name}}
            - {if: [{field: N, op: at_least, value: 1}], then: 0}
    """
    assert [document(rows, {"N": n, "Name": "big"}) for n in (10, 1, 0)] == [{"size": "big"}, {"size": 0}, {}]


def test_stable_ids_keep_their_parts_apart():
    rows = "- {to: id, transform: {stable_id: [{from: A}, {from: B}]}}"
    assert document(rows, {"A": "ab", "B": "c"}) != document(rows, {"A": "a", "B": "bc"})
    assert document(rows, {"A": 1, "B": "c"}) == document(rows, {"A": "1", "B": "c"})


def test_the_environment_is_never_guessed():
    compiled, (finding,) = compile_rows("- {to: env, transform: environment}", settings=Settings())
    result = compiled(message({}))
    assert finding.severity == "warning" and result.document == {}
    assert "the environment is not set" in result.errors[0].message


def test_keys_of_another_route_need_state():
    assert (
        "known only during a run"
        in transformed("{target_key: items}", '"A1"', find_key=None).errors[0].message
    )


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda value: {"half": value / 2, "both": (1, None)}, '{"out":{"half":0.5,"both":[1,null]}}'),
        (lambda value: date(2026, 3, value), '{"out":"2026-03-01"}'),
        (lambda value: value / 0, "mine:f raised ZeroDivisionError: division by zero"),
        (lambda value: {value}, "JSON cannot hold a Python set"),
        (lambda value: float("nan"), "JSON cannot hold NaN"),
    ],
)
def test_own_function(function, expected):
    result = transformed('{python: "mine:f"}', "1", import_function=lambda name: function)
    assert (result.errors[0].message if result.errors else wire(result.document)) == expected


def test_own_function_cannot_change_the_record():
    rows = '[{to: last, from: L, transform: {python: "mine:f"}}, {to: all, from: L}]'
    assert document(rows, {"L": [1, 2]}, import_function=lambda name: list.pop) == {"last": 2, "all": [1, 2]}
