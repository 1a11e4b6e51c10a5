"""Keeps the target busy with a step's writes, over as many lanes as the connection allows."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from itertools import chain, groupby
from math import ceil
from typing import Any

from waybill.delivery.decide import Policy
from waybill.tasks.fetch.source import BATCH_SIZE
from waybill.tasks.job import Batch, Batches, Write
from waybill.tasks.write.find import FindAndWrite
from waybill.tasks.write.find_many import FindMany, shared_searches
from waybill.tasks.write.gathering import gathered
from waybill.tasks.write.sender import Sender

_MOST_BATCHES = 20

Request = list[Write]  # one write, or those of a bulk
Verify = Callable[[Batch], Awaitable[None]]


async def write_step(
    sender: Sender, policy: Policy, verify: Verify | None, batches: AsyncIterator[Batch]
) -> Batches:
    # Enough batches to keep every lane busy while the next one is committed.
    per_request = min(max((bulk.size for bulk in sender.step.bulks), default=1), BATCH_SIZE)
    depth = 2 + ceil(sender.target.connector.concurrency * per_request / BATCH_SIZE)
    depth = 1 if sender.step.in_order else min(depth, _MOST_BATCHES)
    if (bulk := sender.step.create.bulk) and bulk.whole_run:
        batches = gathered(batches, bulk.size, sender.tracker.locks)
    async for batch in _overlapped(batches, _Lanes(sender, policy, verify).write, depth):
        yield batch
    sender.breaker.end()
    if sender.aborted:
        raise sender.aborted


class _Lanes:
    def __init__(self, sender: Sender, policy: Policy, verify: Verify | None) -> None:
        self._sender, self._policy, self._step = sender, policy, sender.step
        self._verify = verify
        self._may_share = sender.step.finder is not None and not sender.step.in_order
        self._count = 1 if sender.step.in_order else sender.target.connector.concurrency
        self._lanes = asyncio.Semaphore(self._count)

    async def write(self, batch: Batch) -> None:
        rest = batch
        bulk = self._step.create.bulk
        in_one_request = (bulk and bulk.whole_run) or (self._step.reads and self._may_share)
        if self._sender.target.locks.outage and not in_one_request:
            rest = await self._sender.breaker.probe(batch, self._write)
        await self._write(rest)
        if self._verify:
            await self._verify(batch)

    async def _write(self, batch: Batch) -> None:
        sender, step = self._sender, self._step
        may_hold = sender.target.locks.holds_any_back()
        plain: list[Write] = []
        held: list[Write] = []
        searching: list[Request] = []
        together: list[Write] = []
        for job in batch:
            if job.status or not job.writes:
                sender.pass_on(job)
            elif step.reads or (step.finder and any(write.find for write in job.writes)):
                if all(map(self._shares_search, job.writes)):
                    together += job.writes
                    job.on_wire = True
                else:
                    searching.append(list(job.writes))
            else:
                (held if may_hold and any(map(sender.is_held_back, job.writes)) else plain).extend(job.writes)
        if held:
            sender.tracker.notes["a write waited until an earlier one could no longer land after it"] += len(
                held
            )
        async with asyncio.TaskGroup() as tasks:
            for writes in filter(None, (plain, held)):
                tasks.create_task(self._send_all(writes))
            # A create that is in doubt comes first, so that no other record creates the same thing meanwhile.
            for writes in sorted(searching, key=lambda writes: not any(one.known.in_doubt for one in writes)):
                next_may_go = asyncio.Event()
                tasks.create_task(self._search(writes, next_may_go.set))
                if step.in_order:
                    await next_may_go.wait()
            for writes in shared_searches(together):
                tasks.create_task(self._search_together(writes))

    def _shares_search(self, write: Write) -> bool:
        plain = self._may_share and write.find and not write.known.in_doubt
        return bool(plain and (self._step.reads or write.bulk))

    async def _search_together(self, writes: list[Write]) -> None:
        if len(writes) > 1:
            many = FindMany(self._sender, self._policy, self._lanes)
            writes = await (
                many.read(writes) if self._step.reads else many.find_or_create(writes, self._send_all)
            )
        async with asyncio.TaskGroup() as tasks:
            for _, of_one_job in groupby(writes, lambda write: write.job):
                tasks.create_task(self._search(list(of_one_job), lambda: None))

    async def _send_all(self, writes: list[Write]) -> None:
        sender = self._sender
        # Before the announcement, which takes the lost write's place in the state.
        if sender.target.locks.holds_any_back():
            await sender.wait_for_turn(writes)
        if not sender.tracker.halted:
            await sender.announce([write for write in writes if write.repeatable and not write.job.status])
        sequences = self._sequences(writes)
        queue = iter(sequences)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(min(len(sequences), self._count)):
                tasks.create_task(self._lane(queue))

    def _sequences(self, writes: list[Write]) -> list[list[Request]]:
        """The requests of each go one after the other: the elements of one record keep their order."""
        sequences: list[list[Request]] = []
        for bulk in self._step.bulks:
            rows = [write for write in writes if write.bulk is bulk]
            sequences += [[rows[start : start + bulk.size]] for start in range(0, len(rows), bulk.size)]
        previous = None
        for write in writes:
            if not write.bulk:
                if write.job is not previous:
                    sequences.append([])
                sequences[-1].append([write])
                previous = write.job
        return sequences

    async def _lane(self, queue: Iterator[list[Request]]) -> None:
        # Held for the whole batch: the next one takes over lane by lane, in order and without a gap.
        async with self._lanes:
            await self._sender.send(chain.from_iterable(queue))

    async def _search(self, writes: list[Write], let_next_go: Callable[[], None]) -> None:
        job, sender = writes[0].job, self._sender
        job.on_wire = True
        for write in writes if not job.status else ():
            search = FindAndWrite(sender, write, self._lanes, let_next_go)
            if self._step.reads:
                await search.read()
                continue
            await sender.wait_for_turn([write])
            if update := await search.find_or_create(self._policy) if write.find else write:
                await self._send_all([update])
        let_next_go()


async def _overlapped(
    batches: AsyncIterator[Batch], work: Callable[[Batch], Coroutine[Any, Any, None]], depth: int
) -> Batches:
    """The batches in order, each once its work is done. Up to `depth` are worked on at a time."""
    started: asyncio.Queue[tuple[Batch, asyncio.Task[None]] | None] = asyncio.Queue()
    room = asyncio.Semaphore(depth)
    tasks: set[asyncio.Task[None]] = set()

    async def start() -> None:
        async for batch in batches:
            await room.acquire()
            tasks.add(task := asyncio.create_task(work(batch)))
            started.put_nowait((batch, task))
        started.put_nowait(None)

    starter = asyncio.create_task(start())
    try:
        while entry := await started.get():
            batch, task = entry
            await task
            tasks.remove(task)
            room.release()
            yield batch
    finally:
        for task in (starter, *tasks):
            task.cancel()
        await asyncio.gather(starter, *tasks, return_exceptions=True)
