"""A server that is joined, `prefect.yaml`, and workers."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import yaml
from prefect.flows import load_flow_from_entrypoint

from tests.flows.prefect_api import eventually
from tests.service.serving import serving
from tests.site import REPOSITORY
from waybill.flows.definitions import prefect_yaml
from waybill.flows.processes import stop_child

PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]
SELDOM = [{"type": "schedule", "every_hours": 10_000}, {"type": "schedule", "cron": "0 3 29 2 *"}]


@contextmanager
def worker(folder, environment):
    folder.mkdir()
    command = [*PREFECT, "worker", "start", "--pool", "waybill", "--limit", "1", "--name", folder.name]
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


def test_two_workers_without_the_project_share_a_connections_limit(site, server, with_prefect, api, tmp_path):
    site.settings(shop={"concurrency": 3})
    for name in ("first", "second"):
        site.route(name, step={"path": f"{name}/{{{{key}}}}"}, triggers=SELDOM)
    site.shop.delay = 1
    with ExitStack() as stack:
        service = stack.enter_context(
            serving(site, "--work-pool", "waybill", env=server.environment, prefect=True)
        )
        token = site.workspace.create_token("workers", execution="full")
        eventually(lambda: api.deployment("second"))
        for name in ("a", "b"):
            environment = with_prefect | {"WAYBILL_URL": service.url, "WAYBILL_TOKEN": token}
            stack.enter_context(worker(tmp_path / name, environment))
        runs = [api.start("first"), api.start("second")]
        eventually(
            lambda: all(route.running for route in site.workspace.status().routes if route.route != "items")
        )
        site.shop.delay = 0.05
        ended = [api.ended(run) for run in runs]
        assert [run["state"]["message"] for run in ended] == ["40 jobs succeeded"] * 2
        assert site.shop.peak_in_flight == 3
        assert {run["labels"]["prefect.worker.name"] for run in ended} == {"a", "b"}
        everything = json.dumps([ended, api("/deployments/filter")])
        assert not any(text in everything for text in (token, site.erp.password, str(site.folder)))

        # The file describes the same deployments, and applying it switches nothing.
        site.workspace.resume("first")
        eventually(lambda: not api.deployment("first")["paused"])
        before = [api.deployment(name) for name in ("first", "second")]
        site.command("deploy")
        subprocess.run([*PREFECT, "deploy", "--all"], cwd=site.folder, env=with_prefect, check=True)
        for old in before:
            new = api.deployment(old["name"])
            assert (new["updated"] > old["updated"], schedules(new)) == (True, schedules(old))
            for field in ("id", "version", "paused", "entrypoint", "pull_steps"):
                assert new[field] == old[field], field
            assert new["parameter_openapi_schema"].items() <= old["parameter_openapi_schema"].items()


def test_the_repositorys_file_deploys(with_prefect, api):
    if not api("/work_pools/filter"):
        api("/work_pools/", {"name": "waybill", "type": "process"})
    subprocess.run([*PREFECT, "deploy", "--all"], cwd=REPOSITORY, env=with_prefect, check=True)
    routes = {path.stem for path in (REPOSITORY / "waybill/starter/shopware/routes").iterdir()}
    assert routes <= {one["name"] for one in api("/deployments/filter")}
    assert len(api.deployment("customers")["schedules"]) == 2


def test_a_queue_route_offers_a_maximum_and_a_record(site):
    source = {"connection": "shop", "origin": "queue", "endpoint": "queue", "message_id": "id", "key": "id"}
    site.route(source=source, triggers=[{"type": "schedule", "every_minutes": 5, "run": "queue", "max": 50}])
    (entry,) = yaml.safe_load(prefect_yaml(site.folder, "waybill"))["deployments"]
    assert list(load_flow_from_entrypoint(entry["entrypoint"]).parameters.properties) == ["maximum", "record"]
    assert entry["schedules"][0]["parameters"] == {"maximum": 50}
