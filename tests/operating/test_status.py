"""`status` tells where a route stands."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.operating.generated import DAY, store_run
from waybill import ConfigError
from waybill.state.events import Arrival, Setback

EVENT = {"type": "event", "operations": ["changed"]}


def status_of(site, route="items"):
    return site.workspace.status(route).routes[0]


def test_a_route_with_a_schedule_and_a_case(site):
    site.route(triggers=[{"type": "schedule", "cron": "*/15 * * * *"}])
    site.shop.reject = lambda _, article: "no such category" if article["sku"] == "A00003" else None
    site.run()
    exit_code, report = site.json("status")
    (route,) = report["routes"]
    assert (exit_code, route["direction"], route["type"], route["object"]) == (
        0,
        "export",
        "processing",
        "Items",
    )
    figures = route["figures"]["last_24_hours"]
    assert (figures["operations"], figures["error_rate"], route["open_cases"]) == (40, 2.5, 1)
    execution = datetime.fromisoformat(route["next_execution"])
    assert (execution.minute % 15, execution <= datetime.now(UTC) + timedelta(minutes=15)) == (0, True)
    text = site.command("status", "items").output
    assert f":00 {execution.astimezone():%Z}\n" in text
    for part in ["Next execution: would be", "no such category", "2.5%", "95% within", "partially succeeded"]:
        assert part in text
    site.workspace.resume("items")
    assert "would be" not in site.command("status", "items").output
    assert "active" in site.command("status").output.splitlines()[2]


@pytest.mark.parametrize(
    ("triggers", "reason"), [([], "runs only manually"), ([EVENT], "is triggered by an event")]
)
def test_the_reason_for_no_next_execution(site, triggers, reason):
    site.route(triggers=triggers)
    site.workspace.activate()
    assert status_of(site).no_execution_reason == "No automatic execution"
    site.workspace.resume("items")
    text = site.command("status", "items").output
    assert (reason in text, "No jobs in the last 24 hours." in text) == (True, True)


def test_key_figures_compare_two_days_and_leave_out_older_ones(site):
    site.workspace.activate()
    now, keys = time.time(), [f"K{number}" for number in range(100)]
    with site.workspace.access.held("history") as engine:
        state = engine.store.route("items")
        store_run(state, keys, now - 3 * DAY)
        store_run(state, keys[:19], now - 1.5 * DAY, seconds=float)
        store_run(state, keys, now - 3600, seconds=float, failing=keys[:4])
    site.workspace.route("items").dismiss("K0")
    figures = status_of(site).figures
    assert list(vars(figures.last_24_hours).values()) == [100, 4, 95, False, 100]
    assert list(vars(figures.previous_24_hours).values()) == [19, 0, 19, True, 19]


def test_waiting_events_with_their_age_and_reason(site, monkeypatch):
    site.route(triggers=[EVENT])
    site.workspace.activate()
    with site.workspace.access.held("events") as engine:
        engine.store.events.receive([Arrival("items", "1", "Items", '"A00001"', "changed")])
    events = status_of(site).incoming_events
    assert (events.count, events.reason, events.overdue) == (1, None, False)
    site.workspace.resume("items")
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 5 * 3600)
    assert (
        "1 waiting, the oldest for 5 h; overdue; processing stalled" in site.command("status", "items").output
    )
    with site.workspace.access.held("events") as engine:
        (event,) = engine.store.events.due("items", 1, retries=False)
        engine.store.events.settle([], [Setback(event, time.time() + 60, "no answer")])
    assert status_of(site).incoming_events.reason == "retrying"
    site.workspace.pause("shop")
    assert status_of(site).incoming_events.reason == "connection_paused"


@pytest.mark.parametrize("limit", [-1, 0, 2**64])
def test_a_limit_out_of_range_is_refused(site, limit):
    site.run()
    for ask in (site.workspace.history, site.workspace.cases):
        with pytest.raises(ConfigError, match="the limit must be"):
            ask(limit=limit)
