"""What the stages of one run share."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from itertools import count

from msgspec import structs

from waybill.config import json_codec
from waybill.config.errors import WaybillError
from waybill.engine.connections import OpenRoute
from waybill.planning.change_filter import Marks
from waybill.planning.request import RunRequest
from waybill.planning.route_plan import RoutePlan
from waybill.state.rows import CASE_STATUSES, JOBS_PER_RUN, JobRow, JobStatus, OutcomeRow
from waybill.tasks.compare import DryRun
from waybill.tasks.job import CHANGE, DELETE, Batch, Job
from waybill.tasks.running.journal import Journal

_PROBLEMS_KEPT = 50


def describe_failure(error: BaseException) -> str:
    if isinstance(error, asyncio.CancelledError):
        return "the run was stopped"
    return str(error) if isinstance(error, WaybillError) else f"an unexpected error: {error!r}"


class Run:
    def __init__(
        self, run_id: int, route: OpenRoute, request: RunRequest, plan: RoutePlan, journal: Journal
    ) -> None:
        connectors, target = route.session.connectors, plan.route.target or plan.route.source.connection
        self.id = run_id
        self.route = route
        self.route_id = route.id
        self.request = request
        self.plan = plan
        self.query = plan.source.query()
        self.journal = journal
        self.traffic = route.traffic
        self.source = connectors[plan.route.source.connection]
        self.target = connectors[target]
        self.erp = connectors[plan.erp or target]
        settings = route.session.project.settings.connections[target]
        self.target_url = settings.url
        self.settle_seconds = settings.timeout if settings.settle is None else settings.settle
        self.unsettled_searches: set[bytes] = set()  # what a create that is in doubt was looking for
        self.held_keys: set[str] = set()  # whose later messages must wait for an earlier one
        self.marks: Marks | None = None  # set by a scan that has read to its end
        self.problems: list[OutcomeRow] = []  # the first few
        self.notes: Counter[str] = Counter()  # how many records each applies to
        self.rehearsal = DryRun()
        self.found = 0
        self.counts: Counter[JobStatus] = Counter()
        self.failure: BaseException | None = None  # the first; the run reads no further
        self.halted = False  # and sends no further
        self.lost_request_id = run_id * JOBS_PER_RUN  # stands for one that a restore has lost
        self.request_ids = count(run_id * JOBS_PER_RUN + 1)
        self._job_ids = count(run_id * JOBS_PER_RUN + 1)
        self.records = route.traffic.routes[route.id]

    def fail(self, error: BaseException, *, halt: bool) -> None:
        self.failure = self.failure or error
        self.halted |= halt
        self.records.notify()

    @property
    def status_of_unsent(self) -> JobStatus:
        return "cancelled" if isinstance(self.failure, asyncio.CancelledError) else "blocked"

    @property
    def reason(self) -> str | None:
        return describe_failure(self.failure) if self.failure else None

    def claim(self, jobs: Batch) -> AsyncIterator[Batch]:
        """The jobs in batches, each held back until no other job for its record is in flight."""
        return self.records.claim(
            self, jobs, urgent=self.request.type == "event" and not self.request.exclusive
        )

    def release(self, jobs: Batch) -> None:
        self.records.release(jobs, by_scan=self.request.exclusive)

    async def give_up(self, job: Job) -> bool:
        """To an event, which reads the record anew, and so need not wait behind a long scan."""
        if self.request.type not in ("full", "incremental") or (job.on_wire and not job.status):
            return False
        job.forced = self.request.force
        job.message["EventType"] = job.message["EventType"] or CHANGE
        job.was_unfinished = False
        self.settle(job, "skipped")
        await self.journal.commit()
        return True

    def store(self, job: Job) -> None:
        if not job.id:
            job.unfold()  # so that nothing is stored that cannot be read again
            job.id = next(self._job_ids)
            source = job.text or json_codec.encode(job.message["OriginalPayload"])
            self.journal.pending.jobs.append(
                JobRow(job.id, job.key, job.message["EventType"], time.time(), source)
            )

    def settle(self, job: Job, status: JobStatus, reason: str | None = None, step: str | None = None) -> None:
        if job.status:
            return
        job.status = status
        self.counts[status] += 1
        self.records.notify()
        if job.inbox_entry and status in ("blocked", "cancelled"):
            self.held_keys.add(job.key)
        elif job.inbox_entry:
            self.journal.pending.finished_messages.append(job.inbox_entry[0])
        # An unchanged record is only counted, unless that closes its case.
        if status == "skipped" and not (job.was_unfinished or job.id or reason):
            return
        if not job.id:
            self.store(job)
        event_type = job.message["EventType"]
        reason = reason and reason.encode(errors="replace").decode()  # a user's function can say anything
        outcome = OutcomeRow(job.id, job.key, event_type, status, time.time(), job.target_key, step, reason)
        self.journal.pending.outcomes.append(outcome)
        # After a failure of the whole run, its blocked jobs would only repeat the reason.
        troubled = status in CASE_STATUSES or (status == "blocked" and not self.failure)
        if troubled and len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(outcome)

    def remark(self, job: Job, text: str, *, summary: str | None = None) -> None:
        """Something to know about a job that is no failure. The run's report counts it."""
        job.remark = f"{job.remark}; {text}" if job.remark else text
        self.notes[summary or text] += 1

    def finish(self, job: Job) -> None:
        """For a job that is through its last step."""
        if job.message["EventType"] == DELETE and not job.status:
            if not (job.wrote or job.remark):
                self.remark(job, "no step sent its Delete, so the target has not been told that it left")
            self.journal.pending.transmissions += [
                structs.replace(row, state="deleted") for row in job.known.values()
            ]
        if job.wrote:
            self.settle(job, "succeeded", job.remark)
        else:
            self.settle(job, "skipped", job.remark if self.request.type in ("targeted", "cleanup") else None)
