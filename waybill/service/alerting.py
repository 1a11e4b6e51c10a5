"""Looks for incidents, and sends their alerts. A channel that hangs delays no other."""

import asyncio

from waybill.flows.agent_link import AgentLink
from waybill.operations.alerts import raise_alerts, send_through
from waybill.operations.channels import channels
from waybill.operations.service import Service
from waybill.service.duties import pause

_LOOK_SECONDS = 30
_TROUBLE_SECONDS = 5
_GATHER_SECONDS = 3  # cases that come together make one alert


class Alerting:
    def __init__(self, service: Service, agent: AgentLink | None) -> None:
        self._agent, self._wake = agent, service.changes()
        service.engine.live.when_ended.append(lambda _: self._wake.set())
        service.engine.ask_prefect = agent.ask_from_thread if agent else None

    async def send_alerts(self, service: Service) -> None:
        engine, sending = service.engine, dict[str, asyncio.Task[None]]()
        async with asyncio.TaskGroup() as tasks:
            while True:
                await asyncio.sleep(_GATHER_SECONDS)
                await asyncio.to_thread(raise_alerts, engine)
                starting = bool(self._agent and not self._agent.connected)
                for name, channel in (await asyncio.to_thread(channels, engine)).items():
                    busy = name in sending and not sending[name].done()
                    if not (busy or (starting and channel.through_prefect)):
                        sending[name] = tasks.create_task(
                            asyncio.to_thread(send_through, engine, name, channel)
                        )
                await pause(self._wake, _TROUBLE_SECONDS if starting else _LOOK_SECONDS)
