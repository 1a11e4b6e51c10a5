"""`prefect.yaml`, and workers."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import yaml
from prefect.flows import load_flow_from_entrypoint

from tests.flows.prefect_api import PrefectApi, eventually, slow
from tests.service.serving import serving
from tests.site import REPOSITORY
from waybill.flows.definitions import prefect_yaml
from waybill.flows.processes import stop_child

PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]
SELDOM = [{"type": "schedule", "every_hours": 10_000}, {"type": "schedule", "cron": "0 3 29 2 *"}]


@contextmanager
def worker(folder, environment):
    folder.mkdir()
    command = [*PREFECT, "worker", "start", "--pool", "own-pool", "--limit", "1", "--name", folder.name]
    environment = environment | {"PREFECT_HOME": str(folder), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield
    finally:
        stop_child(process)


def schedules(deployment):
    return sorted(str([one["schedule"], one["parameters"], one["active"]]) for one in deployment["schedules"])


def test_the_repositorys_file_is_that_of_the_starter_project():
    starter = prefect_yaml(REPOSITORY / "waybill/starter/shopware", "waybill")
    assert (REPOSITORY / "prefect.yaml").read_text("utf-8") == starter, "see docs/automation.md"


def test_deploy_writes_no_secret_or_path_and_spares_a_file_of_the_users(site):
    site.settings(erp={"password": site.erp.password})
    site.write("prefect.yaml", "deployments: []")
    assert site.command("deploy").exit_code == 2
    assert (site.command("deploy", "--force").exit_code, site.command("deploy").exit_code) == (0, 0)
    written = (site.folder / "prefect.yaml").read_text()
    assert "name: items" in written
    assert not any(text in written for text in (site.erp.password, str(site.folder.parent), site.shop.url))


@pytest.fixture
def pool(own):
    if not own.api("/work_pools/filter"):
        own.api("/work_pools/", {"name": "waybill", "type": "process"})


def deploy(folder, environment, *arguments):
    subprocess.run([*PREFECT, "deploy", *arguments], cwd=folder, env=environment, check=True)


def test_prefect_deploy_finds_the_services_deployment_and_switches_nothing(joined, pool, with_prefect):
    api, site = joined.api, joined.site
    joined.route("pooled", name="For workers", triggers=SELDOM)
    site.workspace.resume("pooled")
    eventually(lambda: api.deployment("pooled").get("paused") is False)
    api.change_schedule(api.deployment("pooled")["schedules"][0], active=False)
    old = api.deployment("pooled")
    site.command("deploy")
    deploy(site.folder, with_prefect, "-n", "pooled")
    api.ended(api.start("early", parameters={"keys": ["A00001"]}))  # the service has seen it by then
    new = api.deployment("pooled")
    assert (new["work_pool_name"], schedules(new)) == ("waybill", schedules(old))
    for field in ("id", "paused", "entrypoint", "description"):
        assert new[field] == old[field], field
    assert new["parameter_openapi_schema"].items() <= old["parameter_openapi_schema"].items()


@slow
def test_two_workers_without_the_project_share_a_connections_limit_and_outlive_the_agent(
    site, own, with_prefect, tmp_path
):
    api = PrefectApi(own.api.url, own.api.password)
    site.settings(shop={"concurrency": 3})
    for name in ("first", "second"):
        site.route(name, step={"path": f"{name}/{{{{key}}}}"}, triggers=SELDOM)
    site.shop.delay = 5
    site.shop.reject = lambda kind, article: (
        "no such tax" if (kind, article["sku"]) == ("second", "A00001") else None
    )
    with ExitStack() as stack:
        service = stack.enter_context(
            serving(site, "--work-pool", "own-pool", env=with_prefect, prefect=True)
        )
        token = site.workspace.create_token("workers", execution="full")
        eventually(lambda: api.deployment("second"))
        for name in ("a", "b"):
            environment = with_prefect | {"WAYBILL_URL": service.url, "WAYBILL_TOKEN": token}
            stack.enter_context(worker(tmp_path / name, environment))
        runs = [api.start("first", name="typed"), api.start("second")]
        eventually(lambda: sum(bool(route.running) for route in site.workspace.status().routes) == 2, 300)
        (agent,) = service.children()
        agent.kill()
        eventually(lambda: service.log.read_text().count("Prefect has the routes' deployments") == 2)
        api.set_state(runs[0], "PAUSED", name="Suspended", state_details={"pause_reschedule": True})
        eventually(lambda: not site.workspace.status("first").routes[0].running)
        assert (
            f"{len(site.shop.records('first'))} of 40 jobs" in api.summary(runs[0]) + api.progress(runs[0])[1]
        )
        assert api.run(runs[0])["state_type"] == "PAUSED"
        site.shop.delay = 0.05
        api.ended(runs[1])
        api(f"/flow_runs/{runs[0]}/resume")
        ended = [api.ended(run) for run in runs]
        assert [run["state_name"] for run in ended] == ["Completed", "Partially succeeded"]
        assert (ended[0]["name"], len(site.shop.records("first")), site.shop.peak_in_flight) == (
            "typed",
            40,
            3,
        )
        assert all(run["labels"]["prefect.worker.name"] in "ab" for run in ended)
        assert api.tasks(runs[1])["write article"]["state_type"] == "FAILED"
        everything = json.dumps([ended, api.deployment("first"), *map(api.logs, runs)])
        assert not any(text in everything for text in (token, site.erp.password, "Traceback", "Running()"))


@slow
def test_the_repositorys_file_deploys(own, pool, with_prefect):
    starter = REPOSITORY / "waybill/starter/shopware"
    deploy(REPOSITORY, with_prefect | {"WAYBILL_PROJECT": str(starter)}, "--all")
    api = PrefectApi(own.api.url, own.api.password, "shopware")
    for entry in yaml.safe_load((REPOSITORY / "prefect.yaml").read_text())["deployments"]:
        deployment = api.deployment(entry["name"])
        assert len(deployment["schedules"]) == len(entry["schedules"])
        api(f"/deployments/{deployment['id']}", method="DELETE")  # or the server would schedule its runs


def test_a_queue_route_offers_a_maximum_and_a_record(site, monkeypatch):
    source = {"connection": "shop", "origin": "queue", "endpoint": "queue", "message_id": "id", "key": "id"}
    site.route(source=source, triggers=[{"type": "schedule", "every_minutes": 5, "run": "queue", "max": 50}])
    (entry,) = yaml.safe_load(prefect_yaml(site.folder, "waybill"))["deployments"]
    monkeypatch.chdir(site.folder)
    fields = load_flow_from_entrypoint(entry["entrypoint"]).parameters.properties
    assert (list(fields)[:3], "force" in fields) == (["run", "maximum", "record"], False)
    assert entry["schedules"][0]["parameters"] == {"run": "queue", "maximum": 50}
