"""Commands that start runs, switch their automation, and tell what has happened."""

from typing import TYPE_CHECKING, Any

import click

from waybill.cli.cases import SEARCH_HELP
from waybill.cli.common import NEEDS_ATTENTION, Result, active_route, outcome_of, reporting
from waybill.cli.screen import say
from waybill.state.rows import JOB_STATUSES, JOBS_PER_RUN

if TYPE_CHECKING:
    from waybill.api import Workspace


@click.command()
@click.argument("route")
@click.option("--full", is_flag=True, help="Read the whole data set.")
@click.option(
    "--incremental", is_flag=True, help="Read what changed since the last run; the default if possible."
)
@click.option("--cleanup", is_flag=True, help="Then report the records that have left the data filter.")
@click.option("--max", type=click.IntRange(1), metavar="N", help="Collect at most N messages from a queue.")
@click.option("--force", is_flag=True, help="Send unchanged records too.")
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and write nothing.")
@click.option("--draft", is_flag=True, help="With --dry-run: try the files instead of the active snapshot.")
@reporting
def run(workspace: "Workspace", route: str, **options: Any) -> Result:
    """Run ROUTE and send what has changed."""
    return outcome_of(active_route(workspace, route).run(**options))


@click.command()
@click.argument("route")
@click.argument("keys", nargs=-1)
@click.option(
    "--record", metavar="FILE", help="A source record as JSON, in place of keys; - reads standard input."
)
@click.option("--job", metavar="ID", help="The record as an earlier job had it, in place of keys.")
@reporting
def transfer(
    workspace: "Workspace", route: str, keys: tuple[str, ...], record: str | None, job: str | None
) -> Result:
    """Send up to 100 records, changed or not. The parts of a key are comma-separated."""
    from waybill.workbench.pasted import read_record

    return outcome_of(active_route(workspace, route).transfer(*keys, record=read_record(record), job=job))


@click.group()
def cleanup() -> None:
    """Decide on a suspended cleanup."""


@cleanup.command()
@click.argument("route")
@reporting
def release(workspace: "Workspace", route: str) -> Result:
    """Report the records after all. Each is checked again first."""
    return outcome_of(active_route(workspace, route).release_cleanup())


@cleanup.command()
@click.argument("route")
@reporting
def discard(workspace: "Workspace", route: str) -> Result:
    """Report nothing. The next cleanup counts afresh."""
    report = active_route(workspace, route).discard_cleanup()
    sent = report.notes[0] if report.notes else "nothing was sent"
    return Result(report, lambda: say(f"{route}: the cleanup is discarded; {sent}."))


@click.command()
@click.argument("name")
@reporting
def pause(workspace: "Workspace", name: str) -> Result:
    """Switch off a route's automation, or a connection."""
    kind = workspace.pause(name)
    return Result({kind: name, "state": "paused"}, lambda: say(f'The {kind} "{name}" is paused.'))


@click.command()
@click.argument("name")
@reporting
def resume(workspace: "Workspace", name: str) -> Result:
    """Switch on a route's automation, or free a paused or blocked connection.

    Schedules and events start runs only while `waybill serve` is running.
    """
    kind = workspace.resume(name)
    return Result({kind: name, "state": "active"}, lambda: say(f'The {kind} "{name}" is active.'))


@click.command()
@click.argument("route", required=False)
@click.option(
    "--check", is_flag=True, help="Show only what needs a person, and exit with 1 if anything does."
)
@reporting
def status(workspace: "Workspace", route: str | None, check: bool) -> Result:
    """Show where all routes stand, or ROUTE with its recent runs."""
    from waybill.cli.views import show_check, show_status

    report = workspace.status(route)
    if check:
        return Result(report, lambda: show_check(report), NEEDS_ATTENTION if report.incidents else 0)
    return Result(report, lambda: show_status(report, one_route=bool(route)))


@click.command()
@click.argument("route", required=False)
@click.option("--key", help="Only this record, by its source or target key.")
@click.option("--search", default="", metavar="TEXT", help=SEARCH_HELP)
@click.option("--run", type=click.IntRange(1, JOBS_PER_RUN), metavar="N", help="Only this run.")
@click.option("--since", metavar="TIME", help='From this day or time on, as in "2027-03-01 22:00".')
@click.option("--status", multiple=True, type=click.Choice(JOB_STATUSES), help="Only this outcome.")
@click.option(
    "--limit", type=click.IntRange(1, 1_000_000), default=50, metavar="N", help="At most N; 50 by default."
)
@click.option("--details", is_flag=True, help="Add each job's source record, requests and responses.")
@reporting
def history(workspace: "Workspace", route: str | None, **search: Any) -> Result:
    """List the newest jobs of all routes, or of ROUTE."""
    from waybill.cli.views import show_jobs

    jobs = workspace.history(route, **search)
    return Result({"jobs": jobs}, lambda: show_jobs(jobs, details=search["details"]))


COMMANDS = [run, transfer, cleanup, pause, resume, status, history]
