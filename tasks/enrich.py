"""The enrich stage: adds the route's additional data to each message."""

from collections.abc import AsyncIterator, Sequence

from waybill.connectors.protocols import Connector
from waybill.mapping import MappingFailed
from waybill.planning.additional_data import Enrichment
from waybill.tasks.job import Batch, Batches
from waybill.tasks.tracker import Tracker


async def enrich(
    enrichments: Sequence[Enrichment], erp: Connector, tracker: Tracker, batches: AsyncIterator[Batch]
) -> Batches:
    async for batch in batches:
        for enrichment in enrichments:
            jobs = [job for job in batch if not job.status]
            outcomes = await enrichment.add_to(erp, [job.message for job in jobs])
            for job, outcome in zip(jobs, outcomes, strict=True):
                if isinstance(outcome, MappingFailed):
                    tracker.settle(job, "clarification", f"additional data {enrichment.name}: {outcome}")
                elif outcome:
                    tracker.remark(job, outcome)
        yield batch
