"""One flow run, from the start of the service's run to its last state. It outlasts Prefect's absences."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from waybill.config.errors import WaybillError
from waybill.engine.engine import Engine
from waybill.engine.live import LiveRun, RunId, RunView
from waybill.flows.controls import Stop
from waybill.flows.parameters import parameters_of
from waybill.flows.rest import Api, Json, PrefectTrouble, Refused, set_state
from waybill.flows.results import result_of
from waybill.flows.writer import UPDATE_SECONDS, FlowRunWriter
from waybill.planning.request import RunRequest

T = TypeVar("T")

QUIET_SECONDS = 2  # ends a burst
REPORTED, LATE = "reported", "entered-late"  # tags

_LONGEST_BURST_SECONDS = 30
_BURST_RUNS = 2000
_FIRST_UPDATE_SECONDS = 1  # a shorter run is written once
_LATE_SECONDS = 3
_LONGEST_WAIT_SECONDS = 10


class Followed:
    def __init__(self, engine: Engine, api: Api, console: str, route_id: str) -> None:
        self.route, self.began_at = route_id, time.time()
        self.runs: list[LiveRun] = []
        self.views: list[RunView] = []
        self.requests: list[RunRequest] = []
        self.id: str | None = None  # of the flow run
        self.running = False  # it was set so, and any other state is a person's wish
        self.lingers = False  # it waits a moment for more events
        self.ended = False
        self._engine, self._api, self._console = engine, api, console
        self._writer: FlowRunWriter | None = None
        self._stop: Stop | None = None
        self._gone = self._entered_here = self._late = False
        self._linked: set[RunId] = set()

    @property
    def has_room(self) -> bool:
        young = time.time() - self.began_at < _LONGEST_BURST_SECONDS
        return young and not (self.ended or self._stop or self._gone) and len(self.runs) < _BURST_RUNS

    def add(self, run: LiveRun) -> None:
        run.flow_run_id = self.id
        self.runs.append(run)
        self.add_view(run.view, run.request)

    def add_view(self, view: RunView, request: RunRequest) -> None:
        self.views.append(view)
        self.requests.append(request)

    def attach(self, flow_run: Json) -> None:
        self.id, self._writer = flow_run["id"], FlowRunWriter(self._api, flow_run, self._console)
        for run in self.runs:
            run.flow_run_id = self.id

    def stop(self, stop: Stop, *, gone: bool) -> None:
        going = [run for run in self.runs if not run.task.done()]
        self._stop, self._gone = self._stop or (stop if going else None), gone
        for run in going:
            run.cancel(stop.by)

    async def enter(self, deployment_id: Callable[[], str], turn: asyncio.Semaphore) -> None:
        """Makes the flow run for a run that Prefect did not start."""

        async def create() -> Any:
            async with turn:
                self._late = time.time() - self.views[0].started_at > _LATE_SECONDS
                wish = self._naming() | {
                    "state": {"type": "RUNNING"},
                    "idempotency_key": self.views[0].ticket,  # a repeat finds the same flow run
                    "enforce_parameter_schema": False,  # the form does not offer every kind of run
                }
                return await self._api("POST", f"/deployments/{deployment_id()}/create_flow_run", wish)

        self.attach(await self.patiently(create))
        self.running = self._entered_here = True

    async def follow(self) -> None:
        writer, wait = self._writer, _FIRST_UPDATE_SECONDS
        assert writer
        while (
            going := [run.task for run in self.runs if run.view.ended_at is None]
        ) or self._waits_for_more():
            if not going:
                await asyncio.sleep(0.25)
                continue
            await self._link()
            if (await asyncio.wait(going, timeout=wait))[1] and not self._gone:
                wait = UPDATE_SECONDS
                try:
                    await writer.update(self.views)
                except PrefectTrouble:
                    writer.doubt_tasks()
        self.ended = True
        await self._link()
        if not self._gone:
            await self.conclude()

    async def conclude(self) -> None:
        writer, flow_run_id = self._writer, self.id
        assert writer and flow_run_id
        result = await asyncio.to_thread(result_of, self.views, lambda work, runs: work(self._engine, runs))
        await self.patiently(partial(writer.conclude, result))

        async def end() -> None:
            self._late |= time.time() - self._ended_at() > _LATE_SECONDS + QUIET_SECONDS * self.lingers
            state, naming = result.state, self._naming()
            if self._entered_here and not naming.items() <= writer.flow_run.items():
                await self._api("PATCH", f"/flow_runs/{flow_run_id}", naming)
            if self._late:
                state["message"] = f"{state['message'].rstrip('.')}. {self._true_times()}"
            if not (self._stop and self._stop.keeps_state and state["type"] == "CANCELLED"):
                await set_state(self._api, flow_run_id, state, force=True)

        await self.patiently(end)

    async def patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        """Until Prefect answers. A refusal is an answer."""
        for attempt in count(1):
            try:
                return await call()
            except Refused:
                raise
            except PrefectTrouble:
                if self._writer:
                    self._writer.doubt_tasks()
                await asyncio.sleep(min(attempt / 4, _LONGEST_WAIT_SECONDS))
        raise AssertionError

    def _waits_for_more(self) -> bool:
        return self.lingers and self.has_room and time.time() - self._ended_at() < QUIET_SECONDS

    def _ended_at(self) -> float:
        return max(view.ended_at or view.started_at for view in self.views)

    def _naming(self) -> Json:
        first, runs = self.views[0], len(self.views)
        keys = tuple(dict.fromkeys(key for request in self.requests for key in request.keys))
        request = replace(self.requests[0], type=first.type, keys=keys)  # type: ignore[arg-type]
        return {
            "name": f"{self.route} {first.type or 'run'}" + (f" ({runs:,} runs)" if runs > 1 else ""),
            "parameters": parameters_of(request),
            "tags": sorted([REPORTED, *[LATE] * self._late]),
        }

    def _true_times(self) -> str:
        """Prefect takes a flow run's times from its own clock, and lets nobody set them."""
        zone, began = ZoneInfo(self._engine.active.project.settings.timezone), self.views[0].started_at
        start = f"{datetime.fromtimestamp(began, zone):%Y-%m-%d %H:%M:%S %Z}"
        length = f" and took {self._ended_at() - began:,.1f} s" if self.views[-1].ended_at else ""
        return f"It began at {start}{length}; Prefect learnt of it later."

    async def _link(self) -> None:
        """So that the console leads here, and a restart knows what belongs to this flow run."""
        runs = {run for view in self.views for run in view.runs}
        if self.ended:  # anew, because a run's last row replaces the one that was linked
            runs |= {
                RunId(one.route, one.id) for view in self.views if view.report for one in view.report.parts
            }
        elif self.lingers:  # the later ones of a burst know their flow run from the start
            runs &= set(self.views[0].runs)
        if self._entered_here and self.id and (runs := runs if self.ended else runs - self._linked):
            await asyncio.to_thread(_link, self._engine, sorted(runs), self.id)
            self._linked |= runs


def _link(engine: Engine, runs: Sequence[RunId], flow_run_id: str) -> None:
    for route_id in {run.route for run in runs}:
        with suppress(WaybillError):  # a damaged route must not hold up the others
            ids = [run.id for run in runs if run.route == route_id]
            engine.store.route(route_id, create=False).link_runs(ids, flow_run_id)
