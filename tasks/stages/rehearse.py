"""Stands in for a step's write stage in a dry run."""

from collections.abc import AsyncIterator

from waybill.config import json_codec
from waybill.tasks.operating.differences import MAX_LISTED, Action, Difference, field_differences
from waybill.tasks.planning.step_plan import StepPlan
from waybill.tasks.running.job import CHANGE, CREATE, DELETE, Batch, Job
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Batches
from waybill.tasks.stages.map import document_of, earlier_exchanges

# An import's event type is always Change, also for a record that is new.
_ACTIONS: dict[str, Action] = {CREATE: "created", CHANGE: "created", DELETE: "deactivated"}


async def rehearse_step(run: Run, step: StepPlan, batches: AsyncIterator[Batch]) -> Batches:
    listed = run.rehearsal.differences
    async for batch in batches:
        writing = [job for job in batch if job.writes]
        earlier = await earlier_exchanges(run, step, writing[: MAX_LISTED - len(listed)])
        for job in writing:
            action = (
                "changed"
                if job.message["EventType"] == CHANGE and job.known
                else _ACTIONS[job.message["EventType"]]
            )
            for write in job.writes[: MAX_LISTED - len(listed)]:
                before, after = (
                    document_of(earlier.get(write.known.confirmed)),
                    json_codec.decode_or_none(write.body),
                )
                listed.append(
                    Difference(
                        job.key,
                        action,
                        step.id,
                        write.method,
                        write.path,
                        list(field_differences(before, after)),
                    )
                )
            if not job.wrote:
                setattr(run.rehearsal, action, getattr(run.rehearsal, action) + 1)
            _pretend_sent(job, step)
        if step.role.last:
            for job in batch:
                run.finish(job)
        yield batch


def _pretend_sent(job: Job, step: StepPlan) -> None:
    job.wrote = True
    job.writes.clear()
    if step.role.response_needed and job.message["Steps"].setdefault(step.id, step.sample_response) is None:
        job.lacks_response = True
