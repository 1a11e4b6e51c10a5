"""What Prefect shows and what its controls do, against what the target holds."""

import re
import signal
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from tests.events.hooking import event, rename, send
from tests.flows.prefect_api import eventually, moment, slow
from tests.flows.projects import CHANGES, OFTEN, SELDOM
from tests.flows.ui import PATIENCE
from waybill.operations.runs import start_run
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault

MARKUP = "<img src=x onerror=alert(1)> ![x](http://127.0.0.1:1/x.png) | **bold**"
STAGES = ["fetch", "filter", "map article", "write article"]


def stopped(project, route):
    """What the target holds once nothing runs, which must be a part only."""
    eventually(lambda: not project.status(route).running)
    assert 0 < project.in_target(route) < 40
    return project.in_target(route)


def assert_true_counts(project, run_id, written):
    api = project.api
    assert f"{written} succeeded" in api.summary(run_id)
    assert api.progress(run_id) == (written * 2.5, f"{written} of 40 jobs done")
    write = api.tasks(run_id)["write article"]
    assert (write["state_type"] != "COMPLETED", f"{written} succeeded" in write["state"]["message"]) == (
        True,
        True,
    )


def next_hour(project, route):
    return project.status(route).next_execution.hour


def test_a_custom_run_keeps_its_name_and_does_as_the_command_does(project, ui):
    api, page, site = project.api, ui.page, project.site
    site.workspace.route("items").run()
    site.shop.requests.clear()
    ui.open_deployment("items", "/run")
    page.get_by_label("Run Name").fill("Resend all")
    page.get_by_role("switch", name=re.compile("^force")).click()
    ui.shows("Send unchanged records too", "form")
    page.get_by_role("button", name="Submit").click()
    (run,) = eventually(lambda: [run for run in api.runs("items") if run["name"] == "Resend all"])
    assert (run["state"]["message"], len(site.shop.writes)) == ("40 jobs succeeded", 40)
    assert (api.progress(run["id"])[0], sorted(api.tasks(run["id"]))) == (100, STAGES)
    ui.open_run(run["id"], "Task Runs")
    ui.shows("write article", "completed")
    nodes = dict(api(f"/flow_runs/{run['id']}/graph-v2", method="GET")["nodes"])
    assert sorted(node["label"] for node in nodes.values()) == STAGES
    assert project.status("items").recent_runs[0].started_by == "Prefect"

    cleanup = api.ended(api.start("items", parameters={"cleanup": True}))
    assert (cleanup["state_type"], "Cleanup run" in api.summary(cleanup["id"])) == ("COMPLETED", True)
    wrong = api.ended(api.start("items", parameters={"cleanup": True, "run": "incremental"}))
    assert wrong["state"]["message"] == "only a full run sees every record, so only it can clean up"
    everything = str([run, api.logs(run["id"]), api.logs(wrong["id"]), api.summary(run["id"])])
    assert not any(text in everything for text in ("Traceback", site.erp.password, site.shop.token))


def test_a_cancelled_run_shows_how_far_it_came(project, ui):
    project.slow_down()
    ui.open_deployment("cancelled")
    ui.page.get_by_role("button", name="Run", exact=True).click()
    ui.page.get_by_role("menuitem", name="Quick run").click()
    eventually(lambda: project.in_target("cancelled"))
    (run,) = project.api.runs("cancelled", "RUNNING")
    assert project.site.json("run", "cancelled")[1]["status"] == "not_started"
    ui.open_run(run["id"])
    ui.shows("fetch: 40 records", "running")
    ui.choose("Cancel")
    assert project.api.ended(run["id"])["state_name"] == "Cancelled"
    written = stopped(project, "cancelled")
    assert_true_counts(project, run["id"], written)
    ui.open_run(run["id"], "Artifacts")
    ui.shows(f"{written} of 40 jobs done", "cancelled")
    overlap, ours = project.status("cancelled").recent_runs
    assert (ours.status, ours.cancelled_by, ours.flow_run_id) == ("cancelled", "Prefect", run["id"])
    assert project.api.run(overlap.flow_run_id)["state_name"] == "Not started"


def test_a_paused_run_writes_nothing_until_it_is_resumed(project, ui):
    api = project.api
    project.route("paused", triggers=[OFTEN | {"run": "full"}])
    project.site.workspace.resume("paused")
    eventually(lambda: not api.deployment("paused")["paused"])
    run_id = project.start_slowly("paused")
    ui.open_run(run_id)
    ui.choose("Pause")
    written = stopped(project, "paused")
    assert_true_counts(project, run_id, written)
    project.speed_up()
    api.fill_in("paused", 2024, 2024)  # nor does a schedule take its place
    ui.open_run(run_id)
    ui.shows("Suspended", "paused")
    api.ended(api.start("early", parameters={"keys": ["A00001"]}))
    assert (project.in_target("paused"), api.run(run_id)["state_type"]) == (written, "PAUSED")
    project.site.workspace.pause("paused")
    eventually(lambda: api.deployment("paused")["paused"])
    ui.choose("Resume")
    assert api.ended(run_id)["state"]["message"] == f"40 jobs: {40 - written} succeeded, {written} skipped"
    assert project.in_target("paused") == 40


@slow
def test_a_pause_ends_by_itself_as_its_dialog_says(project):
    project.route("timeout")
    eventually(lambda: project.api.deployment("timeout"))
    run_id, until = project.start_slowly("timeout"), datetime.now(UTC) + timedelta(seconds=20)
    details = {"pause_timeout": until.isoformat(), "pause_reschedule": True}
    project.api.set_state(run_id, "PAUSED", name="Suspended", state_details=details)
    stopped(project, "timeout")
    project.speed_up()
    assert (project.api.ended(run_id)["state_name"], project.in_target("timeout")) == ("Completed", 40)


def test_deleting_a_run_stops_it(project, ui):
    run_id = project.start_slowly("deleted")
    ui.open_run(run_id)
    ui.choose("Delete")
    stopped(project, "deleted")
    assert project.status("deleted").recent_runs[0].cancelled_by == "a deletion in Prefect"


def test_rejected_records_are_red_with_causes_and_a_retry_runs_though_the_route_is_paused(project, ui):
    api, site = project.api, project.site
    project.route("rejected", triggers=[OFTEN | {"run": "full"}], source={"label": "{{ItemCode}} the item"})
    site.workspace.resume("rejected")
    eventually(lambda: not api.deployment("rejected")["paused"])
    refusals = {f"A{number:05}": "no such tax" for number in range(1, 13)} | {"A00020": MARKUP}
    site.shop.reject = lambda _, article: refusals.get(article["sku"])
    api.fill_in("rejected", 2024, 2024)
    (run,) = eventually(lambda: api.runs("rejected"))
    assert (run["name"], run["state_type"], run["state_name"]) == (
        "rejected full",
        "FAILED",
        "Partially succeeded",
    )
    tasks = api.tasks(run["id"])
    assert [tasks[name]["state_type"] for name in STAGES] == ["COMPLETED"] * 3 + ["FAILED"]
    assert tasks["write article"]["state"]["message"] == "40 jobs: 13 awaiting clarification, 27 succeeded"
    assert (project.in_target("rejected"), "Traceback" in str(api.logs(run["id"]))) == (27, False)
    ui.open_run(run["id"])
    ui.shows("12 records, such as", "rejected")

    ui.open(f"artifacts/artifact/{api.artifacts(run['id'], 'markdown')[0]['id']}")
    ui.shows(MARKUP, "summary")
    expect(ui.page.get_by_role("link", name="x.png")).to_have_count(0)
    row = ui.page.get_by_role("row").filter(has_text="no such tax")
    expect(row).to_contain_text(re.compile(r"A000\d\d the item.*and 9 more"))
    with httpx.Client(base_url=project.service.url, trust_env=False, follow_redirects=True) as console:
        console.post(
            "/console/sign-in", data={"token": project.service.token}, headers={"origin": project.service.url}
        )
        links = re.findall(r"\]\((http\S+/console/\S+?)\)", api.artifacts(run["id"], "markdown")[0]["data"])
        assert len(links) == 8 and all(
            "the item" in console.get(link).raise_for_status().text for link in links[:-1]
        )
        cases = console.get(row.get_by_role("link", name="12", exact=True).get_attribute("href")).text
        assert ("A00005 the item" in cases, "A00020" in cases) == (True, False)

    site.workspace.pause("rejected")
    refusals.clear()
    ui.open_run(run["id"])
    ui.choose("Retry")
    eventually(lambda: api.run(run["id"])["state_type"] == "COMPLETED")
    assert (project.in_target("rejected"), project.status("rejected").open_cases) == (40, 0)
    assert (
        api.tasks(run["id"], 8)["write article (try 2)"]["state"]["message"]
        == "40 jobs: 13 succeeded, 27 skipped"
    )


def test_the_switches_of_schedules_are_honoured_and_all_off_is_a_pause(project, ui):
    api, page, workspace = project.api, ui.page, project.site.workspace
    assert (api.deployment("items")["paused"], api.deployment("items")["status"]) == (True, "NOT_READY")
    ui.open_deployment("items")
    ui.shows("waybill.flows.deployed.items", "deployment-paused")
    page.get_by_role("switch", name="Pause or resume").click()
    eventually(lambda: project.status("items").automation == "active")
    eventually(lambda: api.deployment("items")["status"] == "READY")
    assert next_hour(project, "items") == 3

    often, seldom = (page.get_by_role("switch", name=re.compile(f"toggle.*0{hour}:00")) for hour in (3, 4))
    often.click()
    eventually(lambda: next_hour(project, "items") == 4)
    assert project.status("items").automation == "active"
    assert (
        'Off in Prefect: the incremental run at "0 3 29 2 *"'
        in project.site.command("status", "items").output
    )
    seldom.click()
    eventually(lambda: project.status("items").automation == "paused")
    seldom.click()
    eventually(lambda: project.status("items").automation == "active")
    seldom.click()
    eventually(lambda: project.status("items").automation == "paused")
    workspace.resume("items")
    eventually(lambda: api.schedules("items")["full"]["active"])
    page.reload()
    expect(seldom).to_be_checked(timeout=PATIENCE)
    expect(often).not_to_be_checked()
    page.get_by_role("tab", name="Description").click()
    ui.shows("Full run with cleanup", "deployment")
    workspace.pause("items")
    eventually(lambda: api.deployment("items")["paused"])


def test_what_a_person_has_set_outlasts_activations_and_a_connections_pause(project):
    api, workspace = project.api, project.site.workspace

    def crons():
        return {one["schedule"]["cron"][2]: one["active"] for one in api.deployment("new.route")["schedules"]}

    def change(title, *triggers):
        version = api.deployment("new.route").get("version")
        project.route("new.route", name=title, source=CHANGES, triggers=list(triggers))
        return eventually(
            lambda: (now := api.deployment("new.route")).get("version") not in (None, version) and now
        )

    added = change("50% of A/B: {{ x }}", OFTEN, SELDOM)
    assert (added["paused"], next(iter(added["parameter_openapi_schema"]["properties"]))) == (True, "run")
    workspace.resume("new.route")
    api.change_schedule(api.schedules("new.route")["incremental"], active=False)
    api(f"/deployments/{added['id']}", {"tags": ["mine"], "parameters": {"force": True}}, "PATCH")
    api(f"/deployments/{added['id']}/schedules", [{"schedule": {"cron": "0 1 29 2 *", "timezone": "UTC"}}])
    eventually(lambda: next_hour(project, "new.route") == 2)  # in Berlin

    workspace.pause("shop")
    extra = {"type": "schedule", "cron": "0 6 29 2 *", "run": "reconcile", "repair": True}
    change("50% of A/B: {{ x }}", OFTEN | {"cron": "0 5 29 2 *"}, SELDOM, extra)
    workspace.resume("shop")
    wanted = {"1": True, "4": True, "5": False, "6": True}
    eventually(lambda: crons() == wanted)
    assert api.deployment("new.route")["id"] == added["id"]
    change("Another name", OFTEN | {"cron": "0 5 29 2 *"}, SELDOM, extra)
    eventually(lambda: len(api("/deployments/filter", api._of("new.route"))) == 1)
    moved = api.deployment("new.route")
    assert (crons(), moved["tags"], moved["parameters"], moved["paused"]) == (
        wanted,
        ["mine"],
        {"force": True},
        False,
    )

    api(f"/deployments/{moved['id']}", method="DELETE")
    eventually(lambda: project.status("new.route").pause_reason == "its deployment was deleted in Prefect")
    assert eventually(lambda: api.deployment("new.route"))["paused"]
    (project.site.folder / "routes/new.route.yaml").unlink()
    workspace.activate()
    eventually(lambda: not api.deployment("new.route"))


def test_missed_runs_become_the_most_thorough_one_beside_a_reconcile_and_obey_the_switch(project):
    api, reconcile = project.api, OFTEN | {"run": "reconcile", "repair": True}
    project.route("timed", source=CHANGES, triggers=[OFTEN, SELDOM, reconcile])
    eventually(lambda: api.deployment("timed"))

    def outcomes():
        return Counter(run["name"] if run["run_count"] else run["state_name"] for run in api.runs("timed"))

    api.fill_in("timed", 2012, 2012)
    eventually(lambda: outcomes().total() == 3)
    assert (outcomes(), project.in_target("timed")) == ({"Superseded": 1, "Paused": 2}, 0)
    project.site.workspace.resume("timed")
    api.fill_in("timed", 2020, 2024)
    eventually(lambda: outcomes().total() == 9)
    assert outcomes() == {"Superseded": 5, "Paused": 2, "timed full": 1, "timed reconcile": 1}
    project.site.workspace.pause("timed")

    project.site.shop.put("timed", "A00002", {"sku": "A00002", "name": "edited"})
    run = api.ended(api.start("timed", parameters={"run": "reconcile"}))
    assert (run["state_type"], 'name is "edited"' in api.summary(run["id"])) == ("FAILED", True)
    assert api.ended(api.start("timed", parameters={"repair": True}))["state_type"] == "COMPLETED"
    assert project.site.shop.records("timed")["A00002"]["name"] != "edited"


def test_an_outage_fails_the_write_and_is_not_counted_as_done(project):
    project.site.shop.faults.append(Fault(match="outage", status=503, skip=6, times=None))
    run = project.api.ended(project.api.start("outage"))
    assert (run["state_type"], project.in_target("outage")) == ("FAILED", 6)
    assert_true_counts(project, run["id"], 6)
    project.site.shop.faults.clear()
    eventually(lambda: project.site.workspace.route("outage").run().status == "succeeded")


def test_a_commands_run_is_shown_while_it_runs_with_true_times_and_ctrl_c_cancels_it(project):
    api, site = project.api, project.site
    project.slow_down()
    command = site.spawn("run", "command", "--force")
    (run,) = eventually(lambda: api.runs("command", "RUNNING"))
    eventually(lambda: project.in_target("command") >= 6)
    command.send_signal(signal.SIGINT)
    command.communicate(timeout=60)
    run, (ours,) = api.ended(run["id"]), project.status("command").recent_runs
    assert (run["name"], run["state_name"], ours.flow_run_id) == ("command full", "Cancelled", run["id"])
    assert run["parameters"] == {"run": "full", "force": True}
    assert_true_counts(project, run["id"], stopped(project, "command"))
    assert_true_times(api, run, ours)


def assert_true_times(api, run, ours):
    """A flow run has the server's times, so on a busy machine it says the true ones in words."""
    began, write = ours.started_at.timestamp(), api.tasks(run["id"])["write article"]
    assert began <= moment(write["start_time"]) < moment(write["end_time"]) <= began + ours.seconds + 0.01
    assert write["total_run_time"] >= 1
    shown = moment(run["start_time"]) - began, run["total_run_time"] - ours.seconds
    assert max(map(abs, shown)) < 4 or "entered-late" in run["tags"]
    assert "has started" in api.logs(run["id"])[0]["message"]


def test_an_events_run_has_true_times_and_a_burst_is_one_flow_run(project):
    api, site = project.api, project.site
    site.workspace.resume("events")
    site.shop.delay = 1
    send(project.service, event("A00001"))
    (run,) = eventually(lambda: api.runs("events"))
    assert (run["name"], run["parameters"]) == ("events event", {"run": "event", "keys": ["A00001"]})
    assert_true_times(api, run, project.status("events").recent_runs[0])

    site.shop.delay = 0
    rename(site, "A00001", "renamed")
    api.set_state(run["id"], "SCHEDULED", name="AwaitingRetry")
    eventually(lambda: site.shop.records("events")["A00001"]["name"] == "renamed")
    site.shop.delay, codes = 2, site.codes()[10:13]
    for code in codes:
        site.workspace.access.call(start_run, "events", RunRequest("event", keys=(code,)))
    (burst,) = eventually(lambda: [one for one in api.runs("events") if one["id"] != run["id"]])
    assert (burst["name"], burst["parameters"]["keys"]) == ("events event (3 runs)", codes)
    assert api.tasks(burst["id"])["write article"]["state"]["message"] == "3 jobs succeeded"
    assert {one.flow_run_id for one in project.status("events").recent_runs[:3]} == {burst["id"]}
    site.workspace.pause("events")


@pytest.mark.parametrize("end", [pytest.param("stop", marks=slow), "kill"])
def test_a_run_that_the_services_end_cuts_short_is_crashed_with_true_counts(project, end):
    api, route = project.api, {"stop": "stopped", "kill": "killed"}[end]
    run_id = project.start_slowly(route)
    eventually(lambda: project.in_target(route) >= 8)  # so that the first ones are stored as sent
    processes = project.service.children()
    getattr(project.service, end)()
    eventually(lambda: not any(one.is_running() and one.status() != "zombie" for one in processes))
    cut = project.in_target(route)
    project.speed_up()
    if project.api.project != "first":  # whose server has ended with it
        assert api.run(run_id)["state_type"] == "CRASHED"
    alone = project.site.workspace.route(route).transfer("A00001")
    time.sleep(3)  # or it would not count as late
    project.service.start()
    written = project.status(route).recent_runs[1].jobs["succeeded"]
    eventually(lambda: f"{written} succeeded" in str(api.run(run_id)["state"]))
    assert api.run(run_id)["state_type"] == "CRASHED"
    assert 0 < written <= cut and api.tasks(run_id)["write article"]["state_type"] != "COMPLETED"
    if end == "stop":  # after a kill, the target may hold writes that were not yet stored as sent
        assert_true_counts(project, run_id, cut)
    assert f"{written} succeeded" in api.summary(run_id)

    # A command's run that was made while no service ran is entered now.
    late = api.ended(eventually(lambda: project.status(route).recent_runs[0].flow_run_id))
    assert (late["state_name"], f"{alone.started_at:%M:%S}" in late["state"]["message"]) == (
        "Completed",
        True,
    )
    assert (api.ended(api.start(route))["state_name"], project.in_target(route)) == ("Completed", 40)
