"""Collects the runs that had no flow run, and has them shown in Prefect afterwards."""

import asyncio
import time
from collections import deque

from waybill.engine.live import LiveRun, RunView
from waybill.flows.agent_link import AgentLink, PrefectTrouble
from waybill.service.core import Service, log

_QUIET_SECONDS = 2  # ends a burst
_LONGEST_BURST_SECONDS = 30
_BURST_RUNS = 2000
_KEPT = 1000  # while Prefect is away; `waybill history` has them all
_ATTEMPTS = 3  # each just after Prefect answered, so it is this run that it will not take
_AT_ONCE = 10  # so that schedules get their turn


class RunReporting:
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
            self._store.route(route_id, create=False).link_runs(run_ids, flow_run_id)
