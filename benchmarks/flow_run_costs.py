"""What scheduled runs cost under `waybill serve`: `python -m benchmarks.flow_run_costs`.

Many routes with nothing to send are due each minute. The figures are of the service, its agent and its
Prefect server together. A run is charged its share of all that they did meanwhile.
"""

import argparse
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.errors import BenchmarkFailed
from benchmarks.process import scratch_folder
from tests.service.serving import serving
from tests.site import Site, wait_until
from waybill.sandbox import Sandbox

_CHANGES = {"change_filter": [{"field": "UpdateDate", "op": "since_last_run"}]}
_EACH_MINUTE = [{"type": "schedule", "cron": "* * * * *", "run": "incremental"}]


class Period(NamedTuple):
    cpu_seconds: float
    peak_bytes: int
    processes: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routes", type=int, default=50)
    parser.add_argument("--minutes", type=int, default=1)
    options = parser.parse_args()
    names, runs = [f"items-{number}" for number in range(options.routes)], options.routes * options.minutes
    with Sandbox(items=40) as box, scratch_folder() as folder:
        site = Site(box, folder / "project")
        (site.folder / "routes/items.yaml").unlink()
        for name in names:
            site.route(name, source=_CHANGES, step={"path": f"{name}/{{{{key}}}}"}, triggers=_EACH_MINUTE)
        database = site.folder / ".waybill/prefect/prefect.db"
        with serving(site, prefect=True) as served:
            wait_until(lambda: "Prefect has the" in served.log.read_text(), 600)
            service = psutil.Process(served.process.pid)
            for name in names:
                site.workspace.route(name).run()
            _wait_for_runs(database, "Completed", len(names))
            time.sleep(10)  # the server records their events
            idle = _measure(service, 20)
            for name in names:
                site.workspace.resume(name)
            _wait_for_runs(database, "Scheduled", len(names) * 50)  # an hour ahead
            time.sleep((59 - time.time()) % 60)
            before, size = _count(database, "Skipped"), _bytes_in_use(database)
            busy = _measure(service, 60 * options.minutes)
            done, grown = _count(database, "Skipped") - before, _bytes_in_use(database) - size
    if done < runs:
        raise BenchmarkFailed(f"only {done} of {runs} runs ended in time")
    idle_share = idle.cpu_seconds / 20
    print(f"{done} runs of {options.routes} routes, in {busy.processes} processes")
    print(f"  processor for each run: {busy.cpu_seconds / done:.2f} s")
    print(f"  processor while idle:   {idle_share:.1%} of a core")
    print(f"  memory in all:          {busy.peak_bytes / 1e6:.0f} MB; idle {idle.peak_bytes / 1e6:.0f} MB")
    print(f"  Prefect's database:     {grown / done / 1e3:.0f} kB more for each run")


def _measure(service: psutil.Process, seconds: float) -> Period:
    def cpu() -> float:
        return sum(sum(one.cpu_times()[:4]) for one in [service, *service.children(recursive=True)])

    before, until, peak, most = cpu(), time.monotonic() + seconds, 0, 0
    while time.monotonic() < until:
        processes = [service, *service.children(recursive=True)]
        peak, most = max(peak, sum(one.memory_info().rss for one in processes)), max(most, len(processes))
        time.sleep(0.25)
    return Period(cpu() - before, peak, most)


def _wait_for_runs(database: Path, state: str, count: int) -> None:
    wait_until(lambda: _count(database, state) >= count or time.sleep(1), 600)


def _count(database: Path, state: str) -> int:
    return _value(database, "SELECT count(*) FROM flow_run WHERE state_name = ?", state)


def _bytes_in_use(database: Path) -> int:
    pages = _value(database, "PRAGMA page_count") - _value(database, "PRAGMA freelist_count")
    return pages * _value(database, "PRAGMA page_size")


def _value(database: Path, query: str, *parameters: str) -> int:
    """From its file, because an answer of the server would count as a run's cost."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=60)) as connection:
        return int(connection.execute(query, parameters).fetchone()[0])


if __name__ == "__main__":
    main()
