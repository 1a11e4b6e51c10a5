"""Keeps Prefect running and in step with the project. The rest of the service never waits for any of this."""

import asyncio
import os
import time
from functools import partial
from typing import Any

from waybill.config.secrets import Secrets
from waybill.console.rendering import ROOT
from waybill.engine.engine import Engine
from waybill.flows.agent_link import AgentLink
from waybill.flows.definitions import Definition, definition
from waybill.flows.deployments import DeploymentSync
from waybill.flows.flow_runs import FlowRuns
from waybill.flows.leftovers import prune
from waybill.flows.processes import stop_child
from waybill.flows.rest import PrefectTrouble
from waybill.flows.server import STOP_SECONDS, PrefectServer
from waybill.operations.service import Service
from waybill.service.duties import keep_going, log, pause
from waybill.state.deployments import prefect_home

_ROUND_SECONDS = 1
_SECRET_SECONDS = 5
_RESTART_SECONDS = 5
_SIGN_OF_LIFE_SECONDS = 20  # keeps the deployments Ready; each one writes to Prefect's database
_TIDY_SECONDS = 600
_CLOSE_SECONDS = 15
_DEPLOYMENTS_A_SECOND = 10  # that are read to see what people have switched


def own_server(engine: Engine, port: int | None, service_port: int) -> PrefectServer | None:
    """None where PREFECT_API_URL names the server to join."""
    if os.environ.get("PREFECT_API_URL"):
        return None
    return PrefectServer.at_home(prefect_home(engine.root), port, first_choice=service_port + 1)


class PrefectSync:
    def __init__(
        self, service: Service, server: PrefectServer | None, work_pool: str | None, public_url: str | None
    ) -> None:
        self._service, self._engine, self._server, self._work_pool = (
            service,
            service.engine,
            server,
            work_pool,
        )
        home = prefect_home(service.engine.root)
        home.mkdir(mode=0o700, exist_ok=True)
        environment = (server.whole_environment if server else dict(os.environ)) | {
            "PREFECT_CLIENT_MAX_RETRIES": "1",  # the service repeats its calls itself
        }
        service.prefect_url = server.url if server else environment["PREFECT_API_URL"].removesuffix("/api")
        self._process, self._started_at = server.start() if server else None, time.monotonic()
        self.agent = AgentLink(home, environment)
        self._deployments = DeploymentSync(
            self._engine, self._api, partial(self.agent.ask, "form"), self._switch
        )
        console = (public_url or service.url).rstrip("/") + ROOT
        self._flow_runs = FlowRuns(self._engine, self._api, self._deployments, console)
        self._changes, self._in_step = service.changes(), asyncio.Event()
        self._definitions: tuple[int, list[Definition]] = 0, []
        self._due = dict.fromkeys(["secrets", "deployments", "sign of life"], 0.0)
        self._ready: list[str] = []
        self._refusals: list[str] = []
        self._trouble: str | None = "Prefect is starting"
        self._engine.schedule_trouble = self._trouble

    async def keep_in_step(self, service: Service) -> None:
        tidying = asyncio.create_task(keep_going("tidying up Prefect", self._tidy))
        try:
            while True:
                try:
                    self.agent.revive()
                    await self._round()
                    self._say(None)
                except PrefectTrouble as trouble:
                    self._say(str(trouble))
                if await pause(self._changes, _ROUND_SECONDS):
                    self._due["deployments"] = 0
        finally:
            tidying.cancel()

    async def close(self) -> None:
        """Once the service's runs have ended."""
        await self._flow_runs.close(0 if self._trouble else _CLOSE_SECONDS)
        await asyncio.to_thread(self.agent.close)
        if self._process:
            await asyncio.to_thread(stop_child, self._process, STOP_SECONDS)

    async def _api(self, method: str, path: str, body: Any = None) -> Any:
        return await self.agent.ask("request", method, path, body)

    def _say(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            if trouble:
                log.warning("Prefect cannot be used just now, so schedules wait (%s)", trouble)
            else:
                log.info("Prefect has the routes' deployments.")
        self._trouble = self._engine.schedule_trouble = trouble

    async def _round(self) -> None:
        await self._keep_server()
        if not self.agent.connected:
            self._service.prefect_url = await self.agent.ask("connect", self._work_pool)
        if self._is_due("secrets", _SECRET_SECONDS) and (
            variables := await asyncio.to_thread(self._unset_variables)
        ):
            self._service.block_secrets.update(await self.agent.ask("read_secrets", variables))
        if (
            self._is_due("deployments", len(self._definitions[1]) / _DEPLOYMENTS_A_SECOND - 0.5)
            or self._trouble
        ):
            self._refusals = await self._deployments.keep_in_step(await asyncio.to_thread(self._wanted))
        deployments = self._deployments.by_route
        ids = {route_id: one["id"] for route_id, one in deployments.items()}
        await self.agent.ask("remember", ids, self._flow_runs.running)
        self.agent.connected = True
        await self._flow_runs.round()
        self._in_step.set()
        noted = self._deployments.noted.routes
        ready = [
            ids[name] for name in ids if noted[name].automated and not deployments[name]["work_pool_name"]
        ]
        if ready != self._ready or self._is_due("sign of life", _SIGN_OF_LIFE_SECONDS):
            if ready:
                await self._api(
                    "POST", "/deployments/get_scheduled_flow_runs", {"deployment_ids": ready, "limit": 0}
                )
            self._ready = ready
        if self._refusals:
            raise PrefectTrouble("; ".join(self._refusals))

    def _is_due(self, work: str, seconds: float) -> bool:
        if due := time.monotonic() >= self._due[work]:
            self._due[work] = time.monotonic() + seconds
        return due

    async def _keep_server(self) -> None:
        if not (self._server and self._process):
            return
        if self._process.poll() is not None and time.monotonic() - self._started_at > _RESTART_SECONDS:
            log.warning("The Prefect server has ended, and starts again; see %s", self._server.log)
            stop_child(self._process)
            self._process, self._started_at = self._server.start(), time.monotonic()
        if self._trouble and not await asyncio.to_thread(self._server.listens):
            raise PrefectTrouble("Prefect is starting")

    async def _tidy(self) -> None:
        await self._in_step.wait()
        while True:
            await self._flow_runs.catch_up()
            days = self._engine.active.project.settings.retention.history_days
            while await prune(self._api, self._deployments.noted.flows, time.time() - days * 86_400):
                await asyncio.sleep(_ROUND_SECONDS)
            await asyncio.sleep(_TIDY_SECONDS)

    async def _switch(self, route_id: str, on: bool, reason: str | None) -> None:
        await asyncio.to_thread(self._engine.store.switches.automate, route_id, on, reason)
        log.info("The automation of %s was %s in Prefect.", route_id, "resumed" if on else "paused")
        self._engine.changed()

    def _unset_variables(self) -> list[str]:
        return Secrets(self._engine.root).unset_in(self._engine.active.project.settings_text)

    def _wanted(self) -> list[Definition]:
        active = self._engine.active
        if self._definitions[0] != active.snapshot.id:
            routes = active.routes().items()
            self._definitions = (
                active.snapshot.id,
                [definition(active.project, *one, self._work_pool) for one in routes],
            )
        return self._definitions[1]
