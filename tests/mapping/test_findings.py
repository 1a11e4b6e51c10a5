import pytest

from tests.mapping.helpers import TYPED, compile_rows, findings, message
from waybill.config.structure import FieldInfo, RecordType

GROUP = RecordType({"GroupName": FieldInfo("text")})
KNOWN = {
    **TYPED,
    "enrichments": {"Group": GROUP},
    "row_enrichments": {"Item": GROUP},
    "steps": {"customer": {"id": 1, "addresses": [{"zip": "1"}, {"city": "x"}], "extra": None}},
}


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("form: CardCode", "from"),
        ("from: CardCod", "CardCode"),
        ("from: cardcode", "CardCode"),
        ("from: Lines[0].Prize", "Price"),
        ("from: Lines[?@.ItemCod=='A'].Price", "ItemCode"),
        ("from: Enrichments.Grup[0].GroupName", "Group"),
        ("from: Enrichments.Group[0].GroupNme", "GroupName"),
        ("from: Lines[0].Enrichments.Itme.GroupName", "Item"),
        ("from: Enrichment.Group[0].GroupName", "Enrichments"),
        ("from: Steps.custmer.id", "customer"),
        ("from: Steps.customer.addresses[0].citty", "city"),
        ("transform: [utc_nw]", "utc_now"),
        ("transform: [{object_type: Order}]", "Orders"),
        ("transform: [{concat: [{form: CardCode}]}]", "from"),
        ("transform: [{concat: [{from: CardCode, table: group}]}]", "groups"),
        ("transform: [{cases: [{otherwize: 1}]}]", "otherwise"),
        (
            "transform: [{cases: [{if: {field: DocNum, op: equal, value: 1}, then: 1}, {otherwise: 1}]}]",
            "equals",
        ),
        ("transform: [utc_now, {table: grups}]", "groups"),
        ("transform: [utc_now, {target_key: item}]", "items"),
        ("transform: [utc_now, {replace: {serch: a}}]", "search"),
        ("transform: [utc_now, {format_date: iso-date}]", "iso_date"),
    ],
)
def test_a_misspelling_gives_file_line_and_suggestion(line, meant):
    (finding,) = findings(f"- {{to: first, value: 1}}\n- to: second\n  {line}", **KNOWN)
    assert (finding.file, finding.line, finding.fix) == ("route.yaml", 3, f'did you mean "{meant}"?')


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("{to: a}", "has no source"),
        ("{to: a, transform: trim}", "has no source"),
        ("{to: a, from: DocNum, value: 1}", "both `from` and `value`"),
        ("{to: a, value: 1, aggregate: sum}", "needs a path"),
        ("{to: a, value: 1, key: true}, {to: b, value: 1, key: true}", "the key already"),
        ("{to: a, value: 1}, {to: a, value: 2}", "mapped twice"),
        ("{to: a, value: 1}, {to: a.b, value: 2}", "clashes"),
        ("{to: a.b, value: 1}, {list: a, from: Lines}", "clashes"),
        ("{to: a, value: 1}, {list: a, from: Lines}", "both a list and a row"),
        ("{to: 'a[0].b', value: 1}", "points into a list"),
        ("{to: a..b, value: 1}", "an empty name"),
        ("{to: $, value: 1}", "only inside a list"),
        ("{to: a, from: Element.Price}", "only in a list"),
        ("{to: a, from: Lines.Price}", "asked of a list"),
        ("{to: a, from: 'CardCode[0]'}", "not a list"),
        ("{to: a, from: CardCode.x}", "a single value"),
        ("{to: a, from: Enrichments.Group.GroupName}", "asked of a list"),
        ("{to: a, from: DocNum, empty: {fallback: {today: true}}}", "only in a condition"),
        ("{lst: a, from: Lines, mappings: []}", 'no option "lst"'),
        ("{list: a}", "has no source"),
        ("{list: a, from: Lines, text: {from: CardCode, separator: x}}", "both `from` and `text`"),
        ("{list: a, rows: [{mappings: []}], filter: {field: DocNum, op: is_empty}}", "have no filter"),
        ("{list: a, rows: [{id: x, mappings: []}, {id: x, mappings: []}]}", "already has a row"),
        ("{list: a, from: Lines, empty: omit}, {list: a, from: Lines, empty: empty_list}", "says omit"),
        ("{list: a, from: 'Lines[*]', mappings: [{to: b, from: Parent.DocNum}]}", "in another list"),
        ("{list: a, from: 'Lines[*]', mappings: [{to: b, from: DocNum}]}", 'no field "DocNum"'),
        ("{list: a, from: Lines, mappings: [{to: b, value: 1, key: true}]}", "inside a list"),
        ("{list: a, from: Lines, mappings: [{to: $, value: 1}, {to: b, value: 1}]}", "clashes"),
        ("{list: a, from: Lines, filter: {field: Price, op: contains, value: 1}}", "of type decimal"),
    ],
)
def test_a_mistake_is_one_error_and_leaves_a_function_that_runs(rows, cause):
    compiled, (finding,) = compile_rows(f"[{rows}]", **KNOWN)
    assert finding.severity == "error" and cause in finding.message
    assert isinstance(compiled(message({"Lines": [{}]})).document, dict)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("round", "needs more than its name"),
        ("{round: -1}", "greater than or equal to 0"),
        ("{round: true}", "integer"),
        ("{trim: 1}", "takes no options"),
        ("{substring: 4}", "takes named options"),
        ("substring", "needs `start` or `length`"),
        ("{substring: {start: 0}}", "greater than or equal to 1"),
        ("{split: {separator: x}}", '"part" is missing'),
        ("{replace: {search: ''}}", "must not be empty"),
        ("{add: 1, round: 2}", "one transformation"),
        ("17", "one transformation"),
        ("{add: '1,5'}", "is not a number"),
        ("{divide: 0.0}", "is zero"),
        ("clamp", "needs `min` or `max`"),
        ("{clamp: {min: 2, max: 1}}", "above"),
        ("{format_date: YYYY-MM-dd}", '"YYYY" is not part'),
        ('{format_date: "dd \'of"}', "not closed"),
        ("{format_date: dd.mm.yyyy}", "is the minute"),
        ("{format_date: 'yyyy-mm-dd HH:mm'}", "is the minute"),
        ("{format_date: 'yyyy-MM-dd HH:MM'}", "is the minute"),
        ("{format_date: 'yyyy-MM-dd hh:mm'}", "counts to 12"),
        ("{to_date: MM.yyyy}", "a year, a month and a day"),
        ("{to_date: dd.MM.yyyy yy}", "twice"),
        ("{to_datetime: 'dd.MM.yyyy hh:mm'}", "counts to 12"),
        ("{python: no_colon}", "does not name a function"),
        ("{python: 'string:no_such_name'}", "cannot be imported"),
        ("{python: 'string:digits'}", "is not a function"),
    ],
)
def test_a_wrong_transformation(entry, cause):
    (finding,) = findings(f"- to: a\n  from: A\n  transform:\n    - trim\n    - {entry}")
    assert (finding.line, finding.severity) == (5, "error") and cause in finding.message


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("{to: a, value: ''}", "is left out"),
        ("{to: a, value: {from: A}}", "sent as it stands"),
        ("{to: a, from: Enrichment.Group}", "read as a field"),
        ("{to: a, value: 1, if: {field: A, op: is_empty}}, {to: a, value: 2}", "overwrites"),
    ],
)
def test_a_likely_mistake_is_a_warning(rows, cause):
    (finding,) = findings(f"[{rows}]")
    assert finding.severity == "warning" and cause in finding.message


def test_all_mistakes_are_reported_at_once():
    rows = """
    - {to: a, from: CardCod, transform: [{replace: {serch: x}}, {round: x}, {table: grups}]}
    - list: b
      from: Lines[*]
      mappings:
        - {to: c, from: Prize, detect_changes: false}
        - {to: d, from: Price, transform: uper}
    """
    assert [finding.line for finding in sorted(findings(rows, **KNOWN))] == [1, 1, 1, 1, 5, 6]


def test_what_a_sample_response_leaves_empty_is_not_checked():
    assert findings("- {to: a, from: Steps.customer.extra.anything}", **KNOWN) == []
