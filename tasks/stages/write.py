"""A step's write stage: keeps the target busy, and gives each record of a bulk its own outcome."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from math import ceil

from waybill.config import json_codec
from waybill.config.errors import OutcomeUnknown, RecordRejected, TryLater, WaybillError
from waybill.connectors.protocols import Answer
from waybill.planning.step_plan import StepPlan
from waybill.tasks.job import Batch, Write
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import BATCH_SIZE, Batches, overlapped
from waybill.tasks.stages.finding import find_or_create, read
from waybill.tasks.stages.sending import Sender

_MOST_BATCHES = 20
_SLOW_SECONDS = 0.01  # a target that is quicker does not set the pace

Request = list[Write]  # one write, or those of a bulk


async def write_step(run: Run, step: StepPlan, batches: AsyncIterator[Batch]) -> Batches:
    writer = _Writer(run, step)
    # Enough batches to keep every lane busy while the next one is committed.
    per_request = min(step.bulk.size, BATCH_SIZE) if step.bulk else 1
    depth = 2 + ceil(run.target.concurrency * per_request / BATCH_SIZE)
    async for batch in overlapped(batches, writer.deliver, min(depth, _MOST_BATCHES)):
        yield batch
    if writer.sender.aborted:
        raise writer.sender.aborted


class _Writer:
    def __init__(self, run: Run, step: StepPlan) -> None:
        self.sender = Sender(run, step)
        self._run, self._step = run, step
        self._lanes = asyncio.Semaphore(run.target.concurrency)
        self._line = asyncio.Lock()

    async def deliver(self, batch: Batch) -> None:
        run, step = self._run, self._step
        plain: list[Write] = []
        searching: list[Request] = []
        for job in batch:
            writes, job.writes = [] if job.status else job.writes, []
            job.open_writes = len(writes)
            if not writes and step.role.last:
                run.finish(job)
            elif writes and (step.reads or (step.finder and any(write.search for write in writes))):
                searching.append(writes)
            else:
                plain += writes
        if not run.halted:
            await self.sender.announce([write for write in plain if write.repeatable])
        requests = self._requests(plain)
        queue = iter(requests)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(min(len(requests), run.target.concurrency)):
                tasks.create_task(self._lane(queue))
            # A create that is in doubt comes first, so that no other record creates the same thing meanwhile.
            for writes in sorted(
                searching, key=lambda writes: not any(write.known.in_doubt for write in writes)
            ):
                tasks.create_task(self._search(writes))

    def _requests(self, writes: list[Write]) -> list[list[Request]]:
        """In runs that go one after the other: the elements of one record keep their order."""
        size = self._step.bulk.size if self._step.bulk else 1
        bulk = [write for write in writes if write.in_bulk]
        runs = [[bulk[start : start + size]] for start in range(0, len(bulk), size)]
        previous = None
        for write in writes:
            if not write.in_bulk:
                if write.job is not previous:
                    runs.append([])
                runs[-1].append([write])
                previous = write.job
        return runs

    async def _lane(self, queue: Iterator[list[Request]]) -> None:
        # Held for the whole batch: the next one takes over lane by lane, in order and without a gap.
        async with self._lanes:
            for requests in queue:
                for request in requests:
                    begun = time.monotonic()
                    await self._deliver(request)
                    if time.monotonic() - begun > _SLOW_SECONDS:
                        await self._fall_in_line()

    async def _fall_in_line(self) -> None:
        """Lanes that are answered together would each wait until all have their next request ready."""
        async with self._line:
            await asyncio.sleep(0)

    async def _search(self, writes: list[Write]) -> None:
        writes[0].job.on_wire = True
        for write in writes if not writes[0].job.status else ():
            if self._step.reads:
                async with self._lanes:
                    await read(self.sender, write)
            elif update := (await find_or_create(self.sender, write, self._lanes) if write.search else write):
                async with self._lanes:
                    await self._deliver([update])

    async def _deliver(self, writes: Request) -> None:
        run, sender = self._run, self.sender
        for write in writes:
            write.job.on_wire = True
            if run.halted or write.job.status:  # the latter if an event has overtaken it
                if write.request_id:
                    sender.unanswered(write, None)
                sender.set_back(write, run.status_of_unsent, run.reason or "")
        if run.halted or not (writes := [write for write in writes if not write.job.status]):
            return
        # What is not safe to repeat is announced only now, or a crash would put a whole batch in doubt.
        # The same commit stores the answer to this lane's previous request.
        if late := [write for write in writes if not write.request_id]:
            await sender.announce(late)
        await self._send(writes)

    async def _send(self, writes: Request, *, maybe_applied: bool = False) -> None:
        try:
            answer = await self.sender.send(writes)
        except WaybillError as error:
            error.maybe_applied |= maybe_applied and not isinstance(error, RecordRejected)
            # Its traceback is a cycle, which would keep the records until the next collection.
            await self._failed(writes, error.with_traceback(None))
        else:
            for write, own in zip(writes, _answers(writes, answer), strict=True):
                self.sender.confirmed(write, own)

    async def _failed(self, writes: Request, error: WaybillError) -> None:
        step = self._step
        rejected = isinstance(error, RecordRejected) and not isinstance(error, OutcomeUnknown)
        atomic = rejected and (step.target.atomic_bulk or bool(step.bulk and step.bulk.atomic))
        about_a_row = rejected or (isinstance(error, TryLater) and not error.outage)
        may_repeat = atomic or all(write.repeatable for write in writes)
        blamed = error.rows if isinstance(error, RecordRejected) else {}
        for index, own in blamed.items():
            self.sender.failed(writes[index], own)
        others = [write for index, write in enumerate(writes) if index not in blamed]
        if len(writes) > 1 and about_a_row and may_repeat:
            half = len(others) if blamed else len(others) // 2
            for part in filter(None, (others[:half], others[half:])):
                await self._send(part, maybe_applied=not atomic)
            return
        # A target that is not atomic may have kept the rows before the bad one.
        error.maybe_applied |= len(writes) > 1 and about_a_row
        for write in others:
            self.sender.failed(write, error)


def _answers(writes: Request, answer: Answer) -> list[Answer]:
    """A list with an entry for each row is shared out. Any other answer to a bulk is kept once."""
    if not writes[0].in_bulk:
        return [answer]
    rows = answer.json()
    if isinstance(rows, list) and len(rows) == len(writes):
        return [answer._replace(body=json_codec.encode(row)) for row in rows]
    return [answer] + [answer._replace(body=b"", sent=None)] * (len(writes) - 1)
