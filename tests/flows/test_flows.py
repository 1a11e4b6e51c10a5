"""Against a real Prefect server."""

import json
import subprocess
import sys

import httpx
from playwright.sync_api import expect

from tests.site import wait_until

STAGES = ["fetch", "filter", "map article", "write article"]
MARKUP = "<img src=x onerror=alert(1)> ![x](http://127.0.0.1:1/x.png) | **bold**"


def run(site, environment, *arguments):
    site.workspace.activate()
    process = site.spawn("run", "items", "--json", *arguments, env=environment)
    output, errors = process.communicate(timeout=120)
    return process.returncode, json.loads(output), errors


def python(site, environment, code):
    return subprocess.run(
        [sys.executable, "-c", code], cwd=site.folder, env=environment, capture_output=True, text=True
    )


def of_run(flow_run_id):
    return {"flow_runs": {"id": {"any_": [flow_run_id]}}}


def test_a_run_is_a_flow_run_with_stage_tasks_progress_and_a_summary(site, with_prefect, api):
    site.route(name="Items & prices / shop")
    exit_code, report, errors = run(site, with_prefect)
    assert (exit_code, report["jobs"]["succeeded"], errors) == (0, 40, "")
    this_run = of_run(report["flow_run_id"])
    (flow_run,) = api("/flow_runs/filter", this_run)
    assert flow_run["state_type"] == "COMPLETED"
    assert [flow["name"] for flow in api("/flows/filter", this_run)] == ["Items - prices - shop"]

    def completed():
        return sorted(
            task["name"] for task in api("/task_runs/filter", this_run) if task["state_type"] == "COMPLETED"
        )

    wait_until(lambda: completed() == sorted(STAGES))
    artifacts = {artifact["type"]: artifact["data"] for artifact in api("/artifacts/filter", this_run)}
    assert artifacts["progress"] == 100
    assert "40 jobs succeeded" in artifacts["markdown"]
    everything = json.dumps([flow_run, artifacts, api("/logs/filter")])
    assert site.erp.password not in everything
    assert site.shop.token not in everything


def test_the_ui_shows_the_route_its_stages_and_markup_as_text(
    site, with_prefect, api, server, page, tmp_path
):
    site.route(name="Items to the web shop")
    site.shop.reject = lambda _, article: MARKUP if article["sku"] == "A00001" else None
    exit_code, report, _ = run(site, with_prefect)
    (flow_run,) = api("/flow_runs/filter", of_run(report["flow_run_id"]))
    assert (exit_code, flow_run["state_type"], flow_run["state_name"]) == (1, "FAILED", "Partially succeeded")

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    base = api.log_in(page)
    page.goto(f"{base}/runs/flow-run/{flow_run['id']}")
    expect(page.get_by_text("Items to the web shop").first).to_be_visible()
    page.get_by_role("tab", name="Task Runs").click()
    for stage in STAGES:
        expect(page.get_by_role("link", name=stage, exact=True)).to_be_visible(timeout=20_000)
    page.screenshot(path=tmp_path / "tasks.png", full_page=True)

    (summary,) = [
        one for one in api("/artifacts/filter", of_run(flow_run["id"])) if one["type"] == "markdown"
    ]
    page.goto(f"{base}/artifacts/artifact/{summary['id']}")
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    page.screenshot(path=tmp_path / "summary.png", full_page=True)
    assert [url for url in asked if url.startswith("http") and not url.startswith(server.url)] == []


def test_a_route_runs_inside_a_users_flow_with_a_secret_block(site, with_prefect, api):
    site.write(".env", f"SHOP_TOKEN={site.shop.token}")
    site.workspace.activate()
    result = python(
        site,
        with_prefect,
        f"""
import waybill
from prefect import flow
from prefect.blocks.system import Secret
Secret(value={site.erp.password!r}).save("erp-password", overwrite=True)
@flow
def nightly():
    return waybill.load().route("items").flow()
report = nightly()
print(report.jobs["succeeded"], report.flow_run_id)
""",
    )
    succeeded, flow_run_id = result.stdout.split()
    assert succeeded == "40"
    assert api("/flow_runs/filter", of_run(flow_run_id))[0]["parent_task_run_id"]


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


def test_our_server_wants_its_password_and_sends_no_analytics(server):
    with httpx.Client(base_url=f"{server.url}/api", trust_env=False) as client:
        assert client.post("/flow_runs/filter").status_code == 401
        settings = client.get("/admin/settings", auth=tuple(server.password.split(":"))).json()
    assert settings["server"]["analytics_enabled"] is False
    assert settings["server"]["api"]["cors_allowed_origins"] == server.url
