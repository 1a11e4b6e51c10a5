"""Records outside a route's filter that still matter: those that were sent, and those that wait."""

from waybill.delivery.states import TRANSMITTED, Transmission
from waybill.mapping import MappingFailed
from waybill.state.rows import JobRow
from waybill.tasks.fetch.source import Source
from waybill.tasks.job import DELETE, Batch, Job
from waybill.tasks.tracker import Tracker
from waybill.tasks.unit_of_work import UnitOfWork


async def sent_among(source: Source, tracker: Tracker, jobs: Batch) -> Batch:
    """Those whose exit needs a person. A shared record, such as an order's customer, does not count."""
    if not jobs:
        return []
    rows, _ = await tracker.work.read(tracker.work.state.recall, [job.key for job in jobs])
    sent = {row.record_key for row in rows if row.step in source.own_steps and row.state in TRANSMITTED}
    sent -= {row.record_key for row in rows if row.in_doubt}  # their case must stay one to resolve
    if gone := {job.key: job for job in jobs if job.gone and job.key in sent}:
        await as_last_sent(
            source, tracker.work, list(gone.values()), [row for row in rows if row.record_key in gone]
        )
    return [job for job in jobs if job.key in sent]


async def as_last_sent(source: Source, work: UnitOfWork, jobs: Batch, rows: list[Transmission]) -> None:
    """Gives each job the record that the source no longer has."""
    lost = await work.read(work.state.exchanges, [row.attempted for row in rows if not row.confirmed_job])
    ids = [row.confirmed_job or 0 for row in rows] + [one.request.job_id for one in lost.values()]
    stored = await work.read(work.state.jobs, ids)
    last_sent = {row.record_key: row.record for row in sorted(stored, key=lambda row: row.started_at)}
    for job in jobs:
        job.replace_record(last_sent.get(job.key) or source.plan.key.as_record(job.key))


def review_exit(source: Source, tracker: Tracker, job: Job) -> None:
    """The target is told nothing, and a record that comes back closes the case."""
    before = job.unfinished
    if tracker.request.automatic and before and (before.event_type, before.status) == (DELETE, "review"):
        tracker.leave_resting(job, "review")
        return
    if main := job.known.get((source.primary_step, "")):
        job.target_key = main.target_key
    unmet = "" if job.gone else source.plan.filter.unmet(job.decode())
    left = "the source" if job.gone else f"the filter: {unmet}" if unmet else "the filter"
    reason = f"it was sent, and has since left {left}; settle it in the target, then dismiss the case"
    tracker.settle(job, "review", reason)


def is_another_exit(source: Source, job: Job, dismissed: JobRow) -> bool:
    """Whether its case would name another cause by now, as when an unpaid order is cancelled."""
    if not source.reviews_exits or job.gone or (before := dismissed.record) is None:
        return False
    try:
        return source.plan.filter.unmet(job.decode()) not in ("", source.plan.filter.unmet(before))
    except MappingFailed:
        return False


def hides_exits(source: Source) -> bool:
    """Whether the server filters the scan, which then does not show that an exit has another cause."""
    return source.reviews_exits and bool(source.plan.record_type and source.query.conditions)


async def cases_past_the_filter(source: Source, work: UnitOfWork, outside: Batch) -> set[str]:
    """The keys of those that an event may have brought from outside the filter, so they have not left it."""
    ids = [job.unfinished.job_id for job in outside if job.unfinished and job.has_case and not job.gone]
    if not (ids and source.plan.has_unfiltered_events):
        return set()
    stored = {row.record_key: row.record or {} for row in await work.read(work.state.jobs, ids)}
    verdicts = await source.plan.within.verdicts(source.connector, list(stored.values()))
    return {key for key, verdict in zip(stored, verdicts, strict=True) if verdict is False}


async def note_waiting(source: Source, tracker: Tracker, batch: Batch, outside: Batch) -> None:
    """Of the batch, those wait that are outside only for lack of what `wait_until` asks for."""
    jobs = [job for job in outside if not job.gone]
    records = [job.message["OriginalPayload"] for job in jobs]
    verdicts = await source.plan.within.verdicts(source.connector, records)
    waiting = [job.key for job, verdict in zip(jobs, verdicts, strict=True) if verdict is True]
    if waiting:
        tracker.notes["a record is not sent until it meets `wait_until`"] += len(waiting)
    await tracker.work.write(
        tracker.work.state.awaited.note, [job.key for job in batch], waiting, tracker.run_id
    )
