"""`waybill serve` with its own Prefect server. The tests share one service, each with routes of its own."""

import re
import socket
from collections import Counter

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from tests.flows.prefect_api import PrefectApi, eventually
from tests.service.serving import serving
from tests.site import Site, wait_until
from waybill.operations.runs import start_run
from waybill.planning.request import RunRequest
from waybill.sandbox import Sandbox

CHANGES = {"change_filter": [{"field": "UpdateDate", "op": "since_last_run"}], "on_exit": "deactivate"}
EACH_MINUTE = [
    {"type": "schedule", "every_minutes": 1},
    {"type": "schedule", "cron": "* * * * *", "run": "full", "cleanup": True},
]
YEARLY = [{"type": "schedule", "cron": "0 3 29 2 *"}]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Sandbox(items=40) as box:
        site = Site(box, tmp_path_factory.mktemp("served") / "project")
        site.settings(shop={"concurrency": 2}, alerts={"notify": ["custom-webhook/operations"]})
        site.route(name="Items to the web shop", source=CHANGES, triggers=YEARLY)
        for name in ("events", "rejected", "killed"):
            site.route(name, step={"path": f"{name}/{{{{key}}}}"})
        site.route("timed", source=CHANGES, step={"path": "timed/{{key}}"}, triggers=EACH_MINUTE)
        site.workspace.activate()
        site.workspace.resume("timed")
        with serving(site, prefect=True) as served:
            yield served
            left = psutil.Process(served.process.pid).children(recursive=True)
        assert psutil.wait_procs(left, timeout=10)[1] == []


@pytest.fixture
def site(service):
    yield service.site
    service.site.shop.delay = 0


@pytest.fixture
def api(service):
    api = PrefectApi(*announced(service)[0])
    eventually(lambda: api.deployment("timed"))
    return api


def announced(service):
    pattern = r"Prefect is starting at (\S+)\. Its password is (\S+)"
    return wait_until(lambda: re.findall(pattern, service.log.read_text()))


def route_status(site, route):
    return site.workspace.status(route).routes[0]


def start(site, route, request):
    access = site.workspace.access
    return access.call(start_run, route, request)


def child(service, module):
    (found,) = [one for one in psutil.Process(service.process.pid).children() if module in one.cmdline()]
    return found


def test_runs_work_before_prefect_is_up_and_show_there_afterwards(service):
    report = service.site.workspace.route("events").transfer("A00001")
    api = PrefectApi(*announced(service)[0])
    (run,) = eventually(lambda: api.runs("events"))
    assert (report.status, run["name"], run["state_name"]) == ("succeeded", "events targeted", "Completed")
    assert httpx.post(f"{api.url}/api/flow_runs/filter", trust_env=False).status_code == 401


def test_a_run_is_started_and_cancelled_from_the_ui_while_paused(site, api, page, tmp_path):
    deployment, base = api.deployment("items"), api.log_in(page)
    assert deployment["paused"]
    site.shop.delay = 2
    page.goto(f"{base}/deployments/deployment/{deployment['id']}/run")
    page.get_by_role("button", name="Select run").click()
    page.get_by_role("option", name="full").click()
    page.get_by_role("switch", name="cleanup").click()
    page.screenshot(path=tmp_path / "form.png", full_page=True)
    page.get_by_role("button", name="Submit").click()
    (run,) = eventually(lambda: api.runs("items", "RUNNING"))
    assert (run["parameters"]["run"], run["parameters"]["cleanup"]) == ("full", True)

    eventually(site.articles)
    assert site.json("run", "items")[1]["status"] == "not_started"
    (overlap,) = eventually(lambda: api.runs("items"))
    assert (overlap["state_type"], overlap["state_name"]) == ("CANCELLED", "Not started")
    page.goto(f"{api.url}/runs/flow-run/{run['id']}")
    page.locator("main button[aria-haspopup=menu]").first.click()
    page.screenshot(path=tmp_path / "running.png")
    page.get_by_role("menuitem", name="Cancel").click()
    page.get_by_role("alertdialog").get_by_role("button").last.click()
    assert api.ended(run["id"])["state_type"] == "CANCELLED"
    eventually(lambda: not route_status(site, "items").running)
    stopped = route_status(site, "items").recent_runs[-1]
    assert (stopped.reason, stopped.flow_run_id) == ("the run was stopped", run["id"])
    assert len(site.articles()) < 40
    page.reload()
    expect(page.get_by_text("Cancelled").first).to_be_visible(timeout=20_000)
    page.screenshot(path=tmp_path / "cancelled.png", full_page=True)

    page.goto(f"{base}/deployments/deployment/{deployment['id']}")
    page.get_by_role("switch", name="Pause or resume").click()
    eventually(lambda: route_status(site, "items").automation == "active")
    site.workspace.pause("items")
    eventually(lambda: api.deployment("items")["paused"])


def test_a_burst_of_event_runs_shows_as_one_run_of_the_deployment(site, api):
    for code in site.codes()[10:15]:
        start(site, "events", RunRequest("event", keys=(code,)))
    (run,) = eventually(lambda: [run for run in api.runs("events") if "events event" in run["name"]])
    assert (run["name"], run["state_type"]) == ("events event (5 runs)", "COMPLETED")
    assert "5 jobs succeeded" in api.summary(run["id"])
    eventually(lambda: {one.flow_run_id for one in route_status(site, "events").recent_runs} == {run["id"]})


def test_deployments_follow_activations_and_connections(site, api):
    def crons():
        return [one["schedule"]["cron"] for one in api.deployment("new.route")["schedules"]]

    site.route("new.route", name="50% of A/B: {{ x }}", triggers=YEARLY)
    site.workspace.activate()
    added = eventually(lambda: api.deployment("new.route"))
    assert added["paused"]
    assert list(added["parameter_openapi_schema"]["properties"]) == ["run", "force", "keys", "record"]
    site.workspace.resume("new.route")
    site.route("new.route", name="50% of A/B: {{ x }}", triggers=[{"type": "schedule", "cron": "0 4 29 2 *"}])
    site.workspace.activate()
    eventually(lambda: crons() == ["0 4 29 2 *"])
    site.workspace.pause("shop")
    eventually(lambda: crons() == [])
    site.workspace.resume("shop")
    eventually(crons)
    assert (api.deployment("new.route")["id"], api.deployment("new.route")["paused"]) == (added["id"], False)
    (site.folder / "routes/new.route.yaml").unlink()
    site.workspace.activate()
    eventually(lambda: not api.deployment("new.route"))


def test_a_case_is_not_green_and_alerts_once_with_a_secret_from_a_block(site, api):
    def alerts():
        posts = [request for request in site.shop.requests if request.target.endswith("/alerts")]
        return [request for request in posts if "new case" in str(request.body)]

    def problems():
        return [one.message for one in site.workspace.status().incidents if one.kind == "alerts_failing"]

    assert "no such block" in eventually(problems)[0]
    assert "no such block" in site.command("activate").output
    api.save_block(
        "custom-webhook",
        "operations",
        name="operations",
        url=f"{site.shop.url}/alerts",
        headers={"authorization": f"Bearer {site.shop.token}"},
        json_data={"text": "{{body}}"},
    )
    api.save_block("secret", "shop-token", value=site.shop.token)
    site.write(".env", f"ERP_PASSWORD={site.erp.password}")
    site.shop.reject = lambda kind, _: "no such tax" if kind == "rejected" else None
    record = '{"ItemCode": "PASTED", "ItemName": "x"}'
    eventually(lambda: site.json("transfer", "events", "A00001")[0] == 0)
    run = api.ended(api.start("rejected", parameters={"record": record}))
    assert (run["state_type"], "no such tax" in api.summary(run["id"])) == ("FAILED", True)

    eventually(alerts)
    wanted = {"filter": {"event": {"name": ["waybill.new_case"]}}}
    (event,) = eventually(lambda: api("/events/filter", wanted)["events"])
    assert "PASTED" in event["payload"]["message"]
    assert len(alerts()) == 1
    eventually(lambda: not problems())
    site.write(".env", f"ERP_PASSWORD={site.erp.password}\nSHOP_TOKEN={site.shop.token}")


def test_a_schedule_fires_and_the_full_run_wins_over_the_incremental_one(site, api):
    done = eventually(lambda: api.runs("timed", "COMPLETED"))
    assert {(run["auto_scheduled"], run["name"]) for run in done} == {(True, "timed full")}
    dropped = {(run["state_name"], run["parameters"]["run"]) for run in api.runs("timed", "CANCELLED")}
    assert (dropped, len(site.shop.records("timed"))) == ({("Superseded", "incremental")}, 40)


def test_missed_runs_become_one_which_still_obeys_the_switch(site, api):
    site.workspace.pause("timed")
    deployment = eventually(lambda: (found := api.deployment("timed"))["paused"] and found)
    # Filling in the past gives what a downtime leaves behind.
    period = {"start_time": "2025-01-01T00:00:30Z", "end_time": "2025-01-01T00:05:30Z"}
    api(f"/deployments/{deployment['id']}/schedule", period)

    def missed():
        return Counter(
            run["state_name"] for run in api.runs("timed") if run["expected_start_time"] < "2025-02"
        )

    eventually(lambda: missed().total() == 10)
    assert missed() == {"Superseded": 9, "Paused": 1}


def test_after_a_kill_nothing_is_left_and_a_restart_settles_and_runs_again(service, site, api):
    site.shop.delay = 1
    dead = api.start("killed")
    eventually(lambda: site.shop.records("killed"))
    processes = psutil.Process(service.process.pid).children(recursive=True)
    service.kill()
    eventually(lambda: not any(one.is_running() and one.status() != "zombie" for one in processes))
    site.shop.delay = 0
    service.start()
    assert api.ended(eventually(lambda: api.start("killed")))["state_type"] == "COMPLETED"
    assert (api.run(dead)["state_type"], len(site.shop.records("killed"))) == ("CRASHED", 40)
    assert announced(service) == [(api.url, api.password)] * 2


def test_runs_go_on_while_the_server_is_down_and_it_comes_back(service, site, api):
    for process in [child(service, f"waybill.flows.{module}") for module in ("server", "agent")]:
        process.kill()
    report = site.workspace.route("killed").transfer("A00002")
    assert report.status == "succeeded"
    flow_run_id = eventually(lambda: route_status(site, "killed").recent_runs[0].flow_run_id)
    assert api.run(flow_run_id)["name"] == "killed targeted"


def test_a_port_that_is_taken_is_named(tmp_path, box):
    site = Site(box, tmp_path / "other")
    site.workspace.activate()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = site.spawn("serve", "--port", "0", "--prefect-port", str(taken.getsockname()[1]))
        assert "choose another with --prefect-port" in process.communicate(timeout=60)[1]
    assert process.returncode == 2
