"""Creates that a target takes in two moves: each is put aside before it is announced, and settled later."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import cast

from waybill.config import json_codec
from waybill.config.errors import RunAborted, WaybillError
from waybill.config.route import Step
from waybill.connectors.protocols import Reply, Ticket
from waybill.connectors.staging import Staging
from waybill.delivery.apply import Found, Missed
from waybill.delivery.states import Transmission
from waybill.planning.step_plan import StepPlan
from waybill.state.route_state import RouteState
from waybill.state.rows import JOBS_PER_RUN, OutcomeRow, RunRow
from waybill.tasks.job import Write
from waybill.tasks.locks import RouteLocks
from waybill.tasks.tracker import Tracker
from waybill.tasks.write.sender import Sender, Target

_ARRIVED = "the target shows that it has arrived"
_DID_NOT_ARRIVE = "the target shows that it did not arrive, so it is sent again"


class Stager:
    """For one run, and all its steps."""

    def __init__(self, route_id: str, run: RunRow, connector: object, locks: RouteLocks) -> None:
        self._route_id, self._run, self._target = route_id, run, cast(Staging, connector)
        self._locks, self._work = locks, locks.work
        self._has_staged = False

    async def stage(self, writes: Sequence[Write], ids: range) -> list[Reply | None]:
        """The writes of one request. Each that is not refused is announced under one of the ids."""
        self._has_staged, ticket = True, Ticket(self._area_of(self._run), ids)
        for write in writes:
            write.ticket = ticket
        return await self._target.stage(writes)

    async def require_list(self, step: Step, options: object, remedy: str, *, shared: bool) -> None:
        """Or the changed rows alone would make a new one, and the partner would take the others for gone.

        A list that is `shared` may have been lost, and made anew by another route.
        """
        work, dropouts = self._work, self._work.state.dropouts
        if not await work.read(dropouts.has_transmitted, step.id):
            return
        keys = await work.read(dropouts.last_written, step.id) if shared else []
        if not await self._target.has_list(step.path, options, keys):
            raise RunAborted(f"{step.path} is gone or lacks rows; run {remedy} to write all its rows again")

    async def settle(self, *, at_the_end: bool) -> None:
        """Asks the target about the lost creates of ended runs, and clears their areas."""
        work = self._work
        if work.failure or (at_the_end and not self._has_staged):
            return
        async with self._locks.settling:
            await work.commit()
            runs = await work.read(work.state.running_runs)
            running = {run.id for run in runs if not (at_the_end and run.id == self._run.id)}
            doubts = await work.read(_lost_creates, work.state)
            if not (at_the_end or doubts.keys() - running):
                return
            with suppress(WaybillError):  # they keep their cases, and the next run asks again
                for area in await self._target.areas():
                    run = await work.read(self._run_of, area)
                    if run and run.id not in running and await self._settle(area, doubts[run.id]):
                        await self._target.clear(area)

    async def _settle(self, area: str, doubts: list[Transmission]) -> bool:
        """Whether the area has nothing more to tell."""
        work, locks = self._work, self._locks
        if not doubts or (aside := await self._target.withdraw(area)) is None:
            return True
        keys = {row.record_key for row in doubts}
        async with locks.holding([key for key in keys if not locks.in_flight(key)]) as held:
            rows, unfinished = await work.read(work.state.recall, held)
            due = set(rows).intersection(doubts)  # unless a person has decided meanwhile
            requests = await work.read(work.state.exchanges, [row.attempted for row in due])
            cases = {one.record_key: one for one in unfinished if one.status == "clarification"}
            for row in due:
                sent, arrived = (
                    requests[row.attempted].request,
                    not any(row.attempted in ids for ids in aside),
                )
                found = Found(sent.id, sent.job_id, row.hash, row.target_key, as_it_is=True)
                work.pending.apply(row, found if arrived else Missed())
                if case := cases.pop(row.record_key, None):  # nobody need decide, so any run takes it up
                    reason = _ARRIVED if arrived else _DID_NOT_ARRIVE
                    job = case.job_id, case.record_key, case.event_type
                    work.pending.leave_unfinished(
                        OutcomeRow(*job, "blocked", time.time(), None, row.step, reason)
                    )
        return len(held) == len(keys)

    def _area_of(self, run: RunRow) -> str:
        """Another project may write to the same target, and after a restore a run's id comes again."""
        return f"{run.id}-{json_codec.fingerprint([self._route_id, round(run.started_at * 1000)])[:16]}"

    def _run_of(self, area: str) -> RunRow | None:
        number = area.partition("-")[0]
        run = self._work.state.run(int(number)) if number.isdecimal() and len(number) < 10 else None
        return run if run and self._area_of(run) == area else None


class StagingSender(Sender):
    def __init__(self, step: StepPlan, target: Target, tracker: Tracker, stager: Stager) -> None:
        super().__init__(step, target, tracker)
        self._stager, self._ids = stager, dict[Write, int]()

    def _request_id(self, write: Write) -> int:
        return self._ids.pop(write, None) or super()._request_id(write)

    async def _send(self, writes: Sequence[Write], limit: asyncio.Timeout) -> None:
        if writes and not writes[0].repeatable:
            limit.reschedule(None)
            ids = list(islice(self.tracker.request_ids, len(writes)))
            replies = await self._stager.stage(writes, range(ids[0], ids[-1] + 1))
            for write, request_id, refusal in zip(writes, ids, replies, strict=True):
                if not refusal:
                    self._ids[write] = request_id
                    continue
                if refusal.abort:
                    self.abort(refusal.abort)
                self.conclude(write, refusal.outcome)
            writes = [write for write in writes if write in self._ids]
        await super()._send(writes, limit)


def _lost_creates(state: RouteState) -> defaultdict[int, list[Transmission]]:
    """By run. One that a restore has put in doubt was never announced, so it has no time."""
    found = defaultdict(list)
    for row in state.unsettled():
        if row.state == "in_doubt" and row.attempted and (row.lost or row.on_wire):
            found[row.attempted // JOBS_PER_RUN].append(row)
    return found
