"""One run, from its first row in the state to its last."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

from waybill.config.errors import ConfigError, WaybillError
from waybill.state.rows import JobStatus, RunStatus
from waybill.tasks.chain import Stage, run_chain
from waybill.tasks.fetch import scan
from waybill.tasks.filter import filter_jobs
from waybill.tasks.journal import Journal
from waybill.tasks.map import map_step
from waybill.tasks.observer import Observer, Progress
from waybill.tasks.request import RunRequest
from waybill.tasks.run import Run, describe_failure
from waybill.tasks.session import OpenRoute
from waybill.tasks.write import write_step

_PROGRESS_SECONDS = 0.2
_COMMIT_SECONDS = 1
_GRACE_SECONDS = 10


async def execute(route: OpenRoute, request: RunRequest, observer: Observer) -> int:
    """Returns the run's id. How it went is in the state; only a wrong configuration is raised."""
    ledger = route.store.ledger(route.id)
    run_id = ledger.start_run(request.type, route.snapshot_id, None, observer.flow_run_id)
    try:
        plan = await route.plan()
        route.bind(ledger, plan)
    except BaseException as error:
        wrong_configuration = isinstance(error, ConfigError)
        status: RunStatus = "configuration_not_runnable" if wrong_configuration else "failed"
        ledger.finish_run(run_id, status, {}, describe_failure(error))
        if wrong_configuration or not isinstance(error, WaybillError):
            raise
        return run_id

    with closing(Journal(ledger)) as journal:
        run = Run(run_id, request, plan, journal, route.source, route.target)
        try:
            await _drive(run, observer)
        finally:
            await _conclude(run)
    if run.failure and not isinstance(run.failure, WaybillError):
        raise run.failure
    return run_id


def _stages(run: Run) -> list[Stage]:
    stages = [Stage("fetch", partial(scan, run)), Stage("filter", partial(filter_jobs, run))]
    for step in run.plan.steps:
        stages.append(Stage(f"map {step.id}", partial(map_step, run, step)))
        stages.append(Stage(f"write {step.id}", partial(write_step, run, step)))
    return stages


async def _drive(run: Run, observer: Observer) -> None:
    async def report(final: bool = False) -> None:
        await observer.progress(Progress(run.counts.total(), run.found, final))

    async def meanwhile(seconds: float, action: Callable[[], Awaitable[None]]) -> None:
        while not (await asyncio.wait([chain], timeout=seconds))[0]:
            await action()

    chain = asyncio.create_task(run_chain(run, _stages(run), observer.stage))
    # With a slow target, confirmations would otherwise wait for the end of their batch.
    committing = meanwhile(_COMMIT_SECONDS, run.journal.commit)
    everything = asyncio.gather(
        chain, committing, meanwhile(_PROGRESS_SECONDS, report), return_exceptions=True
    )
    try:
        await asyncio.shield(everything)
    except asyncio.CancelledError as error:
        # Requests on the wire get time to be answered, so that their outcome is known.
        run.fail(error, halt=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(everything, _GRACE_SECONDS)
    else:
        chain.result()
    await report(final=True)


async def _conclude(run: Run) -> None:
    journal, ledger = run.journal, run.journal.ledger
    await journal.commit()
    counts = run.counts
    if run.failure:
        stored = await journal.call(ledger.settle_leftovers, run.id, run.status_of_unsent, run.reason or "")
        counts = Counter(stored | {"skipped": counts["skipped"]})
    else:
        await journal.call(ledger.forget_unfinished, run.id)
    await journal.call(ledger.finish_run, run.id, _status(run, counts), counts, run.reason)


def _status(run: Run, counts: Counter[JobStatus]) -> RunStatus:
    fine = counts["succeeded"] + counts["skipped"]
    troubled = counts["clarification"] + counts["review"] + counts["blocked"]
    if run.failure or (troubled and not fine):
        return "failed"
    if troubled:
        return "partially_succeeded"
    if counts["conflict"]:
        return "conflict"
    return "succeeded" if counts["succeeded"] else "skipped"
