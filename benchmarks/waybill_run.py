"""Waybill as a user runs it: the installed command, in a project with its state on disk."""

import shutil
import sysconfig
from pathlib import Path

from benchmarks.locations import BENCHMARKS
from benchmarks.process import Usage, run_process
from benchmarks.scenarios import Scenario
from benchmarks.server.control import Server
from benchmarks.server.observation import Observation
from benchmarks.workload import BULK_SIZE

WAYBILL = "waybill"
_COMMAND = str(Path(sysconfig.get_path("scripts")) / "waybill")
_RUN = [_COMMAND, "run", "items", "--full", "--json"]


def run_waybill(scenario: Scenario, server: Server, scratch: Path) -> tuple[Usage, Observation]:
    project = shutil.copytree(
        BENCHMARKS / "project", scratch / "project", ignore=shutil.ignore_patterns(".waybill")
    )
    if scenario.mode == "bulk":
        with (project / "routes" / "items.yaml").open("a", encoding="utf-8") as route:
            route.write(f"    bulk: {{path: articles/bulk, size: {BULK_SIZE}}}\n")
    environment = server.environment | {"BENCHMARK_ERP_PASSWORD": "any-password-will-do"}
    run_process([_COMMAND, "activate"], environment, project)
    if scenario.rerun:
        run_process(_RUN, environment, project)
        server.finish_run(WAYBILL)
    usage = run_process(_RUN, environment, project)
    return usage, server.finish_run(WAYBILL, writes_expected=not scenario.rerun)
