"""Where the routes stand, with their key figures."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import starmap
from typing import Literal, TypeVar

from waybill.config.errors import RunAborted, each_alone
from waybill.config.route import Route
from waybill.connectors.kinds import kind_of
from waybill.engine.binding import next_incremental_run
from waybill.engine.engine import Engine
from waybill.engine.live import RunView
from waybill.engine.reports import JobReport, RunReport, job_report, run_report
from waybill.operations.access import operation
from waybill.operations.delays import IncomingEvents, first_execution_after, incoming_events, schedule_changes
from waybill.operations.incidents import Incident, damaged_route, incidents
from waybill.state.history import Period
from waybill.state.reconciliations import Reconciliation

_PERIOD_SECONDS = 24 * 3600
_STEP_SECONDS = 900  # the periods move on in steps, so that an idle route's figures are not worked out anew
_FEWEST_FOR_P95 = 20
_RECENT_RUNS = 5

T = TypeVar("T")
Direction = Literal["export", "import", "transfer"]  # a transfer has no ERP on either side


@dataclass(frozen=True)
class PeriodFigures:
    operations: int  # a record that a scan finds unchanged is none
    error_rate: float | None  # in percent of the settled operations
    runtime_seconds: float | None  # 95% stayed below it, unless it is the maximum
    runtime_is_maximum: bool
    max_runtime_seconds: float | None


@dataclass(frozen=True)
class KeyFigures:
    """Of the last 24 hours, with the 24 before as their trend."""

    last_24_hours: PeriodFigures
    previous_24_hours: PeriodFigures


def _period_figures(period: Period) -> PeriodFigures:
    few = period.operations < _FEWEST_FOR_P95
    p95, maximum = (seconds and round(seconds, 3) for seconds in (period.p95_seconds, period.max_seconds))
    error_rate = round(100 * period.failed / period.settled, 2) if period.settled else None
    return PeriodFigures(period.operations, error_rate, maximum if few else p95, few, maximum)


@dataclass
class RunningRun(RunView):
    elapsed_seconds: float = 0
    status: Literal["pending", "running"] = "running"  # pending while it logs in or waits for its turn


@dataclass(frozen=True)
class RouteSummary:
    """What is quick to tell, however large the route's state is."""

    route: str
    name: str
    direction: Direction
    type: Literal["processing", "dispatch"]
    object: str | None
    source: str
    target: str
    open_cases: int
    backlog: int
    awaited: int  # records that do not meet `wait_until` yet
    automation: str
    pause_reason: str | None  # only if no person paused it
    restored_from: datetime | None  # the backup's time, until the restore's mark is lifted
    connection_holds: dict[str, str]
    running: list[RunningRun]
    next_execution: datetime | None  # while the automation is paused, when it would be
    no_execution_reason: str | None
    held_back: str | None  # why the next execution will not take place, though the automation is active
    schedule_changes: list[str]  # that people have made in Prefect
    incoming_events: IncomingEvents | None
    last_error: JobReport | None
    suspended_cleanup: dict[str, int] | None
    last_success: datetime | None
    last_reconcile: Reconciliation | None
    last_proof: Reconciliation | None  # the last whole reconcile that left no finding
    open_findings: int
    recent_runs: list[RunReport]


@dataclass(frozen=True)
class RouteStatus(RouteSummary):
    transmitted: int
    next_incremental_run: str | None
    figures: KeyFigures


@dataclass(frozen=True)
class StatusReport:
    snapshot: int
    draft_differs: bool
    routes: list[RouteStatus]  # but for those whose state cannot be read, which are incidents
    incidents: list[Incident]


@dataclass(frozen=True)
class Overview:
    routes: list[RouteSummary]
    incidents: list[Incident]


@operation("execution", "read")
def status(engine: Engine, route_id: str | None = None) -> StatusReport:
    active, found = engine.active, _of_routes(engine, route_id, _Survey(engine).route_status)
    return StatusReport(active.snapshot.id, active.draft_differs(), *found)


@operation("execution", "read")
def overview(engine: Engine, route_id: str | None = None) -> Overview:
    return Overview(*_of_routes(engine, route_id, _Survey(engine).route_summary))


def _of_routes(
    engine: Engine, route_id: str | None, tell: Callable[[str, Route], T]
) -> tuple[list[T], list[Incident]]:
    active = engine.active
    names = active.routes(route_id) if route_id else active.project.route_files

    def of_route(name: str) -> T:
        with engine.store.undisturbed(name):
            return tell(name, active.route(name))

    routes, unread = each_alone(names, of_route)
    if route_id in unread:
        raise RunAborted(unread[route_id])
    found = {one.name: one for one in [*starmap(damaged_route, unread.items()), *incidents(engine, route_id)]}
    return list(routes.values()), list(found.values())


class _Survey:
    """Reads once what all routes share."""

    def __init__(self, engine: Engine) -> None:
        switches = engine.store.switches
        self._engine, self._active, self._now = engine, engine.active, time.time()
        self._holds, self._automated = switches.holds(), switches.automated()
        self._pause_reasons = switches.pause_reasons()

    def route_status(self, route_id: str, route: Route) -> RouteStatus:
        store, now = self._engine.store, self._now
        state = store.route(route_id, create=False)
        periods = store.history(route_id).periods(now - now % _STEP_SECONDS, _PERIOD_SECONDS)
        return RouteStatus(
            **vars(self.route_summary(route_id, route)),
            transmitted=state.dropouts.transmitted(with_dismissed=True),
            next_incremental_run=next_incremental_run(self._active.project, route, state),
            figures=KeyFigures(*map(_period_figures, periods)),
        )

    def route_summary(self, route_id: str, route: Route) -> RouteSummary:
        store, live, now = self._engine.store, self._engine.live, self._now
        history, state = store.history(route_id), store.route(route_id, create=False)
        automated = route_id in self._automated
        waiting, suspension = history.waiting(), state.dropouts.suspension()
        restored, holds = state.restore_mark(), [(name, self._holds.get(name)) for name in route.connections]
        succeeded_at, _ = history.last_success()
        newest_case = history.newest_case() if waiting.open_cases else None
        direction, execution = (
            self._direction(route),
            first_execution_after(self._active, route, now, route_id),
        )
        running = [
            RunningRun(
                **vars(view),
                elapsed_seconds=round(max(now - view.started_at, 0), 3),
                status="running" if view.stages else "pending",
            )
            for view in live.running(route_id)
        ]
        is_released = any(run.type == "cleanup" for run in running)
        return RouteSummary(
            route=route_id,
            name=route.name or route_id,
            direction=direction,
            type="dispatch" if route.dispatch else "processing",
            object=_object_of(route, direction),
            source=route.source.connection,
            target=route.target or ", ".join(route.supplied_routes),
            open_cases=waiting.open_cases,
            backlog=waiting.backlog,
            awaited=state.awaited.count() if route.source.wait_until else 0,
            automation="active" if automated else "paused",
            pause_reason=self._pause_reasons.get(route_id),
            restored_from=restored and datetime.fromtimestamp(restored.backup_at, UTC),
            connection_holds={name: f"{hold.kind}: {hold.reason}" for name, hold in holds if hold},
            running=running,
            next_execution=execution,
            no_execution_reason=None if execution else _no_execution_reason(route, automated),
            held_back=self._held_back(route) if execution and automated else None,
            schedule_changes=schedule_changes(self._active, route_id),
            incoming_events=incoming_events(self._engine, route_id),
            last_error=job_report(route_id, newest_case, state.labels.of([newest_case.record_key]))
            if newest_case
            else None,
            suspended_cleanup=suspension._asdict() if suspension and not is_released else None,
            last_success=datetime.fromtimestamp(succeeded_at, UTC) if succeeded_at else None,
            last_reconcile=state.reconciliations.last(),
            last_proof=state.reconciliations.last_proof(),
            open_findings=state.reconciliations.standing(),
            recent_runs=[run_report(route_id, row) for row in history.runs(_RECENT_RUNS)],
        )

    def _held_back(self, route: Route) -> str | None:
        for name in route.connections:
            if hold := self._holds.get(name):
                return f'the connection "{name}" is {hold.kind}'
        if not self._engine.served:
            return "no service is running to keep the schedules"
        return self._engine.schedule_trouble

    def _direction(self, route: Route) -> Direction:
        connections = self._active.project.settings.connections
        if kind_of(connections[route.source.connection]).is_erp:
            return "export"
        # A dispatch route has no target, so it goes the way of the routes that it supplies.
        supplied = [self._direction(self._active.route(name)) for name in route.supplied_routes]
        imports = "import" in supplied or kind_of(connections.get(route.target or "")).is_erp
        return "import" if imports else "transfer"


def _object_of(route: Route, direction: Direction) -> str | None:
    """As the ERP calls it, where one takes part."""
    path = route.source.endpoint
    if direction == "import" and route.steps:
        path = next((step for step in route.steps if step.primary), route.steps[-1]).path
    return path and re.split(r"[(?{]", path)[0].strip("/")


def _no_execution_reason(route: Route, automated: bool) -> str:
    kinds = {trigger.type for trigger in route.triggers}
    if not automated:
        return "No automatic execution"
    if "schedule" in kinds:
        return "A time-based trigger exists but no next execution can be derived. Check the schedule."
    if "event" in kinds:
        how = "is triggered by an event"
    elif route.source.origin == "dispatch":
        how = "is triggered through a dispatch input"
    else:
        how = "is started by the end of another route" if kinds else "runs only manually"
    return f"No time-based trigger — the route {how}."
