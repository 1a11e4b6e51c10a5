"""Carries out requests in one event loop, on one hold of the state."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.config.secrets import SecretLookup, Secrets
from waybill.engine.active import Active, on_trial
from waybill.engine.connections import Connections, OpenRoute
from waybill.engine.connector_pool import ConnectorPool
from waybill.engine.live import LiveRuns
from waybill.engine.observer import Observer
from waybill.engine.positions import position_scope
from waybill.engine.reports import RunReport, run_report, with_follow_ups
from waybill.engine.run import Execution
from waybill.planning.request import RunRequest
from waybill.state.route_state import RouteState
from waybill.state.rows import RunRow
from waybill.state.store import Store
from waybill.tasks.running.journal import Journal
from waybill.tasks.running.traffic import Traffic


class Engine:
    """A project's state, connectors and runs, for whoever holds its lock. Its runs share one event loop."""

    def __init__(self, root: Path, store: Store) -> None:
        self.root, self.store = root, store
        self.pool = ConnectorPool(root)
        self.live = LiveRuns(self.run)
        self.more_secrets: SecretLookup | None = None
        self.served = False
        self.when_changed: list[Callable[[], None]] = []  # after any call with Full rights, from any thread
        self._active: Active | None = None
        self._traffic = Traffic()

    @property
    def active(self) -> Active:
        snapshot_id = self.store.active_snapshot_id()
        if snapshot_id is None:
            raise ConfigError("no configuration is active yet; run `waybill activate`")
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

    async def run(self, route_id: str, request: RunRequest, observer: Observer) -> RunReport:
        """How it went is in the report. Only a wrong configuration, an interruption or a defect is raised."""
        active = on_trial(self.root, self.store) if request.draft else self.active
        differs = not (request.draft or request.automatic) and await asyncio.to_thread(active.draft_differs)
        if differs:
            observer.notice(f"The draft differs from snapshot {active.snapshot.id}, which this run uses.")
        return replace(await self._run(active, route_id, request, observer), draft_differs=differs)

    async def _run(self, active: Active, route_id: str, request: RunRequest, observer: Observer) -> RunReport:
        route, store = active.route(route_id), active.store
        request = request.checked(route, active.project.settings.connections[route.source.connection])
        observer.begun(request)
        connections, outdated = (
            self.connections(active, dry=request.dry),
            partial(self._outdated, active, route_id),
        )
        opened = OpenRoute(route_id, route, active.snapshot.id, store, connections, self._traffic, outdated)
        ledger, scanning = (
            store.route(route_id, create=not request.dry),
            self._traffic.routes[route_id].scanning,
        )
        # Messages that were handed over wait for their turn; a second scan would only read the same again.
        if request.exclusive and scanning.locked() and request.type not in ("dispatch", "event"):
            row = RunRow(
                0, request.type or "full", active.snapshot.id, time.time(), "not_started", time.time()
            )
            row = replace(row, reason="another run of this route is active", flow_run_id=observer.flow_run_id)
            return run_report(route_id, row if request.dry else ledger.start_run(row))
        async with AsyncExitStack() as stack:
            if request.exclusive:
                await stack.enter_async_context(scanning)
            journal = stack.enter_context(closing(Journal(ledger, dry=request.dry)))
            report = await Execution(opened, request, journal, observer).carry_out()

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


def _has_work(ledger: RouteState) -> bool:
    return bool(ledger.inbox.count()) or any(
        row.status in ("blocked", "cancelled") for row in ledger.unfinished()
    )
