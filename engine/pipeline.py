"""Runs stages side by side, joined by bounded queues of batches, so that memory stays flat."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from operator import attrgetter

from waybill.config.sizes import BATCH_BYTES, within_batch_bytes
from waybill.engine.live import Observer, Progress, Stage
from waybill.state.rows import WAITING_STATUSES, JobStatus
from waybill.tasks.job import Batch, Batches
from waybill.tasks.tracker import Tracker, describe_failure

# Each commit has a fixed cost, so batches that queue up are merged, as far as memory allows.
_MERGED_RECORDS = 4000
_PROGRESS_SECONDS = 0.2
_COMMIT_SECONDS = 1
_GRACE_SECONDS = 10
_FILTER = 1  # the stage that makes records part of the run
_SIZE, _STATUS = attrgetter("size"), attrgetter("status")

StageWork = Callable[[AsyncIterator[Batch]], Batches]
Stages = Sequence[tuple[str, StageWork]]  # each with its name


async def run_pipeline(stages: Stages, tracker: Tracker, observer: Observer) -> None:
    """A failure is left in `tracker`. What was read before it is still delivered."""

    async def report(final: bool = False) -> None:
        unsent = sum(tracker.counts[status] for status in WAITING_STATUSES) if tracker.failure else 0
        await observer.progress(
            Progress(tracker.counts.total() - unsent, tracker.found, final, tracker.total)
        )

    async def meanwhile(seconds: float, action: Callable[[], Awaitable[None]]) -> None:
        while not (await asyncio.wait([chain], timeout=seconds))[0]:
            await action()

    chain = asyncio.create_task(_chain(stages, tracker, observer))
    # With a slow target, confirmations would otherwise wait for the end of their batch.
    everything = asyncio.gather(
        chain,
        meanwhile(_COMMIT_SECONDS, partial(_commit, tracker)),
        meanwhile(_PROGRESS_SECONDS, report),
        return_exceptions=True,
    )
    try:
        await asyncio.shield(everything)
    except asyncio.CancelledError as error:
        # Requests on the wire get time to be answered, so that their outcome is known.
        tracker.fail(error, halt=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(everything, _GRACE_SECONDS)
    else:
        chain.result()
    await _commit(tracker)
    await report(final=True)


async def _chain(stages: Stages, tracker: Tracker, observer: Observer) -> None:
    pipes = [_Pipe(counting=observer.counts_stages) for _ in range(len(stages) + 1)]
    await pipes[0].close()

    async def work(index: int, stage: Stage) -> None:
        try:
            async with aclosing(stages[index][1](pipes[index])) as batches:
                async for batch in batches:
                    if batch:
                        await pipes[index + 1].put(batch)
            if index == _FILTER and not tracker.failure:
                tracker.total = tracker.found
        except Exception as error:
            tracker.fail(error, halt=index > 0)
            stage.failure = describe_failure(error)

    async def supervise(index: int) -> None:
        observer.stage(stage := Stage(stages[index][0], time.time()))
        try:
            await work(index, stage)
            _count(stage, pipes[index].statuses, pipes[index + 1].statuses)
        finally:
            stage.ended_at, stage.cut_short = time.time(), tracker.halted
            observer.stage(stage)
        await pipes[index + 1].close()
        async for _ in pipes[index]:  # or the stage before would wait for room forever
            pass

    async def release() -> None:
        async for batch in pipes[-1]:
            await _commit(tracker)
            tracker.release([job for job in batch if job.status])  # the others are the run's to end

    await asyncio.gather(*map(supervise, range(len(stages))), release())


def _count(stage: Stage, taken: Counter[JobStatus | None], given: Counter[JobStatus | None]) -> None:
    if not stage.failure or given.total() >= taken.total():
        stage.taken, stage.passed_on = taken[None], given[None]
        stage.outcomes = {status: count for status, count in (given - taken).items() if status}


async def _commit(tracker: Tracker) -> None:
    try:
        await tracker.work.commit()
    except Exception as error:
        tracker.fail(error, halt=True)


class _Pipe:
    """Holds one batch."""

    def __init__(self, *, counting: bool) -> None:
        self.statuses: Counter[JobStatus | None] = Counter()  # of all that was put in
        self._counting = counting
        self._batch: Batch = []
        self._bytes = 0
        self._closed = False
        self._changed = asyncio.Condition()

    async def put(self, batch: Batch) -> None:
        if self._counting:
            self.statuses.update(map(_STATUS, batch))
        sizes = list(map(_SIZE, batch))
        if (size := sum(sizes)) <= BATCH_BYTES:
            await self._put(batch, size)
        else:
            for part in within_batch_bytes(batch, sizes):
                await self._put(part, sum(map(_SIZE, part)))

    async def _put(self, batch: Batch, size: int) -> None:
        def fits() -> bool:
            return len(self._batch) + len(batch) <= _MERGED_RECORDS and self._bytes + size <= BATCH_BYTES

        async with self._changed:
            await self._changed.wait_for(lambda: not self._batch or fits())
            self._batch, self._bytes = self._batch + batch, self._bytes + size
            self._changed.notify_all()

    async def close(self) -> None:
        async with self._changed:
            self._closed = True
            self._changed.notify_all()

    def __aiter__(self) -> "_Pipe":
        return self

    async def __anext__(self) -> Batch:
        async with self._changed:
            await self._changed.wait_for(lambda: self._batch or self._closed)
            if not self._batch:
                raise StopAsyncIteration
            self._changed.notify_all()
            batch, self._batch, self._bytes = self._batch, [], 0
            return batch
