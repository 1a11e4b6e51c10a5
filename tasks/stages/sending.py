"""Sends a step's requests and writes down what came of them. Each is committed before it goes out."""

import time
from collections.abc import Sequence

from waybill.config import json_codec
from waybill.config.errors import (
    AwaitingApproval,
    NeedsReview,
    OutcomeUnknown,
    RecordConflict,
    RunAborted,
    TryLater,
    WaybillError,
)
from waybill.connectors.protocols import Answer
from waybill.connectors.time_limit import TimeLimit
from waybill.mapping import MappingFailed, to_text
from waybill.planning.step_plan import StepPlan
from waybill.state.rows import AnswerRow, JobStatus, RequestRow, Transmission, TransmissionState
from waybill.tasks.job import Write
from waybill.tasks.running.run import Run
from waybill.tasks.running.traffic import collection_of

_SHORTEST_SECRET_IN_DATA = 8  # a shorter one is more likely to be the data itself


class PastTimeLimit(OutcomeUnknown):
    pass


class Sender:
    def __init__(self, run: Run, step: StepPlan) -> None:
        self.run, self.step = run, step
        self.aborted: RunAborted | None = None
        self._bulk_path = step.bulk_path.fixed_part if step.bulk_path else None
        self._collection = run.traffic.collections[run.target_url, collection_of(step.path.text)]
        self._time_limit = TimeLimit(run.plan.route.time_limit)

    def note(self, write: Write, method: str, path: str, *, repeatable: bool) -> None:
        """Gives the write a new request in the journal."""
        self.run.store(write.job)
        write.request_id = next(self.run.request_ids)
        self.run.journal.pending.requests.append(
            RequestRow(
                write.request_id,
                write.job.id,
                self.step.id,
                write.known.element,
                repeatable,
                write.hash,
                write.target_key,
                method,
                path,
                write.body,
                time.time(),
            )
        )

    async def announce(self, writes: Sequence[Write]) -> None:
        for write in writes:  # without a pause, in which another commit would take half of them
            method, path = ("POST", self._bulk_path or "") if write.in_bulk else (write.method, write.path)
            self.note(write, method, path, repeatable=write.repeatable)
        if writes:
            await self.run.journal.commit()

    async def send(self, writes: Sequence[Write]) -> Answer:
        await self._collection.enter(writes)
        try:
            with self._time_limit.start():
                return await self.run.target.write(writes, self._bulk_path if writes[0].in_bulk else None)
        except TimeoutError:
            raise PastTimeLimit(f"the time limit of {self._time_limit.seconds:g} s has passed") from None
        finally:
            self._collection.leave(writes)

    def answered(self, write: Write, answer: Answer) -> None:
        text = answer.body.decode(errors="replace")
        text = text and self.run.target.redact(text, shortest=_SHORTEST_SECRET_IN_DATA)
        sent = None if answer.sent is None else answer.sent.decode()
        wanted = answer.record is not None and self.step.role.response_needed
        record = json_codec.encode(answer.record).decode() if wanted else None
        self.run.journal.pending.answers.append(
            AnswerRow(write.request_id, time.time(), answer.status, text, sent, record)
        )

    def unanswered(self, write: Write, error: WaybillError | None) -> None:
        status, body = (error and error.answer) or (None, None)
        self.run.journal.pending.answers.append(AnswerRow(write.request_id, time.time(), status, body))

    def confirmed(self, write: Write, answer: Answer) -> None:
        step, job = self.step, write.job
        if step.key_in_answer and not write.target_key:
            write.target_key = key_text(step.key_in_answer(answer))
        if step.role.response_needed:
            answer = self._with_response(write, answer)
        self.answered(write, answer)
        responds = step.role.response_needed or not write.known.response
        response_id = write.request_id if responds else write.known.response
        self.record(write, "sent", confirmed_job=job.id, confirmed=write.request_id, response=response_id)
        job.wrote = True
        if step.key_in_answer and not write.target_key:
            self.set_back(write, "clarification", "the target took the record, but its answer holds no key")
        else:
            self.done(write)

    def _with_response(self, write: Write, answer: Answer) -> Answer:
        """An update often answers little or nothing. Later steps still need what the create answered."""
        step, given = self.step, answer.json()
        before = write.job.response(step.id, write.position) or step.response_for(write.target_key)
        response = given if answer.record is None else answer.record
        if response is None:
            response = before
        elif write.known.confirmed_job and isinstance(before, dict) and isinstance(response, dict):
            response = before | response
        write.job.respond(step.id, write.position, response)
        return answer._replace(record=None if response == given else response)

    def failed(self, write: Write, error: WaybillError) -> None:
        self.unanswered(write, error)
        reason = str(error)
        if isinstance(error, AwaitingApproval):
            self.record(write, "drafted")
        elif error.maybe_applied:
            self.record(write, "unsure" if write.repeatable else "unknown")
        if isinstance(error, PastTimeLimit) or (error.maybe_applied and not write.repeatable):
            again = "" if write.repeatable else ", so it is not sent again"
            self.status_of(error)
            self.set_back(
                write, "clarification", f"it is unknown whether the target has the record{again}: {reason}"
            )
        else:
            self.set_back(write, self.status_of(error), reason)

    def status_of(self, error: WaybillError) -> JobStatus:
        """Halts the run where the error concerns all of it."""
        if isinstance(error, RunAborted):
            self.aborted = self.aborted or error
            self.run.fail(error, halt=True)
        if isinstance(error, RunAborted) or (isinstance(error, TryLater) and error.outage):
            return "blocked"
        if isinstance(error, RecordConflict):
            return "conflict"
        return "review" if isinstance(error, NeedsReview) else "clarification"

    def record(
        self,
        write: Write,
        state: TransmissionState,
        *,
        confirmed_job: int | None = None,
        confirmed: int | None = None,
        response: int | None = None,
    ) -> None:
        """What is not given stays as it was."""
        known, step = write.known, self.step
        row = write.known = Transmission(
            known.record_key,
            step.id,
            known.element,
            state,
            write.hash,
            write.target_key,
            confirmed_job or known.confirmed_job,
            confirmed or known.confirmed,
            write.request_id,
            response or known.response,
        )
        write.job.known[step.id, row.element] = row
        if step.role.primary and not row.element and row.confirmed_job:
            write.job.target_key = row.target_key
        self.run.journal.pending.transmissions.append(row)

    def set_back(self, write: Write, status: JobStatus, reason: str) -> None:
        write.job.setback = write.job.setback or (status, reason)
        self.done(write)

    def done(self, write: Write) -> None:
        """The job goes on, or ends, once all its writes of this step are done."""
        job = write.job
        job.open_writes -= 1
        if job.open_writes:
            return
        if job.setback:
            self.run.settle(job, *job.setback, self.step.id)
        elif self.step.role.last:
            self.run.finish(job)


def key_text(value: object) -> str | None:
    try:
        return None if value is None else to_text(value) or None
    except MappingFailed:
        return None
