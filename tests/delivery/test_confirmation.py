"""A write counts only once the target has confirmed it."""

import time

import pytest

from tests.delivery.orders import QUEUE, booked, import_orders, order_step, place
from tests.delivery.situations import (
    MAINTENANCE,
    NEW_ORDER,
    ONE_ITEM,
    QUICK,
    SALES,
    open_cases,
    sell,
)
from tests.site import ROWS, counts, wait_until, when
from waybill.sandbox import Fault

STORED = [when("result", "equals", "stored")]


@pytest.fixture
def site(site):
    site.settings(erp=QUICK, shop=QUICK)
    return site


@pytest.mark.parametrize("status", [200, 202])
def test_a_maintenance_page_confirms_no_article(site, status):
    site.shop.faults.append(Fault(method="PUT", status=status, body=MAINTENANCE, times=None))
    report = site.run()
    assert (report.needs_attention, report.jobs["succeeded"]) == (True, 0)
    site.shop.faults.clear()
    site.run()
    assert (sorted(site.articles()), open_cases(site)) == (site.codes(), {})


@pytest.mark.parametrize("stored", [False, True])
def test_a_maintenance_page_leaves_the_outcome_of_a_message_unknown(site, stored):
    step = {"id": "booking", "path": "bookings", "mappings": [{"to": "number", "from": "number"}]}
    site.write("routes/orders.yaml", {"source": QUEUE, "target": "shop", "steps": [step]})
    place(site, 1)
    site.shop.faults.append(Fault(method="POST", match="bookings", body=MAINTENANCE, after_commit=stored))
    assert counts(site.run("orders")) == {"clarification": 1}
    assert "down for maintenance" in site.command("cases", "show", "orders", "W1").output

    route = site.workspace.route("orders")
    route.retry("W1")
    assert len(site.shop.records("bookings")) == stored
    route.resolve("W1", how="there" if stored else "not_there")
    assert (len(site.shop.records("bookings")), open_cases(site)) == (1, {})


@pytest.mark.parametrize(
    "answer", [{"errors": [{"message": "Too many calls"}]}, {"ok": False, "error": "Too many calls"}]
)
def test_an_error_inside_a_200_opens_a_case_with_its_text(site, answer):
    site.route(source=ONE_ITEM)
    site.shop.faults.append(Fault(method="PUT", status=200, body=answer))
    assert counts(site.run()) == {"clarification": 1}
    assert "Too many calls" in site.workspace.cases()[0].reason
    site.run()
    assert (list(site.articles()), open_cases(site)) == (["A00001"], {})


@pytest.mark.parametrize("stored", [False, True])
def test_find_decides_after_an_answer_without_the_key(site, stored):
    import_orders(site, order_step(), source=SALES)
    sell(site, "W1")
    site.erp.faults.append(Fault(**NEW_ORDER, status=201, body={}, after_commit=stored))
    site.run("orders")
    site.run("orders")
    assert (booked(site), open_cases(site)) == ({"W1": 1}, {})
    assert site.workspace.history(key=str(site.erp.records("Orders")[0]["DocEntry"]))[0].key == "W1"


def test_without_find_the_case_stays_after_an_answer_without_the_key(site):
    import_orders(site, order_step(find=False), source=SALES)
    sell(site, "W1")
    site.erp.faults.append(Fault(**NEW_ORDER, status=201, body={}))
    site.run("orders")
    site.run("orders")
    assert (booked(site), open_cases(site)) == ({}, {"W1": "clarification"})
    site.workspace.route("orders").resolve("W1", how="not_there")
    assert (booked(site), open_cases(site)) == ({"W1": 1}, {})


@pytest.mark.parametrize("on", ["step", "connection"])
def test_success_names_what_the_answer_must_say(site, on):
    site.settings(shop=QUICK | ({"success": STORED} if on == "connection" else {}))
    site.route(source=ONE_ITEM, step={"success": STORED} if on == "step" else {})
    site.shop.faults += [
        Fault(method="PUT", body={"result": "ignored"}),
        Fault(method="PUT", body={"result": "stored", "errors": ["no picture"]}, after_commit=True),
    ]
    assert (counts(site.run()), site.articles()) == ({"clarification": 1}, {})
    assert "ignored" in site.workspace.cases()[0].reason
    assert (counts(site.run()), list(site.articles())) == ({"succeeded": 1}, ["A00001"])
    assert counts(site.run()) == {"skipped": 1}


def test_a_step_of_the_clock_does_not_shorten_the_settle_time(site, monkeypatch):
    def step_the_clock():
        monkeypatch.setattr(time, "time", lambda real=time.time: real() + 120)

    site.settings(erp={"retries": 0, "settle": 1})
    import_orders(site, order_step())
    place(site, 1)
    site.erp.faults += [
        Fault(**NEW_ORDER, status=504, commit_after=0.6),
        look_after_the_lost_answer := Fault(match=r"/Orders\?", skip=1, call=step_the_clock),
    ]
    site.run("orders")
    wait_until(lambda: not site.erp.late_commits)
    assert (look_after_the_lost_answer.fired, booked(site)) == (1, {"W1": 1})


def test_the_time_limit_bounds_all_steps_of_a_record_together(site):
    names = ["articles", "prices", "stock"]
    steps = [{"id": name, "path": name + "/{{key}}", "mappings": ROWS} for name in names]
    site.route(source=ONE_ITEM, steps=steps, time_limit=0.6)
    site.shop.delay = 0.35
    assert (site.run().needs_attention, site.shop.records("stock")) == (True, {})
    site.shop.delay = 0
    assert counts(site.run()) == {"succeeded": 1}
    assert [list(site.shop.records(name)) for name in names] == [["A00001"]] * 3


def test_waiting_for_other_records_does_not_count_against_the_time_limit(site):
    site.settings(shop={"concurrency": 1})
    site.route(time_limit=0.6)
    site.shop.delay = 0.02
    assert counts(site.run()) == {"succeeded": 40}
