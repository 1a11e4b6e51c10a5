"""Sends a step's requests and stores what came of them. Each is committed before it goes out."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from waybill.config import json_codec
from waybill.config.errors import RunAborted
from waybill.config.sizes import MAX_RECORD_BYTES
from waybill.connectors.protocols import Answer, Connector, Reply
from waybill.delivery.apply import Announced, Answered, Event, Superseded
from waybill.delivery.outcomes import Applied, Cause, NotApplied, Outcome, Unknown
from waybill.mapping import MappingFailed, to_text
from waybill.planning.step_plan import StepPlan
from waybill.state.changes import Changes, Commit
from waybill.state.route_state import RouteState
from waybill.state.rows import AnswerRow, JobStatus, RequestRow
from waybill.tasks.job import Job, Write
from waybill.tasks.locks import POLL_SECONDS, StepAt, SystemLocks, now
from waybill.tasks.tracker import Tracker, describe_failure
from waybill.tasks.write.breaker import Breaker

SHORTEST_SECRET_IN_DATA = 8  # a shorter one is more likely to be the data itself
_SLOW_SECONDS = 0.01  # a target that is quicker does not set the pace
_STATUSES: dict[Cause, JobStatus] = {
    "rejected": "clarification",
    "away": "blocked",
    "gone": "review",
    "conflict": "conflict",
    "review": "review",
    "approval": "review",
}
UNKNOWN = "it is unknown whether the target has the record"


class Target(NamedTuple):
    """Where a step writes."""

    connector: Connector
    locks: SystemLocks
    at: StepAt
    time_limit: float  # for all requests of one record
    rivals: Sequence[tuple[RouteState, str]]  # other routes' steps, whose documents a write replaces


class Sender:
    def __init__(self, step: StepPlan, target: Target, tracker: Tracker) -> None:
        self.step, self.target, self.tracker = step, target, tracker
        self.aborted: RunAborted | None = None
        self.breaker = Breaker(target.locks, tracker, self.abort)
        self.past_limit = f"the time limit of {target.time_limit:g} s has passed"
        self._loop, self._line = asyncio.get_running_loop(), asyncio.Lock()

    def note(self, write: Write, method: str, path: str, at: float) -> int:
        """Stores a request, and returns its id."""
        tracker, job = self.tracker, write.job
        if not job.id:
            tracker.store(job, at)
        request_id = self._request_id(write)
        tracker.work.pending.requests.append(
            RequestRow(
                request_id,
                job.id,
                self.step.id,
                write.known.element,
                write.repeatable,
                write.hash,
                write.target_key,
                method,
                path,
                write.body,
                at,
            )
        )
        return request_id

    def _request_id(self, write: Write) -> int:
        return next(self.tracker.request_ids)

    async def announce(self, writes: Sequence[Write]) -> None:
        pending, at = self.tracker.work.pending, time.time()
        for write in writes:  # without a pause, in which another commit would take half of them
            method, path = ("POST", write.bulk.path) if write.bulk else (write.method, write.path)
            write.announced = Announced(
                self.note(write, method, path, at),
                write.hash,
                write.target_key,
                write.repeatable,
                write.creates,
                write.deleting,
            )
            pending.apply(write.known, write.announced)
        try:
            if writes:
                for state, step in self.target.rivals:
                    await self.tracker.work.write(_supersede, state, step, writes)
                await self.tracker.work.commit()
        except RunAborted as error:  # other lanes still wait for their answers
            self.abort(error)

    def is_held_back(self, write: Write) -> bool:
        return not (write.job.status or self.tracker.halted) and self.target.locks.holds_back(
            self.target.at, write
        )

    async def wait_for_turn(self, writes: Sequence[Write]) -> None:
        while any(map(self.is_held_back, writes)):
            await asyncio.sleep(POLL_SECONDS)

    async def wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.tracker.halted and (remaining := until - time.monotonic()) > 0:
            await asyncio.sleep(min(max(remaining, 0.001), POLL_SECONDS))

    async def send(self, requests: Iterator[Sequence[Write]]) -> None:
        """One after the other. Their writes are then done, but for a lost create that is to be looked for."""
        while True:
            with suppress(TimeoutError):  # which ends one request, and no other
                async with asyncio.timeout(None) as limit:
                    for writes in requests:
                        await self._send(self._going_out(writes), limit)
                return

    async def _send(self, writes: Sequence[Write], limit: asyncio.Timeout) -> None:
        target = self.target
        if writes and (not writes[0].announced or target.locks.holds_any_back()):
            limit.reschedule(None)
            # What is not safe to repeat is announced only now, or a crash would put a whole batch in doubt.
            # The same commit stores the answer to this lane's previous request.
            await self.announce([write for write in writes if not write.announced])
            await self.wait_for_turn(writes)
            writes = self._going_out(writes)
        if not writes:
            return
        began, bulk = time.monotonic(), writes[0].bulk
        spent = max([write.job.spent for write in writes]) if bulk else writes[0].job.spent
        # A timer for each request would cost a twentieth of a run, so quick ones share it.
        due, slack = self._loop.time() + target.time_limit - spent, target.time_limit / 1000
        if not due <= (limit.when() or 0) <= due + slack:
            limit.reschedule(due + slack)
        try:
            replies = await target.connector.deliver(writes, bulk)
        except BaseException as error:  # other runs must learn at once that these may still land
            reason = self.past_limit if limit.expired() else describe_failure(error)
            lost = Reply(Unknown(reason, away=not limit.expired(), may_land_late=True), None)
            self._record(writes, [lost] * len(writes), began)
            raise
        if self._record(writes, replies, began) > _SLOW_SECONDS:
            async with self._line:  # lanes that are answered together would each wait for all the others
                await asyncio.sleep(0)

    def conclude(self, write: Write, outcome: Outcome) -> None:
        if isinstance(outcome, Applied):
            write.job.wrote = True
            self.done(write)
        elif isinstance(outcome, Unknown) and write.find and write.known.in_doubt and not self.tracker.halted:
            write.find.lost = f" ({outcome.reason})"
        elif isinstance(outcome, Unknown):
            again = "" if write.repeatable else ", so it is not sent again"
            status: JobStatus = "blocked" if outcome.away and write.repeatable else "clarification"
            self.set_back(write, status, f"{UNKNOWN}{again}: {outcome.reason}")
        elif outcome.cause != "gone":
            self.set_back(write, _STATUSES[outcome.cause], outcome.reason)
        elif write.deleting:
            self.tracker.remark(write.job, "the target no longer had it")
            self.done(write)
        elif self.step.create.method == "PATCH":
            self.set_back(write, "clarification", f"the target does not have it ({outcome.reason})")
        elif write.creates:
            self.set_back(write, "clarification", outcome.reason)
        else:
            advice = 'to create it again, resolve it as "not there"'
            self.set_back(write, "review", f"the target no longer has it ({outcome.reason}); {advice}")

    def adopted(self, write: Write, hit: Any) -> None:
        """`find` has led to a record that the target has."""

    def apply(self, write: Write, event: Event) -> None:
        before, job = write.known, write.job
        row = write.known = self.tracker.apply(job, before, event)
        if row.lost_at or before.lost_at or "awaiting_approval" in (row.state, before.state):
            document = json_codec.decode_or_none(write.body)
            self.target.locks.note(self.target.at, row, document, deleting=write.deleting)
        if self.step.role.primary and not row.element and row.confirmed_job:
            job.target_key = row.target_key

    def store_answer(self, request_id: int, answer: Answer | None, at: float) -> None:
        status, text, sent, record = answer.status if answer else None, None, None, None
        if answer and answer.body:
            text = answer.body[:MAX_RECORD_BYTES].decode(errors="replace")
            text = self.target.connector.redact(text, shortest=SHORTEST_SECRET_IN_DATA)
        if answer and answer.sent is not None:
            sent = answer.sent.decode()
        if answer and answer.record is not None and self.step.role.response_needed:
            record = json_codec.encode(answer.record).decode()
            record = self.target.connector.redact(record, shortest=SHORTEST_SECRET_IN_DATA)
        self.tracker.work.pending.answers.append(AnswerRow(request_id, at, status, text, sent, record))

    def abort(self, error: RunAborted) -> None:
        if error.outage and not self.aborted:
            self.breaker.opens(str(error))
        self.aborted = self.aborted or error
        self.tracker.fail(error, halt=True)

    def set_back(self, write: Write, status: JobStatus, reason: str) -> None:
        failure = status, write.known.named(reason)
        # A decision is about the first element that is in doubt, so that is the one to name.
        is_first_doubt = write.known.in_doubt and not any(
            row.in_doubt and row is not write.known for row in write.job.known.values()
        )
        write.job.setback = failure if is_first_doubt else write.job.setback or failure
        self.done(write)

    def done(self, write: Write) -> None:
        """The job goes on, or ends, once all its writes of this step are done."""
        job = write.job
        job.writes.remove(write)
        if not job.writes:
            self.pass_on(job)

    def pass_on(self, job: Job) -> None:
        if job.setback:
            self.tracker.settle(job, *job.setback, self.step.id)
        elif self.step.role.last and not job.to_verify:
            self.tracker.finish(job)

    def _going_out(self, writes: Sequence[Write]) -> list[Write]:
        tracker, going = self.tracker, []
        for write in writes:
            job = write.job
            if tracker.halted or job.status or job.spent >= self.target.time_limit:  # a status, if overtaken
                tracker.withdraw(write)
                self.set_back(
                    write, *(tracker.unsent if tracker.halted else ("clarification", self.past_limit))
                )
            else:
                job.on_wire = True
                going.append(write)
        return going

    def _record(self, writes: Sequence[Write], replies: Sequence[Reply], began: float) -> float:
        """Returns how long the request took."""
        at, responds, previous = now(), self.step.role.response_needed, None
        seconds, has_key = at.tick - began, self.step.key_in_answer
        judges = self.target.locks.outage or not self.breaker.confirmed
        for write, reply in zip(writes, replies, strict=True):
            outcome = self.breaker.judge(write, reply) if judges else reply.outcome
            answer, announced = reply.answer, write.announced
            assert announced
            if answer and isinstance(outcome, Applied):
                if has_key and not write.target_key:
                    outcome = self._with_key(write, announced, outcome, answer)
                if responds:
                    answer = self._with_response(write, answer)
            elif reply.abort:
                self.abort(reply.abort)
            if write.job is not previous:  # its elements share a bulk
                write.job.spent += seconds
            write.announced, previous = None, write.job
            if answer or not isinstance(outcome, NotApplied):
                self.store_answer(announced.request, answer, at.wall)
            else:  # without an answer, only a request that never left is proven to have no effect
                self.tracker.work.pending.answers.append(AnswerRow(announced.request, at.wall, sent=""))
            was_idle = write.job.forced and self._was_idle(write, reply)
            self.apply(write, Answered(announced, outcome, write.job.id, at, responds))
            if was_idle:
                self.tracker.remark(write.job, f"the step {self.step.id} had nothing to write")
                self.done(write)
            else:
                self.conclude(write, outcome)
        return seconds

    def _was_idle(self, write: Write, reply: Reply) -> bool:
        """A transfer must not read "succeeded" for an unchanged record of which no request went out."""
        answer, known = reply.answer, write.known
        is_empty = isinstance(reply.outcome, Applied) and answer is not None and answer.sent == b""
        return (
            is_empty
            and self.tracker.request.is_transfer
            and (known.state, known.hash) == ("present", write.hash)
        )

    def _with_key(self, write: Write, announced: Announced, outcome: Applied, answer: Answer) -> Outcome:
        assert self.step.key_in_answer
        write.target_key = announced.target_key = key_text(self.step.key_in_answer(answer))
        if write.target_key or not write.creates:
            return outcome
        words = self.target.connector.redact(answer.body.decode(errors="replace"))[:200]
        reason = f"its answer holds no key (HTTP {answer.status} {words})"
        return Unknown(reason, away=False, may_land_late=outcome.may_land_late)

    def _with_response(self, write: Write, answer: Answer) -> Answer:
        """An update often answers little or nothing. Later steps still need what the create answered."""
        step, given = self.step, answer.json()
        before = write.job.response(step.id, write.position) or step.response_for(write.target_key)
        response = given if answer.record is None else answer.record
        if response is None:
            response = before
        elif not write.creates and isinstance(before, dict) and isinstance(response, dict):
            response = before | response
        write.job.respond(step.id, write.position, response)
        return answer._replace(record=None if response == given else response)


def _supersede(state: RouteState, step: str, writes: Sequence[Write]) -> None:
    """So that a record which moves back to that route is sent, though its document is the same as then."""
    changes, hashes = Changes(), {write.target_key: write.hash for write in writes}
    for row in state.dropouts.holders(step, list(filter(None, hashes))):
        if row.hash != hashes[row.target_key]:
            changes.apply(row, Superseded())
    if changes != Changes():
        state.commit(Commit(changes))


def key_text(value: object) -> str | None:
    try:
        return None if value is None else to_text(value) or None
    except MappingFailed:
        return None
