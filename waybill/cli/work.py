"""Commands that start a run and wait for it."""

from typing import TYPE_CHECKING

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, reporting

if TYPE_CHECKING:
    from waybill.api import Workspace


@click.command()
@click.argument("route")
@click.option("--full", is_flag=True, help="Read the whole data set.")
@click.option("--force", is_flag=True, help="Send unchanged records too.")
@reporting
def run(workspace: "Workspace", route: str, full: bool, force: bool) -> Result:
    """Run ROUTE as it is in the active snapshot, sending what has changed."""
    from waybill.api import Route
    from waybill.cli.views import show_run

    report = Route(workspace, route).run(full=full, force=force)
    return Result(report, lambda: show_run(report), NEEDS_ATTENTION if report.needs_attention else 0)


COMMANDS = [run]
