"""A route's deployment as plain data: `waybill serve` applies it, `waybill deploy` writes it.

Nothing here imports Prefect.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import yaml

from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.triggers import Schedule
from waybill.engine.active import checked_draft, checked_route
from waybill.planning.request import runs_incrementally
from waybill.planning.schedules import interval_anchor, request_of, schedules_of

Definition = dict[str, Any]  # an entry of `deployments` in prefect.yaml

_HEADING = "# Written by `waybill deploy`. Change the routes, not this file."


def _entrypoint(route_id: str, offers: list[str], name: str) -> str:
    """Spells out all that the route's flow is made from, so that a worker needs no project."""
    parts = (route_id, "+".join(offers), name)
    escaped = (re.sub(r"[%/.:{}\x00-\x1f]", lambda sign: f"%{ord(sign[0]):02X}", part) for part in parts)
    return f"waybill.flows.deployed.{'/'.join(escaped)}"


def definition(
    project: Project, route_id: str, route: Route, work_pool: str | None, *, scheduled: bool = True
) -> Definition:
    source, zone = project.settings.connections[route.source.connection], ZoneInfo(project.settings.timezone)
    dataset = route.source.origin == "dataset"
    fitting = {  # run types and the form's fields
        "incremental": runs_incrementally(route, source),
        "full": dataset,
        "cleanup": route.source.on_exit == "deactivate",
        "force": dataset,
        "maximum": route.source.origin == "queue",
        "keys": dataset,
        "record": True,
    }
    entrypoint = _entrypoint(route_id, [name for name in fitting if fitting[name]], route.name or route_id)
    schedules = []
    for schedule in schedules_of(route) if scheduled else ():
        request = request_of(schedule).checked(route, source)
        wanted = {"run": dataset and request.type, "cleanup": request.cleanup, "maximum": request.max}
        parameters = {name: value for name, value in wanted.items() if value}
        schedules.append(schedule_entry(schedule, zone) | {"parameters": parameters})
    entry: Definition = {"name": route_id, "entrypoint": entrypoint, "schedules": schedules}
    if work_pool:
        entry["work_pool"] = {"name": work_pool}
    return entry | {"version": f"waybill-{hashlib.sha256(json.dumps(entry).encode()).hexdigest()[:10]}"}


def schedule_entry(schedule: Schedule, zone: ZoneInfo) -> dict[str, Any]:
    if not schedule.interval:
        return {"cron": schedule.expression, "timezone": zone.key}
    # In any other zone, Prefect stretches an interval of a day or more when the clocks change.
    seconds = int(schedule.interval.total_seconds())
    return {"interval": seconds, "anchor_date": interval_anchor(zone).isoformat(), "timezone": "UTC"}


def write_prefect_yaml(root: Path, work_pool: str, *, force: bool = False) -> Path:
    path, content = root / "prefect.yaml", prefect_yaml(root, work_pool)
    try:
        if path.exists() and not force and not path.read_bytes().startswith(_HEADING.encode()):
            raise ConfigError("prefect.yaml was not written by this command; replace it with --force")
        path.write_text(content, "utf-8")
    except OSError as error:
        raise ConfigError(f"prefect.yaml cannot be written: {error.strerror}") from None
    return path


def prefect_yaml(root: Path, work_pool: str) -> str:
    draft = checked_draft(root)
    routes = {name: checked_route(draft, name) for name in sorted(draft.route_files)}
    file = {"pull": [], "deployments": [definition(draft, *route, work_pool) for route in routes.items()]}
    content = yaml.safe_dump(file, sort_keys=False, allow_unicode=True, width=200)
    return f"{_HEADING}\n# Workers need Waybill installed, and WAYBILL_URL and WAYBILL_TOKEN set.\n{content}"
