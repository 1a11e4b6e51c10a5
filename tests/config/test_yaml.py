from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waybill.config import json_codec
from waybill.config.findings import Place
from waybill.config.yaml_file import parse_yaml


def read(text):
    place = Place("file.yaml")
    parsed = parse_yaml(text, place)
    return parsed and parsed.document, [str(finding) for finding in place.findings]


@pytest.mark.parametrize(
    "typed", ["01067", "NO", "yes", "off", "12:30", "1e3", "0x1F", "1_000", "+49", "2026-01-02", ".5"]
)
def test_text_stays_text(typed):
    assert read(f"value: {typed}") == ({"value": typed}, [])


def test_numbers_keep_their_spelling():
    document, _ = read("[1.10, 7, -3, 0.0, '7', true, null]")
    assert repr(list(document)) == repr([Decimal("1.10"), 7, -3, Decimal("0.0"), "7", True, None])


@settings(derandomize=True, database=None, deadline=None)
@given(st.from_regex(r"[-+]?[0-9][0-9_.:eEx]{0,12}[0-9]", fullmatch=True))
def test_whatever_looks_like_a_number_prints_back_as_typed(typed):
    value = read(f"value: {typed}")[0]["value"]
    assert (value if isinstance(value, str) else json_codec.encode(value).decode()) == typed


def test_a_repeated_key_names_both_lines():
    assert read("a: 1\nb: 2\na: 3")[1] == [
        'file.yaml:3:1: error: "a" already stands on line 1; remove one of the two'
    ]


def test_anchors_and_merges():
    assert read("base: &b {x: 1, y: 2}\nuse: {<<: *b, y: 3}")[0]["use"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 60, "nested deeper than 50"),
        ("[" * 100_000, "nest"),
        ("a: &a [*a]", "no anchor"),
        ("a: !!python/object:os.system x", "tags are not supported"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a:\n\tb: 1", "indent with spaces"),
        ("path: {{key}}", "put quotes around"),
        ("- {from: Lines[0].Code}", "put quotes around"),
    ],
)
def test_unreadable_files_say_why(text, message):
    document, (finding,) = read(text)
    assert document is None
    assert message in finding


def test_aliases_cannot_blow_a_file_up():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    assert "more than 1,000,000 values" in read("\n".join(lines))[1][0]


def test_a_syntax_error_does_not_quote_its_line():
    assert "hunter2" not in read("password: hunter2: x\n")[1][0]


@settings(derandomize=True, database=None, deadline=None)
@given(st.decimals(allow_nan=False, allow_infinity=False).filter(lambda number: abs(number.adjusted()) < 300))
def test_json_keeps_decimals_exact_and_writes_no_exponent(number):
    encoded = json_codec.encode([number])
    assert b"E" not in encoded.upper()
    assert json_codec.decode(encoded) == [number]


def test_a_number_is_read_digit_for_digit_or_refused():
    for text in ("-0.0", "1.10", "1E-999999999", "0." + "1" * 5000):
        assert str(json_codec.decode(text)) == text
    for text in ("1e9999999999999999999", "1e-9999999999999999999", "0e9999999999999999999"):
        with pytest.raises(ValueError, match="decimal"):
            json_codec.decode(text)


def test_fingerprints_are_those_that_stored_state_holds():
    assert (
        json_codec.fingerprint({"b": Decimal("1.10"), "a": ["ö", None]}) == "f24ab2dc46a32b650e911229c22d2767"
    )
    assert json_codec.fingerprint({"a": 1, "b": 2}) == json_codec.fingerprint({"b": 2, "a": 1})
