"""A scheduled run that falls due while another scan of its route is going."""

import asyncio
import threading

from tests.operating.watching import later
from tests.site import wait_until, when
from waybill.engine.live import Progress
from waybill.operations.incidents import incidents
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault

SOURCE = {"on_exit": "deactivate", "change_filter": [when("UpdateDate", "since_last_run")]}
EVENT = [{"to": "event", "from": "EventType"}]
NIGHTLY = RunRequest("full", cleanup=True, automatic=True)


def beside_a_scan(site, requests, meanwhile):
    """The statuses of these runs, which fall due during an incremental one, after a record is deleted."""

    async def overlap(engine):
        first = engine.live.start("items", RunRequest("incremental", automatic=True))
        await asyncio.to_thread(wait_until, lambda: held.fired)
        runs = [engine.live.start("items", request) for request in requests]
        await asyncio.sleep(0.01)
        try:
            await meanwhile(engine, first, runs)
        finally:
            go_on.set()
        return [(await run.result()).report.status for run in (first, *runs)][1:]

    site.route(source=SOURCE, rows=EVENT)
    site.run()
    site.workspace.resume("items")
    site.erp.delete("Items", "A00001")
    go_on = threading.Event()
    site.erp.faults.append(held := Fault(method="GET", match="Items", call=lambda: go_on.wait(30)))
    return site.workspace.access.call(overlap)


def test_it_waits_if_it_does_more_and_then_runs_once(site):
    async def two_hours_pass(engine, first, _):
        with later(2):
            await first.progress(Progress(1, 2, False))
            assert incidents(engine) == []

    statuses = beside_a_scan(site, [RunRequest(automatic=True), NIGHTLY, NIGHTLY], two_hours_pass)
    assert site.articles()["A00001"]["event"] == "Delete"
    assert (statuses[0], sorted(statuses[1:])) == ("not_started", ["not_started", "succeeded"])


def test_it_gives_up_when_the_route_is_paused(site):
    async def pause(engine, _, runs):
        engine.store.switches.automate("items", False)
        await runs[0].result()

    assert beside_a_scan(site, [NIGHTLY], pause) == ["not_started"]
    assert site.articles()["A00001"]["event"] == "Create"
