"""The first stage, in its kinds: a scan, or records named by key. Each makes a job of every record."""

import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import LoginRefused, RecordNotFound, RunAborted, TryLater, WaybillError
from waybill.connectors.protocols import Page
from waybill.mapping import MappingFailed
from waybill.planning.by_key import read_by_key
from waybill.planning.change_filter import Marks
from waybill.state.rows import Unfinished
from waybill.tasks.job import DELETE, Batch, Job, new_message
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import BATCH_SIZE, Batches

_NO_KEY = "(no key "


async def scan(run: Run, last: Marks | None, _: AsyncIterator[Batch]) -> Batches:
    """Everything, or with `last` what has changed since then; and what failed before."""
    plan = run.plan.source
    query, changed = plan.change_filter.since(last, run.query) if last else (run.query, None)
    if not (plan.enrichments or run.plan.rules):  # these need whole records before the map stage
        query = replace(query, first_fields=plan.first_fields)
    failed = await run.journal.read(run.journal.ledger.unfinished)
    waiting = {
        row.record_key: row for row in failed if row.event_type != DELETE and row.status != "dismissed"
    }
    with reading(run):
        marking = await plan.change_filter.begin(run.source, query, last)
        asked_at = time.monotonic()
        async for page in run.source.scan(query):
            marking.note(page)
            for start in range(0, len(page.records), BATCH_SIZE):
                if run.failure:
                    return
                jobs = _jobs_of_page(run, page, slice(start, start + BATCH_SIZE), asked_at)
                for job in jobs if waiting else ():
                    job.taken_up = row.status if (row := waiting.pop(job.key, None)) else None
                yield [job for job in jobs if job.taken_up or changed(job.message)] if changed else jobs
            asked_at = time.monotonic()
    async for batch in _taken_up_again(run, waiting, complete=last is None):
        yield batch
    run.marks = marking.marks


def _jobs_of_page(run: Run, page: Page, part: slice, asked_at: float) -> Batch:
    jobs = [job_of(run, record, text) for record, text in zip_longest(page.records[part], page.texts[part])]
    size = len(jobs[0].text or json_codec.encode(page.records[part.start]))
    for job in jobs:
        job.size, job.read_at = size, asked_at
    return jobs


async def named(run: Run, _: AsyncIterator[Batch]) -> Batches:
    if run.request.record is not None:
        yield [job_of(run, run.request.record)]
    async for batch in stored_jobs(run, run.request.jobs):
        yield batch
    async for jobs in by_key(run, run.request.keys):
        named_jobs = [
            _under_own_key(run, job) for job in jobs if not (job.gone and run.request.type == "event")
        ]
        run.release([job for job in jobs if job.gone and run.request.type == "event"])
        yield named_jobs


async def by_key(run: Run, keys: Sequence[str]) -> Batches:
    """Each record is claimed before it is read, so no older version of it can go out afterwards."""
    size = (
        BATCH_SIZE if run.plan.source.fetch_one else max(len(keys), 1)
    )  # without it, each reading is a scan
    for start in range(0, len(keys), size):
        async for jobs in run.claim([Job(key, new_message(None)) for key in keys[start : start + size]]):
            async for read in read_again(run, jobs):
                if run.failure:
                    return
                yield read


async def read_again(run: Run, jobs: Batch) -> Batches:
    """Fills in each job's record, or its flaw."""
    waiting = {job.key: job for job in jobs}
    with reading(run):
        async for results in read_by_key(run.plan.source, run.source, run.query, list(waiting)):
            for key, result in results.items():
                job = waiting[key]
                job.gone = isinstance(result, RecordNotFound)
                job.replace_record(None if isinstance(result, Exception) else result)
                if isinstance(result, Exception):
                    job.flaw = (
                        f"{'the source has no such record' if job.gone else 'it could not be read'}: {result}"
                    )
                    job.flaw_passes = isinstance(result, TryLater)
            yield [waiting[key] for key in results]


def _under_own_key(run: Run, job: Job) -> Job:
    """A server that ignores case may spell the key differently."""
    own = job if job.flaw else job_of(run, job.message["OriginalPayload"])
    if own.key == job.key:
        return job
    run.release([job])
    return own


@contextmanager
def reading(run: Run) -> Iterator[None]:
    try:
        yield
    except LoginRefused:
        raise
    except WaybillError as error:
        source = run.plan.route.source
        raise RunAborted(f'reading {source.endpoint} from "{source.connection}" failed: {error}') from None


async def _taken_up_again(run: Run, failed: dict[str, Unfinished], *, complete: bool) -> Batches:
    """Failed records that the scan did not bring. Being absent from it proves nothing."""
    keyless = {key for key in failed if key.startswith(_NO_KEY)}
    # Without a single fetch, a second scan tells. An import must arrive even if its list has moved on.
    readable = run.plan.source.fetch_one is not None or (complete and not run.plan.imports)
    stored = [row.job_id for key, row in failed.items() if (not complete if key in keyless else not readable)]
    batches = [
        by_key(run, [key for key in failed if readable and key not in keyless]),
        stored_jobs(run, stored),
    ]
    for source in batches:
        async for jobs in source:
            for job in jobs:
                job.taken_up = row.status if (row := failed.get(job.key)) else None
            yield jobs
    if complete:
        yield [Job(key, new_message(None), gone=True, taken_up=failed[key].status) for key in keyless]


async def stored_jobs(run: Run, job_ids: Sequence[int]) -> Batches:
    for start in range(0, len(job_ids), BATCH_SIZE):
        rows = await run.journal.read(run.journal.ledger.jobs, job_ids[start : start + BATCH_SIZE])
        jobs = []
        for row in sorted(rows, key=lambda row: row.id):
            if (record := json_codec.decode(row.source)) is not None:
                jobs.append(job := job_of(run, record))
                if job.key == row.record_key and (run.request.retry or not run.request.jobs):
                    job.resumes = row.id
        yield jobs


def job_of(run: Run, record: Any, text: bytes | None = None) -> Job:
    """With `text`, the record is abridged."""
    message = new_message(record)
    try:
        return Job(run.plan.source.key.of(message), message, text, text is not None)
    except MappingFailed as error:
        record = json_codec.decode_or_none(text) if text else record
        # Named by its content, so that it has one case however often it is read.
        name = f"{_NO_KEY}{json_codec.fingerprint(record)[:8]})"
        return Job(name, new_message(record), flaw=f"this record cannot be told from others: {error}")
