"""The source side of a reconcile: each record as a run would meet it, with what the state knows of it."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import date, datetime, tzinfo
from itertools import zip_longest

from waybill.connectors.protocols import Connector
from waybill.connectors.scans import complete_scan
from waybill.mapping import MappingFailed
from waybill.planning.period import Period
from waybill.tasks.exits import is_another_exit
from waybill.tasks.fetch.dataset import by_key
from waybill.tasks.fetch.source import BATCH_SIZE, Source
from waybill.tasks.filter import Filter, recall
from waybill.tasks.job import CHANGE, DELETE, Batch, Batches, Job, new_message
from waybill.tasks.tracker import Tracker


class Records:
    """One that has left comes as a Delete. A queue cannot be read again, so its stored records serve."""

    def __init__(self, source: Source, erp: Connector | None, period: Period, tracker: Tracker) -> None:
        self._source, self._erp, self.period, self._tracker = source, erp, period, tracker
        self._work, self._filter = tracker.work, Filter(source, tracker)
        self.are_stored = source.settings.origin != "dataset"

    async def all(self) -> Batches:
        """Of the period. An accountant's period also has the orders that the data filter leaves out."""
        if self.are_stored:
            zone = self._source.plan.scope.zone
            for keys in await self._work.read(lambda: list(self._work.state.record_keys())):
                async for batch in self.stored(keys):
                    if erased := sum(job.flaw is not None for job in batch):
                        self._tracker.notes["a record is left out, because it has been erased"] += erased
                    yield [job for job in batch if not job.flaw and self.period.holds(_day_sent(job, zone))]
            return
        source, period = self._source, self.period
        query = (
            replace(source.query, conditions=()) if period.is_bounded and period.by_own_date else source.query
        )
        is_lazy = not (period.is_bounded or source.plan.enrichments)  # these need whole records early
        first_fields = source.plan.first_fields if is_lazy else None
        query = replace(period.narrowed(query), thorough=True, with_archived=True, first_fields=first_fields)
        with source.reading():
            async for page in complete_scan(source.connector, query):
                records = list(zip_longest(page.records, page.texts))
                if period.is_bounded:
                    records = [one for one in records if period.includes(one[0])]
                for start in range(0, len(records), BATCH_SIZE):
                    if self._tracker.failure:
                        return
                    yield [source.job_of(*one) for one in records[start : start + BATCH_SIZE]]

    async def stored(self, keys: Sequence[str], *, gone: bool = False) -> Batches:
        for start in range(0, len(keys), BATCH_SIZE):
            if self._tracker.failure:
                return
            jobs = [Job(key, new_message(None), gone=gone) for key in keys[start : start + BATCH_SIZE]]
            yield await self._as_stored(jobs)

    async def again(self, keys: Sequence[str]) -> Batches:
        """Each is claimed first, so that no run writes it while it is looked at."""
        if not self.are_stored:
            async for jobs in by_key(self._source, self._tracker, keys):
                await self._as_stored([job for job in jobs if job.gone])
                yield jobs
            return
        for start in range(0, len(keys), BATCH_SIZE):
            wanted = [Job(key, new_message(None)) for key in keys[start : start + BATCH_SIZE]]
            async for jobs in self._tracker.claim(wanted):
                yield await self._as_stored(jobs)

    async def sort_out(self, batches: AsyncIterator[Batch]) -> Batches:
        """Gives each its event type and its rows."""
        async for batch in batches:
            present = [job for job in batch if not job.gone]
            outside = [] if self.are_stored else (await self._filter.sort_out(present))[1]
            await recall(self._work, batch, CHANGE if self._source.imports else None)
            for job in [*outside, *(job for job in batch if job.gone)]:
                job.message["EventType"] = DELETE
            yield batch

    async def enrich(self, batches: AsyncIterator[Batch]) -> Batches:
        async for batch in batches:
            for enrichment in self._source.plan.enrichments:
                assert self._erp
                jobs = [job for job in batch if not job.flaw and job.message["EventType"] != DELETE]
                outcomes = await enrichment.add_to(self._erp, [job.message for job in jobs])
                for job, outcome in zip(jobs, outcomes, strict=True):
                    if isinstance(outcome, MappingFailed):
                        job.flaw = "clarification", f"additional data {enrichment.name}: {outcome}"
            yield batch

    async def dismissed(self, jobs: Batch) -> set[Job]:
        """Those whose case a person has dismissed, and which have not changed since."""
        cases = {
            job.unfinished.job_id: job
            for job in jobs
            if job.unfinished and job.unfinished.status == "dismissed"
        }
        aside = self._source.plan.label_only_fields
        return {
            job
            for row in await self._work.read(self._work.state.jobs, list(cases))
            if (row.event_type == DELETE) == ((job := cases[row.id]).message["EventType"] == DELETE)
            and (
                not is_another_exit(self._source, job, row)
                if row.event_type == DELETE
                else job.has_record(row.source, aside)
            )
        }

    async def _as_stored(self, jobs: Batch) -> Batch:
        state, by_key = self._work.state, {job.key: job for job in jobs}
        ids = await self._work.read(state.reconciliations.latest_jobs, list(by_key)) if jobs else {}
        for row in await self._work.read(state.jobs, list(ids)) if ids else ():
            job = by_key[row.record_key]
            job.replace_record(row.record)
            job.size, job.label, job.read_at = len(row.source), row.label or None, ids[row.id]
        for job in jobs:
            if job.gone:
                job.flaw = None
                if job.decode() is None:
                    job.replace_record(self._source.plan.key.as_record(job.key))
            elif job.decode() is None:
                job.flaw = "clarification", "its stored record has been erased"
        return jobs

    def day_of(self, job: Job) -> date | None:
        if self.are_stored:
            return _day_sent(job, self._source.plan.scope.zone)
        return next(iter(self.period.days_of(job.decode())), None)


def _day_sent(job: Job, zone: tzinfo) -> date:
    return datetime.fromtimestamp(job.read_at, zone).date()
