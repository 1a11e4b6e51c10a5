"""What needs a person: `status --check` shows it, and it alerts once, and again when it is over."""

import shutil
import time

from tests.operating.generated import store_run
from tests.operating.watching import check, damage, later, watch
from tests.site import Site, counts, when
from waybill.console.health import health_of
from waybill.engine.live import Progress
from waybill.operations.alerts import raise_alerts
from waybill.operations.backup import backup
from waybill.operations.incidents import incidents
from waybill.operations.status import Overview
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault
from waybill.state.events import Arrival, FeedProblem
from waybill.state.rows import RunRow


def test_many_cases_are_one_incident_and_failing_again_is_none(site):
    def run_rejecting(*codes, hours_later):
        site.shop.reject = lambda _, article: "refused" if article["sku"] in codes else None
        site.run(force=True)
        return watch(site, hours_later=hours_later)

    assert "has 2 new cases" in run_rejecting("A00001", "A00002", hours_later=0)["open_cases"]
    assert run_rejecting("A00001", "A00002", hours_later=1) == {}
    assert "1 new case. A00003" in run_rejecting("A00002", "A00003", hours_later=2)["open_cases"]
    assert run_rejecting("A00001", "A00002", "A00003", hours_later=2) == {}  # too soon after the last
    assert "1 new case. A00001" in watch(site, hours_later=3)["open_cases"]
    assert check(site) == [("open_cases", "items")]
    assert (list(run_rejecting(hours_later=3)), check(site)) == (["open_cases over"], [])


def test_a_run_that_only_opened_cases_needs_nothing_once_they_are_dismissed(site):
    site.shop.reject = lambda *_: "refused"
    site.workspace.activate()
    assert site.workspace.route("items").transfer("A00001").status == "failed"
    site.workspace.route("items").dismiss()
    assert check(site) == []


def test_an_outage_shows_at_once_and_alerts_when_it_lasts(site):
    site.settings(erp={"retries": 0})
    site.route("other", step={"path": "other/{{key}}"})
    site.run()
    assert site.command("status", "--check").output == "Nothing needs attention.\n"
    site.erp.faults.append(Fault(status=503, times=None))
    site.run()
    assert (check(site), check(site, "other")) == ([("runs_failing", "items")], [])
    assert (site.command("status").exit_code, "503" in site.command("status").output) == (0, True)
    assert (watch(site), list(watch(site, hours_later=0.1))) == ({}, ["runs_failing"])
    site.workspace.pause("erp")  # on purpose, but nothing is over
    assert (check(site), watch(site)) == ([], {})
    site.workspace.resume("erp")
    site.erp.faults.clear()
    site.run()
    assert (check(site), list(watch(site))) == ([], ["runs_failing over"])


def test_a_scheduled_run_that_does_not_take_place(site):
    site.route(triggers=[{"type": "schedule", "every_minutes": 15}])
    site.run()
    assert check(site, hours_later=1) == []
    site.workspace.resume("items")
    assert (check(site, hours_later=0.2), check(site, hours_later=0.6)) == ([], [("run_overdue", "items")])


def test_events_that_nothing_delivers(site):
    site.workspace.activate()
    site.workspace.resume("items")
    with site.workspace.access.held("events") as engine:
        engine.store.events.receive([Arrival("items", "1", "Items", '"A00001"', "changed")])
    assert (check(site), check(site, hours_later=0.1)) == ([], [("events_stalled", "items")])
    damage(site, "events.duckdb")
    assert (check(site), len(site.workspace.status().routes)) == ([("events_damaged", "")], 1)


def test_a_copy_tells_of_that_and_of_nothing_else(site, tmp_path):
    site.shop.reject = lambda *_: "refused"
    site.run()
    copy = Site(site.box, shutil.copytree(site.folder, tmp_path / "copy"))
    assert (check(copy)[0], list(watch(copy))) == (("project_copied", ""), ["project_copied"])


def test_nothing_is_reported_as_over_because_its_route_is_damaged(site):
    site.shop.reject = lambda _, article: "refused" if article["sku"] == "A00001" else None
    site.run()
    assert list(watch(site)) == ["open_cases"]
    damage(site, "routes/items.duckdb")
    assert list(watch(site)) == ["route_damaged"]


def test_events_that_are_cut_off(site):
    site.workspace.activate()
    with site.workspace.access.held("a feed") as engine:
        engine.store.events.note_feeds([FeedProblem("erp", "subscription", "refused", time.time())])
    assert list(watch(site)) == ["events_cut_off"]


def test_a_blocked_connection_but_not_a_paused_one(site):
    site.erp.password = "changed"
    for _ in range(2):
        site.run()
        assert list(watch(site)) == ["connection_blocked"]
        site.workspace.pause("erp")
        assert list(watch(site)) == ["connection_blocked over"]
        site.workspace.resume("erp")


def test_a_suspended_cleanup_that_is_suspended_again_is_the_same(site):
    site.route(source={"on_exit": "deactivate", "filter": [when("ItemName", "not_equals", "gone")]})
    site.run()
    for code in site.codes()[:20]:
        site.erp.update("Items", code, {"ItemName": "gone"})
    site.run(cleanup=True)
    assert "20 of 40" in watch(site)["cleanup_suspended"]
    site.run(cleanup=True)
    assert watch(site) == {}


def test_events_and_messages_are_overdue_after_four_hours(site):
    site.route("other")
    site.workspace.activate()
    with site.workspace.access.held("events") as engine:
        engine.store.events.receive([Arrival("items", "1", "Items", '"A00001"', "changed")])
    assert (watch(site, hours_later=3), list(watch(site, hours_later=5))) == ({}, ["backlog_overdue"])
    with site.workspace.access.held("messages") as engine:
        engine.store.route("other").inbox.receive({"m1": "{}"})
    assert '"other" has a backlog of 1' in watch(site, hours_later=5)["backlog_overdue"]


def test_a_blocked_record_is_overdue_although_each_run_tries_it_again(site):
    site.settings(shop={"retries": 0})
    site.rest_route([{"ItemCode": "stuck", "ItemName": "x"}])
    site.shop.faults.append(Fault(method="PUT", match="stuck", status=503, times=None))
    for hours in (0, 5):
        site.shop.put("products", "fine", {"ItemCode": "fine", "ItemName": f"at {hours}"})
        with later(hours):
            assert counts(site.run()) == {"succeeded": 1, "blocked": 1}
    assert check(site, hours_later=5) == [("backlog_overdue", "items")]


def test_a_case_is_not_over_while_an_outage_blocks_its_retry(site):
    site.settings(shop={"retries": 0})
    site.rest_route([{"ItemCode": "A", "ItemName": "x"}])
    site.shop.reject = lambda *_: "refused"
    site.run()
    assert list(watch(site)) == ["open_cases"]
    site.shop.faults.append(Fault(method="PUT", status=503))
    assert (counts(site.run()), watch(site)) == ({"blocked": 1}, {})
    assert (counts(site.run()), watch(site)) == ({"clarification": 1}, {})
    site.workspace.route("items").dismiss()
    assert list(watch(site)) == ["open_cases over"]


def test_a_scheduled_kind_of_run_that_keeps_failing_is_not_made_up_for_by_others(site):
    def night(**fault):
        site.erp.faults[:] = [Fault(method="GET", match="/Items", **fault)] if fault else []
        assert (site.run(cleanup=True).status == "failed") == bool(fault)
        site.erp.faults.clear()
        assert site.run().type == "incremental"
        return check(site)

    nightly = {"type": "schedule", "daily": True, "at": "03:00", "run": "full", "cleanup": True}
    source = {"on_exit": "deactivate", "change_filter": [when("UpdateDate", "since_last_run")]}
    site.route(source=source, triggers=[nightly])
    assert night(status=400, times=None) == []  # the next one may get through
    assert night(status=400, times=None) == [("runs_failing", "items")]
    assert "The last 2 full runs" in watch(site, hours_later=1)["runs_failing"]
    assert night() == []


def test_the_console_shows_no_outage_once_a_run_of_another_type_has_got_through(site):
    def shown():
        report = site.workspace.status()
        health = health_of(Overview(list(report.routes), report.incidents))
        return [one.connection for one in health.outages], [one.kind for one in health.incidents]

    site.route(triggers=[{"type": "schedule", "daily": True, "at": "03:00", "run": "full"}])
    site.workspace.activate()
    with site.workspace.access.held("two nights") as engine:
        for night in (time.time() - 2, time.time() - 1):
            run = RunRow(0, "full", 1, night, "failed", night, {}, '"erp" cannot be reached: no answer')
            engine.store.route("items").start_run(run)
    assert shown() == (["erp"], [])
    site.workspace.route("items").transfer("A00001")
    assert shown() == ([], ["runs_failing"])


def test_a_run_that_breaks_off_has_failed_although_it_opened_a_case(site):
    site.workspace.activate()
    with site.workspace.access.held("a run") as engine:
        run = RunRow(0, "full", 1, 1, "failed", 2, {"clarification": 1}, "page 2 cannot be read")
        engine.store.route("items").start_run(run)
    assert check(site) == [("runs_failing", "items")]


def test_a_reconcile_that_cannot_begin(site):
    site.workspace.activate()
    site.write(".env", f"ERP_PASSWORD={site.erp.password}\n")
    assert site.command("reconcile", "items").exit_code == 2
    assert check(site) == [("reconcile_failed", "items")]


def test_no_success_counts_from_the_first_failed_or_missed_run(site):
    site.settings(shop={"retries": 0}, alerts={"no_success_hours": 2, "patience_minutes": 1440})
    site.run()
    site.workspace.resume("items")
    assert watch(site, hours_later=100) == {}  # nothing was due
    site.shop.faults.append(Fault(status=503, times=None))
    site.run(force=True)
    assert (watch(site, hours_later=1), list(watch(site, hours_later=3))) == ({}, ["no_success"])
    site.shop.faults.clear()
    site.route(triggers=[{"type": "schedule", "cron": "*/15 * * * *"}])
    site.run()
    assert [list(watch(site, hours_later=hours)) for hours in (1, 3)] == [["no_success over"], ["no_success"]]


def test_damage_deep_in_a_file_is_known_from_its_first_read_until_the_file_is_sound(site):
    site.workspace.activate()
    with site.workspace.access.held("history") as engine:
        store_run(engine.store.route("items"), list(map(str, range(200))), time.time(), size=10_000)
    file = site.folder / ".waybill/routes/items.duckdb"
    with site.workspace.access.held("a first look") as engine:
        assert raise_alerts(engine) == []
    sound = file.read_bytes()
    file.write_bytes(sound[: len(sound) // 2] + b"x" * 100 + sound[len(sound) // 2 + 100 :])
    with site.workspace.access.held("a backup") as engine:
        assert list(backup(engine).left_out) == ["routes/items.duckdb"]
        assert [alert.kind for alert in raise_alerts(engine)] == ["route_damaged"]
    assert (watch(site), check(site)) == ({}, [("route_damaged", "items")])
    file.write_bytes(sound)
    assert list(watch(site)) == ["route_damaged over"]


def test_a_run_that_does_not_advance(site):
    async def look_at_a_run(engine):
        run = engine.live.start("items", RunRequest("full"))
        with later(0.9):
            await run.progress(Progress(1, 2, False))
        kinds = []
        for hours in (1.5, 2):
            with later(hours):
                kinds.append([one.kind for one in incidents(engine)])
        await engine.live.stop()
        return kinds

    site.workspace.activate()
    assert site.workspace.access.call(look_at_a_run) == [[], ["run_stalled"]]


def test_a_notification_is_named_by_block_type_and_name(site):
    site.settings(alerts={"notify": ["slack-webhook/operations", "operations"]})
    (finding,) = site.workspace.validate()
    assert "not a Prefect block" in str(finding)
