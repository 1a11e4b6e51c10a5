"""The filter stage: keeps the records that belong to the route, and recalls what was sent for them."""

from collections.abc import AsyncIterator

from waybill.mapping import MappingFailed
from waybill.tasks.chain import Batches
from waybill.tasks.job import CHANGE, CREATE, Batch, Job
from waybill.tasks.run import Run


async def filter_jobs(run: Run, batches: AsyncIterator[Batch]) -> Batches:
    async for batch in batches:
        kept = [job for job in batch if _selected(run, job)]
        async for claimed in run.claim(kept):
            run.found += len(claimed)
            await _recall(run, claimed)
            for job in claimed:
                if job.flaw:
                    run.settle(job, "clarification", job.flaw)
            yield claimed


def _selected(run: Run, job: Job) -> bool:
    try:
        return run.plan.selects(job.message)
    except MappingFailed as error:
        job.flaw = f"the filter cannot be evaluated: {error}"
        return True


async def _recall(run: Run, batch: Batch) -> None:
    jobs = {job.key: job for job in batch}
    recalled = await run.journal.call(run.journal.ledger.recall, list(jobs))
    for job in batch:
        job.message["EventType"] = CREATE
    for transmission in recalled.transmissions:
        job = jobs[transmission.record_key]
        job.known[transmission.step, transmission.element] = transmission
        if transmission.confirmed_job and transmission.state != "deleted":
            job.message["EventType"] = CHANGE
    for unfinished in recalled.unfinished:
        job = jobs[unfinished.record_key]
        job.was_unfinished = True
        if unfinished.event_type == CREATE:  # it stays one until all its steps are through
            job.message["EventType"] = CREATE
