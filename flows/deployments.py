"""Keeps Prefect's deployments in step with the routes, and ends the flow runs that nobody should wait for."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterId, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound
from prefect.flows import load_flow_from_entrypoint
from prefect.states import Cancelled, Crashed
from prefect.workers.process import ProcessWorker

from waybill.flows.definitions import Definition
from waybill.flows.route_flow import RouteFlow
from waybill.planning.schedules import thoroughness

_PAGE = 200  # the most that Prefect's API returns at once
_AHEAD = timedelta(seconds=30)  # workers take a run ten seconds early


class Deployments:
    def __init__(self, client: PrefectClient, note: Path) -> None:
        self.ids: dict[str, UUID] = {}  # by route
        self._client, self._note = client, note
        # Our deployments, each with whether it was on when both sides last agreed. That tells who has
        # switched since, and which deployments of a shared server are ours to remove.
        self._agreed: dict[str, bool] = {}
        with suppress(OSError, ValueError):
            self._agreed = json.loads(note.read_text())

    @property
    def _known_ids(self) -> list[UUID]:
        return list(map(UUID, self._agreed))

    async def keep_in_step(self, wanted: Sequence[Definition], automated: set[str]) -> dict[str, bool]:
        """Also mirrors the automation switch. Returns the routes that someone has switched in Prefect."""
        found = await self._read()
        by_name = {one.name: one for one in found}
        ids, agreed, switched = {}, {}, {}
        for definition in wanted:
            route_id = definition["name"]
            current, on = by_name.get(route_id), route_id in automated
            if current and self._agreed[str(current.id)] == current.paused:
                on = switched[route_id] = not current.paused
            if current and current.paused == on:
                await (self._client.resume_deployment if on else self._client.pause_deployment)(current.id)
            if current and _is_applied(definition, current):
                ids[route_id] = current.id
            else:
                ids[route_id] = await self._apply(definition, paused=not on)
            agreed[str(ids[route_id])] = on
        for deployment in found:
            if str(deployment.id) not in agreed:
                await self._client.delete_deployment(deployment.id)
        if agreed != self._agreed:
            self._note.write_text(json.dumps(agreed))
        self.ids, self._agreed = ids, agreed
        return switched

    async def settle_dead_runs(self, *, on_workers: bool) -> None:
        """No run outlives the service. Only a worker may still be about to start one."""
        states = ["RUNNING", "CANCELLING", *([] if on_workers else ["PENDING"])]
        for run in await self._runs(states):
            crashed: Any = Crashed(message="The service was stopped. The next run takes up what is left.")
            await self._client.set_flow_run_state(run.id, crashed, force=True)

    async def runs_due_soon(self) -> list[FlowRun]:
        soon = {"before_": datetime.now(UTC) + _AHEAD}
        return await self._runs(["SCHEDULED"], next_scheduled_start_time=soon)

    async def drop_needless_runs(self, due: list[FlowRun]) -> None:
        """Of a route's scheduled runs that were missed or fall on one moment, only the most thorough is kept.

        A route scans once at a time, so the weekly full run could otherwise lose to an incremental one.
        """
        now = datetime.now(UTC)
        rivals: dict[object, list[FlowRun]] = defaultdict(list)
        for run in due:
            if run.auto_scheduled:
                rivals[run.deployment_id, max(run.expected_start_time or now, now)].append(run)
        for runs in rivals.values():
            *needless, kept = sorted(runs, key=_rank)
            for run in needless:
                state: Any = Cancelled(name="Superseded", message=f"The run {kept.id} does its work.")
                try:
                    await self._client.set_flow_run_state(run.id, state)
                except ObjectNotFound:  # its deployment was paused meanwhile
                    break

    async def _runs(self, states: list[str], **criteria: Any) -> list[FlowRun]:
        wanted = FlowRunFilter.model_validate(
            {"deployment_id": {"any_": self._known_ids}, "state": {"type": {"any_": states}}, **criteria}
        )
        found: list[FlowRun] = []
        while page := await self._client.read_flow_runs(flow_run_filter=wanted, offset=len(found)):
            found += page
        return found

    async def _read(self) -> list[DeploymentResponse]:
        ids, found = self._known_ids, []
        for start in range(0, len(ids), _PAGE):
            among = DeploymentFilter(id=DeploymentFilterId(any_=ids[start : start + _PAGE]))
            found += await self._client.read_deployments(deployment_filter=among)
        return found

    async def _apply(self, definition: Definition, *, paused: bool) -> UUID:
        """What `prefect deploy` does with the same entry of prefect.yaml."""
        flow: RouteFlow = load_flow_from_entrypoint(definition["entrypoint"])
        schedules = []
        for entry in definition["schedules"]:
            timing = {name: value for name, value in entry.items() if name != "parameters"}
            schedule = (CronSchedule if "cron" in timing else IntervalSchedule)(**timing)
            schedules.append(
                DeploymentScheduleCreate(schedule=schedule, active=True, parameters=entry["parameters"])
            )
        return await self._client.create_deployment(
            flow_id=await self._client.create_flow(flow),
            name=definition["name"],
            version=definition["version"],
            entrypoint=definition["entrypoint"],
            description=flow.description,
            schedules=schedules,
            parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
            work_pool_name=definition.get("work_pool", {}).get("name"),
            pull_steps=[],
            paused=paused,
        )


def _is_applied(definition: Definition, deployment: DeploymentResponse) -> bool:
    """The version is not proof enough: `prefect deploy` leaves the old schedules where the file has none."""
    same_count = len(deployment.schedules) == len(definition["schedules"])
    return same_count and deployment.version == definition["version"]


async def ensure_work_pool(client: PrefectClient, name: str) -> None:
    try:
        await client.read_work_pool(name)
    except ObjectNotFound:
        template = ProcessWorker.get_default_base_job_template()
        await client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))


def _rank(run: FlowRun) -> tuple[Any, ...]:
    given = run.parameters
    rank = thoroughness(given.get("run"), bool(given.get("cleanup")), given.get("maximum"))
    return rank, run.expected_start_time
