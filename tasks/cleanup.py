"""Turns records that have left the scope into Deletes. Absence from a scan is only a suspicion."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import NamedTuple

from waybill.config.errors import RunAborted
from waybill.delivery.states import TRANSMITTED, Transmission
from waybill.mapping import MappingFailed
from waybill.state.route_state import RouteState
from waybill.tasks.exits import as_last_sent
from waybill.tasks.fetch.dataset import by_key
from waybill.tasks.fetch.source import Source
from waybill.tasks.filter import Filter
from waybill.tasks.job import DELETE, Batch, Batches, Job, new_message
from waybill.tasks.tracker import Tracker
from waybill.tasks.write.sender import Target

_SUSPICIOUS_SHARE = 0.25
_SUSPICIOUS_COUNT = 10
_LOOKS, _LOOK_SECONDS = 40, 0.25  # at a write of another route that has no outcome yet


class CleanupUnsafe(RunAborted):
    """What was decided no longer stands, so nothing of it is kept for a later run."""


class Sharer(NamedTuple):
    """A route whose main step writes the same records of the target, or the route itself."""

    route: str
    step: str
    state: RouteState


def looks_wrong(dropped: int, transmitted: int, found: int) -> bool:
    many = dropped > _SUSPICIOUS_COUNT and dropped > transmitted * _SUSPICIOUS_SHARE
    return many or (dropped > 0 and found == 0)


class Cleanup:
    def __init__(
        self,
        source: Source,
        target: Target,
        sharers: list[Sharer],
        tracker: Tracker,
        is_outdated: Callable[[], bool],
    ) -> None:
        """`target` is the main step's, and the route itself is the first of the `sharers`."""
        self._source, self._target, self._sharers = source, target, sharers
        self._tracker, self._work, self._is_outdated = tracker, tracker.work, is_outdated
        self._leaving: set[str] = set()  # proven so far

    async def fetch(self) -> Batches:
        """Each record is read again, and so is what it is linked to."""
        self._source.plan.forget_lookups()
        await self._check_single_fetch()
        async for jobs in by_key(self._source, self._tracker, self._tracker.request.keys):
            for job in jobs:
                job.flaw = None if job.gone else job.flaw
            yield jobs

    async def filter(self, batches: AsyncIterator[Batch]) -> Batches:
        stage, tracker = Filter(self._source, self._tracker), self._tracker
        async for batch in batches:
            # What the old filter leaves out, an event may just have sent under the new one.
            if await asyncio.to_thread(self._is_outdated):
                raise CleanupUnsafe("the route was changed meanwhile, so the next cleanup decides anew")
            inside, outside = await stage.sort_out(batch)
            for job in outside if not self._source.plan.scope.reads.event_type else ():
                with suppress(MappingFailed):  # of a condition that the verdict did not need
                    job.left_by = self._source.plan.filter.unmet_fields(job.decode())
            async for jobs in stage.admit([job for job in inside if not (job.gone or job.flaw)]):
                yield jobs  # the scan has missed them, or they are back
            async for jobs in stage.admit(outside + [job for job in inside if job.gone or job.flaw], DELETE):
                for job in jobs:
                    if not any(row.state in TRANSMITTED or row.in_doubt for row in job.known.values()):
                        tracker.settle(job, "skipped")
                self._leaving |= {job.key for job in jobs if not job.status}
                gone = [job for job in jobs if job.gone and not job.status]
                rows = [row for job in gone for row in job.known.values()]
                await as_last_sent(self._source, self._work, gone, rows)
                async for decided in self._spare_those_in_use(jobs):
                    yield decided

    async def _check_single_fetch(self) -> None:
        """A wrong path is answered "not found" for every key. A record that the scan has seen shows that."""
        keys = self._tracker.request.keys
        if not (keys and self._source.settings.fetch_one):
            return
        controls = await self._work.read(self._work.state.dropouts.other_transmitted_keys, keys)
        async for jobs in self._source.read_again([Job(key, new_message(None)) for key in controls]):
            if jobs and all(job.gone for job in jobs):
                raise CleanupUnsafe(
                    f'source.fetch_one does not find "{controls[0]}", which the list holds, '
                    'so its "not found" proves nothing'
                )

    async def _spare_those_in_use(self, jobs: Batch) -> Batches:
        """A record that moved to another route, or got a new source key, is still alive in the target."""
        locks, address, step = self._target.locks, self._target.at.address, self._sharers[0].step
        for _ in range(_LOOKS):
            rows = {
                job: row
                for job in jobs
                if not job.status and (row := job.known.get((step, ""))) and row.target_key
            }
            # Whoever takes a record over from here on writes after its Delete.
            locks.deleting = {at: job for at, job in locks.deleting.items() if not job.status}
            for job, row in rows.items():
                job.target_key, locks.deleting[address(row, row.target_key)] = row.target_key, job
            holders = await self._holders([str(job.target_key) for job in rows]) if rows else {}
            in_use = {job: holders[job.target_key] for job in rows if job.target_key in holders}
            for job in in_use:
                locks.deleting.pop(address(rows[job], job.target_key), None)
            yield [job for job in jobs if job not in in_use]
            for job, (sharer, row) in in_use.items():
                if not row.on_wire:
                    why = f'no Delete, because the route "{sharer.route}" transmits the same target record'
                    self._tracker.remark(job, why)
                    self._tracker.finish(job)
            yield [job for job in in_use if job.status]
            if not (jobs := [job for job in in_use if not job.status]) or self._tracker.halted:
                break
            await asyncio.sleep(_LOOK_SECONDS)
        for job in jobs:
            self._tracker.settle(job, "blocked", "another route is writing the same target record just now")
        yield jobs

    async def _holders(self, target_keys: list[str]) -> dict[str | None, tuple[Sharer, Transmission]]:
        holders: dict[str | None, tuple[Sharer, Transmission]] = {}
        for sharer in self._sharers:
            is_own = sharer is self._sharers[0]
            restored = await self._work.read(sharer.state.restore_mark)
            if restored and not is_own:
                raise CleanupUnsafe(
                    f'the route "{sharer.route}" may have taken records over since the backup; '
                    f"clean up once it has run, and after: waybill restore --lift {sharer.route}"
                )
            for row in await self._work.read(sharer.state.dropouts.holders, sharer.step, target_keys):
                if not (is_own and row.record_key in self._leaving):
                    holders[row.target_key] = sharer, row
        return holders
