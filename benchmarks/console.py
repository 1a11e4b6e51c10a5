"""Times the console's pages over a million jobs and 10,000 cases, idle and during a run of the same route."""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import httpx
import psutil

from benchmarks.columns import aligned
from benchmarks.errors import BenchmarkFailed
from benchmarks.features.bench import Bench, bench_of, expect
from tests.service.serving import Served, serving
from tests.site import wait_until
from waybill.state.rows import JOBS_PER_RUN

_TARGET_SECONDS = 1
_CAUSES = 5
_HEADING = "Milliseconds until a page has arrived, and the service's processor time for it while idle."
_COLUMNS = ["", "idle", "processor", "in a run", "slowest", "within 1 s"]
_PAGES = {  # each with a text that it must show
    "overview": ("/", "open cases wait"),
    "search, one hit": ("/search?q=müller+77777", "Müller 77777"),
    "search, all match": ("/search?q=GMBH", "Next page"),
    "search, no hit": ("/search?q=nobody", "no such record"),
    "cases by cause": ("/cases", f"of {_CAUSES} causes"),
    "cases, searched": ("/cases?q=A00003", "1 case of one cause"),
    "a list of cases": ("/routes/items/cases", "Next page"),
    "a record": ("/routes/items/record?key=A00003", "has no entry"),
    "history": ("/history", "Next page"),
    "a route": ("/routes/items", "Key figures"),
}
# Orders with keys of 32 characters, one job each, all from the last hours.
_FILL = f"""
    CREATE TEMPORARY TABLE made AS SELECT 2 * {JOBS_PER_RUN}::BIGINT + n AS id, md5(n::VARCHAR) AS key, n,
        epoch(now()) - 40000 + n / 100 AS moment FROM range(1, getvariable('count') + 1) numbers(n);
    INSERT INTO runs SELECT * REPLACE (2 AS id) FROM runs;
    INSERT INTO jobs SELECT id, key, 'Create', moment, json_object('id', key, 'text', repeat(key, 10)),
        concat(10000 + n, ' Müller ', n, ' GmbH, buyer', n, '@example.com') FROM made;
    INSERT INTO outcomes
        SELECT id, key, 'Create', 'succeeded', moment + 1, n, 'article', NULL, false FROM made;
    INSERT INTO transmissions BY NAME SELECT key AS record_key, 'article' AS step, '' AS element,
        'present' AS state, key AS hash, n AS target_key, id AS confirmed_job, false AS on_wire FROM made;
    INSERT INTO document_numbers SELECT 'article', n, 5000000 + n FROM made"""


def prepare(bench: Bench, jobs: int, cases: int) -> None:
    """The cases come from a real run over twice as many items. The other jobs are put into its state."""
    for number, code in enumerate(bench.codes()):
        bench.erp.update("Items", code, {"ForeignName": "known" if number % 2 else f"odd{number % _CAUSES}"})
    bench.write("tables/kinds.yaml", {"entries": {"known": "k"}})
    bench.route(rows=[{"to": "kind", "from": "ForeignName", "transform": [{"table": "kinds"}]}])
    expect("cases", bench.run().jobs["clarification"], cases)
    with duckdb.connect() as state:
        state.execute(f"ATTACH '{bench.folder}/.waybill/routes/items.duckdb' AS route (ROW_GROUP_SIZE 8192)")
        state.execute(f"USE route; SET VARIABLE count = {max(jobs - 2 * cases, 100_000)}; {_FILL}")


@contextmanager
def signed_in(served: Served) -> Iterator[httpx.Client]:
    options = {"base_url": f"{served.url}/console", "headers": {"origin": served.url}}
    with httpx.Client(**options, trust_env=False, timeout=60) as browser:
        browser.post("/sign-in", data={"token": served.token})
        yield browser


def seconds_for(browser: httpx.Client, name: str) -> float:
    (path, text), began = _PAGES[name], time.perf_counter()
    page = browser.get(path).text
    seconds = time.perf_counter() - began
    if text not in page:
        raise BenchmarkFailed(f"the page {path} does not show: {text}")
    return seconds


def idle(browser: httpx.Client, service: psutil.Process, name: str) -> tuple[float, float]:
    """After a write, so that no answer is remembered."""
    browser.post("/routes/items/transfer", data={"keys": "A00002"}, follow_redirects=True)
    wait_until(lambda: "Cancel run" not in browser.get("/routes/items/waiting").text)
    before = sum(service.cpu_times()[:2])
    return seconds_for(browser, name), sum(service.cpu_times()[:2]) - before


def during_runs(bench: Bench, browser: httpx.Client, repeats: int) -> dict[str, list[float]]:
    """Only pages count that came and went while a run was sending every item again."""
    times: dict[str, list[float]] = {name: [] for name in _PAGES}
    while any(len(some) < repeats for some in times.values()):
        bench.shop.requests.clear()
        with bench.spawn("run", "items", "--force") as run:
            wait_until(lambda: bench.shop.requests, 120)
            while (
                run.poll() is None
                and len(times[name := min(times, key=lambda one: len(times[one]))]) < repeats
            ):
                seconds = seconds_for(browser, name)
                times[name] += [seconds] if run.poll() is None else []
            run.communicate()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.console", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000, help="default: 1,000,000")
    parser.add_argument("--cases", type=int, default=10_000, help="default: 10,000")
    parser.add_argument("--repeats", type=int, default=3, help="of each page during a run; default: 3")
    arguments = parser.parse_args()
    with bench_of(arguments.jobs, 2 * arguments.cases) as bench:
        prepare(bench, arguments.jobs, arguments.cases)
        with serving(bench) as served, signed_in(served) as browser:
            alone = {name: idle(browser, psutil.Process(served.process.pid), name) for name in _PAGES}
            busy = during_runs(bench, browser, arguments.repeats)
    rows = [
        [
            name,
            *(f"{1000 * one:,.0f}" for one in (*alone[name], statistics.median(busy[name]), max(busy[name]))),
            "yes" if max(alone[name][0], *busy[name]) < _TARGET_SECONDS else "NO",
        ]
        for name in _PAGES
    ]
    print(aligned(_HEADING, [_COLUMNS, *rows]))


if __name__ == "__main__":
    try:
        main()
    except BenchmarkFailed as failure:
        sys.exit(str(failure))
