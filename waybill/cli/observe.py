"""Commands that tell what has happened."""

from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import Result, reporting
from waybill.state.rows import JOB_STATUSES, JOBS_PER_RUN

if TYPE_CHECKING:
    from waybill.api import Workspace


@click.command()
@click.argument("route", required=False)
@reporting
def status(workspace: "Workspace", route: str | None) -> Result:
    """Show where all routes stand, or ROUTE with its recent runs."""
    from waybill.cli.views import show_status

    report = workspace.status(route)
    return Result(report, lambda: show_status(report, one_route=bool(route)))


@click.command()
@click.argument("route", required=False)
@click.option("--key", help="Only this record, by its source or target key.")
@click.option("--run", type=click.IntRange(1, JOBS_PER_RUN), metavar="N", help="Only this run.")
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


COMMANDS = [status, history]
