"""Stands in for a step's write stage in a dry run. It asks `find`, which only reads."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RecordRejected
from waybill.mapping import MappingFailed
from waybill.planning.step_plan import StepPlan
from waybill.tasks.compare import MAX_LISTED, Action, Difference, field_differences
from waybill.tasks.job import DELETE, Batch, Job, Write
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Batches
from waybill.tasks.stages.composing import Exchanges, document_of, earlier_exchanges
from waybill.tasks.stages.updates import without


async def rehearse_step(run: Run, step: StepPlan, batches: AsyncIterator[Batch]) -> Batches:
    rehearsal = run.rehearsal
    async for batch in batches:
        writing = [job for job in batch if job.writes]
        earlier = await earlier_exchanges(run, step, writing[: MAX_LISTED - len(rehearsal.differences)])
        writes = [write for job in writing for write in job.writes]
        hits = (
            await asyncio.gather(*(_found(run, step, write) for write in writes))
            if step.finder
            else [None] * len(writes)
        )
        for write, hit in zip(writes, hits, strict=True):
            if not write.job.status:
                _pretend(run, step, write, hit, earlier)
        for job in batch:
            job.writes.clear()
            if step.role.last:
                _count(run, job)
        yield batch


async def _found(run: Run, step: StepPlan, write: Write) -> Any:
    try:
        hits = await step.finder.hits(run.target, write.search) if step.finder and write.search else []
    except (RecordRejected, MappingFailed) as error:
        return run.settle(write.job, "clarification", f"find failed: {error}", step.id)
    if len(hits) > 1:
        run.settle(write.job, "clarification", "find leads to several records", step.id)
    return hits[0] if hits else None


def _pretend(run: Run, step: StepPlan, write: Write, hit: Any, earlier: Exchanges) -> None:
    job, known = write.job, write.known
    job.wrote = True
    if step.role.response_needed:
        response = hit or job.response(step.id, write.position) or step.sample_response
        job.respond(step.id, write.position, response)
        job.lacks_response |= response is None
    after, before = json_codec.decode_or_none(write.body), document_of(earlier.get(known.confirmed))
    action: Action = "changed" if known.confirmed_job and known.state != "deleted" else "created"
    if job.message["EventType"] == DELETE:
        action = "deactivated"
    if hit is not None:
        action, after = "adopted", without(after, step.create_only) if step.update else {}
        before = {name: hit.get(name) for name in after}
    if step.role.primary or not job.rehearsed:
        job.rehearsed = action
    if len(listed := run.rehearsal.differences) < MAX_LISTED:
        method, path = ("FIND", str(step.key_in_record(hit))) if hit else (write.method, write.path)
        listed.append(
            Difference(job.key, action, step.id, method, path, list(field_differences(before, after)))
        )


def _count(run: Run, job: Job) -> None:
    if job.rehearsed and not job.status:
        setattr(run.rehearsal, job.rehearsed, getattr(run.rehearsal, job.rehearsed) + 1)
    run.finish(job)
