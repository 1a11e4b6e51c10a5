"""When a route is to run next, and why its events wait."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from waybill.config.errors import WaybillError
from waybill.config.route import Route
from waybill.engine.active import Active
from waybill.engine.engine import Engine
from waybill.planning.timings import changes_in_prefect, next_in_force
from waybill.state.deployments import Deployment, read_deployments

OVERDUE_SECONDS = 4 * 3600
_STALLED_SECONDS = 60

Delay = Literal["connection_paused", "retrying", "processing_stalled"]


@dataclass(frozen=True)
class IncomingEvents:
    count: int
    oldest_seconds: float
    reason: Delay | None  # None while they flow, or wait for the automation
    overdue: bool


def first_execution_after(active: Active, route: Route, moment: float, route_id: str) -> datetime | None:
    """By the schedules as people have left them in Prefect."""
    return next_in_force(active.project.settings, route, _deployment(active, route_id), moment)


def schedule_changes(active: Active, route_id: str) -> list[str]:
    return changes_in_prefect(active.project.settings, active.route(route_id), _deployment(active, route_id))


def _deployment(active: Active, route_id: str) -> Deployment:
    return read_deployments(active.project.root).routes.get(route_id) or Deployment()


def incoming_events(engine: Engine, route_id: str) -> IncomingEvents | None:
    try:
        events = engine.store.events.waiting(route_id)
    except WaybillError:  # an incident of its own, and not this route's
        return None
    if events.oldest_at is None:
        return None
    age, switches = round(max(time.time() - events.oldest_at, 0), 3), engine.store.switches
    flowing = age < _STALLED_SECONDS or any(run.type == "event" for run in engine.live.running(route_id))
    reason: Delay | None = None
    if switches.holds().keys() & engine.active.route(route_id).connections:
        reason = "connection_paused"
    elif route_id in switches.automated():
        reason = "retrying" if events.retrying else None if flowing else "processing_stalled"
    return IncomingEvents(events.count, age, reason, age >= OVERDUE_SECONDS)
