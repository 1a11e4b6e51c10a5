"""Commands that change what the state remembers."""

from dataclasses import astuple
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, reporting
from waybill.cli.screen import say, table

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.operations.erase import EraseReport
    from waybill.operations.recover import RecoverReport
    from waybill.operations.rewind import RewindReport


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


@click.command()
@click.argument("connection")
@click.option(
    "--to",
    type=click.DateTime(["%Y-%m-%d %H:%M", "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%z"]),
    metavar="TIME",
    required=True,
    help='When its backup was begun, as in "2027-03-01 22:00", in the time zone of the project.',
)
@reporting
def rewind(workspace: "Workspace", connection: str, to: datetime) -> Result:
    """Follow a system that was restored from its own backup.

    What was sent there since is looked up and sent again. Its routes are paused and marked.
    """
    done = workspace.rewind(connection, to=to)
    return Result(done, lambda: _show_rewind(done))


def _show_rewind(report: "RewindReport") -> None:
    from waybill.cli.views import show_steps_under_mark

    rows = [(one.route, "writes" if one.writes_there else "reads", one.records) for one in report.routes]
    table(["Route", "That system", "Records affected"], rows)
    if dropped := [(one.route, *astuple(key)) for one in report.routes for key in one.dropped_keys]:
        say("\nThese keys may be given to other records now, so they are forgotten:")
        table(["Route", "Record", "Step", "Key in the target"], dropped)
    say("\nThe routes are paused; take them in the order above. Some of the records may still be there,")
    show_steps_under_mark()


@click.command()
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option(
    "--route", "routes", metavar="ROUTE", multiple=True, help="Only in this route; by default in all."
)
@click.option("--dismiss", is_flag=True, help="Give up their open cases, blocked jobs and waiting messages.")
@click.option("--dry-run", is_flag=True, help="Only list the records.")
@reporting
def erase(workspace: "Workspace", keys: tuple[str, ...], **options: Any) -> Result:
    """Erase a person's data from the history, the cases and the stored records, for good.

    KEY is a record's key in the source, or at any step in the target. Keys and hashes stay.
    """
    done = workspace.erase(*keys, **options)
    return Result(done, lambda: _show_erasure(done), 0 if done.routes else NEEDS_ATTENTION)


def _show_erasure(report: "EraseReport") -> None:
    if report.routes:
        rows = [
            (one.route, key, "yes" if key in one.undelivered else "")
            for one in report.routes
            for key in one.records
        ]
        say("These records would be erased:" if report.dry_run else "These records are erased:")
        table(["Route", "Record", "Waiting"], rows)
    else:
        say("The state has no record with such a key.")
    say(
        "Backups are not changed, wherever they are."
        + " These may still hold the data:" * bool(report.untouched)
    )
    for path in report.untouched:
        say(f"  {path}")


COMMANDS = [recover, rewind, erase]
