"""Carries out requests in one event loop, on one hold of the state."""

import asyncio
import sys
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from waybill.config.errors import ConfigError, WaybillError
from waybill.config.project import Project
from waybill.config.secrets import SecretLookup, Secrets
from waybill.config.systems import SystemId
from waybill.engine.active import Active, on_trial
from waybill.engine.binding import position_scope
from waybill.engine.connections import Connections, ConnectorPool
from waybill.engine.live import LiveRuns, Observer
from waybill.engine.recovery import recover
from waybill.engine.reports import RunReport, run_report, with_follow_ups
from waybill.engine.route import OpenRoute
from waybill.engine.run import carry_out
from waybill.planning.request import RunRequest
from waybill.planning.schedules import thoroughness
from waybill.state.route_state import RouteState
from waybill.state.rows import WAITING_STATUSES, RunRow
from waybill.state.store import Store
from waybill.tasks.locks import POLL_SECONDS, RouteLocks, SystemLocks
from waybill.tasks.unit_of_work import UnitOfWork

_UNENDED = "the run could not store its end"


class Engine:
    """A project's state, connectors and runs, for whoever holds its lock. Its runs share one event loop."""

    def __init__(self, root: Path, store: Store) -> None:
        self.root, self.store = root, store
        self.pool = ConnectorPool(root)
        self.live = LiveRuns(self.run)
        self.more_secrets: SecretLookup | None = None
        self.ask_prefect: Callable[..., object] | None = None  # the service's agent; it blocks
        self.schedule_trouble: str | None = "the service runs without Prefect"  # why none can fire just now
        self.served = False
        self.when_changed: list[Callable[[], None]] = []  # after any call with Full rights, from any thread
        self._active: Active | None = None
        self._routes: dict[str, RouteLocks] = {}  # those that something works on
        self._scans: dict[str, RunRequest] = {}  # those that are going, by route
        self._systems: defaultdict[SystemId, SystemLocks] = defaultdict(SystemLocks)
        store.when_opened = recover
        store.finish_moves()

    @property
    def active(self) -> Active:
        snapshot_id = self.store.active_snapshot_id()
        if snapshot_id is None:
            raise ConfigError(
                "no configuration is active yet; run `waybill activate`. If this project has run before, "
                "its state is lost: use `waybill restore FILE` instead"
            )
        if self._active is None or self._active.snapshot.id != snapshot_id:
            snapshot = self.store.snapshot(snapshot_id)
            self._active = Active(self.store, snapshot, Project.from_content(self.root, snapshot.content))
        return self._active

    def changed(self) -> None:
        for listener in self.when_changed:
            listener()

    def may_start_by_itself(self, route_id: str) -> bool:
        """A paused or blocked connection overrides the automation switch."""
        switches, active = self.store.switches, self.active
        if route_id not in switches.automated() or route_id not in active.project.route_files:
            return False
        return not switches.holds().keys() & active.route(route_id).connections

    def connections(self, active: Active, *, dry: bool = False) -> Connections:
        secrets = Secrets(self.root, self.more_secrets)
        return Connections(active.project, secrets, self.pool, active.store.switches, dry=dry)

    @asynccontextmanager
    async def working_on(self, route_id: str, *, dry: bool = False) -> AsyncIterator[RouteLocks]:
        """A dry run has locks of its own, so it is in nobody's way."""
        routes = {} if dry else self._routes
        while route_id in routes and routes[route_id].work.failure:
            await asyncio.sleep(POLL_SECONDS)  # those who shared a failed commit end first
        if route_id not in routes:
            state = self.store.route(route_id, create=not dry)
            if not dry:
                recover(state, _UNENDED)
            routes[route_id] = RouteLocks(UnitOfWork(state, dry=dry))
        locks = routes[route_id]
        locks.users += 1
        try:
            yield locks
        finally:
            locks.users -= 1
            if not locks.users:
                routes.pop(route_id).work.close()
                with suppress(WaybillError):  # so that it is not shown as running until the next one
                    if sys.exception() and not dry:
                        recover(locks.work.state, _UNENDED)

    async def run(self, route_id: str, request: RunRequest, observer: Observer) -> RunReport:
        """How it went is in the report. Only a wrong configuration, an interruption or a defect is raised."""
        while self._must_wait(route_id, request):  # first, so that it takes the snapshot of its start
            await asyncio.sleep(POLL_SECONDS)
        active = on_trial(self.root, self.store) if request.draft else self.active
        differs = not (request.draft or request.automatic) and await asyncio.to_thread(active.draft_differs)
        if repeated := [key for key, count in Counter(request.keys).items() if count > 1]:
            observer.notice(f"Named more than once, and sent once: {', '.join(repeated)}")
        if differs:
            observer.notice(f"The draft differs from snapshot {active.snapshot.id}, which this run uses.")
        return replace(await self._run(active, route_id, request, observer), draft_differs=differs)

    def _must_wait(self, route_id: str, request: RunRequest) -> bool:
        """Nobody would repeat a trigger's run, so it gives way only to a scan that does all its work."""
        locks, scan = self._routes.get(route_id), self._scans.get(route_id)
        if not (request.automatic and request.scans and locks and locks.scanning.locked()):
            return False
        return not (scan and _rank(scan) >= _rank(request)) and self.may_start_by_itself(route_id)

    async def _run(self, active: Active, route_id: str, request: RunRequest, observer: Observer) -> RunReport:
        route, store = active.route(route_id), active.store
        request = request.checked(route, active.project.settings.connections[route.source.connection])
        if not request.dry:
            store.switches.refuse_in_a_copy()
        observer.begun(request)
        async with self.working_on(route_id, dry=request.dry) as locks, AsyncExitStack() as stack:
            # Messages that were handed over wait for their turn; a second scan would only read the same.
            if request.exclusive and locks.scanning.locked() and request.type not in ("dispatch", "event"):
                row = RunRow(
                    0, request.type or "full", active.snapshot.id, time.time(), "not_started", time.time()
                )
                row = replace(
                    row, reason="another run of this route is active", flow_run_id=observer.flow_run_id
                )
                return run_report(route_id, locks.work.state.start_run(row))
            if request.exclusive:
                await stack.enter_async_context(locks.scanning)
            if request.scans and not request.dry:
                self._scans[route_id] = request
                stack.callback(self._scans.pop, route_id)
            opened = OpenRoute(
                route_id,
                active,
                self.connections(active, dry=request.dry),
                locks,
                defaultdict(SystemLocks) if request.dry else self._systems,
                partial(self._outdated, active, route_id),
            )
            if request.type == "reconcile":
                from waybill.engine.reconcile import reconcile  # other runs need not import it

                return await reconcile(opened, request, observer)
            report = await carry_out(opened, request, observer, stack)

        supplied = [] if request.dry else route.supplied_routes
        dispatched = [
            await self._run(active, other, RunRequest("dispatch", automatic=request.automatic), observer)
            for other in supplied
            if _has_work(store.route(other))
            and (not request.automatic or other in store.switches.automated())
        ]
        return with_follow_ups(replace(report, dispatched=dispatched), dispatched)

    def _outdated(self, used: Active, route_id: str) -> bool:
        if not used.snapshot.id or (now := self.active).snapshot.id == used.snapshot.id:
            return False
        if route_id not in now.project.route_files:
            return True
        return len({position_scope(one.project, one.route(route_id)) for one in (used, now)}) > 1


def _rank(request: RunRequest) -> tuple[bool, bool, float]:
    return thoroughness(request.type, request.cleanup, request.max)


def _has_work(state: RouteState) -> bool:
    return bool(state.inbox.count()) or any(row.status in WAITING_STATUSES for row in state.unfinished())
