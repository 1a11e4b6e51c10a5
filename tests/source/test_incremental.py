from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.site import counts, when
from waybill.planning import change_filter
from waybill.sandbox import Fault

SINCE = {"change_filter": [when("UpdateDate", "since_last_run")]}


def started_at(monkeypatch, moment):
    monkeypatch.setattr(change_filter, "now", datetime.fromisoformat(moment).timestamp)


def test_only_what_changed_is_read_and_new_records_without_a_change_date_too(site):
    site.route(source=SINCE)
    assert "no position is stored" in (site.workspace.activate() and site.command("status", "items").output)
    first = site.run()
    assert (first.type, counts(first)) == ("incremental", {"succeeded": 40})
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.erp.add("Items", {"ItemCode": "NEW", "ItemName": "new", "UpdateDate": None})
    assert counts(site.run()) == {"succeeded": 2}
    assert sum(request.response_bytes for request in site.erp.requests) < 1500
    yesterday = datetime.now(ZoneInfo("Europe/Berlin")).date() - timedelta(days=1)
    assert f"reads UpdateDate from {yesterday}" in site.command("status", "items").output


def test_a_change_next_morning_in_a_zone_behind_ours_is_sent(site, monkeypatch):
    site.settings(timezone="America/Mexico_City")
    site.route(source=SINCE)
    started_at(monkeypatch, "2026-03-02T21:00-06:00")  # already Tuesday in UTC
    site.run()
    for code, day in [("A00001", "2026-03-03"), ("A00002", "2026-03-01"), ("A00003", "2026-02-28")]:
        site.erp.update("Items", code, {"ItemName": "new", "UpdateDate": day, "UpdateTime": "09:00:00"})
    site.run()
    assert site.written() == ["A00001", "A00002"]


def test_a_run_under_a_clock_that_was_ahead_hides_no_change(site, monkeypatch):
    site.route(source=SINCE)
    with monkeypatch.context() as patches:
        started_at(patches, "2090-01-01T12:00+01:00")
        site.run()
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    assert site.articles()["A00001"]["name"] == "new"


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_today_is_the_companys_day(site, zone):
    site.settings(timezone=zone)
    site.route(source={"filter": [when("UpdateDate", "equals", {"today": True})]})
    for code, days in [("A00001", -1), ("A00002", 0), ("A00003", 1)]:
        day = datetime.now(UTC).astimezone(ZoneInfo(zone)).date() + timedelta(days=days)
        site.erp.update("Items", code, {"UpdateDate": day.isoformat()})
    site.run()
    assert site.written() == ["A00002"]


def test_a_row_from_the_repeated_hour_of_autumn_is_newer(site, monkeypatch):
    old = {"ItemCode": "OLD", "changed": "2026-10-20T02:30:00+02:00"}
    site.rest_route([old], source={"change_filter": [when("changed", "since_last_run")]})
    started_at(monkeypatch, "2026-10-25T02:30+02:00")
    site.run()
    site.shop.put("products", "NEW", {"ItemCode": "NEW", "changed": "2026-10-25T02:10:00+01:00"})
    assert (counts(site.run()), site.written()) == ({"succeeded": 1}, ["NEW"])


def orders_since(site, field):
    mappings = [{"to": "id", "from": "DocEntry", "key": True}, {"to": "number", "from": "DocNum"}]
    site.route(
        source={"endpoint": "Orders", "change_filter": [when(field, "since_last_run")]},
        step={"mappings": mappings},
    )


def test_a_running_number(site, monkeypatch):
    monkeypatch.setattr("waybill.planning.change_filter.OVERLAP", 5)
    orders_since(site, "DocEntry")
    site.run()
    added = site.erp.add("Orders", {"CardCode": "C10001"})
    assert (counts(site.run()), site.written()) == ({"succeeded": 1, "skipped": 5}, [str(added["DocEntry"])])


def test_a_number_that_rises_behind_the_scan_is_not_passed_over(site, monkeypatch):
    monkeypatch.setattr("waybill.planning.change_filter.OVERLAP", 1)
    orders_since(site, "DocNum")
    site.erp.max_page_size = 20
    first, *_, last = (order["DocEntry"] for order in site.erp.records("Orders"))

    def renumber():
        site.erp.update("Orders", first, {"DocNum": 900_001})
        site.erp.update("Orders", last, {"DocNum": 900_002})

    site.erp.faults.append(Fault(match="DocEntry%20gt", call=renumber))
    site.run()
    site.run()
    assert site.articles()[str(first)]["number"] == 900_001


def test_a_delta_token(site):
    site.settings(shop={"delta_token": {"param": "since", "path": "$.delta_token"}})
    site.rest_route([{"ItemCode": f"P{number}"} for number in range(5)])
    site.run()
    site.shop.put("products", "P1", {"ItemCode": "P1", "ItemName": "new"})
    assert counts(site.run()) == {"succeeded": 1}
    assert counts(site.run()) == {}
    assert counts(site.run(full=True)) == {"skipped": 5}


@pytest.mark.parametrize("source", ["erp", "rest"])
def test_a_failed_record_is_not_forgotten_when_the_position_moves(site, source):
    if source == "rest":
        site.settings(shop={"delta_token": {"param": "since", "path": "$.delta_token"}})
        site.rest_route([{"ItemCode": "A/B", "ItemName": "x"}, {"ItemCode": "B"}])
    else:
        site.route(source=SINCE)
        site.erp.allow_encoded_slashes = False
    site.shop.reject = lambda _, article: "not yet" if article["sku"] == "A/B" else None
    site.run()
    assert counts(site.run()) == {"clarification": 1}
    site.shop.reject = None
    assert (counts(site.run()), site.written()) == ({"succeeded": 1}, ["A/B"])
    assert counts(site.run()) == {}


def test_a_failed_record_that_has_left_the_scope_is_let_go(site):
    site.route(source=SINCE | {"filter": [when("Frozen", "equals", "tNO")]})
    site.shop.reject = lambda _, article: "no" if article["sku"] in ("A00001", "A00002") else None
    site.run()
    site.shop.reject = None
    site.erp.delete("Items", "A00001")
    site.erp.update("Items", "A00002", {"Frozen": "tYES"})
    report = site.run()
    assert (site.shop.writes, site.workspace.cases(), "a case is closed" in report.notes[0]) == ([], [], True)


def test_the_position_stays_when_a_page_fails(site):
    site.settings(erp={"retries": 0})
    site.route(source=SINCE)
    site.erp.max_page_size = 20
    site.erp.faults.append(Fault(match="Items", skip=1, status=500))
    assert site.run().status == "failed"
    assert counts(site.run()) == {"succeeded": 20, "skipped": 20}


def test_new_mappings_or_tables_clear_the_position_and_a_new_name_does_not(site):
    site.write("tables/units.yaml", {"entries": {}, "default": "a"})
    rows = [{"to": "unit", "from": "ItemCode", "transform": [{"table": "units"}]}]
    site.route(source=SINCE)
    site.run()
    site.route(source=SINCE, rows=rows)
    assert counts(site.run()) == {"succeeded": 40}
    site.write("tables/units.yaml", {"entries": {}, "default": "b"})
    assert counts(site.run()) == {"succeeded": 40}
    site.route(source=SINCE, rows=rows, name="Renamed")
    assert counts(site.run()) == {}


def test_wrong_calls(site):
    site.workspace.activate()
    assert "needs source.change_filter" in site.command("run", "items", "--incremental").stderr
    assert "on_exit: deactivate" in site.command("run", "items", "--cleanup").stderr
    site.workspace.fields()
    site.route(source={"change_filter": [when("ItemName", "since_last_run")]})
    assert "cannot advance" in site.command("validate").output
