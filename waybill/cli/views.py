"""Reports as people read them."""

from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from waybill.cli.screen import say, table
from waybill.config import json_codec
from waybill.config.findings import Finding
from waybill.engine.reports import JobReport, RunReport, composition, in_words
from waybill.tasks.compare import MAX_LISTED, Action, DryRun

_PROBLEMS_SHOWN = 10
_DIFFERENCES_SHOWN = 10


def show_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        say(str(finding), colour="red" if finding.severity == "error" else "yellow")


def show_run(report: RunReport) -> None:
    if report.dry_run and not report.reason:
        _show_rehearsal(report.route, report.dry_run)
        for part in report.parts:
            _show_remarks(part)
        return
    for part in report.parts:
        status = part.own_status
        outcome = "found nothing to do" if status == "skipped" else in_words(status).removeprefix("cleanup ")
        say(
            f"{part.route}: {part.type} run {part.id} {outcome} in {took(part)}, {composition(part.jobs)}",
            colour="green" if status in ("succeeded", "skipped") else "red",
        )
        _show_remarks(part)
        if status == "cleanup_suspended":
            show_decision(part.route)


def _show_remarks(report: RunReport) -> None:
    for text in filter(None, [report.reason, *report.notes]):
        say(f"  {text}")
    for job in report.problems[:_PROBLEMS_SHOWN]:
        say(f"  {job.key}: {job.reason}")
    if len(report.problems) > _PROBLEMS_SHOWN and not report.dry_run:
        search = f"--run {report.id} --status {report.problems[-1].status}"
        say(f"  The others: waybill history {report.route} {search}")


def show_decision(route_id: str) -> None:
    say(f"  Nothing was reported. If that is right: waybill cleanup release {route_id}")
    say(f"  If it is not: waybill cleanup discard {route_id}")


def _show_rehearsal(route_id: str, rehearsal: DryRun) -> None:
    for action in get_args(Action):
        for difference in [one for one in rehearsal.differences if one.action == action][:_DIFFERENCES_SHOWN]:
            say(f"{difference.key} would be {action}: {difference.method} {difference.path}", colour="cyan")
            for field in difference.fields:
                before, after = (json_codec.encode(value).decode() for value in (field.before, field.after))
                say(
                    f"  {field.field}: {after}"
                    if field.before is None
                    else f"  {field.field}: {before} -> {after}"
                )
    counts = (rehearsal.created, rehearsal.adopted, rehearsal.changed, rehearsal.deactivated)
    would = "create {:,}, adopt {:,}, change {:,} and deactivate {:,}".format(*counts)
    say(f"{route_id}: a run would {would}. Nothing was written.")
    if max(counts) > _DIFFERENCES_SHOWN:
        say(f"  The first {_DIFFERENCES_SHOWN} of each are shown; --json lists up to {MAX_LISTED:,}.")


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
                local_time(job.finished_at),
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
    what = f"{job.event_type} of {job.key}, {job.status}"
    say(f"{job.route} job {job.id}, {local_time(job.finished_at)}: {what}", colour="cyan")
    if job.reason:
        say(job.reason)
    say(f"Snapshot: {job.snapshot}")
    say(f"Source: {json_codec.pretty(job.source)}")
    for sent in job.exchanges:
        say(f"{sent.method} {sent.path} {json_codec.pretty(sent.request)}")
        say(f"HTTP {sent.status} {json_codec.pretty(sent.response)}" if sent.status else "No answer")
    say()


def took(run: RunReport) -> str:
    return f"{run.seconds or 0:.1f} s"


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
