"""Retention drops what is old, and nothing that a later run or decision needs."""

import os
import random
import time

from tests.delivery.orders import booked, import_orders, order_step, place
from tests.operating.generated import DAY, store_run
from tests.site import counts, when
from waybill.operations.retention import apply_retention_if_due
from waybill.sandbox import Fault
from waybill.state.events import Arrival


def days_later(site, days):
    with site.workspace.access.held("retention") as engine:
        apply_retention_if_due(engine, time.time() + days * DAY)


def test_payloads_go_first_and_history_later(site):
    site.run()
    for name in ("superseded", "new", "new"):
        site.erp.update("Items", "A00001", {"ItemName": name})
        site.run()
    days_later(site, 31)
    latest, superseded, created = site.workspace.history(key="A00001", details=True)
    assert (superseded.source, superseded.exchanges) == (None, [])
    assert created.exchanges[0].status == 201  # later steps read this answer
    assert (latest.source["ItemName"], latest.exchanges[0].status) == ("new", 200)
    days_later(site, 91)
    assert site.workspace.history() == []
    report = site.run()
    assert (report.id, counts(report)) == (5, {"skipped": 40})


def test_history_shows_a_job_whose_run_has_just_been_dropped(site):
    site.run()
    with site.workspace.access.held("retention") as engine:
        engine.store.route("items")._db.run("DELETE FROM runs")
    (job,) = site.workspace.history(key="A00001", details=True)
    assert (job.source["ItemCode"], job.snapshot) == ("A00001", None)


def test_a_record_can_still_be_reported_as_gone_and_a_dismissal_holds(site):
    site.route(source={"on_exit": "deactivate"}, rows=[{"to": "event", "from": "EventType"}])
    site.shop.reject = lambda _, article: "refused" if article["sku"] in ("A00002", "A00003") else None
    site.run()
    site.workspace.route("items").dismiss("A00002")
    site.workspace.route("items").transfer("A00004")
    days_later(site, 1000)
    (case,) = site.workspace.cases(details=True)
    assert (case.key, case.source["ItemCode"], case.exchanges[0].status) == ("A00003", "A00003", 422)
    name = site.articles()["A00001"]["name"]
    site.erp.delete("Items", "A00001")
    site.run(cleanup=True)
    assert site.written() == ["A00001", "A00003"]
    assert (site.articles()["A00001"]["event"], site.articles()["A00001"]["name"]) == ("Delete", name)


def test_message_ids_and_an_unknown_outcome_outlast_it(site):
    import_orders(site, order_step(find=False))
    first = place(site, 1)
    site.run("orders")
    site.erp.faults.append(Fault(method="POST", match="/Orders$", status=502, after_commit=True))
    place(site, 2)
    site.run("orders")
    site.run("orders")
    days_later(site, 1000)
    site.shop.redeliver("events", first)
    assert counts(site.run("orders")) == {}
    site.workspace.route("orders").resolve(
        "W2", how="there", target_key=site.erp.records("Orders")[1]["DocEntry"]
    )
    assert (booked(site), site.workspace.cases()) == ({"W1": 1, "W2": 1}, [])


def test_a_finding_that_a_run_has_mended_does_not_come_back(site):
    site.rest_route([{"ItemCode": "A", "ItemName": "first"}])
    site.run()
    site.shop.put("products", "A", {"ItemCode": "A", "ItemName": "second"})
    assert site.command("reconcile", "items").exit_code == 1
    site.run()
    site.run()
    assert site.workspace.status().incidents == []
    days_later(site, 91)
    assert site.workspace.status().incidents == []


def test_a_message_id_goes_once_the_queue_has_stopped_listing_it(site, monkeypatch):
    def run_on(day):
        monkeypatch.setattr(time, "time", lambda: real() + day * DAY)
        site.run("orders")
        with site.workspace.access.held("a look") as engine:
            inbox = engine.store.route("orders").inbox
            return set(inbox.finished_ids()), inbox.last_number()

    real = time.time
    import_orders(site, order_step(find=False))
    gone, listed, newest = (str(place(site, number)) for number in range(3))
    assert run_on(0) == ({gone, listed, newest}, 3)
    site.shop.redeliver("events", listed)
    run_on(50)
    assert run_on(100) == ({listed, newest}, 3)
    later = str(place(site, 3))
    assert run_on(200) == ({later}, 4)
    assert list(booked(site).values()) == [1] * 4


def test_state_that_was_set_aside_goes_with_the_history(site):
    site.run()
    path = site.folder / ".waybill/routes/items.duckdb"
    os.utime(path, (0, 0))
    site.command("activate", "--reset-state", "items")
    days_later(site, 89)
    assert len(list(site.folder.glob(".waybill/reset/*"))) == 1
    days_later(site, 91)
    assert list(site.folder.glob(".waybill/reset/*")) == []


def test_it_follows_a_run_once_a_day_and_its_settings_keep_the_position(site):
    def add_old_runs():
        with site.workspace.access.held("history") as engine:
            for _ in range(2):
                store_run(engine.store.route("old"), ["K"], time.time() - 100 * DAY)

    site.route("old")
    site.route(source={"change_filter": [when("UpdateDate", "since_last_run")]})
    add_old_runs()
    site.run()
    assert len(site.workspace.history("old")) == 1
    add_old_runs()
    site.settings(retention={"history_days": 10})
    site.run()
    assert len(site.workspace.history("old")) == 3
    site.settings(retention={"history_days": 20})
    site.workspace.activate()
    assert "reads UpdateDate from" in site.workspace.status("items").routes[0].next_incremental_run


def test_old_event_ids_are_forgotten(site):
    site.workspace.activate()
    event = Arrival("items", "1", "Items", '"A00001"', "changed")
    with site.workspace.access.held("events") as engine:
        assert engine.store.events.receive([event, event]) == [True, False]
        apply_retention_if_due(engine, time.time() + 91 * DAY)
        assert (engine.store.events.waiting("items").count, engine.store.events.receive([event])) == (
            1,
            [True],
        )


def test_the_file_stops_growing(site):
    """WAYBILL_FULL_RETENTION_TEST=1 runs it with a run every 15 minutes."""
    runs_a_day = 96 if os.environ.get("WAYBILL_FULL_RETENTION_TEST") else 1
    site.settings(retention={"history_days": 5, "payload_days": 2})
    site.workspace.activate()
    keys, start, sizes, chance = [f"K{number}" for number in range(1000)], time.time(), [], random.Random(1)
    with site.workspace.access.held("a month") as engine:
        for day in range(30):
            for run in range(runs_a_day):
                changed = chance.sample(keys, 480 // runs_a_day)
                store_run(
                    engine.store.route("items"), changed, start + (day + run / runs_a_day) * DAY, size=1000
                )
            apply_retention_if_due(engine, start + (day + 1) * (DAY + 1))
            sizes.append(sum(file.stat().st_size for file in site.folder.glob(".waybill/routes/*")))
    assert max(sizes[20:]) <= 1.2 * max(sizes[:20]), sizes
