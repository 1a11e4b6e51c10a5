from decimal import Decimal

import pytest

from tests.site import counts, when
from waybill import ConfigError, WaybillError

AWKWARD = ["0042", "50%", "A+B &C", "A/B", "Größe", "M8#20", "O'Neil"]


@pytest.mark.parametrize("slashes", [True, False])
def test_a_transfer_always_sends_and_awkward_keys_arrive_exactly(site, slashes):
    site.erp.allow_encoded_slashes = slashes
    site.run()
    site.shop.requests.clear()
    exit_code, report = site.json("transfer", "items", *AWKWARD, "0042")
    assert (exit_code, report["type"], site.written()) == (0, "targeted", AWKWARD)


def test_keys_that_are_unknown_or_outside_the_filter_are_named(site):
    site.route(source={"filter": [when("ItemCode", "not_equals", "A00002")]})
    site.workspace.activate()
    result = site.command("transfer", "items", "A00001", "A00002", "NO/SUCH'")
    assert (result.exit_code, site.written()) == (1, ["A00001"])
    assert "A00002 lies outside the data filter" in result.output
    assert "NO/SUCH': the source has no such record" in result.output


def test_composite_and_numeric_keys(site):
    price = site.erp.records("SpecialPrices")[0]
    site.route(
        source={"endpoint": "SpecialPrices"},
        step={"mappings": [{"to": "id", "from": "CardCode", "key": True}]},
    )
    site.route(
        "orders",
        source={"endpoint": "Orders"},
        step={"mappings": [{"to": "id", "from": "DocEntry", "key": True}]},
    )
    site.workspace.activate()
    report = site.workspace.route("items").transfer(
        f"{price['ItemCode']},{price['CardCode']}", "A,B", "one part"
    )
    assert (report.status, counts(report)) == ("partially_succeeded", {"succeeded": 1, "skipped": 2})
    entry = site.erp.records("Orders")[0]["DocEntry"]
    report = site.workspace.route("orders").transfer(entry, "1) or (1")
    assert (report.jobs["succeeded"], report.reason) == (1, "1) or (1: the source has no such record")
    assert site.workspace.cases() == []


def test_a_transfer_takes_up_to_100_keys(site):
    site.workspace.activate()
    with pytest.raises(ConfigError, match="up to 100 keys"):
        site.workspace.route("items").transfer(*range(101))
    assert site.command("transfer", "items").exit_code == 2


def test_a_pasted_record_is_sent_as_it_stands(site):
    site.route(rows=[{"to": "weight", "from": "SalesUnitWeight"}])
    site.workspace.activate()
    site.write("record.json", '{"ItemCode": "PASTED", "SalesUnitWeight": 1.10}')
    assert site.command("transfer", "items", "--record", str(site.folder / "record.json")).exit_code == 0
    assert site.shop.writes[0].body == b'{"sku":"PASTED","weight":1.10}'
    site.workspace.route("items").transfer(record={"ItemCode": "PASTED", "SalesUnitWeight": 0.1})
    assert site.articles()["PASTED"]["weight"] == Decimal("0.1")


def test_preview_of_an_unknown_key(site):
    with pytest.raises(WaybillError, match='there is no record "NONE" in Items'):
        site.workspace.route("items").preview("NONE")


def files(site):
    return {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}


def test_a_dry_run_tells_what_the_run_then_does_and_writes_nothing(site):
    active = {"cases": [{"if": [when("EventType", "equals", "Delete")], "then": False}, {"otherwise": True}]}
    site.route(source={"on_exit": "deactivate"}, rows=[{"to": "active", "transform": [active]}])
    site.run()
    name = site.articles()["A00001"]["name"]
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.erp.add("Items", {"ItemCode": "NEW", "ItemName": "x"})
    site.erp.delete("Items", "A00002")
    site.shop.requests.clear()
    before = files(site)

    exit_code, report = site.json("run", "items", "--dry-run", "--cleanup")
    found = report["dry_run"]
    assert (exit_code, found["created"], found["changed"], found["deactivated"]) == (0, 1, 1, 1)
    fields = {one["key"]: one["fields"] for one in found["differences"]}
    assert fields["A00001"] == [{"field": "name", "before": name, "after": "new"}]
    assert fields["A00002"] == [{"field": "active", "before": True, "after": False}]
    assert "active: true -> false" in site.command("run", "items", "--dry-run", "--cleanup").output
    assert (site.shop.requests, files(site) == before) == ([], True)

    site.run(cleanup=True)
    assert site.written() == sorted(fields)


def test_a_first_dry_run_leaves_no_state_and_can_try_the_draft(site):
    site.workspace.activate()
    site.route(source={"filter": [when("ItemCode", "equals", "A00001")]})
    before = files(site)
    route = site.workspace.route("items")
    assert (route.run(dry_run=True).dry_run.created, route.run(dry_run=True, draft=True).dry_run.created) == (
        40,
        1,
    )
    assert files(site) == before


def test_a_dry_run_says_that_a_cleanup_would_be_suspended(site):
    site.route(source={"on_exit": "deactivate"}, rows=[{"to": "event", "from": "EventType"}])
    site.run()
    site.erp.clear("Items")
    report = site.run(dry_run=True, cleanup=True)
    assert (report.status, report.dry_run.deactivated) == ("cleanup_suspended", 40)
    assert site.workspace.status().routes[0].suspended_cleanup is None


def test_a_dry_run_does_not_fail_a_step_for_the_response_it_lacks(site):
    first = {"id": "article", "path": "articles", "mappings": [{"to": "sku", "from": "ItemCode"}]}
    second = {
        "id": "stock",
        "path": "stock/{{key}}",
        "mappings": [{"to": "id", "from": "Steps.article.id", "key": True}],
    }
    site.route(steps=[first, second])
    report = site.run(dry_run=True)
    assert (report.status, report.dry_run.created) == ("succeeded", 40)
    assert "needs a response" in report.notes[0]
