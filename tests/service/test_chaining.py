"""`after` triggers."""

import time

from tests.service.serving import serving
from tests.site import wait_until
from waybill.sandbox import Fault


def follow(site, name, leader):
    site.route(name, step={"path": f"{name}/{{{{key}}}}"}, triggers=[{"type": "after", "route": leader}])


def runs(site, name):
    return [run.status for run in site.workspace.status(name).routes[0].recent_runs]


def test_a_chain_runs_as_far_as_its_routes_are_switched_on(site):
    follow(site, "second", "items")
    follow(site, "third", "second")
    follow(site, "paused", "items")
    with serving(site):
        site.workspace.resume("second")
        site.workspace.resume("third")
        items = site.workspace.route("items")
        items.run(dry_run=True)
        items.transfer("A00001")
        items.run()
        wait_until(lambda: runs(site, "third"))
        assert [runs(site, name) for name in ("second", "third", "paused")] == [["succeeded"]] * 2 + [[]]
    assert len(site.shop.records("third")) == 40


def test_a_follower_that_is_running_runs_once_more(site):
    follow(site, "second", "items")
    site.run()
    site.settings(shop={"concurrency": 1})
    with serving(site):
        site.workspace.resume("second")
        site.shop.delay = 1
        for _ in range(3):
            site.workspace.route("items").run()
        site.shop.delay = 0
        wait_until(
            lambda: len(runs(site, "second")) == 2 and not site.workspace.status("second").routes[0].running
        )
        assert runs(site, "second") == ["skipped", "succeeded"]


def test_a_start_that_a_stop_cuts_short_or_leaves_waiting_is_made_up_for(site):
    follow(site, "second", "items")
    follow(site, "third", "items")
    site.run()
    site.workspace.resume("second")
    site.shop.faults.append(slow := Fault(match="/second/", call=lambda: time.sleep(0.3), times=None))
    with serving(site):
        for _ in range(2):
            site.workspace.route("items").run()
        wait_until(lambda: slow.fired)
        site.workspace.resume("third")  # too late for those runs
    site.shop.faults.clear()
    assert len(site.shop.records("second")) < 40
    with serving(site):
        wait_until(lambda: runs(site, "second") == ["succeeded", "failed"])
        assert (len(site.shop.records("second")), runs(site, "third")) == (40, [])


def test_unknown_routes_and_circles_are_findings(site):
    follow(site, "a", "b")
    follow(site, "b", "a")
    follow(site, "c", "itmes")
    follow(site, "d", "d")
    circle, unknown, itself = [str(one) for one in site.workspace.validate() if one.severity == "error"]
    assert "for ever: a -> b -> a" in circle
    assert 'did you mean "items"' in unknown
    assert "d -> d" in itself
