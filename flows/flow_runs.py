"""The service's flow runs: starts those that are due, enters the other runs, and obeys people's controls.

No process is started for one. The service carries out the run, and its flow run is written through the API.
"""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from waybill.config.errors import RunAborted, WaybillError
from waybill.engine.engine import Engine
from waybill.engine.live import LiveRun, Recorder
from waybill.engine.people import acting
from waybill.flows.controls import PREFECT, stop_asked
from waybill.flows.deployments import DeploymentSync
from waybill.flows.due import SWITCHED_OFF, due_at, is_automatic, needless
from waybill.flows.following import QUIET_SECONDS, Followed
from waybill.flows.leftovers import SERVICE_GONE, runs_without_flow_run, settle
from waybill.flows.parameters import request_from
from waybill.flows.rest import (
    PAGE,
    Api,
    Gone,
    Json,
    PrefectTrouble,
    Refused,
    among,
    as_moment,
    as_text,
    in_states,
    read_all,
    set_state,
    state,
)
from waybill.planning.request import RunRequest
from waybill.state.rows import RUN_STOPPED

log = logging.getLogger("waybill")

_AHEAD_SECONDS = 30  # workers take a run ten seconds early
_LOOK_SECONDS = 10  # for flow runs that nobody follows, while nothing runs
_WORKER_SECONDS = 30  # that a worker's flow may be without its run
_RESUME_SECONDS = 4  # before a pause is over, when Prefect would fail the run
_STARTS_AT_ONCE = 2  # more would only keep the ends of the first ones waiting
_DROPPED_AT_ONCE = 50
_WAITING = 10_000  # runs, while Prefect is away; later ones are entered from the state


class FlowRuns:
    def __init__(self, engine: Engine, api: Api, deployments: DeploymentSync, console: str) -> None:
        self._engine, self._api, self._deployments = engine, api, deployments
        self._new = partial(Followed, engine, api, console)
        self._followed: dict[Followed, asyncio.Task[None]] = {}
        self._bursts: dict[str, Followed] = {}  # each route's last of events or of dispatches
        self._starting, self._entering = (asyncio.Semaphore(_STARTS_AT_ONCE) for _ in range(2))
        self._paused: set[str] = set()  # the deployments that have a paused flow run
        self._unfollowed: dict[str, float] = {}  # the flow runs of workers, and since when
        self._looked_at = 0.0
        engine.live.when_started.append(self._note)

    @property
    def running(self) -> list[str]:
        return [one.id for one in self._followed if one.id and one.running]

    async def round(self) -> None:
        routes = {one["id"]: route_id for route_id, one in self._deployments.by_route.items()}
        if not routes:
            return
        if self.running or self._paused or self._unfollowed or time.time() - self._looked_at > _LOOK_SECONDS:
            await self._watch(routes)
            self._looked_at = time.time()
        await self._start_due(routes)

    async def catch_up(self) -> None:
        """With what has happened while the service was not running, or too much while Prefect was away."""
        routes = {one["id"]: route_id for route_id, one in self._deployments.by_route.items()}
        crashed = {
            "flow_runs": {"deployment_id": among(routes), **in_states("CRASHED")},
            "sort": "END_TIME_DESC",
        }
        for flow_run in (
            await self._api("POST", "/flow_runs/filter", crashed | {"limit": PAGE}) if routes else ()
        ):
            if flow_run["state"]["message"] == SERVICE_GONE:
                await self._settle(routes[flow_run["deployment_id"]], flow_run)
        for route_id in routes.values():
            before = min([time.time(), *(one.began_at for one in self._followed if one.route == route_id)])
            for pairs in await asyncio.to_thread(
                runs_without_flow_run, self._engine, route_id, before - 0.01
            ):
                followed = self._new(route_id)
                for view, request in pairs:
                    followed.add_view(view, request)
                await asyncio.wait([self._spawn(followed, self._enter(followed))])

    async def close(self, seconds: float) -> None:
        """Once the service's runs have ended. What is not written by then is, after the next start."""
        for followed in self._followed:
            followed.lingers = False
        if tasks := list(self._followed.values()):
            await asyncio.wait(tasks, timeout=seconds)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _note(self, run: LiveRun) -> None:
        if run.flow_run_id or run.request.dry:
            return
        route_id, many = run.view.route, run.request.type in ("event", "dispatch")
        last = self._bursts.get(route_id) if many else None
        if last and last.has_room and last in self._followed:
            last.lingers = True
            last.add(run)
        elif sum(len(one.views) for one in self._followed) < _WAITING:
            followed = self._new(route_id)
            followed.add(run)
            if many:
                followed.lingers = bool(
                    last and time.time() - (last.views[-1].ended_at or time.time()) < QUIET_SECONDS
                )
                self._bursts[route_id] = followed
            self._spawn(followed, self._enter(followed))

    def _spawn(self, followed: Followed, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work
            except Gone:
                pass  # a person has deleted the flow run, or its route is gone
            except PrefectTrouble as trouble:
                log.warning("A run of %s cannot be shown in Prefect (%s)", followed.route, trouble)
            except Exception:
                log.exception("Showing a run of %s in Prefect ended with a defect", followed.route)
            finally:
                del self._followed[followed]

        self._followed[followed] = asyncio.create_task(guarded())
        return self._followed[followed]

    async def _enter(self, followed: Followed) -> None:
        await followed.enter(partial(self._deployment_id, followed.route), self._entering)
        await followed.follow()

    def _deployment_id(self, route_id: str) -> str:
        if deployment := self._deployments.by_route.get(route_id):
            return str(deployment["id"])
        raise (
            PrefectTrouble("no deployment yet")
            if route_id in self._engine.active.project.route_files
            else Gone()
        )

    async def _start_due(self, routes: dict[str, str]) -> None:
        soon = {"next_scheduled_start_time": {"before_": as_text(time.time() + _AHEAD_SECONDS)}}
        taken = {one.id for one in self._followed}  # before asking, or one that ends meanwhile would look due
        scheduled = await self._read(routes, in_states("SCHEDULED") | soon)
        scheduled = [run for run in scheduled if run["id"] not in taken]
        dropped = list(needless(scheduled))
        taken |= {run["id"] for run, _ in dropped}
        for run, kept in dropped[:_DROPPED_AT_ONCE]:
            with suppress(Gone):  # its deployment was paused meanwhile
                await set_state(
                    self._api,
                    run["id"],
                    state("CANCELLED", f"The run {kept['id']} does its work.", "Superseded"),
                )
        taken |= {kept["id"] for _, kept in dropped[_DROPPED_AT_ONCE:]}  # or a second one would be kept later
        for run in scheduled:
            held = run["deployment_id"] in self._paused and is_automatic(run)
            if not (run["id"] in taken or held or run["work_pool_name"]) and due_at(run) <= time.time():
                followed = self._new(routes[run["deployment_id"]])
                followed.id = run["id"]
                self._spawn(followed, self._start(followed, run))

    async def _start(self, followed: Followed, flow_run: Json) -> None:
        flow_run_id, automatic = flow_run["id"], is_automatic(flow_run)
        async with self._starting:
            if self._engine.live.stopping:  # it stays due
                return
            if automatic and not await asyncio.to_thread(self._engine.may_start_by_itself, followed.route):
                await set_state(self._api, flow_run_id, SWITCHED_OFF)
                return
            # Prefect lets only one take a run, and applies a concurrency limit here.
            if not await set_state(self._api, flow_run_id, state("PENDING")):
                return
            if automatic:
                flow_run["name"] = f"{followed.route} {flow_run['parameters'].get('run', 'run')}"
                await followed.patiently(
                    partial(self._api, "PATCH", f"/flow_runs/{flow_run_id}", {"name": flow_run["name"]})
                )
            if not await followed.patiently(partial(set_state, self._api, flow_run_id, state("RUNNING"))):
                return
            followed.attach(flow_run | {"run_count": flow_run["run_count"] + 1})
            followed.running = True
            self._carry_out(followed, flow_run["parameters"], automatic)
        await followed.follow()

    def _carry_out(self, followed: Followed, parameters: Json, automatic: bool) -> None:
        acting.set(PREFECT)
        try:
            if self._engine.live.stopping:
                raise RunAborted(RUN_STOPPED)
            request = request_from(parameters, automatic=automatic)
        except WaybillError as error:
            view = Recorder(followed.route, RunRequest(), None).view
            view.error, view.ended_at = str(error), view.started_at
            followed.add_view(view, RunRequest())
        else:
            followed.add(self._engine.live.start(followed.route, request, followed.id))

    async def _watch(self, routes: dict[str, str]) -> None:
        # Before asking, because the answer may be older than a start or an end.
        watched, ours = [one for one in self._followed if one.running], self._ours()
        unended = await self._read(routes, in_states("PENDING", "RUNNING", "CANCELLING", "PAUSED"))
        by_id, ours = {run["id"]: run for run in unended}, ours | self._ours()
        for followed in watched:
            flow_run = by_id.get(followed.id) or (None if followed.ended else await self._find(followed.id))
            if not followed.ended and (stop := stop_asked(flow_run)):
                followed.stop(stop, gone=flow_run is None)
        paused = [run for run in unended if run["state_type"] == "PAUSED"]
        self._paused = {run["deployment_id"] for run in paused}
        for run in paused:
            await self._resume_if_over(run)
        others = [
            run
            for run in unended
            if run not in paused and ours.isdisjoint([run["id"], run["idempotency_key"]])
        ]
        await self._settle_unfollowed(routes, others)

    def _ours(self) -> set[str]:
        """The ids of the flow runs that are looked after, and the keys of those that are being made."""
        live = [self._engine.live.find(view.ticket).flow_run_id for view in self._engine.live.running()]
        followed = [key for one in self._followed for key in (one.id, one.views and one.views[0].ticket)]
        return {key for key in (*live, *followed) if key}

    async def _resume_if_over(self, flow_run: Json) -> None:
        """As Prefect's dialog promises."""
        details = flow_run["state"]["state_details"]
        until = details.get("pause_timeout")
        if until and details.get("pause_reschedule") and as_moment(until) - time.time() < _RESUME_SECONDS:
            with suppress(Refused):
                await self._api("POST", f"/flow_runs/{flow_run['id']}/resume")

    async def _settle_unfollowed(self, routes: dict[str, str], flow_runs: list[Json]) -> None:
        now = time.time()
        of_workers = [run for run in flow_runs if run["work_pool_name"] and run["state_type"] != "PENDING"]
        self._unfollowed = {run["id"]: self._unfollowed.get(run["id"], now) for run in of_workers}
        for run in flow_runs:
            if run["state_type"] == "PENDING":
                if not run["work_pool_name"]:  # it was taken, and never started
                    await set_state(self._api, run["id"], state("SCHEDULED"), force=True)
            elif now - self._unfollowed.get(run["id"], 0) > _WORKER_SECONDS:
                self._settle(routes[run["deployment_id"]], run)

    def _settle(self, route_id: str, flow_run: Json) -> asyncio.Task[None]:
        followed = self._new(route_id)
        followed.attach(flow_run)
        return self._spawn(followed, settle(self._engine, self._api, followed, flow_run))

    async def _find(self, flow_run_id: str | None) -> Json | None:
        found = await self._api("POST", "/flow_runs/filter", {"flow_runs": {"id": among([flow_run_id])}})
        return next(iter(found), None)

    async def _read(self, routes: dict[str, str], criteria: Json) -> list[Json]:
        return await read_all(
            self._api, "/flow_runs/filter", {"flow_runs": {"deployment_id": among(routes), **criteria}}
        )
