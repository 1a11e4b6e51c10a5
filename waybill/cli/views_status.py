"""`status` as people read it."""

from waybill.cli.screen import say, table
from waybill.cli.views import local_time, show_decision, took
from waybill.engine.reports import composition, duration, in_words, suspension_notice
from waybill.operations.figures import KeyFigures, PeriodFigures
from waybill.operations.status import IncomingEvents, RouteStatus, RunningRun, StatusReport
from waybill.state.rows import Suspension


def show_status(report: StatusReport, *, one_route: bool) -> None:
    say(f"Snapshot {report.snapshot} is active" + ("; the draft differs." if report.draft_differs else "."))
    if one_route:
        _show_route(report.routes[0])
        return
    columns = [
        "Route",
        "Systems",
        "Automation",
        "Last run",
        "Outcome",
        "Transmitted",
        "Open cases",
        "Backlog",
    ]
    table(columns, map(_overview_row, report.routes))
    _show_holds({name: hold for route in report.routes for name, hold in route.connection_holds.items()})
    for route in report.routes:
        if route.suspended_cleanup:
            say(f"A cleanup waits for a decision: waybill status {route.route}", colour="yellow")
        if route.incoming_events and route.incoming_events.overdue:
            say(f"Events are overdue: waybill status {route.route}", colour="yellow")


def _overview_row(route: RouteStatus) -> list[object]:
    last = ["never", ""]
    if route.running:
        last = ["now", f"running, {_progress(route.running[0])}"]
    elif route.recent_runs:
        last = [local_time(route.recent_runs[0].started_at), in_words(route.recent_runs[0].status)]
    counts = [f"{count:,}" for count in (route.transmitted, route.open_cases, route.backlog)]
    return [route.route, f"{route.source} -> {route.target}", route.automation, *last, *counts]


def _show_route(route: RouteStatus) -> None:
    say(f"{route.name} ({route.source} -> {route.target})")
    kind = [route.direction.capitalize(), route.type, route.object, f"automation {route.automation}"]
    say(", ".join(filter(None, kind)))
    _show_holds(route.connection_holds)
    if route.suspended_cleanup:
        notice = suspension_notice(Suspension(**route.suspended_cleanup))
        say(f"Cleanup suspended: {notice}.", colour="yellow")
        show_decision(route.route)
    _show_operational_information(route)
    say()
    say(f"Transmitted: {route.transmitted:,}   Open cases: {route.open_cases:,}   Backlog: {route.backlog:,}")
    _show_figures(route.figures)
    if route.recent_runs:
        say()
        rows = [
            (
                *(run.id, run.type, in_words(run.status), local_time(run.started_at)),
                *(took(run), composition(run.jobs), run.reason),
            )
            for run in route.recent_runs
        ]
        table(["Run", "Type", "Outcome", "Started", "Took", "Jobs", "Reason"], rows)


def _show_holds(holds: dict[str, str]) -> None:
    for name, hold in holds.items():
        say(f'The connection "{name}" is {hold}', colour="yellow")


def _show_operational_information(route: RouteStatus) -> None:
    for run in route.running:
        say(f"Running: {run.type or 'a'} run, for {duration(run.elapsed_seconds)}, {_progress(run)}")
    if route.next_execution:
        would_be = "would be " * (route.automation == "paused")
        zone = route.next_execution.astimezone().tzname()  # the schedule's own may be another
        say(f"Next execution: {would_be}{local_time(route.next_execution)} {zone}")
    else:
        say(f"Next execution: {route.no_execution_reason}")
    if route.pause_reason:
        say(f"Paused automatically: {route.pause_reason}", colour="yellow")
    if route.restored_from:
        lift = f"waybill restore --lift {route.route}"
        say(f"Restored: a create without `find` opens a case, until you say: {lift}", colour="yellow")
    if events := route.incoming_events:
        say(f"Incoming events: {_waiting(events)}", colour="yellow" if events.overdue else None)
    if error := route.last_error:
        say(f"Last error: {local_time(error.finished_at)}, {error.status}, {error.key}: {error.reason}")
    if route.next_incremental_run:
        say(f"The next incremental run {route.next_incremental_run}.")


def _progress(run: RunningRun) -> str:
    return (
        f"{run.progress.done:,} of {run.progress.found:,} jobs" if run.progress.found else "determining data"
    )


def _waiting(events: IncomingEvents) -> str:
    parts = [
        f"{events.count:,} waiting, the oldest for {duration(events.oldest_seconds)}",
        "overdue" * events.overdue,
        (events.reason or "").replace("_", " "),
    ]
    return "; ".join(filter(None, parts))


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
