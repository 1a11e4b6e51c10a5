"""Keeps Prefect running and in step with the project. The rest of the service never waits for any of this."""

import asyncio
import os
import time
from contextlib import suppress

from waybill.config.errors import WaybillError
from waybill.config.secrets import Secrets
from waybill.engine.engine import Engine
from waybill.flows.agent_link import AgentLink, PrefectTrouble
from waybill.flows.children import stop_child
from waybill.flows.definitions import Definition, definition
from waybill.flows.server import STOP_SECONDS, PrefectServer
from waybill.service.core import Service, log, pause
from waybill.service.run_reporting import RunReporting
from waybill.state.folder import state_folder

_ROUND_SECONDS = 1
_SECRET_SECONDS = 5
_RESTART_SECONDS = 5


def own_server(engine: Engine, port: int | None, service_port: int) -> PrefectServer | None:
    """None where PREFECT_API_URL names the server to join."""
    if os.environ.get("PREFECT_API_URL"):
        return None
    return PrefectServer.at_home(state_folder(engine.root) / "prefect", port, first_choice=service_port + 1)


class PrefectSide:
    def __init__(self, service: Service, server: PrefectServer | None, work_pool: str | None) -> None:
        self._service, self._server, self._work_pool = service, server, work_pool
        home = state_folder(service.engine.root) / "prefect"
        home.mkdir(mode=0o700, exist_ok=True)
        environment = (server.whole_environment if server else dict(os.environ)) | {
            "WAYBILL_URL": service.url,
            "WAYBILL_TOKEN": service.owner_token,
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the runs' logs go to the server
        }
        service.prefect_url = server.url if server else environment["PREFECT_API_URL"].removesuffix("/api")
        self._process, self._started_at = server.start() if server else None, time.monotonic()
        self.agent = AgentLink(home, environment)
        self._reporting = RunReporting(service, self.agent)
        self._changes = service.changes()
        self._definitions: tuple[object, list[Definition]] = None, []
        self._secrets_due = 0.0

    async def keep_in_step(self, service: Service) -> None:
        said = None
        while True:
            try:
                self.agent.revive()
                if await self._server_is_up():
                    await self._round(service.engine)
                    if said != "":
                        log.info("Prefect has the routes' deployments.")
                    said = ""
            except PrefectTrouble as trouble:
                if said != str(trouble):
                    log.warning("Prefect cannot be used just now, so schedules wait (%s)", trouble)
                said = str(trouble)
            await pause(self._changes, _ROUND_SECONDS)

    async def close(self) -> None:
        """Once the service's runs have ended."""
        with suppress(WaybillError, TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                if self.agent.connected:
                    await self._reporting.send(everything=True)
                    await self.agent.ask("settle", self._work_pool)
        await asyncio.to_thread(self.agent.close)
        if self._process:
            await asyncio.to_thread(stop_child, self._process, STOP_SECONDS)

    async def _server_is_up(self) -> bool:
        if not (self._server and self._process):
            return True
        if self._process.poll() is not None and time.monotonic() - self._started_at > _RESTART_SECONDS:
            log.warning("The Prefect server has ended, and starts again; see %s", self._server.log)
            stop_child(self._process)
            self._process, self._started_at = self._server.start(), time.monotonic()
        return await asyncio.to_thread(self._server.listens)

    async def _round(self, engine: Engine) -> None:
        if not self.agent.connected:
            self._service.prefect_url = await self.agent.ask("connect", self._work_pool)
        if time.monotonic() >= self._secrets_due:
            if variables := await asyncio.to_thread(_unset_variables, engine):
                self._service.block_secrets.update(await self.agent.ask("read_secrets", variables))
            self._secrets_due = time.monotonic() + _SECRET_SECONDS
        wanted, automated = await asyncio.to_thread(self._wanted, engine)
        switched: dict[str, bool] = await self.agent.ask("keep_in_step", wanted, automated)
        self.agent.connected = True
        for route_id, on in switched.items():
            await asyncio.to_thread(engine.store.switches.automate, route_id, on)
            log.info("The automation of %s was %s in Prefect.", route_id, "resumed" if on else "paused")
            engine.changed()
        await self.agent.ask("start_due_runs")
        await self._reporting.send()

    def _wanted(self, engine: Engine) -> tuple[list[Definition], set[str]]:
        """While a connection is held its routes have no schedules, and their switches stay as they are."""
        active, held = engine.active, set(engine.store.switches.holds())
        if self._definitions[0] != (basis := (active.snapshot.id, held)):
            wanted = [
                definition(
                    active.project, name, route, self._work_pool, scheduled=held.isdisjoint(route.connections)
                )
                for name, route in active.routes().items()
            ]
            self._definitions = basis, wanted
        return self._definitions[1], engine.store.switches.automated()


def _unset_variables(engine: Engine) -> list[str]:
    return Secrets(engine.root).unset_in(engine.active.project.settings_text)
