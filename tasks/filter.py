"""The filter stage: keeps the records that belong to the route, and recalls what was sent for them."""

import time
from collections.abc import AsyncIterator
from itertools import filterfalse

from waybill.config import json_codec
from waybill.config.sizes import too_large
from waybill.connectors.listings import is_flawed
from waybill.delivery.decide import doubt_case
from waybill.delivery.states import TRANSMITTED
from waybill.mapping import MappingFailed
from waybill.planning.record_filter import RecordFilter
from waybill.state.rows import JOBS_PER_RUN, WAITING_STATUSES, JobRow, Unfinished
from waybill.tasks.exits import cases_past_the_filter, is_another_exit, note_waiting, review_exit, sent_among
from waybill.tasks.fetch.source import Source
from waybill.tasks.job import CHANGE, CREATE, DELETE, Batch, Batches, Job
from waybill.tasks.tracker import Tracker
from waybill.tasks.unit_of_work import UnitOfWork


class Filter:
    def __init__(self, source: Source, tracker: Tracker, seen: str | None = None) -> None:
        """`seen` is where a scan notes its records for the cleanup."""
        self._source, self._tracker, self._work, self._seen = source, tracker, tracker.work, seen
        self._label_only = source.plan.label_only_fields
        self._held: set[str] = set()  # records whose later messages wait for an earlier one
        self._lookups_since = 0.0  # no answer that the plan keeps is older, on the monotonic clock
        # Somebody may have entered a dismissed order by hand, so only naming it creates it.
        self._overrides_dismissals = tracker.request.force and (
            tracker.request.type == "targeted" or source.is_repeatable
        )
        mark = tracker.work.state.restore_mark()
        self._first_job_id = mark.first_run_id * JOBS_PER_RUN if mark else 0
        self._last_message = mark.last_message if mark else 0

    async def run(self, batches: AsyncIterator[Batch]) -> Batches:
        source, tracker, request = self._source, self._tracker, self._tracker.request
        as_it_stands = request.record is not None or request.jobs
        by = source.plan.wait_until if request.unfiltered else source.plan.filter
        async for batch in batches:
            inside, outside = (batch, []) if as_it_stands else await self.sort_out(batch, by)
            outside += [job for job in inside if job.gone and job.taken_up]
            inside = [job for job in inside if not (job.gone and job.taken_up)]
            left = await sent_among(source, tracker, outside) if source.reviews_exits else []
            if left:
                outside = list(filterfalse(set(left).__contains__, outside))
            if source.settings.wait_until:
                await note_waiting(source, tracker, batch, outside)
            if self._seen:
                await self._work.read(
                    self._work.state.dropouts.mark_seen, self._seen, [job.key for job in inside + left]
                )
            async for reviewed in self._review(left):
                yield reviewed
            told = [job for job in outside if job.taken_up or request.type == "targeted"]
            tracker.release([job for job in outside if not (job.taken_up or request.type == "targeted")])
            async for leaving in self._let_go(told):
                yield leaving
            async for admitted in self.admit(inside):
                yield admitted

    async def sort_out(self, batch: Batch, by: RecordFilter | None = None) -> tuple[Batch, Batch]:
        """Inside and outside the data filter. Where that cannot be told, it is inside, with a flaw."""
        if self._tracker.locks.any_handled(batch, self._lookups_since):  # with newer answers than ours
            self._source.plan.forget_lookups()
            self._lookups_since = time.monotonic()
        by = by or self._source.plan.filter
        if by.empty:
            return batch, []
        readable = [job for job in batch if job.message["OriginalPayload"] is not None]
        records = [job.message["OriginalPayload"] for job in readable]
        outside: dict[Job, None] = {}
        for job, verdict in zip(readable, await by.verdicts(self._source.connector, records), strict=True):
            if isinstance(verdict, MappingFailed):
                job.flaw = "clarification", f"the filter cannot be evaluated: {verdict}"
            elif not verdict and not (job.flaw and is_flawed(job.message["OriginalPayload"])):
                outside[job] = None
        return [job for job in batch if job not in outside], list(outside)

    async def admit(self, jobs: Batch, event_type: str | None = None) -> Batches:
        """Makes the jobs part of the run, with what is known about their records."""
        tracker, force = self._tracker, self._tracker.request.force
        event_type = event_type or (CHANGE if self._source.imports else None)
        async for claimed in tracker.claim(jobs):
            tracker.found += len(claimed)
            # An older read never overwrites a newer one.
            async for fresh in self._source.read_again(tracker.locks.overtaken(claimed)):
                for job in [job for job in fresh if job.gone] + (await self.sort_out(fresh))[1]:
                    tracker.settle(job, "skipped")
            for job in claimed:
                if job.is_too_large:
                    _refuse(job)
            await self._recall(claimed, event_type)
            if tracker.relabelling:
                await tracker.relabelling.note(claimed)
            for job in claimed:
                job.forced |= force
                if job.inbox_entry or job.resumes:
                    self._keep_order(job)
                if job.flaw and (doubt := next((row for row in job.known.values() if row.in_doubt), None)):
                    case = doubt_case(doubt)  # or it could no longer be resolved
                    tracker.settle(job, case.status, f"{case.reason}; {job.flaw[1]}", doubt.step)
                elif job.flaw and self._is_mistyped(job):
                    tracker.unknown.append(job.key)
                    tracker.count(job, "skipped")
                elif job.flaw:
                    tracker.settle(job, *job.flaw)
            yield claimed

    def _is_mistyped(self, job: Job) -> bool:
        """Whoever typed the key is told, so it needs no case."""
        request = self._tracker.request
        if not (request.is_transfer and request.keys) or job.known or job.unfinished or job.status:
            return False
        try:
            self._source.plan.key.parts(job.key)
        except MappingFailed:
            return True
        return job.gone

    def _keep_order(self, job: Job) -> None:
        """Messages of one record go in their order, and only a person skips one."""
        before = None if job.was_dismissed else job.unfinished
        is_same = before is not None and before.job_id == job.resumes
        if job.inbox_entry and (job.key in self._held or (before and not is_same)):
            self._held.add(job.key)
            self._tracker.notes["a message waits until the earlier one for its record is through"] += 1
            self._tracker.count(job, "blocked")
        elif job.resumes and not is_same:  # a newer version, or a person, came first
            job.unfinished = None
            self._tracker.settle(job, "skipped")
        job.may_be_stale = (job.resumes or self._first_job_id) < self._first_job_id or (
            job.inbox_entry is not None and 0 < job.inbox_entry[0] <= self._last_message
        )

    async def _review(self, jobs: Batch) -> Batches:
        """Records that were sent, and have left the scope of a route with `on_exit: review`."""
        tracker = self._tracker
        async for claimed in tracker.claim(jobs):
            tracker.resting -= {job.key for job in claimed}
            await self._recall(claimed, DELETE)
            overtaken = set(tracker.locks.overtaken(claimed))
            for job in claimed:
                if not (job.status or job in overtaken):
                    review_exit(self._source, tracker, job)
            yield self._settled(claimed)

    def _settled(self, jobs: Batch) -> Batch:
        """The others are no part of the run."""
        self._tracker.release([job for job in jobs if not job.status])
        settled = [job for job in jobs if job.status]
        self._tracker.found += len(settled)
        return settled

    async def _let_go(self, jobs: Batch) -> Batches:
        """Named or unfinished records outside the scope. Only a person gives up an import or a doubt."""
        tracker = self._tracker
        async for claimed in tracker.claim(jobs):
            tracker.resting -= {job.key for job in claimed}
            await self._recall(claimed, CHANGE if self._source.imports else None)
            overtaken = set(tracker.locks.overtaken(claimed))
            never_inside = await cases_past_the_filter(self._source, self._work, claimed)
            for job in [job for job in claimed if not (job.status or job in overtaken)]:
                rows, before = job.known.values(), job.unfinished
                needs_a_person = self._source.outlives_list or any(row.in_doubt for row in rows)
                needs_a_person |= job.key in never_inside
                left = "it left the source or the data filter"
                left += "" if any(row.state in TRANSMITTED for row in rows) else " before it was sent"
                if not job.taken_up:  # whoever names a record is told why it does not go
                    job.unfinished = (
                        None if needs_a_person or (before and before.event_type == DELETE) else before
                    )
                    outside = "lies outside the data filter"
                    outside += (
                        "; to send it as it was, retry it with stored data"
                        if needs_a_person and before
                        else ""
                    )
                    tracker.remark(job, f"it {outside}", summary=f"{job.key} {outside}")
                    tracker.finish(job)
                elif before and needs_a_person and before.status in WAITING_STATUSES:
                    tracker.settle(job, "clarification", left)
                elif before and not needs_a_person and before.status != "dismissed":
                    tracker.notes["a case is closed: its record has left the source or the data filter"] += 1
                    tracker.settle(job, "skipped", left)
            yield self._settled(claimed)

    async def _recall(self, batch: Batch, event_type: str | None) -> None:
        jobs, work, wanted = await recall(self._work, batch, event_type), self._work, []
        for job, before in jobs.values():
            rests = job.key in self._tracker.resting
            if before.status == "dismissed" or rests or job.message["OriginalPayload"] is None:
                wanted.append(before.job_id)
        for stored in await work.read(work.state.jobs, wanted) if wanted else ():
            self._compare_with_stored(jobs[stored.record_key][0], stored)

    def _compare_with_stored(self, job: Job, stored: JobRow) -> None:
        """Ends the job if its case is dismissed or rests, and the record has not changed."""
        if unread := job.message["OriginalPayload"] is None:  # so it keeps its case's version
            job.replace_record(json_codec.decode(stored.source))
        elif job.unfinished and self._rests(job, stored.source):
            self._tracker.leave_resting(job, job.unfinished.status)
        if not self._stays_dismissed(job, stored):
            return
        job.unfinished = None
        # It may have changed; an outcome would end the dismissal.
        if unread and not (job.gone or job.is_too_large):
            self._tracker.count(job, "blocked")
        self._tracker.settle(job, "skipped")

    def _rests(self, job: Job, stored: bytes) -> bool:
        is_due = job.inbox_entry or job.forced or job.key not in self._tracker.resting
        return not is_due and job.has_case and job.has_record(stored, self._label_only)

    def _stays_dismissed(self, job: Job, stored: JobRow) -> bool:
        """Until it changes, or a person sends it. A new message is a change."""
        if not job.was_dismissed or self._overrides_dismissals:
            return False
        if DELETE in (events := (stored.event_type, job.message["EventType"])):
            return events == (DELETE, DELETE) and not is_another_exit(self._source, job, stored)
        return not job.inbox_entry and job.has_record(stored.source, self._label_only)


async def recall(work: UnitOfWork, batch: Batch, event_type: str | None) -> dict[str, tuple[Job, Unfinished]]:
    """Gives each job its rows and its event type. Returns, by key, those that are unfinished."""
    jobs = {job.key: job for job in batch}
    transmissions, unfinished = await work.read(work.state.recall, list(jobs))
    for job in batch:
        job.message["EventType"] = event_type or CREATE
    for row in transmissions:
        job = jobs[row.record_key]
        job.known[row.step, row.element] = row
        if row.confirmed_job and row.state != "deleted":
            job.message["EventType"] = event_type or CHANGE
    for before in unfinished:
        job = jobs[before.record_key]
        job.unfinished = before
        if before.event_type == CREATE:  # it stays one until all its steps are through
            job.message["EventType"] = event_type or CREATE
        elif before.event_type == DELETE and job.flaw and not job.is_too_large:  # it is not shown to be back
            job.message["EventType"] = DELETE
    return {before.record_key: (jobs[before.record_key], before) for before in unfinished}


def _refuse(job: Job) -> None:
    """A message is kept all the same, since no source would give it again."""
    job.flaw = "clarification", too_large("the record", job.size)
    if not (job.inbox_entry or job.resumes):
        job.replace_record(None)
