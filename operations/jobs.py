"""Finds jobs and cases across routes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from waybill.config.errors import ConfigError, RunAborted, each_alone
from waybill.engine.engine import Engine
from waybill.engine.reports import JobReport, job_report, moment, with_details
from waybill.operations.access import operation
from waybill.operations.cases import Case, cases_of
from waybill.operations.causes import Cause, group
from waybill.state.history import History, JobSearch, OpenRecord
from waybill.state.rows import JOBS_PER_RUN, OutcomeRow
from waybill.state.search import patterns

_MOST_JOBS = 1_000_000


@dataclass(frozen=True)
class Found:
    jobs: list[JobReport]
    left_out: dict[str, str]  # the routes whose state cannot be read, each with the reason


@dataclass(frozen=True)
class FoundCauses:
    causes: list[Cause]
    left_out: dict[str, str]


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
    patterns(search.text)
    return _newest(
        engine, route_id, lambda _, history: history.outcomes(search), search.limit, details, search.offset
    )


@operation("execution", "read")
def find_cases(
    engine: Engine,
    route_id: str | None,
    keys: list[str],
    limit: int,
    details: bool = False,
    text: str = "",
    cause: str = "",
    offset: int = 0,
) -> Found:
    """`text` is part of a label, of either key or of a document number; `cause` is a cause's id."""
    patterns(text)
    facts: dict[tuple[str, str], tuple[str, float]] = {}
    outcomes: dict[tuple[str, str], OutcomeRow] = {}

    def find(name: str, history: History) -> list[OutcomeRow]:
        wanted = set(keys)
        records = [one for one in history.open_records(text) if not keys or one.record_key in wanted]
        for one, members in group(name, records):
            if cause in ("", one.id):
                facts.update({(name, case.record_key): (one.id, case.opened_at) for case in members})
        chosen = [one.record_key for one in records if (name, one.record_key) in facts][: offset + limit]
        rows = history.cases(len(chosen), chosen) if chosen else []
        outcomes.update({(name, row.record_key): row for row in rows})
        return rows

    def as_cases(name: str, reports: list[JobReport]) -> list[JobReport]:
        known = cases_of(engine, name, [outcomes[name, one.key] for one in reports])
        return [
            replace(
                one,
                attempt=case.attempt,
                cause=facts[name, one.key][0],
                since=moment(facts[name, one.key][1]),
            )
            for one, case in zip(reports, known, strict=True)
        ]

    return _by_route(_newest(engine, route_id, find, limit, details, offset), as_cases, route_id)


@operation("execution", "read")
def find_causes(engine: Engine, route_id: str | None, text: str = "") -> FoundCauses:
    """Of the open cases, the largest first."""
    names, store = _routes(engine, route_id, text), engine.store
    groups, left_out = each_alone(names, lambda name: group(name, store.history(name).open_records(text)))
    if route_id in left_out:
        raise RunAborted(left_out[route_id])
    causes = [cause for name in groups for cause, _ in groups[name]]
    return FoundCauses(sorted(causes, key=lambda one: -one.count), left_out)


@operation("execution", "read")
def stored_job(engine: Engine, route_id: str, label: str) -> int:
    engine.active.route(route_id)
    parts = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", label)
    job_id = int(parts[1]) * JOBS_PER_RUN + int(parts[2]) if parts else 0
    if not any(job.record is not None for job in engine.store.route(route_id, create=False).jobs([job_id])):
        raise ConfigError(f'"{route_id}" has no job {label} with a stored record; see `waybill history`')
    return job_id


def completed_cases(
    engine: Engine, route_id: str, found: list[Case], records: list[OpenRecord]
) -> list[JobReport]:
    """Each with its label, its attempt and its first failure."""
    since = {one.record_key: moment(one.opened_at) for one in records}
    reports = [
        replace(
            job_report(route_id, one.outcome, {}), attempt=one.attempt, since=since[one.outcome.record_key]
        )
        for one in found
    ]
    return _labelled(engine, route_id, reports)


def _labelled(engine: Engine, route_id: str, reports: list[JobReport]) -> list[JobReport]:
    stored, keys = engine.store.route(route_id, create=False).labels, [one.key for one in reports]
    labels, numbers = stored.of(keys), stored.numbers_of(keys)
    return [
        replace(one, label=labels.get(one.key, one.key), document_number=numbers.get(one.key))
        for one in reports
    ]


def _routes(engine: Engine, route_id: str | None, text: str = "") -> list[str]:
    patterns(text)  # refuses one that is too long, which is no route's fault
    return list(engine.active.routes(route_id) if route_id else engine.active.project.route_files)


def _newest(
    engine: Engine,
    route_id: str | None,
    find: Callable[[str, History], list[OutcomeRow]],
    limit: int,
    details: bool,
    offset: int,
) -> Found:
    if not (0 < limit <= _MOST_JOBS and 0 <= offset <= _MOST_JOBS):
        raise ConfigError(f"the limit must be from 1 to {_MOST_JOBS:,}")
    store = engine.store
    rows, left_out = each_alone(_routes(engine, route_id), lambda name: find(name, store.history(name)))
    found = [(name, row) for name in rows for row in rows[name]]
    found.sort(key=lambda entry: entry[1].finished_at, reverse=True)
    found = found[offset : offset + limit]
    reports = [job_report(name, row, {}) for name, row in found]
    job_ids = {
        (report.route, report.id): row.job_id for report, (_, row) in zip(reports, found, strict=False)
    }

    def completed(name: str, reports: list[JobReport]) -> list[JobReport]:
        starts = store.history(name).job_starts([job_ids[name, one.id] for one in reports])
        reports = [
            replace(one, seconds=_seconds(starts.get(job_ids[name, one.id]), one))
            for one in _labelled(engine, name, reports)
        ]
        return [
            with_details(
                one, job_ids[name, one.id], store.route(name), store.history(name).snapshot_id(one.run)
            )
            if details
            else one
            for one in reports
        ]

    return _by_route(Found(reports, left_out), completed, route_id)


def _seconds(started_at: float | None, job: JobReport) -> float | None:
    if started_at is None or job.status == "dismissed":  # that is the time of a person's decision
        return None
    return round(max(job.finished_at.timestamp() - started_at, 0), 3)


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
