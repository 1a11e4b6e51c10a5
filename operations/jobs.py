"""Finds jobs and cases across routes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from waybill.config.errors import ConfigError, RunAborted, each_alone
from waybill.engine.engine import Engine
from waybill.engine.reports import JobReport, job_report, with_details
from waybill.operations.access import operation
from waybill.operations.cases import cases_of
from waybill.state.history import History, JobSearch
from waybill.state.rows import JOBS_PER_RUN, OutcomeRow

_MOST_JOBS = 1_000_000


@dataclass(frozen=True)
class Found:
    jobs: list[JobReport]
    left_out: dict[str, str]  # the routes whose state cannot be read, each with the reason


@operation("execution", "read")
def history(
    engine: Engine, route_id: str | None, search: JobSearch, details: bool = False
) -> list[JobReport]:
    return find_jobs(engine, route_id, search, details).jobs


@operation("execution", "read")
def cases(
    engine: Engine, route_id: str | None, keys: list[str], limit: int, details: bool = False
) -> list[JobReport]:
    return find_cases(engine, route_id, keys, limit, details).jobs


@operation("execution", "read")
def find_jobs(engine: Engine, route_id: str | None, search: JobSearch, details: bool = False) -> Found:
    return _newest(engine, route_id, lambda history: history.outcomes(search), search.limit, details)


@operation("execution", "read")
def find_cases(
    engine: Engine, route_id: str | None, keys: list[str], limit: int, details: bool = False
) -> Found:
    found = _newest(engine, route_id, lambda history: history.cases(limit, keys), limit, details)

    def with_attempts(name: str, reports: list[JobReport]) -> list[JobReport]:
        known = cases_of(engine, name, engine.store.history(name).cases(limit, keys))
        attempts = {case.outcome.record_key: case.attempt for case in known}
        return [replace(report, attempt=attempts.get(report.key)) for report in reports]

    return _by_route(found, with_attempts, route_id)


@operation("execution", "read")
def stored_job(engine: Engine, route_id: str, label: str) -> int:
    engine.active.route(route_id)
    parts = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", label)
    job_id = int(parts[1]) * JOBS_PER_RUN + int(parts[2]) if parts else 0
    if not any(job.record is not None for job in engine.store.route(route_id, create=False).jobs([job_id])):
        raise ConfigError(f'"{route_id}" has no job {label} with a stored record; see `waybill history`')
    return job_id


def _newest(
    engine: Engine,
    route_id: str | None,
    find: Callable[[History], list[OutcomeRow]],
    limit: int,
    details: bool,
) -> Found:
    if not 0 < limit <= _MOST_JOBS:
        raise ConfigError(f"the limit must be from 1 to {_MOST_JOBS:,}")
    store = engine.store
    names = list(engine.active.routes(route_id) if route_id else engine.active.project.route_files)
    rows, left_out = each_alone(names, lambda name: find(store.history(name)))
    found = [(name, row) for name in rows for row in rows[name]]
    found.sort(key=lambda entry: entry[1].finished_at, reverse=True)
    reports = [job_report(name, row) for name, row in found[:limit]]
    job_ids = {
        (report.route, report.id): row.job_id for report, (_, row) in zip(reports, found, strict=False)
    }

    def completed(name: str, reports: list[JobReport]) -> list[JobReport]:
        return [
            with_details(
                one, job_ids[name, one.id], store.route(name), store.history(name).snapshot_id(one.run)
            )
            if details
            else one
            for one in reports
        ]

    return _by_route(Found(reports, left_out), completed, route_id)


def _by_route(
    found: Found, complete: Callable[[str, list[JobReport]], list[JobReport]], only: str | None
) -> Found:
    """Keeps their order. A route that cannot be read is left out, unless it is the only one."""
    groups: dict[str, list[JobReport]] = {}
    for report in found.jobs:
        groups.setdefault(report.route, []).append(report)
    done, unread = each_alone(groups, lambda name: iter(complete(name, groups[name])))
    if only in (left_out := found.left_out | unread):
        raise RunAborted(left_out[only])
    return Found([next(done[report.route]) for report in found.jobs if report.route in done], left_out)
