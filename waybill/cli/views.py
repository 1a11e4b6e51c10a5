"""Reports, and the progress of a run, as people read them."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, get_args

from waybill.cli.screen import say, table
from waybill.config import json_codec
from waybill.config.findings import Finding
from waybill.engine.live import Observer, Progress
from waybill.engine.reports import JobReport, RunReport, composition, duration, in_words, suspension_notice
from waybill.state.rows import CASE_STATUSES, Suspension
from waybill.tasks.compare import MAX_LISTED, Action, DryRun

if TYPE_CHECKING:
    import rich.progress

    from waybill.operations.causes import Cause
    from waybill.operations.restore import RestoreReport
    from waybill.operations.snapshots import Comparison, SnapshotEntry
    from waybill.operations.status import KeyFigures, PeriodFigures, RouteStatus, StatusReport

_PROBLEMS_SHOWN = 10
_DIFFERENCES_SHOWN = 10
_FILES_NAMED = 5
_LINE_COLOURS = {"+": "green", "-": "red"}


def show_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        say(str(finding), colour="red" if finding.severity == "error" else "yellow")


def show_run(report: RunReport) -> None:
    if report.dry_run and not report.ended_early:
        _show_dry_run(report.route, report.dry_run)
        if cases := sum(report.jobs.get(status, 0) for status in CASE_STATUSES):
            say(f"  {cases:,} record{'s' * (cases > 1)} would get a case.", colour="red")
        for part in report.parts:
            _show_remarks(part)
        return
    for part in report.parts:
        status = part.own_status
        outcome = "found nothing to do" if status == "skipped" else in_words(status).removeprefix("cleanup ")
        say(
            f"{part.route}: {part.type} run {part.id} {outcome} in {_took(part)}, {composition(part.jobs)}",
            colour="green" if status in ("succeeded", "skipped") else "red",
        )
        _show_remarks(part)
        if status == "cleanup_suspended":
            _show_decision(part.route)


def _show_remarks(report: RunReport) -> None:
    # Otherwise the problems below are its reason.
    reason = report.own_reason if report.ended_early or not report.problems else None
    for text in filter(
        None, [reason, report.cancelled_by and f"cancelled by {report.cancelled_by}", *report.notes]
    ):
        say(f"  {text}")
    for job in report.problems[:_PROBLEMS_SHOWN]:
        say(f"  {_named(job)}: {job.reason}")
    if len(report.problems) > _PROBLEMS_SHOWN and not report.dry_run:
        search = f"--run {report.id} --status {report.problems[-1].status}"
        say(f"  The others: waybill history {report.route} {search}")


def _show_decision(route_id: str) -> None:
    say(f"  Nothing was reported. If that is right: waybill cleanup release {route_id}")
    say(f"  If it is not: waybill cleanup discard {route_id}")


def _show_dry_run(route_id: str, dry_run: DryRun) -> None:
    for action in get_args(Action):
        for difference in [one for one in dry_run.differences if one.action == action][:_DIFFERENCES_SHOWN]:
            say(f"{difference.key} would be {action}: {difference.method} {difference.path}", colour="cyan")
            for field in difference.fields:
                before, after = (json_codec.encode(value).decode() for value in (field.before, field.after))
                change = after if field.before is None else f"{before} -> {after}"
                say(f"  {field.field}: {change}")
    counts = (dry_run.created, dry_run.adopted, dry_run.changed, dry_run.deactivated)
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
        columns = ["Route", "Job", "Time", "Record", "Key", "Target key", "Event", "Outcome", "Reason"]
        table(columns, map(_job_row, jobs))


def _job_row(job: JobReport) -> list[object]:
    time = _local_time(job.finished_at)
    target = (
        f"{job.target_key} (no. {job.document_number})"
        if job.document_number and job.target_key
        else job.target_key
    )
    return [job.route, job.id, time, job.label, job.key, target, job.event_type, job.status, job.reason]


def _named(job: JobReport) -> str:
    """With its key, which the commands take."""
    return job.label if job.key in job.label else f"{job.label} [{job.key}]"


def show_causes(causes: Sequence[Cause]) -> None:
    rows = [
        (one.route, one.id, f"{one.count:,}", _local_time(one.since), one.status, one.reason)
        for one in causes
    ]
    table(["Route", "Cause", "Cases", "Since", "State", "Reason"], rows)


def _show_job(job: JobReport) -> None:
    what = f"{job.event_type} of {_named(job)}, {job.status}"
    say(f"{job.route} job {job.id}, {_local_time(job.finished_at)}: {what}", colour="cyan")
    if job.reason:
        say(job.reason)
    if job.attempt:
        say(f"Attempt: {job.attempt}")
    say(f"Snapshot: {job.snapshot}")
    say(f"Source: {json_codec.pretty(job.source)}")
    for sent in job.exchanges:
        say(f"{sent.method} {sent.path} {json_codec.pretty(sent.request)}")
        say(f"HTTP {sent.status} {json_codec.pretty(sent.response)}" if sent.status else "No answer")
    say()


def _took(run: RunReport) -> str:
    return f"{run.seconds or 0:.1f} s"


def _local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def show_status(report: StatusReport, *, one_route: bool) -> None:
    say(f"Snapshot {report.snapshot} is active" + ("; the draft differs." if report.draft_differs else "."))
    if one_route:
        _show_route(report.routes[0])
    else:
        _show_overview(report)
    if report.incidents:
        say()
        show_check(report)


def show_check(report: StatusReport) -> None:
    """The first line is for a monitor that shows only that."""
    if not report.incidents:
        say("Nothing needs attention.", colour="green")
        return
    say(f"Needs attention: {', '.join(dict.fromkeys(one.kind for one in report.incidents))}", colour="red")
    for incident in report.incidents:
        say(f"  {' '.join(incident.message.split())}")


def _show_overview(report: StatusReport) -> None:
    counts = ["Transmitted", "Open cases", "Backlog"]
    columns = ["Route", "Systems", "Automation", "Last run", "Outcome", *counts, "Proven"]
    table(columns, map(_overview_row, report.routes))
    for route in report.routes:
        _show_awaited(route)
    _show_holds({name: hold for route in report.routes for name, hold in route.connection_holds.items()})


def _show_awaited(route: RouteStatus) -> None:
    if route.awaited:
        say(f"{route.route}: {route.awaited:,} waiting to meet `wait_until`, as for a payment")


def _overview_row(route: RouteStatus) -> list[object]:
    last = ["never", ""]
    if route.running:
        last = ["now", f"{route.running[0].status}, {_progress(route.running[0].progress)}"]
    elif route.recent_runs:
        last = [_local_time(route.recent_runs[0].started_at), in_words(route.recent_runs[0].status)]
    counts = [f"{count:,}" for count in (route.transmitted, route.open_cases, route.backlog)]
    return [
        route.route,
        f"{route.source} -> {route.target}",
        route.automation,
        *last,
        *counts,
        _proven(route),
    ]


def _proven(route: RouteStatus) -> str:
    when = f"{route.last_proof.finished_at.astimezone():%Y-%m-%d}" if route.last_proof else "never"
    return f"{when}; {route.open_findings:,} open" if route.open_findings else when


def _show_reconciles(route: RouteStatus) -> None:
    last, proof = route.last_reconcile, route.last_proof
    if last:
        colour = "yellow" if last.needs_attention else None
        say(f"Last reconcile: {_local_time(last.finished_at)}, {last.in_words}", colour=colour)
    if route.type == "processing":
        say(f"Last proven right: {_local_time(proof.finished_at) if proof else 'never'}")


def _show_route(route: RouteStatus) -> None:
    say(f"{route.name} ({route.source} -> {route.target})")
    kind = [route.direction.capitalize(), route.type, route.object, f"automation {route.automation}"]
    say(", ".join(filter(None, kind)))
    _show_holds(route.connection_holds)
    if route.suspended_cleanup:
        notice = suspension_notice(Suspension(**route.suspended_cleanup))
        say(f"Cleanup suspended: {notice}.", colour="yellow")
        _show_decision(route.route)
    _show_operational_information(route)
    _show_reconciles(route)
    say()
    say(f"Transmitted: {route.transmitted:,}   Open cases: {route.open_cases:,}   Backlog: {route.backlog:,}")
    _show_awaited(route)
    _show_figures(route.figures)
    if route.recent_runs:
        say()
        columns = ["Run", "Type", "Outcome", "Started", "Took", "Jobs", "Reason"]
        table(columns, map(_run_row, route.recent_runs))


def _run_row(run: RunReport) -> list[object]:
    started = _local_time(run.started_at)
    return [run.id, run.type, in_words(run.status), started, _took(run), composition(run.jobs), run.reason]


def _show_holds(holds: dict[str, str]) -> None:
    for name, hold in holds.items():
        say(f'The connection "{name}" is {hold}', colour="yellow")


def _show_operational_information(route: RouteStatus) -> None:
    for run in route.running:
        what = f"{run.type or 'a'} run, for {duration(run.elapsed_seconds)}, {_progress(run.progress)}"
        say(f"{run.status.capitalize()}: {what}")
    if route.next_execution:
        would_be = "none at " if route.held_back else "would be " * (route.automation == "paused")
        why_not = f", because {route.held_back}" if route.held_back else ""
        zone = route.next_execution.astimezone().tzname()  # the schedule's own may be another
        say(f"Next execution: {would_be}{_local_time(route.next_execution)} {zone}{why_not}")
    else:
        say(f"Next execution: {route.no_execution_reason}")
    for change in route.schedule_changes:
        say(change)
    if route.pause_reason:
        say(f"Paused automatically: {route.pause_reason}", colour="yellow")
    if route.restored_from:
        lift = f"waybill restore --lift {route.route}"
        say(f"Restored: a create without `find` opens a case, until you say: {lift}", colour="yellow")
    if events := route.incoming_events:
        waiting = f"{events.count:,} waiting, the oldest for {duration(events.oldest_seconds)}"
        parts = filter(None, [waiting, "overdue" * events.overdue, (events.reason or "").replace("_", " ")])
        say(f"Incoming events: {'; '.join(parts)}", colour="yellow" if events.overdue else None)
    if error := route.last_error:
        say(f"Last error: {_local_time(error.finished_at)}, {error.status}, {_named(error)}: {error.reason}")
    if route.next_incremental_run:
        say(f"The next incremental run {route.next_incremental_run}.")


def _progress(progress: Progress) -> str:
    if progress.total:
        return f"{progress.done:,} of {progress.total:,} jobs"
    return f"{progress.done:,} jobs done, total not known yet" if progress.found else "determining data"


def _show_figures(figures: KeyFigures) -> None:
    if not figures.last_24_hours.operations:
        say("No jobs in the last 24 hours.")
        return
    rows = [
        ("Last 24 hours", *_figure_cells(figures.last_24_hours)),
        ("The 24 before", *_figure_cells(figures.previous_24_hours)),
    ]
    table(["", "Operations", "Error rate", "Runtime per operation"], rows)


def _figure_cells(period: PeriodFigures) -> tuple[str, str, str]:
    runtime = f"at most {period.max_runtime_seconds} s" if period.operations else ""
    if not period.runtime_is_maximum:
        runtime = f"95% within {period.runtime_seconds} s, {runtime}"
    return f"{period.operations:,}", "" if period.error_rate is None else f"{period.error_rate:g}%", runtime


def show_snapshots(entries: Sequence[SnapshotEntry]) -> None:
    if not entries:
        say("No snapshots yet; run `waybill activate`.")
        return
    rows = [
        (one.id, "active" * one.active, _local_time(one.created_at), _some(one.changed_files))
        for one in entries
    ]
    table(["Snapshot", "", "Created", "Changed"], rows)


def _some(names: Sequence[str]) -> str:
    others = len(names) - _FILES_NAMED
    return ", ".join(names[:_FILES_NAMED]) + f" and {others} more" * (others > 0)


def show_files(files: Mapping[str, str]) -> None:
    if len(files) == 1 and not sys.stdout.isatty():  # it may go back into the project, so it stays as it is
        sys.stdout.buffer.write(next(iter(files.values())).rstrip("\n").encode() + b"\n")
        return
    for name, text in files.items():
        if len(files) > 1:
            say(f"# {name}", colour="cyan")
        say(text.rstrip("\n"))


def show_comparison(comparison: Comparison) -> None:
    new = "The draft" if comparison.new is None else f"Snapshot {comparison.new}"
    if comparison.old is None:
        say("No snapshot is active yet.")
    else:
        say(f"{new} {'differs from' if comparison.files else 'equals'} snapshot {comparison.old}.")
    for file in comparison.files:
        say(f"\n{file.file}: {file.change}", colour="cyan")
        for line in file.lines or ["  in a secret, or in the ends of its lines"]:
            say(line, colour=_LINE_COLOURS.get(line[0]))


def show_restore(report: RestoreReport) -> None:
    say(f"Restored the state of {_local_time(report.backup_at)}; snapshot {report.snapshot} is active.")
    if report.set_aside:
        say(f"The state that it replaces is in {report.set_aside}.")
    say("All routes are paused. Their targets may hold records that were created after the backup,")
    show_steps_under_mark()


def show_steps_under_mark() -> None:
    say("so a create without `find` opens a case. For each route:")
    say("  1. waybill reconcile ROUTE --repair, and then waybill run ROUTE")
    say("  2. waybill cases resolve ROUTE KEY --key TARGET_KEY, or --not-there, for its cases")
    say("  3. waybill restore --lift ROUTE")
    say("  4. waybill resume ROUTE")


class TerminalObserver(Observer):
    """Follows a run on standard error, with a bar where that is a terminal."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None

    def notice(self, text: str) -> None:
        say(text, err=True, colour="yellow")

    async def progress(self, progress: Progress) -> None:
        if progress.final:
            self.close()
        elif sys.stderr.isatty():
            bar = self._bar = self._bar or _new_bar()
            text = _progress(progress).capitalize()
            bar.update(
                bar.task_ids[0], completed=progress.done, total=progress.total or None, description=text
            )
            bar.refresh()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _new_bar() -> rich.progress.Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), "{task.description}", TimeElapsedColumn())
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
