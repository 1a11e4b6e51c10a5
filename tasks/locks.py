"""Keeps runs that go on side by side out of each other's way: within a route, and within a target system."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from waybill.delivery.states import Moment, Transmission
from waybill.state.outages import Outage
from waybill.tasks.job import Batch, Job, Owner, Write
from waybill.tasks.unit_of_work import UnitOfWork

POLL_SECONDS = 0.1


def now() -> Moment:
    return Moment(time.time(), time.monotonic())


class RouteLocks:
    """One scan at a time, and one job at a time for each record."""

    def __init__(self, work: UnitOfWork) -> None:
        self.work = work
        self.users = 0
        self.scanning, self.reconciling = asyncio.Lock(), asyncio.Lock()
        self.settling = asyncio.Lock()  # of creates that were put aside
        self._awaited: dict[object, set[str]] = {}  # by each claim that waits
        self._claims: dict[str, Job] = {}
        self._touched: dict[str, float] = {}  # records that others had while a scan was reading
        self._waiters: list[asyncio.Event] = []

    def in_flight(self, key: str) -> bool:
        return key in self._claims and not self._claims[key].status

    async def claim(self, owner: Owner, jobs: Batch, *, urgent: bool) -> AsyncIterator[Batch]:
        """The jobs in batches, each once its record is free. Urgent ones overtake jobs that only queue."""
        while jobs and not owner.halted:
            self._waiters.append(changed := asyncio.Event())
            overtook = False
            free: Batch = []
            waiting: Batch = []
            for job in jobs:
                held = self._claims.get(job.key)
                if held and urgent and held.owner and held.owner is not owner and held.owner.gives_way(held):
                    job.forced |= held.forced
                    held, overtook = None, True
                if held is None:
                    self._claims[job.key] = held = job
                    job.owner = owner
                (free if held is job else waiting).append(job)
            if overtook:
                await self.work.commit()
            if free:
                yield free
            if jobs := waiting:
                self._awaited[changed] = {job.key for job in jobs}
                try:
                    await changed.wait()
                finally:
                    del self._awaited[changed]

    def are_awaited(self, jobs: Batch) -> bool:
        """Whether another job waits for one of their records."""
        return any(job.key in keys for keys in self._awaited.values() for job in jobs)

    @asynccontextmanager
    async def holding(self, keys: list[str]) -> AsyncIterator[list[str]]:
        """For what is decided outside a pipeline, about records that are not in flight. It is committed."""
        jobs = [Job(key, {}) for key in keys]
        self._claims |= {job.key: job for job in jobs}
        try:
            await self.work.commit()
            yield keys
            await self.work.commit()
        finally:
            self.release(jobs, by_scan=False)

    def release(self, jobs: Batch, *, by_scan: bool) -> None:
        """Only once their rows are committed, for the next job reads them from the state."""
        moment, watched = time.monotonic(), self.scanning.locked() and not by_scan
        for job in jobs:
            if self._claims.get(job.key) is job:
                del self._claims[job.key]
                if watched:
                    self._touched[job.key] = moment
        self.notify()

    def release_all(self, owner: Owner, *, by_scan: bool) -> None:
        self.release([job for job in self._claims.values() if job.owner is owner], by_scan=by_scan)
        if by_scan:
            self._touched.clear()

    def overtaken(self, jobs: Batch) -> Batch:
        """Those of a scan whose record another run has handled since the scan read it."""
        touched = self._touched
        return [job for job in jobs if touched.get(job.key, 0) >= job.read_at > 0] if touched else []

    def any_handled(self, jobs: Batch, since: float) -> bool:
        """Whether another run has handled one of their records since then, beside the present scan."""
        touched = self._touched
        return bool(touched) and any(touched.get(job.key, -1) >= since for job in jobs)

    def notify(self) -> None:
        while self._waiters:
            self._waiters.pop().set()


class StepAt(NamedTuple):
    """Where a step writes within its system."""

    route: str
    collection: str
    settle: float

    def address(self, row: Transmission, target_key: str | None) -> tuple[str, ...]:
        own = (self.route, row.record_key, row.element)
        return (self.collection, target_key) if target_key else (self.collection, *own)


class SystemLocks:
    """What all routes to one system must wait for: each other's searches, Deletes and lost writes."""

    def __init__(self) -> None:
        self.routes_read: set[str] = set()  # whose lost writes from earlier processes are known
        self.outage: Outage | None = None
        self.probing_until = 0.0
        self.deleting: dict[tuple[str, ...], Job] = {}  # by address
        self._lost: dict[tuple[str, ...], dict[tuple[str | None, bool], float]] = {}
        self._lost_until = 0.0
        self._running: dict[str, list[str]] = {}  # by collection: the route of each run that has its turn
        self._lost_creates: dict[tuple[str, ...], tuple[str, Any, float]] = {}
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def lock(self, *name: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    @asynccontextmanager
    async def cleaning_up(self, collection: str) -> AsyncIterator[None]:
        """One at a time, or two routes that a record has left would each leave its Delete to the other."""
        async with self.lock("cleanup", collection):
            try:
                yield
            finally:
                self.deleting = {at: job for at, job in self.deleting.items() if at[0] != collection}

    @asynccontextmanager
    async def turn(self, at: StepAt) -> AsyncIterator[None]:
        """For the run of a route that has rivals. Else it could write what it read before a record moved."""
        running = self._running.setdefault(at.collection, [])
        async with self.lock("turn", at.collection):
            while running and running[0] != at.route:
                await asyncio.sleep(POLL_SECONDS)
            running.append(at.route)
        try:
            yield
        finally:
            running.pop()

    def note(self, at: StepAt, row: Transmission, document: Any, *, deleting: bool) -> None:
        """A row that is or was in doubt, or has a lost write."""
        owner, moment = (at.route, row.record_key, row.step, row.element), now()
        until = moment.tick + (row.may_land_for(at.settle, moment) if row.lost else at.settle)
        self._lost_creates.pop(owner, None)
        if until <= moment.tick:
            return
        if row.in_doubt and not row.confirmed_job:
            self._lost_creates[owner] = at.collection, document, until
        elif row.lost:
            self._lost.setdefault(at.address(row, row.target_key), {})[row.hash, deleting] = until
            self._lost_until = max(self._lost_until, until)

    def holds_any_back(self) -> bool:
        if self._lost and self._lost_until <= time.monotonic():
            self._lost.clear()
        return bool(self._lost or self.deleting)

    def holds_back(self, at: StepAt, write: Write) -> bool:
        """A Delete that is decided comes first; and a lost write of another document could land after it."""
        address, moment = at.address(write.known, write.target_key), time.monotonic()
        if (delete := self.deleting.get(address)) and not (
            delete.status or write.deleting or delete is write.job
        ):
            return True
        ours = write.hash, write.deleting
        return any(until > moment and lost != ours for lost, until in self._lost.get(address, {}).items())

    def lost_creates(self, at: StepAt, ours: Transmission) -> list[Any]:
        """The documents of other records that may yet appear in the step's collection."""
        moment, owner = time.monotonic(), (at.route, ours.record_key, ours.step, ours.element)
        self._lost_creates = {name: lost for name, lost in self._lost_creates.items() if lost[2] > moment}
        return [
            document
            for name, (collection, document, _) in self._lost_creates.items()
            if name != owner and collection == at.collection
        ]
