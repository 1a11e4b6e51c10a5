"""Operations that tell the pages what to offer. Like all others, they need the caller's rights."""

from dataclasses import dataclass, replace
from typing import Literal

from waybill.config.errors import ConfigError
from waybill.config.route import Route
from waybill.delivery.states import Resolution
from waybill.engine.engine import Engine
from waybill.engine.reports import JobReport, RunReport, run_report
from waybill.operations.access import operation
from waybill.operations.cases import Case, cases_of
from waybill.operations.jobs import cases
from waybill.planning.request import RunRequest
from waybill.planning.schedules import request_of, schedules_of
from waybill.tasks.job import DELETE

Decision = Literal["fresh", "stored", "dismiss"] | Resolution


@dataclass(frozen=True)
class Company:
    timezone: str
    environment: str | None
    route_names: dict[str, str]


@dataclass(frozen=True)
class Offers:
    """What a route can be asked to do."""

    full: bool
    incremental: bool
    cleanup: bool
    queue: bool
    keys: bool
    maximum: int | None  # as its schedule has it


@dataclass(frozen=True)
class OpenCase:
    job: JobReport
    decisions: list[Decision]


@operation("execution", "read")
def company(engine: Engine) -> Company:
    active = engine.active
    names = {route_id: route.name or route_id for route_id, route in active.routes().items()}
    return Company(active.project.settings.timezone, active.project.settings.environment, names)


@operation("execution", "read")
def checked_request(engine: Engine, route_id: str, request: RunRequest) -> RunRequest:
    route = engine.active.route(route_id)
    return request.checked(route, engine.active.project.settings.connections[route.source.connection])


@operation("execution", "read")
def route_offers(engine: Engine, route_id: str) -> Offers:
    def fits(request: RunRequest) -> bool:
        try:
            checked_request(engine, route_id, request)
        except ConfigError:
            return False
        return True

    limits = (request_of(schedule).max for schedule in schedules_of(engine.active.route(route_id)))
    return Offers(
        full=fits(RunRequest("full")),
        incremental=fits(RunRequest("incremental")),
        cleanup=fits(RunRequest("full", cleanup=True)),
        queue=fits(RunRequest("queue")),
        keys=fits(RunRequest("targeted", keys=("any",))),
        maximum=next(filter(None, limits), None),
    )


@operation("execution", "read")
def past_run(engine: Engine, route_id: str, run_id: int) -> RunReport:
    engine.active.route(route_id)
    history = engine.store.history(route_id)
    try:
        report = run_report(route_id, history.run(run_id))
    except IndexError:
        raise ConfigError(f"this route has no run {run_id}, or it is no longer kept") from None
    cleanup = history.cleanup_of(run_id)
    return replace(report, cleanup=run_report(route_id, cleanup)) if cleanup else report


@operation("execution", "read")
def open_cases(
    engine: Engine, route_id: str, keys: list[str], limit: int, details: bool = False
) -> list[OpenCase]:
    """Each with the decisions that fit it."""
    route, jobs = engine.active.route(route_id), cases(engine, route_id, keys, limit, details)
    found = cases_of(engine, route_id, engine.store.history(route_id).cases(limit, keys))
    decisions = {case.outcome.record_key: _decisions(route, case) for case in found}
    return [OpenCase(job, decisions[job.key]) for job in jobs if job.key in decisions]


def _decisions(route: Route, case: Case) -> list[Decision]:
    retries: list[Decision] = ["fresh", "stored"]
    if route.source.origin != "dataset":
        retries = ["stored"]
    elif case.outcome.event_type == DELETE:  # always checked against the source anew
        retries = ["fresh"]
    if case.row.decided == "there":  # taking that back is for the command, which has --anyway
        return [*retries, "dismiss"]
    if not (case.row.in_doubt or case.outcome.status == "conflict"):
        return [*retries, *case.resolutions, "dismiss"]
    # A retry never resends what is in doubt; it helps only where `find` can look again.
    looks = not case.row.confirmed_job and any(step.id == case.row.step and step.find for step in route.steps)
    return [*case.resolutions, *(retries if looks else []), "dismiss"]
