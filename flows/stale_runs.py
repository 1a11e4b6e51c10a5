"""Ends the flow runs that nobody should wait for."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from waybill.planning.schedules import thoroughness

_AHEAD = timedelta(seconds=30)  # workers take a run ten seconds early


async def settle_dead_runs(client: PrefectClient, deployments: list[UUID], *, on_workers: bool) -> None:
    """No run outlives the service. Only a worker may still be about to start one."""
    states = ["RUNNING", "CANCELLING", *([] if on_workers else ["PENDING"])]
    for run in await _runs(client, deployments, states):
        crashed: Any = Crashed(message="The service was stopped. The next run takes up what is left.")
        await client.set_flow_run_state(run.id, crashed, force=True)


async def runs_due_soon(client: PrefectClient, deployments: list[UUID]) -> list[FlowRun]:
    soon = {"before_": datetime.now(UTC) + _AHEAD}
    return await _runs(client, deployments, ["SCHEDULED"], next_scheduled_start_time=soon)


async def drop_needless_runs(client: PrefectClient, due: list[FlowRun]) -> None:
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
                await client.set_flow_run_state(run.id, state)
            except ObjectNotFound:  # its deployment was paused meanwhile
                break


def _rank(run: FlowRun) -> tuple[Any, ...]:
    given = run.parameters
    rank = thoroughness(given.get("run"), bool(given.get("cleanup")), given.get("maximum"))
    return rank, run.expected_start_time


async def _runs(
    client: PrefectClient, deployments: list[UUID], states: list[str], **criteria: Any
) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate(
        {"deployment_id": {"any_": deployments}, "state": {"type": {"any_": states}}, **criteria}
    )
    found: list[FlowRun] = []
    while page := await client.read_flow_runs(flow_run_filter=wanted, offset=len(found)):
        found += page
    return found
