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
COMMAND = str(Path(sysconfig.get_path("scripts")) / "waybill")
FULL_RUN = ("run", "items", "--full", "--json")
_STOCK_FROM_ROWS = 'from: "ItemWarehouseInfoCollection[*].InStock", aggregate: sum'
_ACTIVE = "from: Valid, transform: [to_boolean]"
_ACTIVE_UNTIL_GONE = (
    "transform: [{cases: [{if: [{field: EventType, op: equals, value: Delete}], then: false},"
    " {if: [{field: Valid, op: equals, value: tYES}], then: true}, {otherwise: false}]}]"
)
_CLEANING_UP = "source:\n  on_exit: deactivate\n  fetch_one: Items('{{key}}')\n"


class Project:
    """A fresh copy of project/, set up for a scenario."""

    def __init__(self, scenario: Scenario, server: Server, scratch: Path) -> None:
        self.folder = shutil.copytree(
            BENCHMARKS / "project", scratch / "project", ignore=shutil.ignore_patterns(".waybill")
        )
        self.environment = server.environment | {"BENCHMARK_ERP_PASSWORD": "any-password-will-do"}
        self.route = self.folder / "routes" / "items.yaml"
        text = self.route.read_text("utf-8")
        if scenario.mode == "bulk":
            text += f"    bulk: {{path: articles/bulk, size: {BULK_SIZE}}}\n"
        if scenario.stock_from_total:
            text = text.replace(_STOCK_FROM_ROWS, "from: QuantityOnStock")
        if scenario.scaling:
            text = text.replace("source:\n", _CLEANING_UP).replace(_ACTIVE, _ACTIVE_UNTIL_GONE)
        self.route.write_text(text, "utf-8")

    def waybill(self, *arguments: str) -> Usage:
        return run_process([COMMAND, *arguments], self.environment, self.folder)


def run_waybill(scenario: Scenario, server: Server, scratch: Path) -> tuple[Usage, Observation]:
    project = Project(scenario, server, scratch)
    project.waybill("activate")
    if scenario.rerun:
        project.waybill(*FULL_RUN)
        server.finish_run(WAYBILL)
    usage = project.waybill(*FULL_RUN)
    return usage, server.finish_run(WAYBILL, writes_expected=not scenario.rerun)
