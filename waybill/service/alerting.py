"""Tells of each incident once: in the log, as a Prefect event, and through the notification blocks."""

import asyncio
import time
from dataclasses import dataclass, field

from waybill.flows.processes import AgentLink, PrefectTrouble
from waybill.operations.incidents import Incident, IncidentKind, acknowledge_incidents, new_incidents
from waybill.operations.service import Service
from waybill.service.duties import log, pause

_LOOK_SECONDS = 30
_GATHER_SECONDS = 3  # cases that come together make one alert
_BLOCK_PATIENCE_SECONDS = 900


@dataclass
class _Delivery:
    incident: Incident
    emitted_at: float | None = None
    notified: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)


class Alerting:
    def __init__(self, service: Service, agent: AgentLink | None) -> None:
        self._agent, self._wake = agent, service.changes()
        self._open: dict[tuple[IncidentKind, str], _Delivery] = {}
        service.engine.live.when_ended.append(lambda _: self._wake.set())

    async def send_alerts(self, service: Service) -> None:
        engine = service.engine
        while True:
            await asyncio.sleep(_GATHER_SECONDS)
            for incident in await asyncio.to_thread(new_incidents, engine):
                if (key := (incident.kind, incident.subject)) not in self._open:
                    log.warning("%s", incident.message)
                    self._open[key] = _Delivery(incident)
            for key, delivery in list(self._open.items()):
                if await self._delivered(delivery, engine.active.project.settings.alerts.notify):
                    await asyncio.to_thread(acknowledge_incidents, engine, [delivery.incident])
                    del self._open[key]
                    self._wake.set()  # more cases may have come meanwhile
            waits_for_prefect = any(one.emitted_at is None for one in self._open.values())
            await pause(self._wake, 0 if waits_for_prefect else _LOOK_SECONDS)

    async def _delivered(self, delivery: _Delivery, blocks: list[str]) -> bool:
        if self._agent is None:
            return True
        if not self._agent.connected:
            return False
        if delivery.emitted_at is None:
            try:
                await self._agent.ask("emit", delivery.incident)
            except PrefectTrouble:
                return False
            delivery.emitted_at = time.monotonic()
        for block in [block for block in blocks if block not in delivery.notified]:
            try:
                await self._agent.ask("notify", delivery.incident, block)
                delivery.notified.add(block)
            except PrefectTrouble as trouble:
                if block not in delivery.failed:
                    log.warning("The alert could not be sent through %s (%s)", block, trouble)
                delivery.failed.add(block)
        out_of_patience = time.monotonic() - delivery.emitted_at > _BLOCK_PATIENCE_SECONDS
        return out_of_patience or delivery.notified.issuperset(blocks)
