"""The enrich stage: adds the route's additional data to each message."""

from collections.abc import AsyncIterator

from waybill.mapping import MappingFailed
from waybill.tasks.job import Batch
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Batches


async def enrich(run: Run, batches: AsyncIterator[Batch]) -> Batches:
    async for batch in batches:
        for enrichment in run.plan.source.enrichments:
            jobs = [job for job in batch if not job.status]
            outcomes = await enrichment.add_to(run.erp, [job.message for job in jobs])
            for job, outcome in zip(jobs, outcomes, strict=True):
                if isinstance(outcome, MappingFailed):
                    run.settle(job, "clarification", f"additional data {enrichment.name}: {outcome}")
                elif outcome:
                    run.remark(job, outcome)
        yield batch
