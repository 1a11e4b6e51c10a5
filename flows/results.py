"""What a flow run's runs have come to, and the state that says so."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from waybill.engine.live import Progress, RunId, RunView, Stage
from waybill.engine.recovery import PROCESS_ENDED
from waybill.engine.reports import RunReport, composition, in_words, with_follow_ups
from waybill.flows.rest import Json, state
from waybill.operations.run_results import RunCause, run_causes, stored_reports
from waybill.state.rows import CASE_STATUSES, RUN_STOPPED, WAITING_STATUSES, JobStatus

TICK = 0.00001  # Prefect takes a task run's new state only if it is later than the last
SERVICE_STOPPED = "The service was stopped during the run. The next run takes up what is left."


@dataclass(frozen=True)
class Result:
    views: Sequence[RunView]  # several for a burst of events
    parts: list[RunReport]  # each run with those that it started; a burst's are added up for each route
    causes: list[RunCause]

    @property
    def errors(self) -> list[str]:
        """Those that no report tells."""
        told = {part.reason for part in self.parts} | {RUN_STOPPED}
        texts = (
            "; ".join([view.error, *map(str, view.wrong_configuration or ())])
            for view in self.views
            if view.error and view.error not in told
        )
        return list(dict.fromkeys(texts))

    @property
    def state(self) -> Json:
        """Only a run that needs no attention is green."""
        told = "; ".join([*map(_in_short, self.parts), *self.errors])
        cancellers = [part.cancelled_by for part in self.parts if part.status == "cancelled"]
        if by := next(
            filter(None, [*(one.cancelled_by for one in self.views if one.error), *cancellers]), None
        ):
            return state("CANCELLED", f"Cancelled by {by}: {told or 'nothing was sent'}")
        reasons = {view.error for view in self.views} | {part.reason for part in self.parts}
        if reasons & {RUN_STOPPED, PROCESS_ENDED}:
            return state("CRASHED", f"{SERVICE_STOPPED} {told}".strip())
        if self.errors or not self.parts or any(part.status == "running" for part in self.parts):
            return state("FAILED", told or "what came of the run is not stored")
        whole = with_follow_ups(self.parts[0], self.parts[1:])
        name = in_words(whole.status).capitalize()
        if whole.status == "not_started":
            return state("CANCELLED", told, name)
        if whole.needs_attention:
            return state("FAILED", told, name)
        return state("COMPLETED", told, None if whole.status == "succeeded" else name)

    @property
    def progress(self) -> Progress | None:
        """A job that a later run must take up is not done. None where no record was due."""
        jobs = sum((Counter(part.jobs) for part in self.parts), Counter[JobStatus]())
        done = jobs.total() - sum(jobs[status] for status in WAITING_STATUSES)
        if not any(view.error for view in self.views) and not any(one.ended_early for one in self.parts):
            return (
                Progress(done, jobs.total(), True, jobs.total()) if jobs.total() > jobs["skipped"] else None
            )
        last = self.views[-1].progress
        found = max(jobs.total(), last.found)
        return Progress(done, found, True, last.total and max(found, last.total)) if found else None


def result_of(views: Sequence[RunView], call: Callable[..., Any]) -> Result:
    """`call` carries out an operation, and may block."""
    parts = [part for view in views if view.report for part in view.report.parts]
    if unreported := [run for view in views if not view.report for run in view.runs]:
        parts += call(stored_reports, unreported)
    troubled = [
        RunId(part.route, part.id) for part in parts if any(map(part.jobs.get, (*CASE_STATUSES, "blocked")))
    ]
    causes = call(run_causes, troubled) if troubled else []
    return Result(views, _added_up(parts) if views[1:] else parts, causes)


def stages_of(views: Sequence[RunView]) -> dict[str, Stage]:
    """Those of a burst's runs are added up."""
    stages: dict[str, Stage] = {}
    for key, stage in (pair for view in views for pair in view.stages.items()):
        stages[key] = _together(stages[key], stage) if key in stages else stage
    return stages


def _together(first: Stage, second: Stage) -> Stage:
    return Stage(
        first.name,
        min(first.started_at, second.started_at),
        first.ended_at and second.ended_at and max(first.ended_at, second.ended_at) + TICK,
        first.failure or second.failure,
        first.cut_short or second.cut_short,
        None if first.taken is None or second.taken is None else first.taken + second.taken,
        first.passed_on + second.passed_on,
        dict(Counter(first.outcomes) + Counter(second.outcomes)),
    )


def _in_short(part: RunReport) -> str:
    if part.type == "reconcile" and not part.ended_early:
        return part.reconciliation.in_words if part.reconciliation else part.own_reason or "no findings"
    jobs = composition(part.jobs) if any(part.jobs.values()) or not part.own_reason else None
    return "; ".join(
        filter(None, [jobs, part.own_reason if part.own_reason != RUN_STOPPED or not jobs else None])
    )


def _added_up(parts: Sequence[RunReport]) -> list[RunReport]:
    by_route: dict[str, list[RunReport]] = {}
    for part in sorted(parts, key=lambda part: (part.type == "dispatch", part.id)):
        by_route.setdefault(part.route, []).append(replace(part, status=part.own_status))
    return [_as_one(reports) if reports[1:] else reports[0] for reports in by_route.values()]


def _as_one(reports: Sequence[RunReport]) -> RunReport:
    together = with_follow_ups(reports[0], reports[1:])
    return replace(
        together,
        own_status=together.status,
        jobs=dict(sum((Counter(report.jobs) for report in reports), Counter())),
        seconds=sum(report.seconds or 0 for report in reports),
        ended_early=any(report.ended_early for report in reports),
        cancelled_by=next(filter(None, (report.cancelled_by for report in reports)), None),
        notes=[
            f"These figures are of {len(reports):,} runs, up to run {reports[-1].id}.",
            *dict.fromkeys(note for report in reports for note in report.notes),
        ],
    )
