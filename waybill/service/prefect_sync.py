"""Keeps Prefect running and in step with the project. The rest of the service never waits for any of this."""

import asyncio
import os
import time
from collections import deque
from contextlib import suppress

from waybill.config.errors import WaybillError
from waybill.config.secrets import Secrets
from waybill.engine.engine import Engine
from waybill.engine.live import LiveRun, RunView
from waybill.flows.definitions import Definition, definition
from waybill.flows.processes import AgentLink, PrefectTrouble, stop_child
from waybill.flows.server import STOP_SECONDS, PrefectServer
from waybill.operations.service import Service
from waybill.service.duties import log, pause
from waybill.state.folder import state_folder

_ROUND_SECONDS = 1
_SECRET_SECONDS = 5
_RESTART_SECONDS = 5
_QUIET_SECONDS = 2  # ends a burst
_LONGEST_BURST_SECONDS = 30
_BURST_RUNS = 2000
_KEPT = 1000  # while Prefect is away; `waybill history` has them all
_ATTEMPTS = 3  # each just after Prefect answered, so it is this run that it will not take
_AT_ONCE = 10  # so that schedules get their turn


def own_server(engine: Engine, port: int | None, service_port: int) -> PrefectServer | None:
    """None where PREFECT_API_URL names the server to join."""
    if os.environ.get("PREFECT_API_URL"):
        return None
    return PrefectServer.at_home(state_folder(engine.root) / "prefect", port, first_choice=service_port + 1)


class PrefectSync:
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
        self._reporting = _RunReporting(service, self.agent)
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
            if variables := await asyncio.to_thread(self._unset_variables, engine):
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

    def _unset_variables(self, engine: Engine) -> list[str]:
        return Secrets(engine.root).unset_in(engine.active.project.settings_text)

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


class _RunReporting:
    """Collects the runs that had no flow run, and has them shown in Prefect afterwards."""

    def __init__(self, service: Service, agent: AgentLink) -> None:
        self._store, self._agent = service.engine.store, agent
        self._bursts: dict[tuple[str, str | None], list[RunView]] = {}
        self._ready: deque[list[RunView]] = deque(maxlen=_KEPT)
        self._failures = 0
        service.engine.live.when_ended.append(self._note)

    async def send(self, *, everything: bool = False) -> None:
        now = time.time()
        for key, views in list(self._bursts.items()):
            quiet = now - (views[-1].ended_at or now) > _QUIET_SECONDS
            if everything or quiet or now - views[0].started_at > _LONGEST_BURST_SECONDS:
                self._ready.append(self._bursts.pop(key))
        for views in list(self._ready)[: None if everything else _AT_ONCE]:
            try:
                if flow_run_id := await self._agent.ask("report", views):
                    await asyncio.to_thread(self._link, views, flow_run_id)
            except PrefectTrouble as trouble:
                self._failures += 1
                if self._failures < _ATTEMPTS:
                    raise
                log.warning("A run of %s cannot be shown in Prefect (%s)", views[0].route, trouble)
            self._failures = 0
            if self._ready and self._ready[0] is views:
                self._ready.popleft()

    def _note(self, run: LiveRun) -> None:
        view = run.view
        if run.flow_run_id or run.request.dry:
            return
        if run.request.type not in ("event", "dispatch"):
            self._ready.append([view])
            return
        burst = self._bursts.setdefault((view.route, view.error), [])
        burst.append(view)
        if len(burst) >= _BURST_RUNS:
            self._ready.append(self._bursts.pop((view.route, view.error)))

    def _link(self, views: list[RunView], flow_run_id: str) -> None:
        parts = [part for view in views if view.report for part in view.report.parts]
        for route_id in {part.route for part in parts}:
            run_ids = [part.id for part in parts if part.route == route_id]
            with suppress(WaybillError):  # a damaged route must not hold up the schedules
                self._store.route(route_id, create=False).link_runs(run_ids, flow_run_id)
