"""The server that a service starts for itself, its blocks, and projects that share it."""

import socket
import time

import httpx
import pytest

from tests.flows.prefect_api import PrefectApi, eventually, moment, slow
from tests.flows.projects import OFTEN
from tests.service.serving import serving
from tests.site import Site
from waybill.engine.event_loop import run_blocking
from waybill.flows.leftovers import prune
from waybill.state.deployments import read_deployments


@pytest.fixture
def project(own):
    with own.calm():
        yield own


def kill(project, *modules):
    for process in project.service.children():
        if any(f"waybill.flows.{module}" in process.cmdline() for module in modules):
            process.kill()


def test_runs_work_before_prefect_is_up_and_are_entered_with_their_true_times(project):
    api, report = project.api, project.early_report
    run = eventually(lambda: api.runs("early"))[0]
    assert (report.status, run["name"], run["state_name"]) == ("succeeded", "early targeted", "Completed")
    assert (run["parameters"], "entered-late" in run["tags"]) == (
        {"run": "targeted", "keys": ["A00001"]},
        True,
    )
    write = api.tasks(run["id"])["write article"]
    assert 0 <= moment(write["start_time"]) - report.started_at.timestamp() <= report.seconds


def test_our_server_wants_its_password_and_sends_no_analytics(project):
    api = project.api
    assert httpx.post(f"{api.url}/api/flow_runs/filter", trust_env=False).status_code == 401
    settings = api("/admin/settings", method="GET")["server"]
    assert (settings["analytics_enabled"], settings["api"]["cors_allowed_origins"]) == (False, api.url)


def test_a_case_alerts_once_with_a_secret_from_a_block(project):
    site, api = project.site, project.api

    def alerts():
        posts = [request for request in site.shop.requests if request.target.endswith("/alerts")]
        return [request for request in posts if "PASTED" in str(request.body)]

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
    secrets = (site.folder / ".env").read_text()
    site.write(".env", secrets.replace("SHOP_TOKEN", "UNUSED"))
    site.shop.reject = lambda _, article: "no such tax" if article.get("sku") == "PASTED" else None
    eventually(lambda: site.json("transfer", "early", "A00001")[0] == 0)
    run = api.ended(api.start("early", parameters={"record": '{"ItemCode": "PASTED", "ItemName": "x"}'}))
    assert (run["state_type"], "no such tax" in api.summary(run["id"])) == ("FAILED", True)

    eventually(alerts)
    wanted = {"filter": {"event": {"name": ["waybill.new_case"]}}}
    eventually(lambda: "PASTED" in str(api("/events/filter", wanted)["events"]))
    assert len(alerts()) == 1
    eventually(lambda: not problems())
    site.write(".env", secrets)
    site.workspace.route("early").dismiss()


def test_a_healthy_run_outlives_the_agent_and_the_server(project):
    api = project.api
    project.route("healthy")
    eventually(lambda: api.deployment("healthy"))
    run_id = project.start_slowly("healthy")
    kill(project, "agent")
    api.ended(api.start("early", parameters={"run": "full", "record": "{"}))  # so a new agent is at work
    assert api.run(run_id)["state_type"] == "RUNNING"
    kill(project, "server")
    project.speed_up()
    eventually(lambda: project.in_target("healthy") == 40)
    meanwhile = project.site.workspace.route("healthy").transfer("A00002")
    assert (api.ended(run_id)["state_name"], meanwhile.status) == ("Completed", "succeeded")
    states = api(f"/flow_run_states/?flow_run_id={run_id}", method="GET")
    assert sorted(one["type"] for one in states) == ["COMPLETED", "PENDING", "RUNNING", "SCHEDULED"]
    assert api.tasks(run_id)["write article"]["state"]["message"] == "40 jobs succeeded"
    entered = api.ended(eventually(lambda: project.status("healthy").recent_runs[0].flow_run_id))
    assert entered["name"] == "healthy targeted"


@slow
def test_a_schedule_fires_by_the_clock_and_the_full_run_wins(project):
    source = {"change_filter": [{"field": "UpdateDate", "op": "since_last_run"}]}
    triggers = [
        {"type": "schedule", "every_minutes": 1},
        {"type": "schedule", "cron": "* * * * *", "run": "full"},
    ]
    project.route("clocked", source=source, triggers=triggers)
    project.site.workspace.resume("clocked")
    done = eventually(lambda: project.api.runs("clocked", "COMPLETED"), 200)
    project.site.workspace.pause("clocked")
    assert ({run["name"] for run in done}, project.in_target("clocked")) == ({"clocked full"}, 40)
    assert {run["parameters"]["run"] for run in project.api.runs("clocked", "CANCELLED")} == {"incremental"}


def test_a_project_of_the_same_name_keeps_apart_and_prunes_only_its_own_runs(project, box, tmp_path):
    api, site = project.api, Site(box, tmp_path / "first")
    site.route(name="Items to the web shop", triggers=[OFTEN | {"run": "full"}])
    before, kept = api.deployment("items"), eventually(lambda: api.runs("early"))[0]
    with serving(
        site, "--public-url", "https://waybill.example.com/", env=api.environment(tmp_path), prefect=True
    ):
        eventually(lambda: read_deployments(site.folder).routes.get("items"))
        noted = read_deployments(site.folder)
        theirs = PrefectApi(api.url, api.password, noted.project)
        old = theirs.ended(theirs.start("items"))
        cut, new = time.time(), theirs.ended(theirs.start("items"))
    assert (noted.project.startswith("first "), len(site.articles())) == (True, 40)
    assert "(https://waybill.example.com/console/history?route=items" in theirs.summary(new["id"])
    assert api.deployment("items")["updated"] == before["updated"]

    async def call(method, path, body=None):
        return api(path, body, method)

    run_blocking(prune(call, noted.flows, cut))
    assert [run["id"] for run in theirs.runs("items")] == [new["id"]]
    assert (api.artifacts(old["id"], "markdown"), api.run(kept["id"])["id"]) == ([], kept["id"])
    eventually(lambda: not api.logs(old["id"]))


@slow
def test_the_deployments_of_an_earlier_waybill_are_taken_over_with_their_switches(project, box, tmp_path):
    site = Site(box, tmp_path / "earlier")
    api, times = project.api, [{"cron": f"0 {hour} 29 2 *", "timezone": "Europe/Berlin"} for hour in (3, 4)]
    site.route(triggers=[{"type": "schedule", "cron": one["cron"]} for one in times])
    site.workspace.activate()
    site.workspace.resume("items")
    schedules = [{"schedule": one, "active": one is times[1], "parameters": {"run": "full"}} for one in times]
    flow = api("/flows/", {"name": "Items as they were named"})
    old = api("/deployments/", {"flow_id": flow["id"], "name": "items", "schedules": schedules})
    site.write(".waybill/prefect/deployments.json", {old["id"]: True})
    with serving(site, env=api.environment(tmp_path), prefect=True):
        noted = eventually(lambda: read_deployments(site.folder).routes.get("items"))
        (status,) = site.workspace.status().routes
    new = api(f"/deployments/{noted.id}", method="GET")
    assert (status.automation, status.next_execution.hour, len(new["schedules"])) == ("active", 4, 2)
    assert api("/deployments/filter", {"flows": {"id": {"any_": [flow["id"]]}}}) == []


def test_a_port_that_is_taken_is_named(site):
    site.workspace.activate()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = site.spawn("serve", "--port", "0", "--prefect-port", str(taken.getsockname()[1]))
        assert "choose another with --prefect-port" in process.communicate(timeout=60)[1]
    assert process.returncode == 2
