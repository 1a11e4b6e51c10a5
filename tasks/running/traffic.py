"""Keeps runs that go on side by side out of each other's way."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from waybill.tasks.job import DELETE, Batch, Job, Write
from waybill.tasks.running.journal import Journal


class Holder(Protocol):
    """The run that a job in flight belongs to."""

    halted: bool
    journal: Journal

    async def give_up(self, job: Job) -> bool: ...


class _Claim(Struct):
    job: Job
    run: Holder


class Doubt(NamedTuple):
    """A create that got no answer, and may still commit."""

    collection: str
    document: Any
    until: float


Doubts = dict[tuple[str, ...], Doubt]  # by route, record, step and element


def collection_of(path: str) -> str:
    """What a step's path says about where its records live, whatever their keys."""
    return path.partition("{{")[0].partition("?")[0].strip("/")


class RouteTraffic:
    """One scan at a time, and one job at a time for each record."""

    def __init__(self) -> None:
        self.scanning = asyncio.Lock()
        self._claims: dict[str, _Claim] = {}
        self._touched: dict[str, float] = {}  # records that other runs had while a scan was reading
        self._waiters: list[asyncio.Future[None]] = []
        self._releases: dict[str, asyncio.Future[None]] = {}

    async def claim(self, run: Holder, jobs: Batch, *, urgent: bool) -> AsyncIterator[Batch]:
        """The jobs in batches, each once its record is free. Urgent ones overtake jobs that only queue."""
        while jobs and not run.halted:
            changed = asyncio.get_running_loop().create_future()
            self._waiters.append(changed)
            free: Batch = []
            waiting: Batch = []
            for job in jobs:
                held = self._claims.get(job.key)
                if held and urgent and held.run is not run and await held.run.give_up(held.job):
                    job.forced |= held.job.forced
                    held = None if (now := self._claims.get(job.key)) is held else now
                if held is None:
                    self._claims[job.key] = held = _Claim(job, run)
                (free if held.job is job else waiting).append(job)
            if free:
                yield free
            if jobs := waiting:
                await changed

    def release(self, jobs: Batch, *, by_scan: bool) -> None:
        now, watched = time.monotonic(), self.scanning.locked() and not by_scan
        for job in jobs:
            if (held := self._claims.get(job.key)) and held.job is job:
                del self._claims[job.key]
                if released := self._releases.pop(job.key, None):
                    released.set_result(None)
                if watched:
                    self._touched[job.key] = now
        self.notify()

    def release_of(self, job: Job) -> asyncio.Future[None]:
        """Done once this job, which has its record claimed, is out of its run."""
        return self._releases.setdefault(job.key, asyncio.get_running_loop().create_future())

    def release_all(self, run: Holder, *, by_scan: bool) -> None:
        self.release([held.job for held in self._claims.values() if held.run is run], by_scan=by_scan)
        if by_scan:
            self._touched.clear()

    def overtaken(self, jobs: Batch) -> Batch:
        """Those of a scan whose record another run has handled since the scan read it."""
        return (
            [job for job in jobs if self._touched.get(job.key, 0) > job.read_at > 0] if self._touched else []
        )

    async def commit(self) -> None:
        """Before asking the state about other records: each run has answers that are not stored yet."""
        for run in {held.run for held in self._claims.values()}:
            await run.journal.commit()

    def notify(self) -> None:
        while self._waiters:
            if not (waiter := self._waiters.pop()).done():
                waiter.set_result(None)


class CollectionTraffic:
    """A cleanup's Delete never passes another run's write to the same record of the target."""

    def __init__(self) -> None:
        self._on_wire: dict[int, Sequence[Write]] = {}
        self._answered = asyncio.Event()
        self._deletes: dict[str | None, set[asyncio.Future[None]]] = {}  # by target key

    def reserve(self, target_key: str, until: asyncio.Future[None]) -> None:
        def lift(_: object) -> None:
            self._deletes[target_key].remove(until)
            if not self._deletes[target_key]:
                del self._deletes[target_key]

        self._deletes.setdefault(target_key, set()).add(until)
        until.add_done_callback(lift)

    async def earlier_writes_answered(self) -> None:
        """Those to reserved records that were on the wire already."""
        while self._deletes and any(map(self._deletes_before, self._on_wire.values())):
            self._answered.clear()
            await self._answered.wait()

    async def enter(self, writes: Sequence[Write]) -> None:
        """With `leave`, and no context manager, which would cost each record a twentieth of its time."""
        while self._deletes and (deletes := self._deletes_before(writes)):
            await asyncio.wait(deletes)
        self._on_wire[id(writes)] = writes

    def leave(self, writes: Sequence[Write]) -> None:
        del self._on_wire[id(writes)]
        self._answered.set()

    def _deletes_before(self, writes: Sequence[Write]) -> list[asyncio.Future[None]]:
        return [
            delete
            for write in writes
            if write.job.message["EventType"] != DELETE
            for delete in self._deletes.get(write.target_key, ())
            if not delete.done()
        ]


class Traffic:
    """One for all runs of a project, in one event loop."""

    def __init__(self) -> None:
        self.routes: defaultdict[str, RouteTraffic] = defaultdict(RouteTraffic)
        # By the target's URL and the collection.
        self.collections: defaultdict[tuple[str, str], CollectionTraffic] = defaultdict(CollectionTraffic)
        self.doubts: dict[str, Doubts] = {}  # by the target's URL
        self._search_locks: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._searchers: Counter[bytes] = Counter()

    @asynccontextmanager
    async def searching(self, name: bytes) -> AsyncIterator[None]:
        """One job at a time may look for this record and create it."""
        self._searchers[name] += 1
        try:
            async with self._search_locks[name]:
                yield
        finally:
            self._searchers[name] -= 1
            if not self._searchers[name]:
                del self._searchers[name], self._search_locks[name]
