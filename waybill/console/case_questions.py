"""Operations that tell the pages of cases what to show, and which decisions fit."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

from waybill.config.errors import each_alone
from waybill.delivery.states import Resolution
from waybill.engine.engine import Engine
from waybill.engine.reports import JobReport
from waybill.operations.access import operation
from waybill.operations.cases import Case, cases_of
from waybill.operations.causes import Cause, group
from waybill.operations.jobs import completed_cases
from waybill.operations.source_check import changed_fields
from waybill.state.history import OpenRecord
from waybill.state.rows import JOBS_PER_RUN
from waybill.state.search import patterns
from waybill.tasks.compare import FieldDifference
from waybill.tasks.job import DELETE

Decision = Literal["fresh", "stored", "dismiss"] | Resolution

_EXAMPLES = 3
_ONLY_CREATES = "this step can only create"


@dataclass(frozen=True)
class OpenCase:
    job: JobReport
    job_id: int
    decisions: list[Decision]
    changes: list[FieldDifference] = field(default_factory=list)  # in the source, since it was sent


@dataclass(frozen=True)
class Causes:
    shown: list[tuple[Cause, list[OpenCase]]]  # each with a few of its cases
    causes: int  # these two count all that match
    cases: int
    left_out: dict[str, str]


@dataclass(frozen=True)
class Selection:
    cause: Cause | None  # if they have only one
    cases: list[OpenCase]
    count: int  # of all that match


@operation("execution", "read")
def cases_by_cause(
    engine: Engine, route_id: str | None, text: str, status: str, limit: int, offset: int
) -> Causes:
    patterns(text)
    names = engine.active.routes(route_id) if route_id else engine.active.project.route_files
    groups, left_out = each_alone(
        names, lambda name: group(name, engine.store.history(name).open_records(text))
    )
    found = [pair for pairs in groups.values() for pair in pairs if status in ("", pair[0].status)]
    found.sort(key=lambda pair: -pair[0].count)
    shown, wanted = found[offset : offset + limit], defaultdict[str, list[OpenRecord]](list)
    for cause, members in shown:
        wanted[cause.route] += members[:_EXAMPLES]
    cases, unread = each_alone(wanted, lambda name: _open_cases(engine, name, wanted[name]))
    examples = [
        (cause, [known[one.record_key] for one in members[:_EXAMPLES] if one.record_key in known])
        for cause, members in shown
        if (known := cases.get(cause.route))
    ]
    return Causes(examples, len(found), sum(cause.count for cause, _ in found), left_out | unread)


@operation("execution", "read")
def select_cases(
    engine: Engine, route_id: str, keys: list[str], cause_id: str, text: str, limit: int, offset: int = 0
) -> Selection:
    """Each of `keys`, `cause_id` and `text` narrows the route's cases, unless it is empty."""
    engine.active.route(route_id)
    wanted, records = set(keys), engine.store.history(route_id).open_records(text)
    groups = group(route_id, [one for one in records if not keys or one.record_key in wanted])
    groups = [pair for pair in groups if cause_id in ("", pair[0].id)]
    members = [one for _, some in groups for one in some]
    cases = _open_cases(engine, route_id, members[offset : offset + limit])
    return Selection(groups[0][0] if len(groups) == 1 else None, list(cases.values()), len(members))


@operation("execution", "read")
def open_case(engine: Engine, route_id: str, key: str) -> OpenCase | None:
    state = engine.store.route(route_id, create=False)
    for case in select_cases(engine, route_id, [key], "", "", 1).cases:
        sent = [row.confirmed_job for row in state.recall([key])[0] if row.step == case.job.step]
        versions = {job.id: job.record for job in state.jobs([case.job_id, *filter(None, sent)])}
        before, after = versions.get(max(filter(None, sent), default=0)), versions.get(case.job_id)
        return replace(case, changes=changed_fields(before, after)) if before and after else case
    return None


def _open_cases(engine: Engine, route_id: str, records: list[OpenRecord]) -> dict[str, OpenCase]:
    keys = [one.record_key for one in records]
    with engine.store.undisturbed(route_id):
        cases = cases_of(
            engine, route_id, engine.store.history(route_id).cases(len(keys), keys) if keys else []
        )
        found = {
            job.key: OpenCase(job, case.outcome.job_id, _decisions(engine, route_id, case))
            for case, job in zip(cases, completed_cases(engine, route_id, cases, records), strict=True)
        }
    return {key: found[key] for key in keys if key in found}


def _decisions(engine: Engine, route_id: str, case: Case) -> list[Decision]:
    route, outcome = engine.active.route(route_id), case.outcome
    retries: list[Decision] = ["fresh", "stored"]
    if route.source.origin != "dataset":
        retries = ["stored"]
    elif outcome.event_type == DELETE:  # always checked against the source anew
        retries = ["fresh"]
    if _ONLY_CREATES in (outcome.reason or ""):  # a retry fails alike until the route is changed
        used = engine.store.history(route_id).snapshot_id(outcome.job_id // JOBS_PER_RUN)
        return [*(retries if used != engine.active.snapshot.id else []), "dismiss"]
    if case.row.decided == "there":  # taking that back is for the command, which has --anyway
        return [*retries, "dismiss"]
    if not (case.row.in_doubt or outcome.status == "conflict"):
        return [*retries, *case.resolutions, "dismiss"]
    # A retry never resends what is in doubt; it helps only where `find` can look again.
    looks = not case.row.confirmed_job and any(step.id == case.row.step and step.find for step in route.steps)
    return [*case.resolutions, *(retries if looks else []), "dismiss"]
