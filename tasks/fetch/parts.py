"""Follows a scan of a list that comes in parts: where each part ends, and when it may be archived."""

from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from typing import cast

from waybill.config.errors import RunAborted, WaybillError
from waybill.connectors.listings import Archiving, Listing, Part, part_of
from waybill.connectors.protocols import Connector
from waybill.delivery.states import TRANSMITTED
from waybill.state.list_ends import ANY_KEY
from waybill.state.rows import WAITING_STATUSES
from waybill.tasks.job import Batch, Batches
from waybill.tasks.tracker import Tracker

_TAIL = 100  # the last records of a part, of which one is likely to have been sent
_AT_A_TIME = 5000

Stage = Callable[[AsyncIterator[Batch]], Batches]


class Parts:
    def __init__(self, listing: Listing, connector: Connector, tracker: Tracker, *, cleans_up: bool) -> None:
        self.read: list[Part] = []  # in the scan's order
        self._listing, self._connector, self._cleans_up = listing, connector, cleans_up
        self._tracker, self._work = tracker, tracker.work
        self._tails: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_TAIL))
        self._unmet = tracker.work.state.dropouts.ends.all() if cleans_up else {}

    def watching(self, keep: Stage) -> Stage:
        """The filter stage, whose records it notes."""

        async def watched(batches: AsyncIterator[Batch]) -> Batches:
            async for batch in keep(batches):
                for job in batch:
                    if job.read_at and (name := part_of(job.message["OriginalPayload"])):
                        self._tails[name].append(job.key)
                        self._unmet.pop(job.key, None)
                yield batch

        return watched if self._cleans_up else keep

    async def end(self) -> None:
        """Once the scan's jobs have their outcomes."""
        if self._cleans_up and not self._work.failure:
            await self._note_ends()
        if self._listing.archives and not (self._tracker.halted or self._tracker.request.dry):
            await self._archive()

    async def _note_ends(self) -> None:
        """A cut takes a part's last record first, so each is kept until it is met."""
        whole = {part.name for part in self.read if part.shows_end and part.name in self._tails}
        unmet = {key: part for key, part in self._unmet.items() if part not in whole}
        sent = await self._transmitted([*unmet, *(key for tail in self._tails.values() for key in tail)])
        ends = {key: part for key, part in unmet.items() if key in sent}
        for part, tail in self._tails.items():
            ends |= dict.fromkeys([key for key in tail if key in sent][-1:], part)
        if flawed := next((part for part in self.read if part.flawed), None):
            ends[ANY_KEY] = flawed.name
        await self._work.write(self._work.state.dropouts.ends.replace, ends)

    async def _archive(self) -> None:
        """Those whose records are all through. None may stay that would overwrite what a later one sent."""
        tracker, due, staying = self._tracker, list[Part](), list[Part]()
        if not self.read or tracker.unstored["blocked"]:
            return
        waiting = await self._parts_with_waiting_records()
        for part in reversed(self.read):
            if part.name in waiting or any(one.superseded for one in staying):
                staying.append(part)
                tracker.notes[f"{part.name} stays until all records up to it are sent or have a case"] = 1
            else:
                due.append(part)
        try:
            await cast(Archiving, self._connector).archive(self._listing, due)
        except WaybillError as error:
            tracker.fail(RunAborted(f"the records are through, but archiving failed: {error}"), halt=False)

    async def _parts_with_waiting_records(self) -> set[str]:
        work, names = self._work, set()
        ids = [row.job_id for row in await work.read(work.state.unfinished) if row.status in WAITING_STATUSES]
        for some in await work.read(work.state.job_batches, ids) if ids else ():
            names |= {part_of(job.record) for job in await work.read(work.state.jobs, some)}
        return names

    async def _transmitted(self, keys: list[str]) -> set[str]:
        work, sent = self._work, set()
        for start in range(0, len(keys), _AT_A_TIME):
            rows, _ = await work.read(work.state.recall, keys[start : start + _AT_A_TIME])
            sent |= {row.record_key for row in rows if row.state in TRANSMITTED}
        return sent
