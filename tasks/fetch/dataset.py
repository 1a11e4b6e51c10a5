"""Fetches from a data set: by a scan, or the records that are named."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

from waybill.config.sizes import BATCH_BYTES
from waybill.connectors.listings import Part
from waybill.connectors.protocols import Page
from waybill.connectors.scans import complete_scan
from waybill.planning.change_filter import Marks
from waybill.state.rows import Unfinished
from waybill.tasks.fetch.source import BATCH_SIZE, NO_KEY, Source
from waybill.tasks.job import DELETE, Batch, Batches, Job, new_message
from waybill.tasks.tracker import Tracker

_FIRST_KEYS = 16  # until their records show how many fit a batch


async def scan(
    source: Source,
    tracker: Tracker,
    last: Marks | None,
    when_complete: Callable[[Marks], None],
    *,
    lazy: bool,
    parts: list[Part] | None = None,
) -> Batches:
    """Everything, or with `last` what has changed since then; and what failed before.

    `parts` gets each part of the list once all its records are on their way.
    """
    changes = source.plan.change_filter
    query = source.query
    if last and (source.reviews_exits or source.settings.wait_until):
        query = replace(query, conditions=())  # a change that takes a record out of the filter counts too
    query, changed = changes.since(last, query) if last else (query, None)
    query = replace(
        query, first_fields=source.plan.first_fields if lazy else None, thorough=changes.has_position
    )
    failed = await tracker.work.read(tracker.work.state.unfinished)
    waiting = {
        row.record_key: row for row in failed if row.event_type != DELETE and row.status != "dismissed"
    }
    with source.reading():
        marking = await changes.begin(source.connector, query, last)
        asked_at = time.monotonic()
        async for page in complete_scan(source.connector, query):
            marking.note(page)
            for start in range(0, len(page.records), BATCH_SIZE):
                if tracker.failure:
                    return
                jobs = _jobs_of_page(source, page, slice(start, start + BATCH_SIZE), asked_at)
                for job in jobs if waiting else ():
                    job.taken_up = waiting.pop(job.key, None) is not None
                yield [job for job in jobs if job.taken_up or changed(job.message)] if changed else jobs
            if page.part and parts is not None:
                parts.append(page.part)
            asked_at = time.monotonic()
    for key in tracker.resting & waiting.keys() if last else ():  # a change would have brought it
        tracker.found += 1
        tracker.leave_resting(Job(key, {}), waiting.pop(key).status)
    async for batch in _not_brought(source, tracker, waiting, complete=last is None):
        for job in batch:
            job.taken_up = True
        yield batch
    when_complete(marking.marks)


async def named(source: Source, tracker: Tracker) -> Batches:
    request = tracker.request
    if request.record is not None:
        yield [source.job_of(request.record)]
    async for batch in source.stored_jobs(tracker.work, request.jobs, resume=request.retry):
        yield batch
    async for jobs in by_key(source, tracker, request.keys):
        if request.type == "event" and source.reviews_exits:
            for job in jobs:
                job.taken_up = job.gone
        elif request.type == "event":
            tracker.release([job for job in jobs if job.gone])
            jobs = [job for job in jobs if not job.gone]
        yield [_under_own_key(source, tracker, job) for job in jobs]


async def read_anew(source: Source, tracker: Tracker, keys: Sequence[str]) -> Batches:
    """Records that were sent, and may have left the scope."""
    source.plan.forget_lookups()
    async for jobs in by_key(source, tracker, keys):
        for job in jobs:
            job.taken_up = True
        yield jobs


async def by_key(source: Source, tracker: Tracker, keys: Sequence[str]) -> Batches:
    """Each record is claimed before it is read, so no older version of it can go out afterwards."""
    start, count = (
        0,
        _FIRST_KEYS if source.plan.fetch_one else len(keys),
    )  # without it, each reading is a scan
    while wanted := [Job(key, new_message(None)) for key in keys[start : start + count]]:
        async for jobs in tracker.claim(wanted):
            async for read in source.read_again(jobs):
                if tracker.failure:
                    return
                yield read
        fitting = BATCH_BYTES // max(1, *(job.size for job in wanted))
        start, count = start + count, max(1, min(fitting, 4 * count, BATCH_SIZE))


def _jobs_of_page(source: Source, page: Page, part: slice, asked_at: float) -> Batch:
    jobs = [source.job_of(record, text) for record, text in zip_longest(page.records[part], page.texts[part])]
    for job in jobs:
        job.read_at = asked_at
    return jobs


def _under_own_key(source: Source, tracker: Tracker, job: Job) -> Job:
    """A server that ignores case may spell the key differently."""
    own = job if job.flaw else source.job_of(job.decode())
    if own.key == job.key:
        return job
    tracker.release([job])
    tracker.unreached.pop(job.key, None)
    return own


async def _not_brought(
    source: Source, tracker: Tracker, failed: dict[str, Unfinished], *, complete: bool
) -> Batches:
    """Failed records that the scan did not bring. Being absent from it proves nothing."""
    keyless = {key for key in failed if key.startswith(NO_KEY)}
    # Without a single fetch, a second scan tells. An import must arrive even if its list has moved on.
    readable = source.plan.fetch_one is not None or (complete and not source.outlives_list)
    async for batch in by_key(source, tracker, [key for key in failed if readable and key not in keyless]):
        yield batch
    stored = [row.job_id for key, row in failed.items() if (not complete if key in keyless else not readable)]
    async for batch in source.stored_jobs(tracker.work, stored):
        yield batch
    if complete:
        yield [Job(key, new_message(None), gone=True) for key in keyless]
