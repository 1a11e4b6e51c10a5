"""Drives one run's chain to its end, and decides how it went."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from waybill.engine.observer import Observer, Progress
from waybill.state.rows import JobStatus, RunStatus
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Stage, run_chain
from waybill.tasks.stages.enrich import enrich
from waybill.tasks.stages.map import map_step
from waybill.tasks.stages.rehearse import rehearse_step
from waybill.tasks.stages.write import write_step

_PROGRESS_SECONDS = 0.2
_COMMIT_SECONDS = 1
_GRACE_SECONDS = 10


async def drive(run: Run, first_stages: Sequence[Stage], observer: Observer) -> None:
    """Every kind of run is this one chain behind other first stages. A failure is left in `run`."""
    try:
        await _drive(run, first_stages, observer)
    finally:
        run.records.release_all(run, by_scan=run.request.exclusive)


async def _drive(run: Run, first_stages: Sequence[Stage], observer: Observer) -> None:
    async def report(final: bool = False) -> None:
        await observer.progress(Progress(run.counts.total(), run.found, final))

    async def meanwhile(seconds: float, action: Callable[[], Awaitable[None]]) -> None:
        while not (await asyncio.wait([chain], timeout=seconds))[0]:
            await action()

    prefix = {"cleanup": "cleanup: ", "dispatch": f"{run.route_id}: "}.get(run.request.type or "", "")
    stages = [Stage(prefix + name, work) for name, work in (*first_stages, *_later_stages(run))]
    chain = asyncio.create_task(run_chain(run, stages, observer.stage))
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
    await run.journal.commit()
    if run.failure and not run.request.dry:
        leftovers = run.journal.ledger.settle_leftovers
        stored = await run.journal.read(leftovers, run.id, run.status_of_unsent, run.reason or "")
        run.counts = Counter(stored | {"skipped": run.counts["skipped"]})
    await report(final=True)


def status_of(run: Run) -> RunStatus:
    counts: Counter[JobStatus] = run.counts
    fine = counts["succeeded"] + counts["skipped"]
    troubled = counts["clarification"] + counts["review"] + counts["blocked"]
    if run.failure or (troubled and not fine):
        return "failed"
    if troubled:
        return "partially_succeeded"
    if counts["conflict"]:
        return "conflict"
    return "succeeded" if counts["succeeded"] else "skipped"


def _later_stages(run: Run) -> list[Stage]:
    stages = [Stage("enrich", partial(enrich, run))] if run.plan.source.enrichments else []
    for step in run.plan.steps:
        stages.append(Stage(f"map {step.id}", partial(map_step, run, step)))
        write = rehearse_step if run.request.dry and not step.reads else write_step
        stages.append(Stage(f"{'read' if step.reads else 'write'} {step.id}", partial(write, run, step)))
    return stages
