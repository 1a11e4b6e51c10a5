import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.mapping.helpers import mapper, message, scope_with, wire
from waybill.config import json_codec
from waybill.config.findings import Place
from waybill.mapping import Reads, compile_path, compile_plain_path
from waybill.mapping.path_syntax import is_singular
from waybill.mapping.paths import parse_path

COMPLIANCE_SUITE = Path(__file__).parents[3] / "shared/data/jsonpath/cts.json"
RECORD = {
    "Größe": "XL",
    "EventType": "own",
    "where": {"true": 1},
    "@odata.etag": "W/1",
    "Rows": [
        {"n": 1, "Price": Decimal("0.10"), "Code": "O'Neil"},
        {"n": 2, "Price": Decimal("19.99"), "Code": ""},
        {"n": 3, "Price": 1, "Code": None},
        {"n": 4, "Price": True},
    ],
}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("Größe", "XL"),
        ("$.Größe", "XL"),
        ("$['Gr\\u00f6ße']", "XL"),
        ("$.OriginalPayload.Größe", "XL"),
        ("OriginalPayload.EventType", "own"),
        ("['@odata.etag']", "W/1"),
        ("['where'].true", 1),
        ("Größe[0]", None),
        ("Größe.x", None),
        ("Rows[9].n", None),
        ("Rows[1:3].n", [2, 3]),
        ("Nothing[*]", []),
        ("Rows[?@.Price==0.1].n", [1]),
        ("Rows[?@.Price==1].n", [3]),
        ("Rows[?@.Price>19.989999999999999999].n", [2]),
        ("Rows[?(@.Price<=1 && @.n>1 || @.n==4)].n", [3, 4]),
        ("Rows[?@.Code=='O\\'Neil'].n", [1]),
        ("Rows[?@.Code==''].n", [2, 3, 4]),
        ("Rows[?@.Code!=''].n", [1]),
        ("Rows[?@.Code==null].n", [2, 3]),
        ("Rows[?!@.Code].n", [4]),
        ("Rows[?@.n==$.where.true].n", [1]),
    ],
)
def test_path(path, expected):
    place = Place("route.yaml")
    assert (compile_path(path, scope_with(), place)(message(RECORD)), place.findings) == (expected, [])


@pytest.mark.parametrize(
    "path",
    [
        *["", "A.", "A[", "A B", "A + 1", "A * B", "A|B", "A.`len`", "A.$", "@.A", "@odata.etag", "A['\\x']"],
        *["A[?@.b==c]", "A[?'c'==@.b]", "A[?@.b=1]", "A[?@.b=~'c']", "A[?@.b==007]", "A[?@.*==1]"],
        *["A[?length(@.b)>1]", "A" + "[0]" * 1000, "A[?" + "(" * 900 + "@.b"],
    ],
    ids=lambda path: path[:20],
)
def test_a_path_that_cannot_be_evaluated_rightly_is_refused(path):
    place = Place("route.yaml")
    assert compile_path(path, scope_with(), place)(message(RECORD)) is None
    assert [finding.severity for finding in place.findings] == ["error"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$", {"Steps": [1], "@odata.nextLink": "n"}),
        ("$['@odata.nextLink']", "n"),
        ("Steps[*]", [1]),
        ("$.a.b", None),
    ],
)
def test_plain_path(path, expected):
    assert compile_plain_path(path, Place(""))({"Steps": [1], "@odata.nextLink": "n"}) == expected


def test_every_field_that_is_read_is_noted():
    rows = """
    - {to: a, from: A.x, if: {field: B, op: equals, value: {from: $.C}}, empty: {fallback: {from: D}}}
    - {to: b, transform: [{concat: [{from: E}]}, {add: {from: F}}, {clamp: {min: {from: G}}}]}
    - {to: c, from: "H[?@.x==$.I]"}
    - {to: d, from: "['@odata.etag']"}
    - list: l
      from: J[*]
      filter: {field: x, op: equals, value: {from: OriginalPayload.K}}
      mappings: [{to: y, from: y}]
      rows: [{if: {field: L, op: is_empty}, mappings: [{to: y, from: M}]}]
    - {list: t, text: {from: N, separator: ","}, mappings: [{to: y, from: O}]}
    """
    reads = Reads()
    mapper(rows, reads=reads)
    assert reads == Reads(fields=set("ABCDEFGHIJKLMNO"))


@pytest.mark.parametrize("path", ["$", "OriginalPayload", "$..A", "$.*", "$['A','B']", "$[?@.x]", "A[?$..B]"])
def test_a_path_that_may_read_any_field_needs_the_whole_payload(path):
    scope = scope_with()
    compile_path(path, scope, Place(""))
    assert scope.reads.whole_payload


def test_reading_the_event_type_is_noted():
    reads = Reads()
    mapper("- {to: a, value: 1, if: {field: EventType, op: equals, value: Delete}}", reads=reads)
    assert reads.event_type and not reads.fields


def test_plain_names_import_neither_the_path_parser_nor_babel():
    code = (
        "import sys; from waybill.config.findings import Place; from waybill import mapping;"
        "mapping.compile_path('$.Größe.b', mapping.Scope(), Place(''));"
        "print([name for name in ('jsonpath_ng', 'babel') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.skipif(
    not COMPLIANCE_SUITE.exists(), reason="the JSONPath compliance suite is not beside the checkout"
)
def test_each_selector_of_rfc_9535_is_right_or_refused():
    right, refused, wrong = 0, 0, []
    for case in json_codec.decode(COMPLIANCE_SUITE.read_bytes())["tests"]:
        if case.get("invalid_selector"):
            compile_plain_path(case["selector"], Place(""))({"a": [1]})  # refused or tolerated, never a crash
            continue
        place = Place("")
        found = compile_plain_path(case["selector"], place)(case["document"])
        if place.findings:
            refused += 1
            continue
        allowed = case.get("results") or [case["result"]]
        if is_singular(parse_path(case["selector"]).segments):
            allowed = [values[0] if values else None for values in allowed]
        if wire(found) in map(wire, allowed):
            right += 1
        else:
            wrong.append(case["name"])
    print(f"{right} right, {refused} refused")
    assert wrong == []
    assert right >= 300


@pytest.mark.parametrize("depth", [7, 8, 15, 16, 200])
def test_a_path_may_pass_through_many_lists(depth):
    value = 1
    for _ in range(depth):
        value = {"a": [value, {}]}
    assert compile_plain_path("$" + ".a[*]" * depth, Place(""))(value) == [1, {}]
