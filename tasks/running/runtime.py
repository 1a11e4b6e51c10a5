"""Carries out requests in one event loop, on one hold of the state."""

import asyncio
import time
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from functools import partial

from waybill.config.secrets import SecretLookup, Secrets
from waybill.state.ledger import Ledger
from waybill.state.rows import RunRow
from waybill.tasks.operating.active import Active, on_trial
from waybill.tasks.operating.desk import Desk
from waybill.tasks.operating.reports import RunReport, run_report, with_follow_ups
from waybill.tasks.running.connector_pool import ConnectorPool
from waybill.tasks.running.execution import Execution
from waybill.tasks.running.journal import Journal
from waybill.tasks.running.observer import Observer
from waybill.tasks.running.positions import position_scope
from waybill.tasks.running.request import RunRequest
from waybill.tasks.running.session import OpenRoute, Session
from waybill.tasks.running.traffic import Traffic


class Runtime:
    def __init__(self, desk: Desk, pool: ConnectorPool, more_secrets: SecretLookup | None = None) -> None:
        self._desk, self._pool, self._more_secrets = desk, pool, more_secrets
        self._traffic = Traffic()

    def session(self, active: Active, *, dry: bool = False) -> Session:
        secrets = Secrets(self._desk.root, self._more_secrets)
        return Session(active.project, secrets, self._pool, active.store.switches, dry=dry)

    async def run(self, route_id: str, request: RunRequest, observer: Observer) -> RunReport:
        """How it went is in the report. Only a wrong configuration, an interruption or a defect is raised."""
        active = on_trial(self._desk.root, self._desk.store) if request.draft else self._desk.active
        differs = not (request.draft or request.automatic) and await asyncio.to_thread(active.draft_differs)
        if differs:
            observer.notice(f"The draft differs from snapshot {active.snapshot.id}, which this run uses.")
        return replace(await self._run(active, route_id, request, observer), draft_differs=differs)

    async def _run(self, active: Active, route_id: str, request: RunRequest, observer: Observer) -> RunReport:
        route, store = active.route(route_id), active.store
        request = request.checked(route, active.project.settings.connections[route.source.connection])
        observer.begun(request)
        session, outdated = self.session(active, dry=request.dry), partial(self._outdated, active, route_id)
        opened = OpenRoute(route_id, route, active.snapshot.id, store, session, self._traffic, outdated)
        ledger, scanning = (
            store.ledger(route_id, create=not request.dry),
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
            if _has_work(store.ledger(other))
            and (not request.automatic or other in store.switches.automated())
        ]
        return with_follow_ups(replace(report, dispatched=dispatched), dispatched)

    def _outdated(self, used: Active, route_id: str) -> bool:
        if not used.snapshot.id or (now := self._desk.active).snapshot.id == used.snapshot.id:
            return False
        if route_id not in now.project.route_files:
            return True
        return len({position_scope(one.project, one.route(route_id)) for one in (used, now)}) > 1


def _has_work(ledger: Ledger) -> bool:
    return bool(ledger.inbox.count()) or any(
        row.status in ("blocked", "cancelled") for row in ledger.unfinished()
    )
