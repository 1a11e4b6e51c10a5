"""An outage costs single probes, one cause stops a run early, and unchanged cases are tried less often."""

import time

import pytest

from tests.delivery.orders import booked, import_orders, order_step, place
from tests.events.hooking import ON_CHANGE, SIGNED, event, listening, send, until_delivered
from tests.operating.watching import watch
from tests.site import Site, counts, wait_until, when
from waybill.engine.events.worker import EventWorker
from waybill.engine.live import Observer
from waybill.operations.access import with_pool
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault, Sandbox
from waybill.state.events import Arrival
from waybill.state.outages import Outage

PROBES = range(3, 7)  # three, and one for each further batch


@pytest.fixture
def many(tmp_path):
    with Sandbox(items=700) as box:
        site = Site(box, tmp_path / "project")
        site.settings(shop={"retries": 0})
        yield site


def stored_jobs(site):
    return len(site.workspace.history(limit=10_000))


def by_a_trigger(site):
    site.workspace.activate()
    site.shop.requests.clear()
    with site.workspace.access.held("a trigger") as engine:
        return with_pool(engine.pool, engine.run("items", RunRequest(automatic=True), Observer()))


def test_an_outage_costs_a_few_records_a_run_and_ends_by_itself(many):
    many.shop.faults.append(Fault(status=503, times=None))
    assert "is not available" in many.run().reason
    before = stored_jobs(many)
    report = many.run()
    assert (report.status, stored_jobs(many) - before) == ("failed", len(set(many.written())))
    assert len(set(many.written())) in PROBES
    assert "HTTP 503" in report.reason
    assert [(one.kind, one.subject) for one in many.workspace.status().incidents] == [("system_away", "shop")]
    assert list(watch(many, hours_later=1)) == ["system_away"]
    assert sorted(watch(many, hours_later=30)) == ["backlog_overdue", "runs_failing"]  # not over
    many.shop.faults.clear()
    assert many.run().status == "succeeded"
    assert sorted(watch(many)) == ["backlog_overdue over", "runs_failing over", "system_away over"]
    assert sorted(many.articles()) == many.codes()
    assert many.workspace.status().incidents == []


def test_records_that_always_fail_do_not_keep_the_system_closed(site):
    site.settings(shop={"retries": 0, "concurrency": 1})
    site.shop.faults.append(Fault(status=503, times=None))
    site.run()
    site.shop.faults[:] = [Fault(status=503, match="A0000[12]", times=None)]
    assert counts(site.run()) == {"succeeded": 38, "blocked": 2}
    assert len(site.articles()) == 38


def test_a_forced_run_in_an_outage_stays_due(site):
    site.settings(shop={"retries": 0, "concurrency": 1})
    site.run()
    site.shop.faults.append(Fault(status=503, times=None))
    for code in site.codes()[:20]:
        site.erp.update("Items", code, {"ItemName": "new"})
    site.run()
    site.run(force=True)
    site.shop.faults.clear()
    site.shop.clear("articles")
    site.run()
    assert sorted(site.articles()) == site.codes()


def test_messages_wait_out_an_outage_and_are_booked_once(site):
    site.settings(erp={"retries": 0, "concurrency": 1})
    import_orders(site, order_step())
    site.run("orders")
    for number in range(30):
        place(site, number)
    site.erp.faults.append(Fault(status=503, match="Orders", times=None))
    site.run("orders")
    site.run("orders")
    assert len([one for one in site.erp.requests if "Orders" in one.target]) == 3
    site.erp.faults.clear()
    site.run("orders")
    assert (booked(site), site.workspace.cases()) == ({f"W{number}": 1 for number in range(30)}, [])


def test_waiting_events_are_not_read_again_while_the_target_is_away(many):
    def reads():
        return len([one for one in many.erp.requests if "/Items" in one.target])

    many.settings(erp=SIGNED, shop={"retries": 0})
    many.route(triggers=[ON_CHANGE])
    many.shop.faults.append(Fault(status=503, times=None))
    with listening(many, "items") as served:
        send(served, [event(code) for code in many.codes()[:400]])
        wait_until(lambda: "will be tried again" in served.log.read_text())
        before = reads(), len(many.shop.writes), stored_jobs(many)
        send(served, [event(code) for code in many.codes()[400:]])
        wait_until(lambda: len(many.shop.writes) > before[1] + 1)
        assert max(reads() - before[0], len(many.shop.writes) - before[1], stored_jobs(many) - before[2]) < 6
        many.shop.faults.clear()
        until_delivered(many)
    assert sorted(many.articles()) == many.codes()


def test_a_revoked_permission_is_one_cause_and_opens_no_more_cases(many):
    many.shop.faults.append(Fault(status=403, body={"error": "no longer allowed"}, times=None))
    assert "100 records for one cause" in (report := many.run()).reason
    assert "no longer allowed" in report.reason
    assert len(many.shop.writes) < 150
    cases = len(many.workspace.cases(limit=1000))
    assert (many.run().status, len(many.shop.writes) in PROBES) == ("failed", True)
    assert len(many.workspace.cases(limit=1000)) <= cases
    many.shop.faults.clear()
    many.run()
    assert (sorted(many.articles()), many.workspace.cases()) == (many.codes(), [])


def test_many_bad_records_of_one_kind_hold_the_good_ones_up_for_a_run_only(many):
    bad = set(many.codes()[:150])
    many.shop.reject = lambda _, article: f"{article['sku']} has no price" if article["sku"] in bad else None
    assert "100 records for one cause" in many.run().reason
    assert counts(many.run()) == {"clarification": 150, "succeeded": 550}
    assert set(many.articles()) == set(many.codes()) - bad


@pytest.mark.parametrize("source", [{}, {"change_filter": [when("UpdateDate", "since_last_run")]}])
def test_triggers_try_an_unchanged_case_less_and_less_often(site, monkeypatch, source):
    def tries_after(minutes):
        clock[0] += minutes * 60
        report = by_a_trigger(site)
        assert (report.jobs["clarification"], report.needs_attention) == (1, True)
        return site.written().count("A00002")

    clock, real = [0], time.time
    monkeypatch.setattr(time, "time", lambda: real() + clock[0])
    site.route(source=source)
    site.shop.reject = lambda _, article: "refused" if article["sku"] == "A00002" else None
    assert [tries_after(minutes) for minutes in (0, 0, 4, 2, 9, 2, 19)] == [1, 1, 0, 1, 0, 1, 0]
    site.erp.update("Items", "A00002", {"ItemName": "changed"})
    assert [tries_after(0), tries_after(0)] == [1, 0]
    site.route(source=source, rows=[{"to": "unit", "value": "box"}])
    assert [tries_after(0), tries_after(0), tries_after(361)] == [1, 0, 1]
    site.shop.reject = None
    site.run()  # as a person, who need not wait
    assert (site.articles()["A00002"]["name"], site.workspace.cases()) == ("changed", [])


def test_a_first_batch_of_records_that_always_fail_does_not_keep_the_others_back(site, monkeypatch):
    monkeypatch.setattr("waybill.tasks.fetch.dataset.BATCH_SIZE", 4)
    monkeypatch.setattr("waybill.engine.pipeline._MERGED_RECORDS", 4)
    site.settings(shop={"retries": 0, "concurrency": 1})
    site.run()
    changed = [code for code in site.codes() if code.startswith("A000")]
    for code in changed:
        site.erp.update("Items", code, {"ItemName": "new"})
    site.shop.faults.append(Fault(status=503, times=None))
    site.run()
    assert "still takes nothing" in site.run().reason
    site.shop.faults[:] = [Fault(status=403, match="A0000[1-8]", times=None)]
    assert "is back, but some records wait" in site.run().reason
    site.run()
    assert [code for code in changed if site.articles()[code]["name"] == "new"] == changed[8:]
    assert len(site.workspace.cases()) == 8


def test_probes_of_another_route_do_not_put_off_a_routes_events(site, monkeypatch):
    site.settings(erp=SIGNED)
    site.route(triggers=[ON_CHANGE])
    site.workspace.activate()
    site.workspace.resume("items")
    clock, real = [0], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + clock[0])
    with site.workspace.access.held("a service") as engine:
        engine.store.events.receive([Arrival("items", None, "Items", '"A00001"', "Updated")])
        worker, started = EventWorker(engine, "items", None), []
        for clock[0] in (0, 45, 90, 100):  # each time just after the other route was refused
            engine.store.outages.note("shop", "a shop", Outage(time.time() - 3600, time.time(), "HTTP 403"))
            started.append(bool(worker._due([], hasten=False)[1]))
    assert started == [False, False, True, False]
