"""What runs, `status` and `history` tell people. The commands print these, as text or as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from waybill.config import json_codec
from waybill.state.reconciliations import Reconciliation
from waybill.state.route_state import RouteState
from waybill.state.rows import (
    CASE_STATUSES,
    JOB_STATUSES,
    JOBS_PER_RUN,
    JobStatus,
    OutcomeRow,
    RunRow,
    RunStatus,
    RunType,
    Suspension,
)
from waybill.tasks.compare import DryRun


@dataclass(frozen=True)
class ExchangeReport:
    step: str
    method: str
    path: str
    request: Any
    status: int | None
    response: Any
    is_earlier: bool = False  # of an earlier job, whose outcome is still in doubt


@dataclass(frozen=True)
class JobReport:
    route: str
    id: str  # 12.345 is job 345 of run 12
    run: int
    key: str
    label: str  # its key, where it has none
    target_key: str | None
    event_type: str
    status: JobStatus
    step: str | None
    reason: str | None
    finished_at: datetime
    seconds: float | None = None  # from its first request or its failure to its outcome
    document_number: str | None = None  # in the target
    since: datetime | None = None  # of a case: its first failure
    cause: str | None = None  # of a case: the id that it shares with those of the same cause
    attempt: str | None = None  # of a case: a decision that names it holds for no later one
    snapshot: int | None = None  # this and the rest with the details only
    source: Any = None
    exchanges: list[ExchangeReport] = field(default_factory=list)


@dataclass(frozen=True)
class RunReport:
    route: str
    id: int
    type: RunType
    status: RunStatus  # of this run together with its cleanup
    own_status: RunStatus
    jobs: dict[JobStatus, int]
    reason: str | None  # whenever it needs attention
    started_at: datetime
    seconds: float | None
    snapshot: int
    flow_run_id: str | None
    notes: list[str]
    cleanup_for_run: int | None
    ended_early: bool = False  # or never began; otherwise it has come to every record
    started_by: str | None = None  # None for a trigger
    cancelled_by: str | None = None
    problems: list[JobReport] = field(default_factory=list)
    draft_differs: bool = False
    cleanup: "RunReport | None" = None
    dispatched: "list[RunReport]" = field(default_factory=list)  # the runs of the routes that it supplied
    dropped: int | None = None  # these two for a suspended cleanup
    transmitted: int | None = None
    dry_run: DryRun | None = None
    reconciliation: Reconciliation | None = None  # these two for a reconcile
    repairs: "list[RunReport]" = field(default_factory=list)

    @property
    def own_reason(self) -> str | None:
        """Without one that it has taken over from a run that it started."""
        return None if self.own_status in ("succeeded", "skipped") else self.reason

    @property
    def parts(self) -> "list[RunReport]":
        """This run, and those that it started."""
        started = filter(None, [self.cleanup, *self.dispatched, *self.repairs])
        return [self, *(part for one in started for part in one.parts)]

    @property
    def got_through(self) -> bool:
        """A record that keeps failing among unchanged ones does not hold up the routes that follow."""
        return not self.ended_early and (self.own_status != "failed" or self.jobs["skipped"] > 0)

    @property
    def needs_attention(self) -> bool:
        return self.status not in ("succeeded", "skipped", "cleanup_declined")


def in_words(status: RunStatus) -> str:
    return status.replace("_", " ")


def duration(seconds: float) -> str:
    for unit, length in [("days", 86_400), ("h", 3600), ("min", 60)]:
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"


def composition(jobs: Mapping[JobStatus, int]) -> str:
    """As in "40 jobs: 2 awaiting clarification, 38 skipped"."""
    words = {"clarification": "awaiting clarification", "conflict": "in conflict", "review": "for review"}
    parts = [f"{jobs[status]:,} {words.get(status, status)}" for status in JOB_STATUSES if jobs.get(status)]
    total = sum(jobs.values())
    if len(parts) > 1:
        return f"{total:,} jobs: {', '.join(parts)}"
    return f"{total:,} job{'s' * (total > 1)} {parts[0].partition(' ')[2]}" if parts else "no jobs"


def run_report(route_id: str, row: RunRow) -> RunReport:
    return RunReport(
        route=route_id,
        id=row.id,
        type=row.type,
        status=row.status,
        own_status=row.status,
        jobs={status: row.jobs.get(status, 0) for status in JOB_STATUSES},
        reason=row.reason or _trouble(row),
        started_at=moment(row.started_at),
        seconds=None if row.finished_at is None else round(row.finished_at - row.started_at, 3),
        snapshot=row.snapshot_id,
        flow_run_id=row.flow_run_id,
        notes=row.notes,
        cleanup_for_run=row.parent_id,
        ended_early=row.reason is not None and row.status != "partially_succeeded",
        started_by=row.started_by,
        cancelled_by=row.cancelled_by,
    )


def _trouble(row: RunRow) -> str | None:
    if row.type == "reconcile":
        return row.trouble
    count = sum(row.jobs.get(status, 0) for status in (*CASE_STATUSES, "blocked"))
    if not count or row.status == "running":
        return row.trouble  # of keys that nobody knows
    words = "1 record did not get through" if count == 1 else f"{count:,} records did not get through"
    return f"{words}: {row.trouble}" if row.trouble else words


def with_follow_ups(report: RunReport, later: Sequence[RunReport]) -> RunReport:
    """One outcome for a run and those that it started: whichever says most."""
    telling = max(
        (report, *later),
        key=lambda one: (one.status == "cleanup_suspended", one.needs_attention, one.status != "skipped"),
    )
    return replace(report, status=telling.status, reason=report.reason or telling.reason)


def with_cleanup(full_run: RunReport, cleanup: RunReport) -> RunReport:
    report = with_follow_ups(replace(full_run, cleanup=cleanup), [cleanup])
    if full_run.dry_run and cleanup.dry_run:
        differences = full_run.dry_run.differences + cleanup.dry_run.differences
        both = replace(full_run.dry_run, deactivated=cleanup.dry_run.deactivated, differences=differences)
        return replace(report, dry_run=both, cleanup=replace(cleanup, dry_run=None))
    return report


def suspension_notice(suspension: Suspension) -> str:
    share = f"{suspension.dropped:,} of {suspension.transmitted:,}"
    return f"{share} transmitted records no longer match the data filter"


def job_report(route_id: str, row: OutcomeRow, labels: Mapping[str, str]) -> JobReport:
    run, number = divmod(row.job_id, JOBS_PER_RUN)
    return JobReport(
        route=route_id,
        id=f"{run}.{number}",
        run=run,
        key=row.record_key,
        label=labels.get(row.record_key, row.record_key),
        target_key=row.target_key,
        event_type=row.event_type,
        status=row.status,
        step=row.step,
        reason=row.reason,
        finished_at=moment(row.finished_at),
    )


def with_details(report: JobReport, job_id: int, state: RouteState, snapshot: int | None) -> JobReport:
    """Only what went over the wire. A case about a doubt also has the request that it is about."""
    rows = state.recall([report.key])[0] if report.status in CASE_STATUSES else []
    doubts = [
        row.attempted for row in rows if row.in_doubt and (row.attempted or 0) < report.run * JOBS_PER_RUN
    ]
    exchanges = [
        ExchangeReport(
            request.step,
            request.method,
            request.path,
            None if request.method == "FIND" else _shown((answer and answer.sent) or request.body.decode()),
            answer.status if answer else None,
            _shown(answer.body if answer else None),
            request.job_id != job_id,
        )
        for request, answer in state.exchanges([*doubts, *state.requests_of([job_id])]).values()
        if not (answer and answer.sent == "")
    ]
    source = next((json_codec.decode(job.source) for job in state.jobs([job_id])), None)
    return replace(report, source=source, exchanges=exchanges, snapshot=snapshot)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC)


def _shown(body: str | None) -> Any:
    try:
        return json_codec.decode(body) if body else None
    except ValueError:
        return body
