"""Runs the starter's schedules and the service's duties for a year, with outages, and shows what grows."""

import argparse
import asyncio
import logging
import multiprocessing
import statistics
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from itertools import takewhile

import psutil
import time_machine
from click.testing import CliRunner

import waybill
from benchmarks.process import scratch_folder
from benchmarks.soak import company
from waybill.cli import cli
from waybill.cli.getting_started import sandbox
from waybill.engine.live import Observer
from waybill.operations.access import with_pool
from waybill.operations.alerts import raise_alerts
from waybill.operations.retention import apply_retention_if_due
from waybill.operations.scheduled_backups import back_up_if_due
from waybill.operations.status import status
from waybill.planning.request import RunRequest
from waybill.planning.schedules import thoroughness, upcoming
from waybill.state.history import run_columns

DAY = 86_400
ROUTES = ("items", "stock", "customers", "orders", "deliveries")


def starter(folder, origins):
    CliRunner().invoke(cli, ["init", str(folder)], catch_exceptions=False)
    ports, env = {one.name: one.default for one in sandbox.params}, (folder / ".env").read_text()
    for name, origin in origins.items():
        env = env.replace(f"http://127.0.0.1:{ports[f'{name}_port']}", origin)
    (folder / ".env").write_text(env)
    # The pauses between retries would pass on the real clock.
    settings = (folder / "waybill.yaml").read_text().replace("\n    url:", "\n    retries: 0\n    url:")
    (folder / "waybill.yaml").write_text(settings)
    workspace = waybill.load(folder)
    workspace.activate()
    for route in ROUTES:
        workspace.resume(route)
    return workspace


async def run_schedules(engine, route, begin, end, tally):
    """The most thorough run that is due takes place. The others are stored as idle runs."""
    active, after = engine.active, datetime.fromtimestamp(begin, UTC)
    firings = upcoming(active.project.settings, active.route(route), after, int(end - begin) // 300 + 1)
    due = list(takewhile(lambda one: one.at.timestamp() <= end, firings))
    for one in [one for one in due if one.run == "reconcile"][-1:]:  # it takes place beside the others
        await engine.run(route, RunRequest("reconcile", repair=one.repair, automatic=True), Observer())
    if not (due := [one for one in due if one.run != "reconcile"]):
        return
    chosen = max(due, key=lambda one: thoroughness(one.run, one.cleanup, one.max))
    if len(due) > 1 and (last := engine.store.history(route).runs(1)):
        state, idle = engine.store.route(route), replace(last[0], parent_id=None, notes=[])
        idle = idle if idle.reason else replace(idle, status="skipped", jobs={})
        rows = [
            replace(idle, id=number, type=one.run, started_at=(at := one.at.timestamp()), finished_at=at)
            for number, one in enumerate(due[:-1], state.next_run_id())
        ]
        state._db.append("runs", list(map(run_columns, rows)))
        tally["stored as idle"] += len(rows)
    report = await engine.run(route, RunRequest(chosen.run, chosen.cleanup, automatic=True), Observer())
    tally["runs"] += 1
    tally["failed"] += report.status == "failed"


def megabytes(paths):
    return sum(path.stat().st_size for path in paths) / 1e6


async def soak(engine, pipe, clock, start, options):
    folder, tally, seconds, step = engine.store.folder, Counter(), [], options.step * 60
    print("| Day | Runs | State, MB | Backups, MB | Memory, MB | `status`, ms |\n|---|---|---|---|---|---|")
    for passed in range(step, (options.days + 1) * DAY, step):
        clock.move_to(start + passed)
        pipe.send((passed / DAY, passed >= options.days * DAY))  # the last day is calm, to catch up
        pipe.recv()
        for route in ROUTES:
            await run_schedules(engine, route, start + passed - step, start + passed, tally)
        for duty in (apply_retention_if_due, back_up_if_due):
            await asyncio.to_thread(duty, engine)
        if passed % DAY < step:
            began = time.process_time()
            status(engine)
            seconds.append(time.process_time() - began)
        tally.update("recoveries" if one.is_over else "alerts" for one in raise_alerts(engine))
        if passed % (options.every * DAY) < step:
            state = megabytes([*folder.glob("*.duckdb*"), *folder.glob("routes/*.duckdb*")])
            memory, runs = psutil.Process().memory_info().rss / 1e6, tally["runs"] + tally["stored as idle"]
            print(
                f"| {passed // DAY} | {runs:,} | {state:.1f} | {megabytes(folder.glob('backups/*')):.1f} "
                f"| {memory:.0f} | {statistics.median(seconds[-options.every :]) * 1000:.0f} |",
                flush=True,
            )
    print(", ".join(f"{count:,} {name}" for name, count in tally.items()))
    return [one.message for one in status(engine).incidents]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument(
        "--step", type=int, default=480, help="minutes; with 5, every scheduled run takes place"
    )
    parser.add_argument("--orders", type=int, default=2, help="a day")
    parser.add_argument("--every", type=int, default=30, help="days between two rows")
    options, start = parser.parse_args(), time.time()
    logging.getLogger("waybill").setLevel(logging.ERROR)
    context = multiprocessing.get_context("spawn")
    pipe, theirs = context.Pipe()
    context.Process(target=company.serve, args=(theirs, start, options.orders), daemon=True).start()
    theirs.close()  # or its death would go unnoticed
    with (
        scratch_folder() as scratch,
        time_machine.travel(datetime.fromtimestamp(start, UTC)) as clock,
        starter(scratch / "project", pipe.recv()).access.held("a soak") as engine,
    ):
        incidents = with_pool(engine.pool, soak(engine, pipe, clock, start, options))
    pipe.send(None)
    orders, faults = pipe.recv()
    if faults or incidents:
        raise SystemExit("\n".join([*incidents, *faults[:20]]))
    print(f"Each of {orders:,} orders is booked once, the shop has the ERP's names, and no incident is open.")


if __name__ == "__main__":
    main()
