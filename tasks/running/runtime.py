"""Carries out requests in one event loop, on one hold of the state."""

from contextlib import closing
from dataclasses import dataclass, field, replace

from waybill.config.secrets import Secrets
from waybill.tasks.operating.active import Active
from waybill.tasks.operating.reports import RunReport, with_follow_ups
from waybill.tasks.running.connector_pool import ConnectorPool
from waybill.tasks.running.execution import Execution
from waybill.tasks.running.journal import Journal
from waybill.tasks.running.observer import Observer
from waybill.tasks.running.request import RunRequest
from waybill.tasks.running.session import OpenRoute, Session
from waybill.tasks.running.traffic import Traffic


@dataclass
class Runtime:
    pool: ConnectorPool
    traffic: Traffic = field(default_factory=Traffic)

    async def run(
        self, active: Active, secrets: Secrets, route_id: str, request: RunRequest, observer: Observer
    ) -> RunReport:
        """How it went is in the report. Only a wrong configuration, an interruption or a defect is raised."""
        route = active.route(route_id)
        request = request.checked(route, active.project.settings.connections[route.source.connection])
        session = Session(active.project, secrets, self.pool, active.store.switches, dry=request.dry)
        opened = OpenRoute(route_id, route, active.snapshot.id, active.store, session, self.traffic)
        with closing(
            Journal(active.store.ledger(route_id, create=not request.dry), dry=request.dry)
        ) as journal:
            report = await Execution(opened, request, journal, observer).carry_out()
        supplied = (
            dict.fromkeys(rule.to for rule in route.dispatch.rules)
            if route.dispatch and not request.dry
            else {}
        )
        dispatched = [
            await self.run(active, secrets, other, RunRequest("dispatch"), observer)
            for other in supplied
            if active.store.ledger(other).inbox.count()
        ]
        return with_follow_ups(replace(report, dispatched=dispatched), dispatched)
