"""Runs stages side by side, joined by bounded queues of batches, so that memory stays flat."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple, TypeVar

from waybill.tasks.job import Batch
from waybill.tasks.running.run import Run

BATCH_SIZE = 500
_QUEUED_BATCHES = 1
# Each commit has a fixed cost, so batches that queue up are merged, as far as memory allows.
_MERGED_RECORDS = 4000
_MERGED_BYTES = 5_000_000
_RECORDS_PER_BREATH = 25

T = TypeVar("T")
Batches = AsyncGenerator[Batch]
StageRunner = Callable[[str, Callable[[], Awaitable[None]]], Awaitable[None]]


class Stage(NamedTuple):
    name: str
    work: Callable[[AsyncIterator[Batch]], Batches]


class _Pipe:
    def __init__(self) -> None:
        self._batches: deque[Batch] = deque()
        self._closed = False
        self._changed = asyncio.Condition()

    async def put(self, batch: Batch) -> None:
        def fits() -> bool:
            count = len(self._batches[-1]) + len(batch) if self._batches else 0
            return 0 < count <= _MERGED_RECORDS and count * batch[0].size <= _MERGED_BYTES

        async with self._changed:
            await self._changed.wait_for(lambda: fits() or len(self._batches) < _QUEUED_BATCHES)
            self._batches.append(self._batches.pop() + batch if fits() else batch)
            self._changed.notify_all()

    async def close(self) -> None:
        async with self._changed:
            self._closed = True
            self._changed.notify_all()

    def __aiter__(self) -> "_Pipe":
        return self

    async def __anext__(self) -> Batch:
        async with self._changed:
            await self._changed.wait_for(lambda: self._batches or self._closed)
            if not self._batches:
                raise StopAsyncIteration
            self._changed.notify_all()
            return self._batches.popleft()


async def run_chain(run: Run, stages: Sequence[Stage], runner: StageRunner) -> None:
    """Ends when every stage has. A failure is left in `run`: what was read before it is still delivered."""
    pipes = [_Pipe() for _ in range(len(stages) + 1)]
    await pipes[0].close()

    async def work(index: int) -> None:
        try:
            async with aclosing(stages[index].work(pipes[index])) as batches:
                async for batch in batches:
                    if batch:
                        await pipes[index + 1].put(batch)
        except Exception as error:
            run.fail(error, halt=index > 0)
            raise

    async def supervise(index: int) -> None:
        try:
            await runner(stages[index].name, partial(work, index))
        except Exception as error:
            if error is not run.failure:
                run.fail(error, halt=True)
        await pipes[index + 1].close()
        async for _ in pipes[index]:  # or the stage before would wait for room forever
            pass

    async def conclude() -> None:
        async for batch in pipes[-1]:
            try:
                await run.journal.commit()
            except Exception as error:
                run.fail(error, halt=True)
            run.release(batch)

    await asyncio.gather(*map(supervise, range(len(stages))), conclude())


async def in_breaths(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    """Slices, with a turn for the event loop between them: answers must not wait for a whole batch."""
    for start in range(0, len(items), _RECORDS_PER_BREATH):
        yield items[start : start + _RECORDS_PER_BREATH]
        await asyncio.sleep(0)


async def overlapped(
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
