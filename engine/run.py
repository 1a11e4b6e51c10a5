"""One run: its row in the state, its stages, and the cleanup that may follow."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import asdict, replace
from functools import partial

from waybill.config.errors import ConfigError, WaybillError
from waybill.engine.binding import last_marks, position_scope
from waybill.engine.live import Observer, RunId
from waybill.engine.people import canceller, person
from waybill.engine.pipeline import StageWork, run_pipeline
from waybill.engine.recovery import end_jobs
from waybill.engine.reports import RunReport, job_report, run_report, suspension_notice, with_cleanup
from waybill.engine.route import OpenRoute
from waybill.planning.change_filter import Marks
from waybill.planning.request import RunRequest
from waybill.planning.route_plan import RoutePlan
from waybill.planning.step_plan import StepPlan
from waybill.state.dropouts import Dropouts
from waybill.state.rows import JOBS_PER_RUN, NO_SUCH_RECORD, Position, RunRow, RunStatus, Suspension
from waybill.tasks.cleanup import Cleanup, CleanupUnsafe, looks_wrong
from waybill.tasks.compare import Action, Comparer, DryRun
from waybill.tasks.dispatch import dispatch
from waybill.tasks.enrich import enrich
from waybill.tasks.exits import hides_exits
from waybill.tasks.fetch.dataset import named, read_anew, scan
from waybill.tasks.fetch.messages import drain
from waybill.tasks.fetch.parts import Parts
from waybill.tasks.fetch.source import Source
from waybill.tasks.field_watch import watch_fields
from waybill.tasks.filter import Filter
from waybill.tasks.job import CHANGE, DELETE, Batches, Job
from waybill.tasks.labelling import Relabelling, number_documents
from waybill.tasks.map.stage import map_step
from waybill.tasks.tracker import Tracker, describe_failure
from waybill.tasks.verify import verify
from waybill.tasks.write.sender import Sender
from waybill.tasks.write.stage import write_step
from waybill.tasks.write.staging import Stager, StagingSender


async def carry_out(
    route: OpenRoute, request: RunRequest, observer: Observer, held: AsyncExitStack
) -> RunReport:
    dropouts, parent_id = route.state.dropouts, None
    if releasing := request.type == "cleanup" and not request.keys:
        suspension = dropouts.suspension()
        keys = dropouts.awaiting_release() if suspension else dropouts.blocked()
        if not (suspension or keys):
            raise ConfigError(f'"{route.id}" has no suspended cleanup')
        request, parent_id = replace(request, keys=tuple(keys)), suspension and suspension.full_run_id
    run = await _start(route, request, observer, parent_id)
    try:
        plan = await route.plan()
        await run.prepare(plan)
        if plan.steps and route.rivals:
            target = route.target(route.primary_step(route.route))
            await held.enter_async_context(target.locks.turn(target.at))
    except BaseException as error:
        return await run.fail_at_start(error)
    if request.type == "cleanup":
        return await run.clean_up(plan, ends_suspension=releasing)
    if request.type not in ("full", "incremental"):
        return await run.send(plan)

    # Counted first: records that this scan adds must not make the share of dropouts look small.
    transmitted = dropouts.transmitted() if request.cleanup else 0
    with ExitStack() as stack:
        notes_seen = request.cleanup or route.route.source.on_exit == "review"
        seen = stack.enter_context(dropouts.scan()) if notes_seen else None
        report = await run.scan(plan, seen)
        if report.ended_early or route.route.source.on_exit != "deactivate":
            return report
        # Deletes that were blocked have passed the guard before, so any scan takes them up.
        keys = dropouts.unseen(seen) if seen else [] if dropouts.suspension() else dropouts.blocked()
        found = dropouts.seen(seen) if seen else 0
    if not (seen or keys):
        return report
    cleanup = RunRequest("cleanup", keys=tuple(keys), dry=request.dry, automatic=request.automatic)
    run = await _start(route, cleanup, observer, report.id)
    if seen and needs_release(dropouts, keys, transmitted, found):
        return with_cleanup(report, await run.suspend(plan, report.id, transmitted))
    return with_cleanup(report, await run.clean_up(plan, ends_suspension=bool(seen)))


def needs_release(dropouts: Dropouts, keys: Sequence[str], transmitted: int, found: int) -> bool:
    """Whether a person must agree before these records get their Delete."""
    may_be_cut = dropouts.ends.doubt_about(keys) is not None
    return may_be_cut or looks_wrong(len(keys), transmitted, found) or dropouts.is_rest_of_a_release(keys)


async def _start(route: OpenRoute, request: RunRequest, observer: Observer, parent_id: int | None) -> "Run":
    return Run(route, request, observer, await start_row(route, request, observer, parent_id))


async def start_row(
    route: OpenRoute, request: RunRequest, observer: Observer, parent_id: int | None
) -> RunRow:
    row = RunRow(route.state.next_run_id(), request.type or "full", route.active.snapshot.id, time.time())
    started_by = None if request.automatic else person()
    row = replace(row, parent_id=parent_id, flow_run_id=observer.flow_run_id, started_by=started_by)
    if not request.dry:
        row = await route.locks.work.read(route.state.start_run, row)
        observer.stored(RunId(route.id, row.id))
    return row


class Run:
    """Every kind of run is one pipeline behind another fetch stage."""

    def __init__(self, route: OpenRoute, request: RunRequest, observer: Observer, row: RunRow) -> None:
        self._route, self._request, self._observer, self._row = route, request, observer, row
        self._work, self._state = route.locks.work, route.state
        self._tracker = Tracker(row.id, request, route.locks)
        self._dry_run = DryRun() if request.dry else None
        self._numbered: list[StepPlan] = []
        self._stager: Stager | None = None
        self._parts: Parts | None = None

    async def prepare(self, plan: RoutePlan) -> None:
        self._tracker.label = plan.source.label
        if not self._request.dry:
            self._tracker.relabelling = await Relabelling.begin(plan.source.label, self._work)
            self._numbered = [step for step in plan.steps if step.target.number_field]
            if any(step.target.stages for step in plan.steps):
                connector = self._route.target(plan.primary_step).connector
                self._stager = Stager(self._route.id, self._row, connector, self._route.locks)
                await self._stager.settle(at_the_end=False)
                await self._require_lists(plan, self._stager)

    async def _require_lists(self, plan: RoutePlan, stager: Stager) -> None:
        request, listing = self._request, plan.source.listing
        archives = listing and listing.archives  # then a run reads only the files that wait
        remedy = f"`waybill reconcile --repair {self._route.id}`" if archives else "the route with --force"
        if request.type == "reconcile" or (request.force and request.type == "full" and not archives):
            return  # these find every row due
        for step, written in zip(plan.steps, plan.route.steps, strict=True):
            if step.target.keeps_list:
                await stager.require_list(
                    written, step.target.options, remedy, shared=self._route.has_neighbours
                )

    async def fail_at_start(self, error: BaseException) -> RunReport:
        self._tracker.fail(error, halt=True)
        if isinstance(error, ConfigError):
            await self._close("configuration_not_runnable", describe_failure(error))
            raise error
        return await self._end()

    async def send(self, plan: RoutePlan) -> RunReport:
        """Named records, or the messages that wait."""
        source, tracker = self._source(plan), self._tracker
        fetch = drain(source, tracker, plan.steps) if self._request.exclusive else named(source, tracker)
        await self._run(plan, source, fetch)
        return await self._end()

    async def scan(self, plan: RoutePlan, seen: str | None) -> RunReport:
        source, tracker, marks = self._source(plan), self._tracker, list[Marks]()
        scope = position_scope(self._route.active.project, self._route.route)
        last = last_marks(self._state, scope) if self._request.type == "incremental" else None
        lazy = not (plan.source.enrichments or plan.rules)  # these need whole records before the map stage
        if listing := plan.source.listing:
            cleans_up = source.settings.on_exit == "deactivate"
            self._parts = Parts(listing, source.connector, tracker, cleans_up=cleans_up)
        read = self._parts.read if self._parts else None
        await self._run(plan, source, scan(source, tracker, last, marks.append, lazy=lazy, parts=read), seen)
        if self._parts:
            await self._parts.end()
        if source.reviews_exits and seen and last is None and marks and not tracker.failure:
            unseen = await self._work.read(self._state.dropouts.unseen, seen, hides_exits(source))
            await self._pipeline(
                plan, read_anew(source, tracker, unseen), Filter(source, tracker).run, Observer()
            )
        if tracker.failure or not marks:
            return await self._end()
        if source.settings.wait_until and last is None:
            await self._work.write(self._state.awaited.drop_unseen, self._row.id)
        if tracker.relabelling and last is None:
            await tracker.relabelling.end(scanned=True)
        keyed = any(step.role.primary and step.key_row and step.create.repeatable for step in plan.steps)
        if keyed and self._request.type == "full" and tracker.counts["succeeded"]:
            for key, first, second in await self._work.read(
                self._state.shared_target_keys, plan.primary_step
            ):
                tracker.notes[f'{first} and {second} overwrite each other under the key "{key}"'] = 1
        return await self._end(Position(scope, time.time(), asdict(marks[0])))

    async def suspend(self, plan: RoutePlan, full_run_id: int, transmitted: int) -> RunReport:
        keys = self._request.keys
        transmitted = max(transmitted, len(keys))  # it lacks the unconfirmed, and those sent during the scan
        suspension = Suspension(self._row.id, full_run_id, len(keys), transmitted)
        await self._work.write(self._state.dropouts.suspend, suspension, keys)
        if self._dry_run:  # shows what a release would send
            await self.clean_up(plan, ends_suspension=False)
        reasons = [suspension_notice(suspension), self._state.dropouts.ends.doubt_about(keys)]
        report = await self._close("cleanup_suspended", "; ".join(filter(None, reasons)))
        return replace(report, dropped=len(keys), transmitted=transmitted, dry_run=self._dry_run)

    async def clean_up(self, plan: RoutePlan, *, ends_suspension: bool) -> RunReport:
        route, target = self._route, self._route.target(plan.primary_step)
        self._tracker.label, self._tracker.total = plan.source.label, len(self._request.keys)
        if (source := self._source(plan)).reviews_exits:
            await self._run(plan, source, read_anew(source, self._tracker, self._request.keys))
            return await self._end()
        cleanup = Cleanup(source, target, list(route.sharers()), self._tracker, route.is_outdated)
        try:
            async with target.locks.cleaning_up(target.at.collection):
                await self._pipeline(plan, cleanup.fetch(), cleanup.filter, self._observer)
        except asyncio.CancelledError as error:
            self._tracker.fail(error, halt=True)
        report = await self._end()
        if ends_suspension and not isinstance(self._tracker.failure, CleanupUnsafe):
            await self._work.write(self._state.dropouts.suspend, None)
        return report

    def _source(self, plan: RoutePlan) -> Source:
        return Source(plan, self._route.connections.connectors[plan.route.source.connection])

    async def _run(self, plan: RoutePlan, source: Source, fetch: Batches, seen: str | None = None) -> None:
        """Records that wait for a key go again once it is there, so that a tree takes one run."""
        tracker, observer, request = self._tracker, self._observer, self._request
        if request.automatic and request.exclusive and not request.force:
            tracker.resting = await self._work.read(
                self._state.resting_cases, self._row.snapshot_id, time.time()
            )
        fetch = watch_fields(plan, fetch, tracker.notes, is_scan=request.type in ("full", "queue"))
        while True:
            keep = Filter(source, tracker, seen).run
            await self._pipeline(plan, fetch, self._parts.watching(keep) if self._parts else keep, observer)
            if tracker.failure or not self._route.keys.have_arrived():
                return
            fetch, observer = self._blocked_again(plan, source), Observer()

    async def _blocked_again(self, plan: RoutePlan, source: Source) -> Batches:
        tracker = self._tracker
        tracker.problems = [one for one in tracker.problems if one.status != "blocked"]
        if self._request.exclusive and plan.route.source.origin != "dataset":
            tracker.counts["blocked"] = 0
            async for batch in drain(source, tracker, plan.steps, again=True):
                yield batch
            return
        rows = await self._work.read(self._state.unfinished)
        ids = [
            row.job_id
            for row in rows
            if row.status == "blocked" and row.job_id // JOBS_PER_RUN == self._row.id
        ]
        async for batch in source.stored_jobs(self._work, ids):
            tracker.counts["blocked"] -= len(batch)
            yield batch

    async def _pipeline(self, plan: RoutePlan, fetch: Batches, keep: StageWork, observer: Observer) -> None:
        route, tracker, dry_run, actions = self._route, self._tracker, self._dry_run, dict[Job, Action]()
        stages: dict[str, StageWork] = {"fetch": lambda _: fetch, "filter": keep}
        if plan.rules:
            stages["dispatch"] = partial(dispatch, route.id, plan, route.active.store, tracker, dry_run)
        if plan.source.enrichments:
            erp = route.connections.connectors[plan.erp or ""]
            stages["enrich"] = partial(enrich, plan.source.enrichments, erp, tracker)
        for index, step in enumerate(plan.steps):
            parts, policy = (step, route.target(step.id), tracker), route.policy(step)
            sender = Comparer(*parts, dry_run, actions) if dry_run else Sender(*parts)
            sender = StagingSender(*parts, self._stager) if self._stager else sender
            check = partial(verify, sender, plan.read_backs[step.id]) if step.verifier else None
            stages[f"map {step.id}"] = partial(map_step, plan.steps[index:], policy, tracker)
            stages[f"{'read' if step.reads else 'write'} {step.id}"] = partial(
                write_step, sender, policy, check
            )
        prefix = {"cleanup": "cleanup: ", "dispatch": f"{route.id}: "}.get(self._request.type or "", "")
        try:
            await run_pipeline([(prefix + name, work) for name, work in stages.items()], tracker, observer)
        except asyncio.CancelledError as error:  # a second time, or at the very end: its jobs must still end
            tracker.fail(error, halt=True)

    async def _end(self, position: Position | None = None) -> RunReport:
        tracker, failure = self._tracker, self._tracker.failure
        try:
            if failure and not self._request.dry:
                if not self._work.failure:
                    await self._work.commit()
                await self._work.write(end_jobs, self._state, self._row.id, *tracker.unsent)
                stored = await self._work.read(self._state.job_counts, self._row.id)
                tracker.counts = Counter(stored | {"skipped": tracker.counts["skipped"]})
                tracker.counts.update(tracker.unstored)
        finally:
            self._route.locks.release_all(tracker, by_scan=self._request.exclusive)
        if self._stager and not isinstance(failure, asyncio.CancelledError):
            await self._stager.settle(at_the_end=True)
        if failure and self._keeps_unreached(failure):
            await tracker.block_unreached(DELETE if self._request.type == "cleanup" else CHANGE)
        self._route.connections.note_failure(failure)
        await self._work.write(self._route.note_outage)
        if tracker.relabelling and not failure:
            await tracker.relabelling.end(scanned=False)
        if self._numbered and not self._work.failure:
            await self._work.write(number_documents, self._state, self._numbered)
        notes = [
            text if count == 1 else f"{text} ({count:,} records)" for text, count in tracker.notes.items()
        ]
        troubles = [reason for reason, _ in Counter(one.reason for one in tracker.problems).most_common(1)]
        if tracker.unknown:
            (notes if troubles or failure else troubles).append(
                f"{', '.join(tracker.unknown)}: {NO_SUCH_RECORD}"
            )
        trouble, cancelled_by = next(iter(troubles), None), canceller(failure)
        self._row = replace(
            self._row, jobs=dict(tracker.counts), notes=notes, trouble=trouble, cancelled_by=cancelled_by
        )
        status = "cancelled" if cancelled_by else _status(tracker)
        report = await self._close(status, tracker.unsent[1] or None, position)
        if failure and not isinstance(failure, WaybillError):
            raise failure
        problems = [job_report(self._route.id, one, tracker.names) for one in tracker.problems]
        return replace(report, problems=problems, dry_run=self._dry_run)

    def _keeps_unreached(self, failure: BaseException) -> bool:
        """Nothing else would bring a transfer or a Delete again."""
        passes = isinstance(failure, WaybillError) and not isinstance(failure, CleanupUnsafe)
        return passes and not self._work.failure and self._request.type in ("targeted", "cleanup")

    async def _close(
        self, status: RunStatus, reason: str | None, position: Position | None = None
    ) -> RunReport:
        row = replace(self._row, status=status, reason=reason, finished_at=time.time())
        await self._work.write(self._state.save_run, row, position)
        return run_report(self._route.id, row)


def _status(tracker: Tracker) -> RunStatus:
    counts = tracker.counts
    troubled = counts["clarification"] + counts["review"] + counts["blocked"] + len(tracker.unknown)
    # Unchanged records were not due, nor were the cases that rest, so neither makes up for the others.
    nothing_arrived = not counts["succeeded"] and (troubled > tracker.rested or not counts["skipped"])
    if tracker.failure or (troubled and nothing_arrived):
        return "failed"
    if troubled:
        return "partially_succeeded"
    if counts["conflict"]:
        return "conflict"
    return "succeeded" if counts["succeeded"] else "skipped"
