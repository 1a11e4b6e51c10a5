from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.mapping.helpers import TYPED, mapper, message
from waybill.config import json_codec
from waybill.mapping import exact_copy
from waybill.mapping.operators import fitting_operators
from waybill.mapping.shapes import UNKNOWN
from waybill.mapping.transformations.base import Converter
from waybill.mapping.transformations.catalogue import BY_NAME

quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)

AWKWARD = [
    *map(Decimal, ["1e999999999", "-1e-999999999", "0e999999999", "9e400", "1e-400", "-0.0"]),
    *[10**4000, "9" * 5000, "1e999", "²", "٣", "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"],
    *["2026-02-30", "0001-01-01T00:00:00Z", "2026-03-05", "25:00", "1,5", "tYES", "", True, None, [], {}],
]
NAMES = st.sampled_from(["A", "B", "Lines", "Batches", "Price", "DocDate", "DocTime", "DocTotal", "Printed"])
decimals = st.builds(lambda digits, places: Decimal(f"{digits}e-{places}"), st.integers(), st.integers(0, 30))
values = st.recursive(
    st.sampled_from(AWKWARD) | st.integers() | decimals | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=8,
)


def everything():
    """Every converter, and every operator against constants and fields."""
    converters = [one for one in BY_NAME.values() if issubclass(one, Converter)]
    chains = [example.entry for one in converters for example in one.examples]
    chains += [f"{{{name}: {{from: B}}}}" for name in ("add", "subtract", "multiply", "divide")]
    options = [f"from: A, transform: [{chain}]" for chain in chains]
    for op in fitting_operators(UNKNOWN):
        operands = ["null"] if "empty" in op else ["1", "x", "true", "2026-03-05", "{from: B}"]
        options += [f"value: 1, if: {{field: A, op: {op}, value: {operand}}}" for operand in operands]
    options += [
        "transform: {stable_id: [{from: A}, {from: B}]}",
        "transform: {concat: [{from: A}, {from: B, aggregate: sum}]}",
        'from: "$..[?@.A==@.B || @.A<$.B]", aggregate: count',
        'from: "Lines[?@.Price==1].Batches[-1]", key: true',
    ]
    rows = [f"- {{to: r{index}, {option}}}" for index, option in enumerate(options)]
    lists = [
        '- {list: x.l, from: "Lines[*].Batches[*]", mappings: [{to: a, from: Parent.A, transform: trim}]}',
        "- {list: x.l, from: A, filter: {field: Element, op: at_least, value: 0}, required: business}",
        "- {list: x.l, text: {from: B, separator: x}}",
    ]
    return mapper("\n".join(rows + lists))


def typed_conditions():
    fields = ["DocDate", "DocTime", "DocTotal", "Printed"]
    pairs = [(left, right) for left in fields for right in fields]
    rows = [
        f"- {{to: {a}{b}, value: 1, if: {{field: {a}, op: equals, value: {{from: {b}}}}}}}" for a, b in pairs
    ]
    return mapper("\n".join(rows), **TYPED)


@pytest.fixture(scope="module")
def check():
    mappers = [everything(), typed_conditions()]

    def gives_a_document_or_row_errors(record):
        for compiled in mappers:
            result = compiled(message({"": record}) if isinstance(record, str) else message(record))
            assert exact_copy(result.document) == result.document
            assert json_codec.encode(result.document)
            assert all(error.target and 0 < len(error.message) < 300 for error in result.errors)

    return gives_a_document_or_row_errors


@quick
@given(record=values | st.fixed_dictionaries({"A": values, "B": values, "Lines": values}))
def test_any_json_gives_a_document_or_row_errors(check, record):
    check(record)


@pytest.mark.parametrize("first", range(len(AWKWARD)))
def test_every_pair_of_awkward_values(check, first):
    for second in AWKWARD:
        check(
            dict.fromkeys(["A", "DocDate", "DocTotal"], AWKWARD[first])
            | dict.fromkeys(["B", "DocTime"], second)
        )


def test_deep_nesting_does_not_overflow_the_stack():
    left, right = [], []
    for _ in range(5000):
        left, right = [left], [right]
    rows = """
    - {to: all, from: "$..*", aggregate: count}
    - {to: same, from: "Pairs[?@.A==@.B]", aggregate: count}
    - {to: own, from: Pairs, transform: {python: "builtins:len"}}
    """
    result = mapper(rows)(message({"Pairs": [{"A": left, "B": right}]}))
    assert result.document == {"all": 10_004, "same": 1}
    assert [error.message for error in result.errors] == ["the value is nested too deeply"]


@pytest.fixture(scope="module")
def numbers():
    return mapper("""
    - {to: same, from: A}
    - {to: through_text, from: A, transform: [to_text, to_decimal]}
    - {list: listed, from: "Both[:1]"}
    - {to: sum, from: "Both[*]", aggregate: sum}
    - {to: product, from: A, transform: {multiply: {from: B}}}
    - {to: cents, from: A, transform: {round: 2}}
    """)


@quick
@given(a=decimals, b=decimals)
def test_decimals_survive_unchanged_and_arithmetic_is_exact(numbers, a, b):
    result = numbers(message(f'{{"A": {a:f}, "B": {b:f}, "Both": [{a:f}, {b:f}]}}')).document
    assert json_codec.encode(result).startswith(
        f'{{"same":{a:f},"through_text":{a:f},"listed":[{a:f}]'.encode()
    )
    assert Fraction(result["sum"]) == Fraction(a) + Fraction(b)
    assert Fraction(result["product"]) == Fraction(a) * Fraction(b)
    assert Fraction(result["cents"]) * 100 == int(abs(Fraction(a)) * 100 + Fraction(1, 2)) * (
        -1 if a < 0 else 1
    )


def test_a_float_is_read_by_its_repr():
    assert json_codec.encode(exact_copy({"a": (0.1, 1e-7)})) == b'{"a":[0.1,0.0000001]}'
