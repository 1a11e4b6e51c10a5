"""A request carried out: its run, and the cleanup that may follow, each with a row in the state."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

from waybill.config.errors import ConfigError, RunAborted, WaybillError
from waybill.engine.connections import OpenRoute
from waybill.engine.observer import Observer
from waybill.engine.pipeline import drive, status_of
from waybill.engine.positions import last_marks, position_scope
from waybill.engine.reports import RunReport, job_report, run_report, suspension_notice, with_cleanup
from waybill.planning.request import RunRequest
from waybill.planning.route_plan import RoutePlan
from waybill.state.rows import Position, RunRow, RunStatus, RunType, Suspension
from waybill.tasks.job import Batch
from waybill.tasks.running.journal import Journal
from waybill.tasks.running.run import Run, describe_failure
from waybill.tasks.stages.chain import Batches, Stage
from waybill.tasks.stages.cleanup import fetch_dropouts, filter_dropouts, looks_wrong
from waybill.tasks.stages.dispatch import dispatch
from waybill.tasks.stages.fetch import named, scan
from waybill.tasks.stages.filter import filter_jobs
from waybill.tasks.stages.inbox import work_off_inbox


class Execution:
    def __init__(self, route: OpenRoute, request: RunRequest, journal: Journal, observer: Observer) -> None:
        self._route, self._request, self._journal, self._observer = route, request, journal, observer
        self._ledger = journal.ledger

    async def carry_out(self) -> RunReport:
        request, dropouts = self._request, self._ledger.dropouts
        releasing = request.type == "cleanup" and not request.keys
        released = dropouts.suspension() if releasing else None
        if releasing and not released:
            raise ConfigError(f'"{self._route.id}" has no suspended cleanup')
        row = await self._open(request.type or "full", released.full_run_id if released else None)
        try:
            plan = await self._route.plan()
            await self._bind(plan)
        except BaseException as error:
            self._route.session.note_failure(error)
            wrong_configuration = isinstance(error, ConfigError)
            status: RunStatus = "configuration_not_runnable" if wrong_configuration else "failed"
            report = await self._close(replace(row, status=status, reason=describe_failure(error)))
            if wrong_configuration or not isinstance(error, WaybillError):
                raise
            return report

        if request.type == "cleanup":
            return await self._clean_up(row, plan, request.keys or dropouts.awaiting_release())
        if request.type not in ("full", "incremental"):
            run = self._run(row, plan, request)
            await self._drive(run, partial(work_off_inbox if request.exclusive else named, run))
            return await self._conclude(row, run)
        # Counted first: records that this scan adds must not make the share of dropouts look small.
        transmitted = dropouts.transmitted() if request.cleanup else 0
        report = await self._scan(row, plan)
        if request.cleanup and not report.reason:
            return with_cleanup(report, await self._cleanup_after(report, plan, transmitted))
        return report

    async def _bind(self, plan: RoutePlan) -> None:
        await self._journal.write(self._ledger.bind, self._route.checked_binding(self._ledger, plan))
        await self._journal.write(self._ledger.drop_position_unless, self._position_scope())

    async def _scan(self, row: RunRow, plan: RoutePlan) -> RunReport:
        run, scope = self._run(row, plan, self._request), self._position_scope()
        last = last_marks(self._ledger, scope) if row.type == "incremental" else None
        if self._request.cleanup:
            self._ledger.dropouts.begin_scan()
        await self._drive(run, partial(scan, run, last))
        if run.failure or not run.marks:
            return await self._conclude(row, run)
        primary = next((step for step in plan.steps if step.role.primary), None)
        if (
            row.type == "full"
            and run.counts["succeeded"]
            and primary
            and primary.key_row
            and primary.create.repeatable
        ):
            for target_key, *records in await self._journal.read(self._ledger.shared_target_keys, primary.id):
                run.notes[
                    '{} and {} overwrite each other under the key "{}"'.format(*records, target_key)
                ] = 1
        return await self._conclude(row, run, Position(scope, time.time(), asdict(run.marks)))

    async def _cleanup_after(self, full_run: RunReport, plan: RoutePlan, transmitted: int) -> RunReport:
        dropouts = self._ledger.dropouts
        keys = dropouts.unseen()
        row = await self._open("cleanup", full_run.id)
        if not looks_wrong(len(keys), transmitted, sum(full_run.jobs.values())):
            await self._journal.write(dropouts.suspend, None)
            return await self._clean_up(row, plan, keys)
        suspension = Suspension(row.id, full_run.id, len(keys), transmitted)
        await self._journal.write(dropouts.suspend, suspension, keys)
        report = await self._close(
            replace(row, status="cleanup_suspended", reason=suspension_notice(suspension))
        )
        if self._request.dry:  # shows what a release would send
            report = replace(report, dry_run=(await self._clean_up(row, plan, keys)).dry_run)
        return replace(report, dropped=len(keys), transmitted=transmitted)

    async def _clean_up(self, row: RunRow, plan: RoutePlan, keys: Sequence[str]) -> RunReport:
        run = self._run(
            row, plan, RunRequest("cleanup", dry=self._request.dry, overwrite=self._request.overwrite)
        )
        stages = [
            Stage("fetch", partial(fetch_dropouts, run, keys)),
            Stage("filter", partial(self._dropouts_while_current, run, keys)),
        ]
        await drive(run, stages, self._observer)
        if not (run.failure or self._request.keys):
            await self._journal.write(self._ledger.dropouts.suspend, None)
        return await self._conclude(row, run)

    async def _dropouts_while_current(
        self, run: Run, keys: Sequence[str], batches: AsyncIterator[Batch]
    ) -> Batches:
        """What the old filter leaves out, an event may just have sent under the new one."""
        async for batch in filter_dropouts(run, self._route, keys, batches):
            if await asyncio.to_thread(self._route.outdated):
                raise RunAborted("the route was changed meanwhile, so the next cleanup decides anew")
            yield batch

    def _run(self, row: RunRow, plan: RoutePlan, request: RunRequest) -> Run:
        return Run(row.id, self._route, request, plan, self._journal)

    async def _drive(self, run: Run, fetch: Callable[[AsyncIterator[Batch]], Batches]) -> None:
        stages = [Stage("fetch", fetch), Stage("filter", partial(filter_jobs, run))]
        if run.plan.rules:
            stages.append(
                Stage("dispatch", partial(dispatch, run, lambda other: self._route.store.route(other).inbox))
            )
        await drive(run, stages, self._observer)

    def _position_scope(self) -> str:
        return position_scope(self._route.session.project, self._route.route)

    async def _open(self, run_type: RunType, parent_id: int | None) -> RunRow:
        row = RunRow(self._ledger.next_run_id(), run_type, self._route.snapshot_id, time.time())
        row = replace(row, parent_id=parent_id, flow_run_id=self._observer.flow_run_id)
        return row if self._request.dry else await self._journal.read(self._ledger.start_run, row)

    async def _conclude(self, row: RunRow, run: Run, position: Position | None = None) -> RunReport:
        self._route.session.note_failure(run.failure)
        notes = [text if count == 1 else f"{text} ({count:,} records)" for text, count in run.notes.items()]
        row = replace(row, status=status_of(run), jobs=dict(run.counts), reason=run.reason, notes=notes)
        report = await self._close(row, position)
        if run.failure and not isinstance(run.failure, WaybillError):
            raise run.failure
        problems = [job_report(self._route.id, outcome) for outcome in run.problems]
        return replace(report, problems=problems, dry_run=run.rehearsal if run.request.dry else None)

    async def _close(self, row: RunRow, position: Position | None = None) -> RunReport:
        row = replace(row, finished_at=time.time())
        await self._journal.write(self._ledger.save_run, row, position)
        return run_report(self._route.id, row)
