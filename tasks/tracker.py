"""Tracks a run's jobs, from the claim on each record to its outcome."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from itertools import count

from waybill.config.errors import WaybillError
from waybill.connectors.answers import plain_failure
from waybill.connectors.listings import origin_of
from waybill.connectors.protocols import Answer
from waybill.delivery.apply import Answered, Event, Left, Superseded
from waybill.delivery.outcomes import NotApplied
from waybill.delivery.states import Transmission
from waybill.planning.labels import Label
from waybill.planning.request import RunRequest
from waybill.state.rows import (
    CASE_STATUSES,
    JOBS_PER_RUN,
    RUN_STOPPED,
    WAITING_STATUSES,
    AnswerRow,
    JobRow,
    JobStatus,
    OutcomeRow,
)
from waybill.tasks.job import CHANGE, DELETE, Batch, Job, Write, new_message
from waybill.tasks.labelling import Relabelling
from waybill.tasks.locks import RouteLocks, now

_PROBLEMS_KEPT = 50
_KEYS_AT_A_TIME = 5000
_NOTHING_NEW = (
    "it has left, but its Delete tells the target nothing new; "
    "map EventType and retry, or settle it in the target and dismiss the case"
)
_THROUGH = ("succeeded", "skipped")


def describe_failure(error: BaseException) -> str:
    if isinstance(error, asyncio.CancelledError):
        return RUN_STOPPED
    return str(error) if isinstance(error, WaybillError) else f"an unexpected error: {error!r}"


class Tracker:
    def __init__(self, run_id: int, request: RunRequest, locks: RouteLocks) -> None:
        self.run_id, self.request, self.locks, self.work = run_id, request, locks, locks.work
        self.label: Label | None = None
        self.relabelling: Relabelling | None = None
        self.found = 0
        self.total: int | None = None  # of its jobs, once that is known
        self.names: dict[str, str] = {}  # the labels of the problems
        self.rested = 0  # cases that were not due
        self.counts: Counter[JobStatus] = Counter()
        self.unstored: Counter[JobStatus] = Counter()  # of those, the ones that were left as they stood
        self.resting: set[str] = set()  # the records whose case is not due for another try
        self.problems: list[OutcomeRow] = []  # the first few
        self.notes: Counter[str] = Counter()  # how many records each applies to
        self.unreached = dict.fromkeys(request.keys)  # the named records that have no outcome yet
        self.unknown: list[str] = []  # named keys that neither the source nor the state knows
        self.failure: BaseException | None = None  # the first; the run reads no further
        self.halted = False  # and sends no further
        self.request_ids = count(run_id * JOBS_PER_RUN + 1)
        self._job_ids = count(run_id * JOBS_PER_RUN + 1)
        self._last_words: dict[int | None, str] = {}  # by the request that left a record in doubt

    def fail(self, error: BaseException, *, halt: bool) -> None:
        self.failure = self.failure or error
        self.halted |= halt
        self.locks.notify()

    @property
    def unsent(self) -> tuple[JobStatus, str]:
        """The outcome of a job that the run's failure has cut short."""
        status: JobStatus = "cancelled" if isinstance(self.failure, asyncio.CancelledError) else "blocked"
        return status, describe_failure(self.failure) if self.failure else ""

    def claim(self, jobs: Batch) -> AsyncIterator[Batch]:
        """The jobs in batches, each held back until no other job for its record is in flight."""
        return self.locks.claim(
            self, jobs, urgent=self.request.type == "event" and not self.request.exclusive
        )

    def release(self, jobs: Batch) -> None:
        self.locks.release(jobs, by_scan=self.request.exclusive)

    def gives_way(self, job: Job) -> bool:
        """To an event, which reads the record anew, and so need not wait behind a long scan."""
        if job.status or self.request.type not in ("full", "incremental") or job.on_wire:
            return job.status is not None
        for write in job.writes:
            self.withdraw(write)
        job.message["EventType"] = job.message["EventType"] or CHANGE
        job.forced, job.unfinished = self.request.force, None
        self.settle(job, "skipped")
        return True

    def apply(self, job: Job, row: Transmission, event: Event) -> Transmission:
        job.known[row.step, row.element] = row = self.work.pending.apply(row, event)
        return row

    def withdraw(self, write: Write) -> None:
        """Takes back the announcement of a write that does not go out."""
        if announced := write.announced:
            write.announced, at = None, now()
            self.work.pending.answers.append(AnswerRow(announced.request, at.wall, sent=""))
            self.apply(write.job, write.known, Answered(announced, NotApplied("away", ""), write.job.id, at))

    def store(self, job: Job, at: float | None = None) -> None:
        if not job.id:
            job.id = next(self._job_ids)
            if self.label and not job.label:
                job.label = job.label_by(self.label)
            self.work.pending.jobs.append(
                JobRow(job.id, job.key, job.message["EventType"], at or time.time(), job.encode(), job.label)
            )

    async def recall_answers(self, rows: Iterable[Transmission]) -> None:
        """A later run's case for a record in doubt replaces the one that held the target's words."""
        if doubts := [row.attempted for row in rows if row.in_doubt]:
            for request, (_, answer) in (await self.work.read(self.work.state.exchanges, doubts)).items():
                if answer and answer.status:
                    body = (answer.body or "").encode()
                    self._last_words[request] = str(plain_failure(Answer(answer.status, {}, body)))

    def settle(self, job: Job, status: JobStatus, reason: str | None = None, step: str | None = None) -> None:
        if job.status:
            return
        self.count(job, status)
        if job.inbox_entry and status not in WAITING_STATUSES:
            self.work.pending.finished_messages.append(job.inbox_entry[0])
        # An unchanged record is only counted, unless that closes its case.
        if status == "skipped" and not (job.unfinished or job.id or reason):
            return
        if not job.id:
            self.store(job)
        event_type, pending = job.message["EventType"], self.work.pending
        if reason and status in CASE_STATUSES:
            reason += self._circumstances(job)
        reason = reason and reason.encode(errors="replace").decode()  # a user's function can say anything
        outcome = OutcomeRow(job.id, job.key, event_type, status, time.time(), job.target_key, step, reason)
        if status in _THROUGH:
            pending.outcomes.append(outcome)
            if job.unfinished:
                pending.unfinished[job.key] = None
            return
        again = self.request.automatic and job.has_case and job.unfinished
        pending.leave_unfinished(outcome, again.tries + 1 if again else 1, job.unfinished)
        for row in list(job.known.values()) if job.forced else ():
            if row.confirmed_job != job.id:  # still due, though the next run will not be forced
                self.apply(job, row, Superseded())
        # After a failure of the whole run, its blocked jobs would only repeat the reason.
        troubled = status in CASE_STATUSES or (status == "blocked" and not self.failure)
        if troubled and len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(outcome)
            self.names[job.key] = job.label or job.key

    def _circumstances(self, job: Job) -> str:
        said = (self._last_words.pop(row.attempted, "") for row in job.known.values() if row.in_doubt)
        words, origin = next(filter(None, said), ""), origin_of(job.message.get("OriginalPayload"))
        return f" (the target had answered {words})" * bool(words) + f" ({origin})" * bool(origin)

    async def block_unreached(self, event_type: str) -> None:
        """Gives a job to each named record that the run did not get to, so that a later run takes it up."""
        work, keys = self.work, list(self.unreached)
        for start in range(0, len(keys), _KEYS_AT_A_TIME):
            jobs = {
                key: Job(key, new_message(None) | {"EventType": event_type})
                for key in keys[start : start + _KEYS_AT_A_TIME]
            }
            # Whoever else has a record just now reads it anew.
            async with self.locks.holding([key for key in jobs if not self.locks.in_flight(key)]) as held:
                rows, unfinished = await work.read(work.state.recall, held)
                for row in rows:
                    jobs[row.record_key].known[row.step, row.element] = row
                for key in set(held) - {row.record_key for row in unfinished}:
                    jobs[key].forced = self.request.force
                    self.settle(jobs[key], *self.unsent)

    def count(self, job: Job, status: JobStatus) -> None:
        """Ends the job without storing anything."""
        job.status = status
        self.counts[status] += 1
        if self.unreached:
            self.unreached.pop(job.key, None)
        self.locks.notify()

    def leave_due(self, job: Job) -> None:
        """Where the source or the inbox brings it again, an outage need not store it in each run."""
        if not (job.status or job.id or job.forced or self.request.type in ("targeted", "cleanup")):
            self.unstored["blocked"] += 1
            self.count(job, "blocked")

    def leave_resting(self, job: Job, status: JobStatus) -> None:
        self.unstored[status] += 1
        self.rested += 1
        self.notes["an unchanged case waits for its next try; `waybill cases retry` tries it now"] += 1
        self.count(job, status)

    def remark(self, job: Job, text: str, *, summary: str | None = None) -> None:
        """Something to know about a job that is no failure. The run's report counts it."""
        job.remark = f"{job.remark}; {text}" if job.remark else text
        self.notes[summary or text] += 1

    def finish(self, job: Job) -> None:
        """For a job that is through its last step."""
        if job.tells_of_exit is False:
            self.settle(job, "review", _NOTHING_NEW)
        elif job.dropped:
            reason = f"its list no longer has what was sent as {', '.join(job.dropped[:10])}"
            self.settle(job, "review", f"{reason}; settle it in the target, then dismiss the case")
        elif job.message["EventType"] == DELETE and not job.status:
            if not (job.wrote or job.remark):
                self.remark(job, "no step sent its Delete, so the target has not been told that it left")
            for row in list(job.known.values()):
                self.apply(job, row, Left())
        if job.wrote:
            self.settle(job, "succeeded", job.remark)
        else:
            self.settle(job, "skipped", job.remark if self.request.type in ("targeted", "cleanup") else None)
