"""Flow runs in a process of their own: a command's with PREFECT_API_URL, and those in a user's flow."""

import json
import signal
import subprocess
import sys

import pytest

from tests.flows.prefect_api import eventually, slow

STAGES = ["fetch", "filter", "map article", "write article"]


@pytest.fixture
def api(own):
    return own.api


def run(site, environment):
    site.workspace.activate()
    process = site.spawn("run", "items", "--json", env=environment)
    output, errors = process.communicate(timeout=200)
    return process.returncode, json.loads(output), errors


def test_a_run_is_a_flow_run_with_stage_tasks_progress_and_a_summary(site, with_prefect, api):
    site.route(name="Items & prices / shop")
    site.shop.reject = lambda _, article: "no such tax" if article["sku"] == "A00001" else None
    exit_code, report, errors = run(site, with_prefect)
    assert (exit_code, report["jobs"]["succeeded"], errors) == (1, 39, "")
    run_id = report["flow_run_id"]
    flow_run, tasks = api.run(run_id), api.tasks(run_id)
    assert (flow_run["state_type"], flow_run["state_name"]) == ("FAILED", "Partially succeeded")
    assert api(f"/flows/{flow_run['flow_id']}", method="GET")["name"] == "Items - prices - shop (project)"
    assert [tasks[name]["state_type"] for name in STAGES] == ["COMPLETED"] * 3 + ["FAILED"]
    assert (api.progress(run_id)[0], "no such tax" in api.summary(run_id)) == (100, True)
    everything = json.dumps([flow_run, tasks, api.summary(run_id), api.logs(run_id)])
    assert not any(text in everything for text in (site.erp.password, site.shop.token, "Traceback"))


def test_a_route_runs_inside_a_users_flow_with_a_secret_block(site, with_prefect, api):
    site.settings(erp={"password": "${KEPT_IN_A_BLOCK}"})
    site.workspace.activate()
    api.save_block("secret", "kept-in-a-block", value=site.erp.password)
    code = """
import waybill
from prefect import flow
@flow
def nightly():
    return waybill.load().route("items").flow()
report = nightly()
print(report.jobs["succeeded"], report.flow_run_id)
"""
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=site.folder, env=with_prefect, capture_output=True
    )
    succeeded, flow_run_id = result.stdout.decode().split()
    assert (succeeded, len(site.articles())) == ("40", 40)
    assert api.run(flow_run_id)["parent_task_run_id"]


@slow
@pytest.mark.parametrize("how", ["Ctrl-C", "CANCELLING"])
def test_such_a_run_is_cancelled_at_either_end(site, with_prefect, api, how):
    site.settings(shop={"concurrency": 2})
    site.route(name=how)
    site.workspace.activate()
    site.shop.delay = 2
    process = site.spawn("run", "items", env=with_prefect)
    eventually(site.articles)
    (flow_run,) = api("/flow_runs/filter", {"flows": {"name": {"any_": [f"{how} (project)"]}}})
    process.send_signal(signal.SIGINT) if how == "Ctrl-C" else api.set_state(flow_run["id"], how)
    assert "Traceback" not in process.communicate(timeout=100)[1]
    assert (api.ended(flow_run["id"])["state_name"], len(site.articles()) < 40) == ("Cancelled", True)
    assert f"{len(site.articles())} succeeded" in api.summary(flow_run["id"])


@slow
def test_a_wrong_configuration_is_as_plain_under_prefect(site, with_prefect):
    site.settings(erp={"password": "${NOT_SET}"})
    exit_code, _, errors = run(site, with_prefect)
    assert exit_code == 2
    assert errors.endswith('Prefect Secret block "not-set"\n')
    assert "Traceback" not in errors


def test_a_server_that_cannot_be_used_is_named_before_anything_is_sent(site, with_prefect):
    exit_code, report, _ = run(site, with_prefect | {"PREFECT_API_AUTH_STRING": "wrong:password"})
    assert (exit_code, "PREFECT_API_URL cannot be used" in report["reason"]) == (1, True)
    assert site.shop.requests == []
