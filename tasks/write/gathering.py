"""Holds a step's writes back until the run has no more, for a target that takes one request for each run."""

import asyncio
from collections.abc import AsyncIterator

from waybill.tasks.job import Batch, Batches
from waybill.tasks.locks import POLL_SECONDS, RouteLocks

_MOST_BYTES = 200_000_000


async def gathered(batches: AsyncIterator[Batch], size: int, locks: RouteLocks) -> Batches:
    """They go earlier if they fill a request, or if another job waits for one of their records."""
    held: Batch = []
    writes = held_bytes = 0
    following = asyncio.ensure_future(anext(batches, None))
    try:
        while True:
            await asyncio.wait([following], timeout=POLL_SECONDS)
            if following.done():
                if (batch := following.result()) is None:
                    break
                following = asyncio.ensure_future(anext(batches, None))
                due = [job for job in batch if job.writes and not job.status]
                yield [job for job in batch if job.status or not job.writes]
                held += due
                writes += sum(len(job.writes) for job in due)
                held_bytes += sum(job.size for job in due)
            if held and (writes >= size or held_bytes >= _MOST_BYTES or locks.are_awaited(held)):
                yield held
                held, writes, held_bytes = [], 0, 0
        yield held
    finally:
        following.cancel()
