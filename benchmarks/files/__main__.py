"""Times a CSV's way into the shop: Waybill's first run, its rerun, and dlt. Each record is checked."""

import argparse
import re
import shutil
import sys
from dataclasses import replace

from benchmarks.errors import BenchmarkFailed
from benchmarks.files.table import write_items
from benchmarks.locations import BENCHMARKS
from benchmarks.process import Usage, run_process, scratch_folder
from benchmarks.scenarios import SCENARIOS
from benchmarks.server.control import serving
from benchmarks.waybill_run import COMMAND, FULL_RUN


def measure(rows: int, only_count: bool) -> dict[str, Usage]:
    with scratch_folder() as scratch, serving(replace(SCENARIOS["scale"], items=rows)) as server:
        write_items(scratch / "items.csv", rows)
        project = shutil.copytree(BENCHMARKS / "files/project", scratch / "project")
        shutil.copytree(BENCHMARKS / "project/tables", project / "tables")
        environment = server.environment | dict.fromkeys(["BENCHMARK_FOLDER", "DLT_DATA_DIR"], str(scratch))
        run_process([COMMAND, "activate"], environment, project)
        dlt = [sys.executable, "-m", "benchmarks.files.dlt_pipeline"]
        if only_count:
            usages = {
                "dlt": run_process([*dlt, "count"], environment),
                "Waybill": run_process([COMMAND, "count", "items", "--json"], environment, project),
            }
            for name, usage in usages.items():
                if re.findall(rb"\d+", usage.printed) != [b"%d" % rows]:
                    raise BenchmarkFailed(f"{name} counted {usage.printed!r}")
            return usages
        usages = {"dlt": run_process(dlt, environment)}
        server.finish_run("dlt", reads_expected=False)
        for name in ("Waybill", "Waybill, nothing changed"):
            usages[name] = run_process([COMMAND, *FULL_RUN], environment, project)
            server.finish_run(name, writes_expected=name == "Waybill", reads_expected=False)
    return usages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--count", action="store_true", help="only read the rows, and count them")
    options = parser.parse_args()
    measure(10, options.count)  # so that no timed run compiles bytecode
    print("| Rows | Contender | Seconds | CPU seconds | Peak MB | Times as fast as dlt | By CPU time |")
    print("|---" * 7 + "|")
    for rows in options.rows:
        usages = measure(rows, options.count)
        for name, (seconds, peak, cpu, _) in usages.items():
            assert peak and cpu and usages["dlt"].cpu_seconds
            ratios = f"{usages['dlt'].seconds / seconds:.2f} | {usages['dlt'].cpu_seconds / cpu:.2f}"
            print(
                f"| {rows:,} | {name} | {seconds:.1f} | {cpu:.1f} | {peak / 1e6:.0f} | {ratios} |", flush=True
            )


if __name__ == "__main__":
    main()
