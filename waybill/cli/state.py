"""Commands that change what the state remembers."""

from typing import TYPE_CHECKING

import click

from waybill.cli.common import Result, reporting
from waybill.cli.screen import say

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.operations.recover import RecoverReport


@click.command()
@click.option("--moved", is_flag=True, help="It is a copy, and the original has not run since it was copied.")
@click.option("--outdated", is_flag=True, help="The whole disk or machine was set back, or cloned.")
@reporting
def recover(workspace: "Workspace", moved: bool, outdated: bool) -> Result:
    """Go on with a state that is damaged or a copy.

    Routes that may have sent more than their state knows are paused and marked, as after a restore.
    """
    done = workspace.recover(moved=moved, outdated=outdated)
    return Result(done, lambda: _show_recovery(done))


def _show_recovery(report: "RecoverReport") -> None:
    from waybill.cli.views import show_steps_under_mark

    for name in report.lost:
        say(f"{name}.duckdb starts empty. What was left of it is in .waybill/replaced.")
    for name in report.incomplete:
        say(f"{name}.duckdb goes on without its newest part.")
    damaged = {*report.lost, *report.incomplete}
    if "project" in damaged:
        say("All tokens are revoked. Check the paused connections, and run `waybill activate`.")
    if "events" in damaged:
        say("Events that waited may be lost: run the routes that take events with --full.")
    if report.was_a_copy:
        say("This state is no longer a copy. Never start the original again.")
    if report.routes:
        say(f"Paused: {', '.join(report.routes)}. The target may hold more than the state knows,")
        show_steps_under_mark()
    elif not (damaged or report.was_a_copy):
        say("The state is whole, and nothing was changed.")


COMMANDS = [recover]
