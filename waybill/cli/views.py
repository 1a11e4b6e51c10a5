"""Reports as people read them."""

from collections.abc import Sequence
from datetime import datetime

from waybill.cli.screen import say, table
from waybill.config import json_codec
from waybill.config.findings import Finding
from waybill.tasks.reports import JobReport, RouteStatus, RunReport, StatusReport, composition, in_words

_PROBLEMS_SHOWN = 10


def show_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        say(str(finding), colour="red" if finding.severity == "error" else "yellow")


def show_run(report: RunReport) -> None:
    outcome = "found nothing to do" if report.status == "skipped" else in_words(report.status)
    say(
        f"{report.route}: {report.type} run {report.id} {outcome} "
        f"in {_took(report)}, {composition(report.jobs)}",
        colour="red" if report.needs_attention else "green",
    )
    if report.reason:
        say(f"  {report.reason}")
    for job in report.problems[:_PROBLEMS_SHOWN]:
        say(f"  {job.key}: {job.reason}")
    if len(report.problems) > _PROBLEMS_SHOWN:
        search = f"--run {report.id} --status {report.problems[-1].status}"
        say(f"  The others: waybill history {report.route} {search}")


def show_status(report: StatusReport, *, one_route: bool) -> None:
    say(f"Snapshot {report.snapshot} is active" + ("; the draft differs." if report.draft_differs else "."))
    if one_route:
        _show_route(report.routes[0])
        return
    rows = []
    for route in report.routes:
        last = route.recent_runs[0] if route.recent_runs else None
        run = (_local(last.started_at), in_words(last.status)) if last else ("never", "")
        rows.append(
            (
                route.route,
                f"{route.source} -> {route.target}",
                *run,
                f"{route.transmitted:,}",
                route.open_cases,
            )
        )
    table(["Route", "Systems", "Last run", "Outcome", "Transmitted", "Open cases"], rows)


def _show_route(route: RouteStatus) -> None:
    say(f"{route.name} ({route.source} -> {route.target})")
    say(f"Transmitted: {route.transmitted:,}   Open cases: {route.open_cases:,}   Backlog: {route.backlog:,}")
    if error := route.last_error:
        say(f"Last error: {_local(error.finished_at)}, {error.key}: {error.reason}")
    if route.recent_runs:
        say()
        rows = [
            (
                run.id,
                run.type,
                in_words(run.status),
                _local(run.started_at),
                _took(run),
                composition(run.jobs),
                run.reason,
            )
            for run in route.recent_runs
        ]
        table(["Run", "Type", "Outcome", "Started", "Took", "Jobs", "Reason"], rows)


def show_jobs(jobs: Sequence[JobReport], *, details: bool) -> None:
    if not jobs:
        say("No jobs.")
    elif details:
        for job in jobs:
            _show_job(job)
    else:
        rows = [
            (
                job.route,
                job.id,
                _local(job.finished_at),
                job.key,
                job.target_key,
                job.event_type,
                job.status,
                job.reason,
            )
            for job in jobs
        ]
        table(["Route", "Job", "Time", "Key", "Target key", "Event", "Outcome", "Reason"], rows)


def _show_job(job: JobReport) -> None:
    say(
        f"{job.route} job {job.id}, {_local(job.finished_at)}: {job.event_type} of {job.key}, {job.status}",
        colour="cyan",
    )
    if job.reason:
        say(job.reason)
    say(f"Source: {json_codec.pretty(job.source)}")
    for sent in job.exchanges:
        say(f"{sent.method} {sent.path} {json_codec.pretty(sent.request)}")
        say(f"HTTP {sent.status} {json_codec.pretty(sent.response)}" if sent.status else "No answer")
    say()


def _took(run: RunReport) -> str:
    return f"{run.seconds or 0:.1f} s"


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
