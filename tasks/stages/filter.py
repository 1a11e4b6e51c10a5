"""The filter stage: keeps the records that belong to the route, and recalls what was sent for them."""

from collections.abc import AsyncIterator
from typing import Any

from waybill.config import json_codec
from waybill.mapping import MappingFailed
from waybill.state.rows import CASE_STATUSES
from waybill.tasks.job import CHANGE, CREATE, DELETE, Batch
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Batches
from waybill.tasks.stages.fetch import read_again

_ROUTINE_RUNS = ("full", "incremental", "event")  # nobody asked for a particular record


async def filter_jobs(run: Run, batches: AsyncIterator[Batch]) -> Batches:
    async for batch in batches:
        request = run.request
        as_it_stands = request.record is not None or request.jobs or request.unfiltered
        inside, outside = (batch, []) if as_it_stands else await sort_out(run, batch)
        outside += [job for job in inside if job.gone and job.taken_up]
        inside = [job for job in inside if not (job.gone and job.taken_up)]
        if run.request.cleanup:
            await run.journal.read(run.journal.ledger.dropouts.mark_seen, [job.key for job in inside])
        if run.request.type == "targeted":  # whoever names a record is told why it does not go
            async for admitted in admit(run, outside):
                for job in admitted:
                    run.remark(
                        job,
                        "it lies outside the data filter",
                        summary=f"{job.key} lies outside the data filter",
                    )
                    run.finish(job)
                yield admitted
        else:
            run.release([job for job in outside if not job.taken_up])
            async for leaving in _let_go(run, [job for job in outside if job.taken_up]):
                yield leaving
        async for admitted in admit(run, inside):
            yield admitted


async def sort_out(run: Run, batch: Batch) -> tuple[Batch, Batch]:
    """Inside and outside the data filter. A record for which that cannot be told is inside, with a flaw."""
    if run.plan.source.filter.empty:
        return batch, []
    readable = [job for job in batch if job.message["OriginalPayload"] is not None]
    records = [job.message["OriginalPayload"] for job in readable]
    outside = {}
    for job, verdict in zip(
        readable, await run.plan.source.filter.verdicts(run.source, records), strict=True
    ):
        if isinstance(verdict, MappingFailed):
            job.flaw = f"the filter cannot be evaluated: {verdict}"
        elif not verdict:
            outside[id(job)] = job
    return [job for job in batch if id(job) not in outside], list(outside.values())


async def admit(run: Run, jobs: Batch, event_type: str | None = None) -> Batches:
    """Makes the jobs part of the run, with what is known about their records."""
    async for claimed in run.claim(jobs):
        run.found += len(claimed)
        await _refresh(run, run.records.overtaken(claimed))
        await _recall(run, claimed)
        for job in claimed:
            job.message["EventType"] = event_type or (
                CHANGE if run.plan.imports else job.message["EventType"]
            )
            if job.inbox_entry and job.key in run.held_keys:
                run.settle(job, "blocked", "an earlier message for this record is still waiting")
            elif job.flaw:
                run.settle(job, "blocked" if job.flaw_passes else "clarification", job.flaw)
        yield claimed


async def _let_go(run: Run, jobs: Batch) -> Batches:
    """Failed records that have since left the route's scope. Only a person gives up an import or a doubt."""
    async for claimed in run.claim(jobs):
        await _recall(run, claimed)
        for job in claimed:
            needs_a_person = run.plan.imports or any(row.in_doubt for row in job.known.values())
            if needs_a_person and job.taken_up in CASE_STATUSES:
                continue
            run.found += 1
            left = "it left the source or the data filter before it was sent"
            if needs_a_person:
                run.settle(job, "clarification", left)
            else:
                run.remark(
                    job, left, summary="a case is closed: its record has left the source or the data filter"
                )
                run.settle(job, "skipped", left)
        run.release([job for job in claimed if not job.status])
        yield [job for job in claimed if job.status]


async def _refresh(run: Run, overtaken: Batch) -> None:
    """An older read never overwrites a newer one."""
    async for jobs in read_again(run, overtaken):
        for job in [job for job in jobs if job.gone] + (await sort_out(run, jobs))[1]:
            run.settle(job, "skipped")


async def _recall(run: Run, batch: Batch) -> None:
    jobs = {job.key: job for job in batch}
    recalled = await run.journal.read(run.journal.ledger.recall, list(jobs))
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
    still_open = {row.job_id for row in recalled.unfinished if row.status != "dismissed"}
    for job in batch:
        if job.resumes and job.resumes not in still_open:  # a newer version, or a person, came first
            job.was_unfinished = False
            run.settle(job, "skipped")
    # A record that cannot be read again keeps the version that its case had.
    unread = [
        row.job_id for row in recalled.unfinished if jobs[row.record_key].message["OriginalPayload"] is None
    ]
    for row in await run.journal.read(run.journal.ledger.jobs, unread) if unread else ():
        jobs[row.record_key].message["OriginalPayload"] = json_codec.decode(row.source)
    dismissed = [
        row.job_id for row in recalled.unfinished if row.status == "dismissed" and row.event_type != DELETE
    ]
    reads_data_set = run.plan.route.source.origin == "dataset"
    if dismissed and reads_data_set and run.request.type in _ROUTINE_RUNS and not run.request.force:
        for row in await run.journal.read(run.journal.ledger.jobs, dismissed):
            job = jobs[row.record_key]
            job.unfold()
            if not job.status and _bare(json_codec.decode(row.source)) == _bare(
                job.message["OriginalPayload"]
            ):
                job.was_unfinished = False  # it stays dismissed
                run.settle(job, "skipped")


def _bare(value: Any) -> Any:
    """Without row-level additional data, and without OData's annotations."""
    if isinstance(value, dict):
        return {
            name: _bare(part)
            for name, part in value.items()
            if name != "Enrichments" and "odata." not in name
        }
    return [_bare(part) for part in value] if isinstance(value, list) else value
