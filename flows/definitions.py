"""A route's deployment as plain data: `waybill serve` applies it, `waybill deploy` writes it.

Nothing here imports Prefect.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.engine.active import checked_draft, checked_route
from waybill.flows.parameters import parameters_of
from waybill.flows.rest import Json, as_text
from waybill.flows.summary import plain, table
from waybill.planning.request import runs_incrementally
from waybill.planning.timings import NamedSchedule, named_schedules
from waybill.state.deployments import Timing, name_in_prefect

_HEADING = "# Written by `waybill deploy`. Change the routes, not this file."
OWNER = "waybill-"  # begins the tag that says whose a flow is
_NOT_IN_NAMES = re.compile(r"[/%&<>]")  # Prefect refuses these


class Definition(NamedTuple):
    route: str
    title: str
    offers: list[str]  # the run types and the fields of its form
    schedules: list[NamedSchedule]
    work_pool: str | None

    @property
    def entrypoint(self) -> str:
        return f"waybill.flows.deployed.{self.route.replace('%', '%25').replace('.', '%2E')}"

    @property
    def description(self) -> str:
        """Prefect's list of schedules does not say what each one runs."""
        rows = [[plain(one.in_words.capitalize()), one.slug] for one in self.schedules]
        schedules = table(["Schedule", "Slug"], rows) if rows else "The route has no schedule."
        return f"The Waybill route `{self.route}`.\n\n{schedules}\n"

    @property
    def version(self) -> str:
        parts = [self.entrypoint, self.title, self.offers, self.description, self.work_pool]
        return f"waybill-{json_codec.fingerprint(parts)[:10]}"


def definition(project: Project, route_id: str, route: Route, work_pool: str | None = None) -> Definition:
    source = project.settings.connections[route.source.connection]
    dataset, reconciles = route.source.origin == "dataset", not route.dispatch
    fitting = {
        "incremental": runs_incrementally(route, source),
        "full": dataset,
        "queue": route.source.origin == "queue",
        "reconcile": reconciles,
        "cleanup": route.source.on_exit == "deactivate",
        "force": dataset,
        "maximum": route.source.origin == "queue",
        "keys": dataset,
        "record": True,
        **dict.fromkeys(["repair", "since", "until"], reconciles),
    }
    offers = [name for name in fitting if fitting[name]]
    return Definition(
        route_id, route.name or route_id, offers, named_schedules(project.settings, route), work_pool
    )


def flow_name(title: str, project: str) -> str:
    """With the project, so that projects on one server keep apart."""
    return _NOT_IN_NAMES.sub("-", f"{title} ({project})")


def refuse_foreign_flow(flow: Json, project: Callable[[], str]) -> None:
    """A worker takes every run of its pool, and routes have the same ids in all environments."""
    is_a_services = any(tag.startswith(OWNER) for tag in flow["tags"])
    if is_a_services and not flow["name"].endswith(flow_name("", own := project())):
        raise ConfigError(
            f'this run belongs to "{flow["name"]}", and its worker serves "{own}", so nothing was sent; '
            "give each project and environment a work pool of its own"
        )


def timing_entry(timing: Timing) -> Json:
    if timing.seconds is None:
        return {"cron": timing.cron, "timezone": timing.zone}
    return {"interval": int(timing.seconds), "anchor_date": as_text(timing.anchor), "timezone": timing.zone}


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
    wanted = [
        definition(draft, name, checked_route(draft, name), work_pool) for name in sorted(draft.route_files)
    ]
    file = {"name": name_in_prefect(root), "pull": [], "deployments": list(map(_entry, wanted))}
    content = yaml.safe_dump(file, sort_keys=False, allow_unicode=True, width=200)
    return f"{_HEADING}\n# Workers need Waybill installed, and WAYBILL_URL and WAYBILL_TOKEN set.\n{content}"


def _entry(wanted: Definition) -> Json:
    """It says nothing of `paused` and `active`, so applying it switches nothing."""
    return {
        "name": wanted.route,
        "entrypoint": wanted.entrypoint,
        "version": wanted.version,
        "work_pool": {"name": wanted.work_pool},
        "schedules": [
            {"slug": one.slug, **timing_entry(one.timing), "parameters": parameters_of(one.request)}
            for one in wanted.schedules
        ],
    }
