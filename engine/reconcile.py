"""A reconcile: one look at all records, a second at those that seem wrong, and the runs that repair them."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

from waybill.connectors.listings import part_of
from waybill.engine.live import Observer
from waybill.engine.pipeline import StageWork, run_pipeline
from waybill.engine.reports import RunReport, moment, with_follow_ups
from waybill.engine.route import OpenRoute
from waybill.engine.run import Run, carry_out, needs_release, start_row
from waybill.planning.period import Period
from waybill.planning.request import RunRequest
from waybill.planning.route_plan import RoutePlan
from waybill.state.list_ends import ANY_KEY
from waybill.state.reconciliations import Reconciliation
from waybill.state.rows import Position, RunRow, RunStatus
from waybill.tasks.exits import hides_exits
from waybill.tasks.fetch.source import NO_KEY
from waybill.tasks.job import DELETE, Batch, Batches, Job
from waybill.tasks.reconcile.check import Checker
from waybill.tasks.reconcile.findings import Findings
from waybill.tasks.reconcile.pairs import Checked
from waybill.tasks.reconcile.reader import in_lanes
from waybill.tasks.reconcile.records import Records
from waybill.tasks.reconcile.repair import Repairs, is_unproven
from waybill.tasks.reconcile.taken_over import note_taken_over

_FINDINGS_SHOWN = 50
_PART, _PARTS_AT_A_TIME = 400, 2  # only these records are held decoded, with their documents
_NOTHING_READ = "no step of this route can be read back, so nothing is proven"


async def reconcile(route: OpenRoute, request: RunRequest, observer: Observer) -> RunReport:
    """It goes on beside the route's other runs. A second reconcile waits for the first."""
    async with route.locks.reconciling:
        row = await start_row(route, request, observer, None)
        return await Reconcile(route, request, observer, row).carry_out()


class Reconcile(Run):
    _records: Records
    _checker: Checker
    _findings: Findings

    def __init__(self, route: OpenRoute, request: RunRequest, observer: Observer, row: RunRow) -> None:
        super().__init__(route, request, observer, row)
        self._results = route.state.reconciliations
        self._suspects: dict[str, int] = {}  # each with its latest request at the first look
        self._left: list[str] = []  # the transmitted records that the scan has not seen
        self._flawed_part: str | None = None  # it has a row that may be one of those
        self._repairs: list[RunReport] = []
        self._in_scope = self._transmitted = 0
        self._unreadable: dict[str, str] = {}
        self._reads_back = self._has_bookings = False

    async def carry_out(self) -> RunReport:
        try:
            plan = await self._plan_anew()
            await self.prepare(plan)
        except BaseException as error:
            return await self.fail_at_start(error)
        try:
            await self._first_look(plan)
            if self._suspects and not self._tracker.failure:
                await self._second_look()
        except BaseException as error:
            self._tracker.fail(error, halt=True)
        report = replace(await self._end(), problems=[], repairs=self._repairs)
        return with_follow_ups(report, [one for one in self._repairs if one.status == "cleanup_suspended"])

    async def _first_look(self, plan: RoutePlan) -> None:
        """Without claims, so that it is in no run's way. What it sees is only a suspicion."""
        records, dropouts, period = self._records, self._state.dropouts, self._records.period
        sees_all = not (period.is_bounded or records.are_stored)
        if period.is_bounded and not (period.fields or records.are_stored):
            self._tracker.notes["the source has no date to tell the period by, so all was checked"] = 1

        async def note(checked: Checked) -> None:
            inside = [job.key for job in checked if job.message["EventType"] != DELETE]
            self._in_scope += len(inside)
            if sees_all:
                await self._work.read(dropouts.mark_seen, seen, inside)
            settled: Checked = {}
            for job, pairs in checked.items():
                if job.flaw and (part := part_of(job.message["OriginalPayload"])):
                    self._flawed_part = part
                if pairs and self._is_suspect(job, checked):
                    self._suspects[job.key] = _latest_request(job)
                elif job.flaw or self._has_bookings:
                    settled[job] = pairs
            if settled:
                await self._findings.store(settled)

        self._transmitted = dropouts.transmitted()
        with dropouts.scan() as seen:
            await self._look("", records.all(), note, fresh=False)
            if not sees_all or self._tracker.failure or not _leaves_records(plan):
                return
            self._left = await self._work.read(dropouts.unseen, seen, hides_exits(self._source(plan)))
            self._suspects = dict.fromkeys(self._left, 0) | self._suspects
            if deleted := await self._work.read(self._results.deleted_keys, plan.primary_step, seen):
                await self._look("deleted: ", records.stored(deleted, gone=True), note, fresh=False)

    def _is_suspect(self, job: Job, checked: Checked) -> bool:
        for pair in checked[job]:
            if pair.kind or (self._request.repair and is_unproven(pair)):
                return not job.key.startswith(NO_KEY)  # which cannot be read again
        return False

    async def _second_look(self) -> None:
        plan = await self._plan_anew()
        policies = {step.id: self._route.policy(step) for step in plan.steps}
        runs = self._route.active.store.history(self._route.id).last_runs()
        has_run = bool(runs.keys() - {"reconcile", "targeted", "cleanup"})
        repairs = Repairs(self._checker, policies, self._tracker, has_run)

        async def note(checked: Checked) -> None:
            drifts = await self._findings.store(checked)
            if self._request.repair:
                await repairs.prepare(checked, drifts)

        await self._look("again: ", self._records.again(list(self._suspects)), note, fresh=True)
        if repairs.due and not self._tracker.failure:
            which = RunRequest(keys=tuple(repairs.due))
            if self._records.are_stored:
                which = RunRequest(jobs=tuple(filter(None, repairs.due.values())))
            await self._follow_up(replace(which, type="targeted", retry=True))
        if repairs.orphans and not self._tracker.failure:
            await self._clean_up(plan, repairs.orphans)
        if repairs.touched and not self._tracker.failure:  # a repair counts only once the target shows it
            self._suspects = {}
            await self._plan_anew()
            again = self._records.again(repairs.touched)
            await self._look("after the repair: ", again, self._findings.store_anew, fresh=True)

    async def _look(
        self, prefix: str, fetch: Batches, note: Callable[[Checked], Awaitable[object]], *, fresh: bool
    ) -> None:
        tracker, checker = self._tracker, self._checker

        async def compare_part(jobs: Batch) -> None:
            checked = await checker.check(jobs, fresh=fresh)
            await self._spare_orphans(checked)
            if self._records.are_stored:
                await note_taken_over(checked, self._route.sharers(), self._work)
            await note(checked)
            for job in jobs:
                job.drop_decoded()
                if not job.status:
                    tracker.count(job, "skipped")

        async def compare(batches: AsyncIterator[Batch]) -> Batches:
            async for batch in batches:
                if tracker.halted:
                    continue
                if fresh and any(
                    self._suspects.get(job.key, 0) not in (0, _latest_request(job)) for job in batch
                ):
                    checker.forget_lists()  # a run has written since
                tracker.found += len(batch)
                parts = [batch[start : start + _PART] for start in range(0, len(batch), _PART)]
                # A repair looks at what the part before it has stored.
                await in_lanes(1 if fresh else _PARTS_AT_A_TIME, compare_part, parts)
                yield batch if fresh else []  # to have the claims released

        stages: dict[str, StageWork] = {"fetch": lambda _: fetch, "filter": self._records.sort_out}
        stages |= {"enrich": self._records.enrich} if self._route.route.additional_data else {}
        named = [(prefix + name, work) for name, work in (stages | {"compare": compare}).items()]
        try:
            await run_pipeline(named, tracker, self._observer)
        finally:
            checker.forget_lists()
            self._route.locks.release_all(tracker, by_scan=False)
        self._unreadable |= {name: one.why_not for name, one in checker.readers.items() if one.why_not}
        self._reads_back = len(self._unreadable) < len(checker.readers)

    async def _spare_orphans(self, checked: Checked) -> None:
        """Another route may transmit the record by now, or this one under another source key."""
        orphans = [pair for pairs in checked.values() for pair in pairs if pair.kind == "orphaned"]
        if not orphans:
            return
        keys, left = [str(pair.key) for pair in orphans], {*self._left, *(pair.job.key for pair in orphans)}
        in_use = {
            row.target_key
            for sharer in self._route.sharers()
            for row in await self._work.read(sharer.state.dropouts.holders, sharer.step, keys)
            if sharer.route != self._route.id or row.record_key not in left
        }
        for pair in orphans:
            # Without `on_exit`, the route says itself that a record may leave its filter.
            if pair.key in in_use or (self._route.route.source.on_exit == "nothing" and not pair.job.gone):
                pair.kind = None

    async def _follow_up(self, request: RunRequest) -> None:
        async with AsyncExitStack() as held:
            request = replace(request, automatic=self._request.automatic)
            self._repairs.append(await carry_out(self._route, request, self._observer, held))

    async def _clean_up(self, plan: RoutePlan, orphans: Sequence[str]) -> None:
        """Under the guard of a full run's cleanup, which only a whole scan can satisfy."""
        route, dropped = self._route, sorted({*self._left, *orphans})
        if plan.route.source.on_exit == "review":  # which opens cases, and sends nothing
            await self._follow_up(RunRequest("cleanup", keys=tuple(orphans)))
            return
        if self._records.period.is_bounded:
            self._tracker.notes["only a reconcile without a period cleans up"] = 1
            return
        async with route.locks.scanning:
            if self._flawed_part is not None:
                ends = self._state.dropouts.ends
                await self._work.write(ends.replace, ends.all() | {ANY_KEY: self._flawed_part})
            if needs_release(self._state.dropouts, dropped, self._transmitted, self._in_scope):
                request = RunRequest("cleanup", keys=tuple(dropped), automatic=self._request.automatic)
                row = await start_row(route, request, self._observer, self._row.id)
                run = Run(route, request, self._observer, row)
                self._repairs.append(await run.suspend(plan, self._row.id, self._transmitted))
            else:
                await self._follow_up(RunRequest("cleanup", keys=tuple(orphans)))

    async def _plan_anew(self) -> RoutePlan:
        """Without the additional data and the keys that the last look has cached."""
        route, request = self._route, self._request
        route.keys.forget()
        plan, connectors = await route.plan(), route.connections.connectors
        period = Period(plan, request.since, request.until)
        self._records = Records(self._source(plan), connectors.get(plan.erp or ""), period, self._tracker)
        self._checker = Checker(plan, connectors[plan.route.target or ""], self._tracker)
        history = route.active.store.history(route.id)
        self._findings = Findings(self._row.id, self._records, self._checker, self._work, history)
        self._has_bookings = plan.makes_documents
        return plan

    async def _close(
        self, status: RunStatus, reason: str | None, position: Position | None = None
    ) -> RunReport:
        tally, trouble = await self._work.read(self._results.tally, self._row.id), None
        if not self._tracker.failure:
            status = (
                "partially_succeeded" if tally.remaining else "succeeded" if self._reads_back else "failed"
            )
            trouble = {"partially_succeeded": tally.in_words, "failed": _NOTHING_READ}.get(status)
        unfinished = [run for run in self._repairs if run.needs_attention]
        notes = [*self._row.notes, *(f"{run.type} run {run.id}: {run.reason}" for run in unfinished)]
        summary = Reconciliation(
            self._route.id,
            self._row.id,
            status,
            reason or trouble,
            moment(time.time()),
            self._request.since,
            self._request.until,
            max(self._in_scope - tally.unchecked, 0) if self._reads_back else 0,
            tally.remaining,
            tally.new,
            tally.repaired,
            tally.accepted,
            self._unreadable,
            notes,
            self._has_bookings,
        )
        await self._work.write(self._results.finish, summary)
        findings = await self._work.read(self._results.drifts, self._row.id, 0, _FINDINGS_SHOWN)
        self._row = replace(self._row, trouble=trouble, jobs={})  # its records are no jobs
        report = await super()._close(status, reason)
        return replace(report, reconciliation=replace(summary, findings=findings))


def _leaves_records(plan: RoutePlan) -> bool:
    """A step that only patches has made none."""
    step = next(step for step in plan.steps if step.role.primary)
    return step.create.method != "PATCH" or plan.route.source.on_exit != "nothing"


def _latest_request(job: Job) -> int:
    return max((row.attempted or 1 for row in job.known.values()), default=1)
