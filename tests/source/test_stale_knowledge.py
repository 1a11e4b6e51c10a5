"""A position, a linked record or a verdict from earlier must not decide once it is out of date."""

import asyncio
import threading

import pytest

from tests.reconcile.using import reconcile
from tests.site import wait_until, when
from waybill.engine.live import Observer
from waybill.operations.access import with_pool
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault, Sandbox

SINCE = {"change_filter": [when("UpdateDate", "since_last_run")]}
EVENT = [{"to": "event", "from": "EventType"}]
GROUP = {"name": "Group", "field": "ItemsGroupCode", "object": "ItemGroups", "target_field": "Number"}
IN_OPEN_GROUP = {"links": [GROUP], "filter": [when("Group.GroupName", "starts_with", "Open")]}
FIRST, LAST = "A00001", "A00003"


@pytest.fixture
def box():
    with Sandbox(items=0) as box:
        box.erp.clear("Items")
        for code in (FIRST, "A00002", LAST):
            dates = {"CreateDate": "2020-01-01", "UpdateDate": "2020-01-01"}
            box.erp.add("Items", {"ItemCode": code, "ItemName": "Saw", "ItemsGroupCode": 100} | dates)
        name_group(box, "Open")
        yield box


def name_group(site, name, number=100):
    site.erp.update("ItemGroups", number, {"GroupName": name})


def in_shop(site, field):
    return {article[field] for article in site.articles().values()}


def cases(site):
    return {case.key: case.reason for case in site.workspace.cases()}


def on_event(site, key, **options):
    return site.workspace.route("items")._start(RunRequest("event", keys=(key,), automatic=True, **options))


def test_whatever_shapes_the_document_clears_the_position(site):
    def sent(value, transform, entry="a", function="value"):
        site.write("tables/units.yaml", {"entries": {}, "default": entry})
        site.write("own.py", f"def shape(value):\n    return {function}\n")
        values = [{"to": "unit", "value": value, "transform": transform}]
        site.route(source=SINCE, values=values, rows=[{"to": "unit", "from": "Values.unit"}])
        site.run()
        return in_shop(site, "unit")

    assert [sent(value, []) for value in "xy"] == [{"x"}, {"y"}]
    assert [sent("x", [{"table": "units"}], entry) for entry in "ab"] == [{"a"}, {"b"}]
    own = [{"python": "own:shape"}]
    assert [sent("x", own, function=body) for body in ("value", "value * 2")] == [{"x"}, {"xx"}]


def test_a_position_in_one_company_does_not_hold_in_another(site):
    site.route(source=SINCE | {"filter": [when("ItemName", "not_equals", "Saw")]})
    assert site.run().status == "skipped"
    with Sandbox(items=3) as live:
        site.settings(erp={"url": live.erp.url("v2")})
        site.run()
        assert sorted(site.articles()) == sorted(item["ItemCode"] for item in live.erp.records("Items"))


def test_a_cleanup_reads_the_linked_record_again(site):
    site.erp.update("Items", LAST, {"ItemsGroupCode": 101})
    name_group(site, "Open too", 101)
    site.route(source=IN_OPEN_GROUP | {"on_exit": "deactivate"}, rows=EVENT)
    site.run()
    name_group(site, "Closed", 101)
    site.erp.faults.append(Fault(match=f"Items.*{LAST}", call=lambda: name_group(site, "Open again", 101)))
    site.run(cleanup=True)
    assert in_shop(site, "event") == {"Create"}


def test_a_scan_does_not_overwrite_an_event_with_older_additional_data(site):
    where = [when("Number", "equals", {"from": "ItemsGroupCode"})]
    data = [{"name": "Group", "object": "ItemGroups", "fields": ["GroupName"], "where": where}]
    site.route(additional_data=data, rows=[{"to": "group", "from": "Enrichments.Group[0].GroupName"}])

    async def scan_and_event(engine):
        scan = asyncio.create_task(engine.run("items", RunRequest("full"), Observer()))
        await asyncio.to_thread(wait_until, site.articles)
        name_group(site, "Renamed")
        await engine.run("items", RunRequest("event", keys=(LAST,), automatic=True), Observer())
        last_page.set()
        await scan

    site.erp.max_page_size, last_page = 2, threading.Event()
    site.erp.faults.append(Fault(match="ItemCode%20gt", call=lambda: last_page.wait(30)))
    site.workspace.activate()
    with site.workspace.access.held("a test") as engine:
        with_pool(engine.pool, scan_and_event(engine))
    assert site.articles()[LAST]["group"] == "Renamed"


def test_a_scan_keeps_the_case_of_a_record_that_an_event_brought_past_the_filter(site):
    trigger = {"type": "event", "operations": ["changed"], "object": "Items"}
    site.route(source={"filter": [when("ItemName", "equals", "Saw")]}, triggers=[trigger])
    site.erp.update("Items", FIRST, {"ItemName": "Outside"})
    site.shop.reject = lambda *_: "not yet"
    site.run()
    on_event(site, FIRST, unfiltered=True)
    site.shop.reject = None
    site.erp.update("Items", LAST, {"ItemName": "Has left"})
    site.run()
    site.workspace.route("items").retry(FIRST)
    assert list(cases(site)) == [FIRST]
    site.command("cases", "retry", "items", FIRST, "--stored")
    assert (sorted(site.articles()), cases(site)) == ([FIRST, "A00002"], {})


def test_a_suspension_counts_a_record_that_may_have_arrived(site):
    site.settings(shop={"retries": 0})
    site.route(source={"on_exit": "deactivate"}, rows=EVENT)
    site.workspace.activate()
    site.shop.faults.append(Fault(status=500, after_commit=True))
    site.workspace.route("items").transfer(FIRST)
    site.erp.clear("Items")
    assert "1 of 1 transmitted" in site.run(cleanup=True).reason
    assert "1 of 1 transmitted" in site.command("status", "items").output


def test_a_case_does_not_make_an_empty_scan_count_as_a_full_one(site):
    site.shop.reject = lambda _, article: "no" if article["sku"] == FIRST else None
    site.route(source={"on_exit": "deactivate"}, rows=EVENT)
    site.run()
    site.route(source={"on_exit": "deactivate", "filter": [when("ItemName", "equals", "Swa")]}, rows=EVENT)
    assert (site.run(cleanup=True).status, in_shop(site, "event")) == ("cleanup_suspended", {"Create"})


@pytest.mark.parametrize("by", ["full run", "reconcile"])
def test_a_dismissed_exit_holds_for_its_cause_only(site, by):
    def look():
        return site.run() if by == "full run" else reconcile(site, repair=True)

    site.route(source={"filter": [when("ItemName", "equals", "Saw")], "on_exit": "review"})
    site.run()
    site.erp.update("Items", FIRST, {"ItemName": "Unpaid"})
    site.erp.delete("Items", LAST)
    site.run()
    site.workspace.route("items").dismiss(FIRST, LAST)
    assert (look().status in ("skipped", "succeeded"), cases(site)) == (True, {})
    site.erp.update("Items", FIRST, {"ItemName": "Cancelled"})
    look()
    assert (list(cases(site)), "Cancelled" in cases(site)[FIRST], site.shop.writes) == ([FIRST], True, [])


def test_a_record_that_returns_to_a_dispatch_rule_is_handed_over_again(site):
    names = {"saws": "Saw", "axes": "Axe"}
    rules = [{"to": route, "if": [when("ItemName", "equals", name)]} for route, name in names.items()]
    source = {"connection": "shop", "endpoint": "feed", "records": "$.items", "key": "ItemCode"}
    site.write("routes/items.yaml", {"source": source, "dispatch": {"rules": rules}})
    for route in names:
        site.route(
            route, source={"connection": "shop", "endpoint": None, "origin": "dispatch", "key": "ItemCode"}
        )
    for name in ("Saw", "Axe", "Saw"):
        site.shop.put("feed", FIRST, {"ItemCode": FIRST, "ItemName": name})
        site.run()
        assert in_shop(site, "name") == {name}
