"""Commits events off the event loop. Callers that wait together share a commit."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from waybill.state.events import Arrival, Events


class Intake:
    def __init__(self, events: Events, on_stored: Callable[[str], None]) -> None:
        self._events, self._on_stored = events, on_stored
        # Its own thread, so that a hook never queues behind slow calls in the shared pool.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="waybill-events")
        self._queued: list[tuple[Sequence[Arrival], asyncio.Future[int]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def store(self, arrivals: Sequence[Arrival]) -> int:
        """Returns once they are durable, with the number of those that are no repeats."""
        if not arrivals:
            return 0
        stored: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._queued.append((arrivals, stored))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        return await asyncio.shield(stored)

    async def _commit_all(self) -> None:
        while self._queued:
            group, self._queued = self._queued, []
            arrivals = [arrival for some, _ in group for arrival in some]
            try:
                verdicts = iter(
                    await asyncio.get_running_loop().run_in_executor(
                        self._thread, self._events.receive, arrivals
                    )
                )
            except Exception as error:
                for _, stored in group:
                    stored.set_exception(error)
                continue
            for route_id in {arrival.route for arrival in arrivals}:
                self._on_stored(route_id)
            for some, stored in group:
                stored.set_result(sum(islice(verdicts, len(some))))
