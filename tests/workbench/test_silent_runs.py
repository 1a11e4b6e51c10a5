"""A run says so where a route's mistake would otherwise look like success."""

from tests.site import counts, when

EXIT = {"on_exit": "deactivate", "filter": [when("Valid", "equals", "tYES")]}
FROM_VALID = {"to": "active", "from": "Valid", "transform": ["to_boolean"]}
PRODUCTS = [
    {
        "ItemCode": "P1",
        "ItemName": "Saw",
        "status": "draft",
        "lines": [{"qty": 1}],
        "by": {"EUR": {"net": 1}},
    },
    {"ItemCode": "P2", "ItemName": "File", "status": "live", "lines": [], "rare": None, "maker": None},
]


def test_a_run_names_each_field_that_no_record_had(site):
    paths = ["ItemNmae", "lines[0].qyt", "rare", "maker.name", "by.*.net", "colour.code"]
    rows = [{"to": f"row{number}", "from": path} for number, path in enumerate(paths)]
    site.rest_route(PRODUCTS, source={"filter": [when("staus", "not_equals", "draft")]}, rows=rows)
    assert site.run().notes == [
        'no record had the field "ItemNmae"; did you mean "ItemName"?',
        'no record had the field "colour"',
        'no record had the field "lines.qyt"; did you mean "qty"?',
        'no record had the field "staus"; did you mean "status"?',
    ]
    assert 'field "staus"' in site.command("run", "items", "--dry-run").stdout


def test_a_delete_that_says_nothing_new_is_a_case_until_the_route_is_corrected(site):
    site.route(source=EXIT, rows=[FROM_VALID])
    site.run()
    deleted, by_hand, invalid = sorted(site.articles())[:3]
    site.erp.delete("Items", deleted)
    site.erp.delete("Items", by_hand)
    site.erp.update("Items", invalid, {"Valid": "tNO"})
    report = site.run(cleanup=True)
    assert (report.needs_attention, counts(report.cleanup)) == (True, {"review": 2, "succeeded": 1})
    assert site.articles()[invalid]["active"] is False
    assert all("tells the target nothing new" in case.reason for case in site.workspace.cases())

    site.workspace.route("items").dismiss(by_hand)
    site.run(cleanup=True)
    assert ([case.key for case in site.workspace.cases()], site.shop.writes) == ([deleted], [])

    on_delete = [{"if": [when("EventType", "equals", "Delete")], "then": False}, {"otherwise": True}]
    site.route(source=EXIT, rows=[{"to": "active", "transform": [{"cases": on_delete}]}])
    site.workspace.activate()
    assert site.workspace.route("items").retry().status == "succeeded"
    assert (site.articles()[deleted]["active"], site.workspace.cases()) == (False, [])


def test_an_unrelated_change_does_not_tell_the_target_that_a_record_has_left(site):
    site.route(
        source=EXIT | {"filter": [*EXIT["filter"], when("SalesItem", "equals", "tYES")]}, rows=[FROM_VALID]
    )
    site.run()
    site.erp.update("Items", "A00001", {"SalesItem": "tNO", "ItemName": "Discontinued"})
    site.run(cleanup=True)
    assert (site.articles()["A00001"]["active"], [one.key for one in site.workspace.cases()]) == (
        True,
        ["A00001"],
    )
    site.erp.update("Items", "A00001", {"Valid": "tNO"})
    site.run(cleanup=True)
    assert (site.articles()["A00001"]["active"], site.workspace.cases()) == (False, [])
