"""Real processes, killed or stopped half-way."""

import json
import signal
from collections import Counter

import pytest

from tests.site import Site, counts, wait_until
from waybill.sandbox import Sandbox

POST = {
    "path": "articles",
    "mappings": [{"to": "sku", "from": "ItemCode"}],
    "key": {"source": "response", "path": "$.id"},
}


def interrupt(site, how, after, *arguments):
    site.workspace.activate()
    site.shop.requests.clear()
    site.shop.delay = 0.01
    process = site.spawn("run", "items", *arguments)
    wait_until(lambda: len(site.shop.writes) >= after)
    process.send_signal(how)
    output = process.communicate(timeout=30)
    site.shop.delay = 0
    return process.returncode, output


def test_after_a_kill_the_next_run_repairs_whatever_may_have_arrived(large_site):
    site = large_site
    site.settings(shop={"settle": 0.1})
    site.run()
    before = site.articles()
    for code in before:
        site.erp.update("Items", code, {"ItemName": "wrong"})
    interrupt(site, signal.SIGKILL, 100)
    for code, article in before.items():
        site.erp.update("Items", code, {"ItemName": article["name"]})
    assert site.run().status == "succeeded"
    assert site.articles() == before
    killed = site.workspace.status("items").routes[0].recent_runs[1]
    assert (killed.status, killed.reason) == ("failed", "the process ended before the run did")


def test_kills_never_create_a_record_twice_and_each_missing_one_has_a_case(large_site):
    site = large_site
    site.route(step=POST)
    for after in (30, 200, 110):
        interrupt(site, signal.SIGKILL, after)
    report = site.run()
    created = Counter(article["sku"] for article in site.articles().values())
    assert max(created.values()) == 1
    cases = {job.key for job in site.workspace.history(run=report.id, status=["clarification"])}
    assert set(site.codes()) - set(created) <= cases
    assert len(cases) <= 3 * 8  # what was in flight, and no more


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_waits_for_its_answers_and_leaves_no_case(tmp_path, how):
    with Sandbox(items=600) as box:  # more than one batch
        site = Site(box, tmp_path / "project")
        site.route(step=POST)
        exit_code, (_, errors) = interrupt(site, how, 50)
        assert (exit_code, "Traceback" in errors) == (1, False)
        sent = len(site.articles())
        assert counts(site.run()) == {"succeeded": 600 - sent, "skipped": sent}
        assert len(site.articles()) == 600


def test_a_second_process_waits_or_says_who_holds_the_state(site, monkeypatch):
    site.settings(shop={"concurrency": 1})
    site.shop.delay = 0.06
    site.workspace.activate()
    first = site.spawn("run", "items", "--json")
    wait_until(lambda: site.shop.writes)
    monkeypatch.setenv("WAYBILL_LOCK_WAIT", "0")
    refused = site.command("run", "items")
    assert refused.exit_code == 1
    assert f"held by a run of items (process {first.pid}" in refused.stderr
    monkeypatch.delenv("WAYBILL_LOCK_WAIT")
    assert site.json("run", "items")[1]["jobs"]["skipped"] == 40
    assert json.loads(first.communicate()[0])["jobs"]["succeeded"] == 40
