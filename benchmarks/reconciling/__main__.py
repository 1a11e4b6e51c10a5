"""Times `waybill reconcile` against the bare reading of both sides, at two sizes and two paces."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from statistics import median

from benchmarks.columns import aligned
from benchmarks.errors import BenchmarkFailed
from benchmarks.locations import REPOSITORY
from benchmarks.process import run_process, scratch_folder
from benchmarks.scenarios import SCENARIOS
from benchmarks.server.control import HOST, Server
from benchmarks.waybill_run import FULL_RUN, Project
from benchmarks.workload import PAGE_SIZE

# Seconds for a page. A real Shopware, asked for few fields, gave 11,600 products a second.
_PACES = {"as a real shop": PAGE_SIZE / 11_600, "at once": 0.0}
_COLUMNS = ["pages come", "records", "reading s", "reconcile s", "ratio", "reconcile CPU s", "peak MB"]
_READING = [sys.executable, "-m", "benchmarks.reconciling.reading"]


def measure(items: int, repeats: int) -> Iterator[list[str]]:
    command = [sys.executable, "-m", "benchmarks.reconciling.server", str(items)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=REPOSITORY, **pipes) as process, scratch_folder() as scratch:
        server = Server(int(process.stdout.readline()))
        project = Project(replace(SCENARIOS["bulk"], items=items), server, scratch)
        with project.route.open("a") as route, (project.folder / "waybill.yaml").open("a") as settings:
            route.write("    read_back: {list: articles}\n")
            settings.write("    paging: {type: next_link, path: $.next}\n")
        project.waybill("activate")
        project.waybill(*FULL_RUN)
        for name, seconds in _PACES.items():
            with closing(HTTPConnection(HOST, server.port)) as connection:
                connection.request("POST", "/pace", str(seconds))
                connection.getresponse().read()
            yield [name, f"{items:,}", *_taking_turns(project, items, repeats)]


def _taking_turns(project: Project, items: int, repeats: int) -> list[str]:
    readings, reconciles = [], []
    for _ in range(repeats):
        readings.append(
            run_process(_READING, project.environment | {"PYTHONPATH": str(REPOSITORY)}, project.folder)
        )
        reconciles.append(project.waybill("reconcile", "items", "--json"))
        result = json.loads(reconciles[-1].printed)
        if (int(readings[-1].printed), result["checked"], result["findings"]) != (2 * items, items, []):
            raise BenchmarkFailed(
                f"{readings[-1].printed!r} records were read, and the reconcile says {result}"
            )
    reading, reconcile = (median(one.seconds for one in usages) for usages in (readings, reconciles))
    cpu, peak = median(one.cpu_seconds for one in reconciles), max(one.peak_bytes for one in reconciles)
    return [
        f"{reading:.2f}",
        f"{reconcile:.2f}",
        f"{reconcile / reading:.2f}",
        f"{cpu:.2f}",
        f"{peak / 1e6:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reconciling", description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[25_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = [row for items in options.items for row in measure(items, options.repeats)]
    print(aligned("Whole processes, medians. The aim is a ratio of at most 2.", [_COLUMNS, *rows]))


if __name__ == "__main__":
    main()
