"""Named values and review rules, through the test panel."""

import pytest

from tests.site import when

NET = {"to": "net", "from": "Gross", "transform": [{"divide": 2}]}


def mapped(site, record, rows=(), **route):
    site.route(source={"connection": "shop", "endpoint": "products", "key": "ItemCode"}, rows=rows, **route)
    return site.workspace.route("items").map({"ItemCode": "A1"} | record)


def test_values_of_route_step_and_list_build_on_each_other(site):
    values = [NET, {"list": "parts", "from": "Parts[*]"}, {"list": "parts", "from": "Spares[*]"}]
    values.append({"to": "net", "value": 0, "if": [when("Free", "equals", True)]})
    step = {
        "if": [when("Values.net", "at_least", 0)],
        "values": [{"to": "twice", "from": "Values.net", "transform": [{"multiply": 2}]}],
    }
    parts = {
        "list": "parts",
        "from": "Values.parts[*]",
        "values": [
            {
                "to": "own",
                "from": "n",
                "if": [when("n", "greater_than", 1)],
                "transform": [{"add": {"from": "Values.twice"}}],
            }
        ],
        "mappings": [{"to": "n", "from": "Values.own"}],
    }
    record = {"Gross": 10, "Parts": [{"n": 2}], "Spares": [{"n": 1}]}
    for free, first in (False, 12), (True, 2):
        result = mapped(site, record | {"Free": free}, [parts], values=values, step=step)
        assert (result.documents["article"]["parts"], result.errors) == ([{"n": first}, {}], [])


def test_a_value_that_fails_is_named_once(site):
    result = mapped(
        site,
        {"Gross": "many"},
        [{"to": "price", "from": "Values.net", "required": "technical"}],
        values=[NET],
    )
    assert [error.target for error in result.errors] == ["Values.net"]


def test_without_values_a_field_may_be_called_so(site):
    result = mapped(site, {"Values": {"net": 3}}, [{"to": "price", "from": "Values.net"}])
    assert result.documents["article"]["price"] == 3


def test_a_copy_of_the_erps_date_keeps_its_day(site):
    site.settings(timezone="America/Mexico_City")
    day = {"to": "day", "from": "Values.changed", "transform": [{"format_date": "iso_date"}]}
    site.route(rows=[day], values=[{"to": "changed", "from": "UpdateDate"}])
    result = site.workspace.route("items").map({"ItemCode": "A1", "UpdateDate": "2026-03-05T00:00:00Z"})
    assert result.documents["article"]["day"] == "2026-03-05"


def test_a_review_rule_gives_its_own_reason_but_lets_a_delete_pass(site):
    rule = {"if": [when("Gross", "greater_than", 5)], "reason": "{{Gross}} is too dear for {{ItemCode}}"}
    (error,) = mapped(site, {"Gross": 10}, step={"review": [rule]}).errors
    assert error.message == '10 is too dear for "A1"'
    assert (
        site.workspace.route("items").map({"ItemCode": "A1", "Gross": 10}, event_type="Delete").errors == []
    )


@pytest.mark.parametrize(
    ("values", "path", "words"),
    [
        ([NET], "Values.nett", 'no value "nett"'),
        ([{"to": "x", "value": 1}, {"to": "early", "from": "Values.net"}, NET], "Values.x", 'no value "net"'),
        ([{"list": "rows", "rows": [{"mappings": [NET]}]}], "Values.rows[0].gross", 'no field "gross"'),
        ([NET, {"list": "net", "from": "Parts"}], "Values.net", 'another value is called "net"'),
        ([{"to": "a.b", "value": 1}], "ItemCode", "cannot name a value"),
        ([{"to": "now", "transform": ["utc_now"]}], "Values.now", "depends on the record alone"),
    ],
)
def test_mistakes_are_findings(site, values, path, words):
    site.route(values=values, rows=[{"to": "price", "from": path}])
    assert any(words in finding.message for finding in site.workspace.validate())
