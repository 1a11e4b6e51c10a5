"""A step's write stage. Each request is committed before it is sent, and counts only once confirmed."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from math import ceil

from waybill.config.errors import (
    OutcomeUnknown,
    RecordConflict,
    RecordRejected,
    RunAborted,
    TryLater,
    WaybillError,
)
from waybill.connectors.protocols import Answer
from waybill.mapping import MappingFailed, to_text
from waybill.state.rows import AnswerRow, JobStatus, RequestRow, Transmission, TransmissionState
from waybill.tasks.planning.step_plan import StepPlan
from waybill.tasks.running.job import Batch, Write
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import BATCH_SIZE, Batches, overlapped

_SHORTEST_SECRET_IN_DATA = 8  # a shorter one is more likely to be the data itself


async def write_step(run: Run, step: StepPlan, batches: AsyncIterator[Batch]) -> Batches:
    writer = _Writer(run, step)
    # Enough batches to keep every lane busy while the next one is committed.
    depth = 2 + ceil(run.target.concurrency * min(step.bulk_size, BATCH_SIZE) / BATCH_SIZE)
    async for batch in overlapped(batches, writer.deliver, min(depth, 20)):
        yield batch
    if writer.aborted:
        raise writer.aborted


class _Writer:
    def __init__(self, run: Run, step: StepPlan) -> None:
        self.aborted: RunAborted | None = None
        self._run = run
        self._step = step
        self._last = step is run.plan.steps[-1]
        self._bulk_path = step.bulk_path.fixed_part if step.bulk_path else None
        self._lanes = asyncio.Semaphore(run.target.concurrency)

    async def deliver(self, batch: Batch) -> None:
        writes = [write for job in batch for write in job.writes]
        if writes and not self._run.halted:
            await self._announce([write for write in writes if write.repeatable])
            size = self._step.bulk_size
            requests = [writes[start : start + size] for start in range(0, len(writes), size)]
            queue = iter(requests)
            async with asyncio.TaskGroup() as lanes:
                for _ in range(min(len(requests), self._run.target.concurrency)):
                    lanes.create_task(self._lane(queue))
        for job in batch:
            if job.writes:
                self._run.settle(job, self._run.status_of_unsent, self._run.reason, self._step.id)
                job.writes.clear()
            elif self._last:
                self._run.finish(job)

    async def _lane(self, queue: Iterator[list[Write]]) -> None:
        # Held for the whole batch: the next one takes over lane by lane, in order and without a gap.
        async with self._lanes:
            for writes in queue:
                if self._run.halted:
                    self._answer([write for write in writes if write.repeatable], None, None)
                    continue
                # Announced one by one, or a crash would leave a whole batch with an unknown outcome.
                if once := [write for write in writes if not write.repeatable]:
                    await self._announce(once)
                await self._send(writes)
                if once:
                    await self._run.journal.commit()

    async def _announce(self, writes: list[Write]) -> None:
        run, step = self._run, self._step.id
        for write in writes:
            run.store(write.job)
            method, path = ("POST", self._bulk_path) if self._bulk_path else (write.method, write.path)
            run.journal.pending.requests.append(
                RequestRow(
                    write.job.id,
                    step,
                    write.element,
                    write.repeatable,
                    write.target_key,
                    method,
                    path,
                    write.body.decode(),
                )
            )
        await run.journal.commit()

    async def _send(self, writes: list[Write], *, maybe_applied: bool = False) -> None:
        first, repeatable = writes[0], all(write.repeatable for write in writes)
        try:
            if self._bulk_path:
                answer = await self._send_bulk(self._bulk_path, writes, repeatable)
            else:
                answer = await self._run.target.send(
                    first.method, first.path, first.body, first.headers, repeatable=repeatable
                )
        except WaybillError as error:
            rejected = isinstance(error, RecordRejected)
            error.maybe_applied |= maybe_applied and not rejected
            about_a_row = rejected or (isinstance(error, TryLater) and not error.outage)
            if len(writes) > 1 and about_a_row and repeatable:
                for half in (writes[: len(writes) // 2], writes[len(writes) // 2 :]):
                    await self._send(half, maybe_applied=True)
            else:
                error.maybe_applied |= (
                    len(writes) > 1 and about_a_row
                )  # it may have kept the rows before the bad one
                self._failed(writes, error)
        else:
            self._confirmed(writes, answer)

    async def _send_bulk(self, path: str, writes: list[Write], repeatable: bool) -> Answer:
        body = b"[" + b",".join([write.body for write in writes]) + b"]"
        answer = await self._run.target.send("POST", path, body, writes[0].headers, repeatable=repeatable)
        parsed = answer.json()
        if answer.status == 207 or (isinstance(parsed, dict) and parsed.get("errors")):
            text = self._run.target.redact(answer.body.decode(errors="replace"))
            error = RecordRejected(f"HTTP {answer.status}, but not every row was taken: {text[:500]}")
            error.answer = (answer.status, text)
            raise error
        return answer

    def _confirmed(self, writes: list[Write], answer: Answer) -> None:
        run, step = self._run, self._step
        text = run.target.redact(answer.body.decode(errors="replace"), shortest=_SHORTEST_SECRET_IN_DATA)
        # The answer to a bulk is kept once, with its first record.
        self._answer(writes[:1], answer.status, text)
        self._answer(writes[1:], answer.status, None)
        for write in writes:
            job = write.job
            if step.key_in_answer and not write.target_key:
                write.target_key = _key_text(step.key_in_answer(answer))
            if step.primary:
                job.target_key = write.target_key
            if step.response_needed:
                job.message["Steps"][step.id] = answer.json()
            job.wrote = True
            job.writes.clear()
            self._record(write, "sent", write.hash, job.id)
            if step.key_in_answer and not write.target_key:
                reason = (
                    "the target took the record, but its answer holds no key where the step's `key` looks"
                )
                run.settle(job, "clarification", reason, step.id)
            elif self._last:
                run.finish(job)

    def _failed(self, writes: list[Write], error: WaybillError) -> None:
        run = self._run
        if isinstance(error, RunAborted):
            self.aborted = self.aborted or error
            run.fail(error, halt=True)
        self._answer(writes, *(error.answer or (None, None)))
        for write in writes:
            write.job.writes.clear()
            unknown = isinstance(error, OutcomeUnknown) or (error.maybe_applied and not write.repeatable)
            if error.maybe_applied:
                hash_before, confirmed = (
                    (write.known.hash, write.known.confirmed_job) if write.known else (None, None)
                )
                self._record(write, "unknown" if unknown else "unsure", hash_before, confirmed)
            if unknown:
                reason = f"it is unknown whether the target has the record, so it is not sent again: {error}"
                run.settle(write.job, "clarification", reason, self._step.id)
            elif isinstance(error, RunAborted) or (isinstance(error, TryLater) and error.outage):
                run.settle(write.job, "blocked", str(error), self._step.id)
            else:
                status: JobStatus = "conflict" if isinstance(error, RecordConflict) else "clarification"
                run.settle(write.job, status, str(error), self._step.id)

    def _answer(self, writes: list[Write], status: int | None, body: str | None) -> None:
        step = self._step.id
        self._run.journal.pending.answers += [
            AnswerRow(write.job.id, step, write.element, status, body) for write in writes
        ]

    def _record(
        self, write: Write, state: TransmissionState, digest: str | None, confirmed_job: int | None
    ) -> None:
        job = write.job
        row = Transmission(
            job.key, self._step.id, write.element, state, digest, write.target_key, confirmed_job, job.id
        )
        job.known[row.step, row.element] = row
        self._run.journal.pending.transmissions.append(row)


def _key_text(value: object) -> str | None:
    try:
        return None if value is None else to_text(value) or None
    except MappingFailed:
        return None
