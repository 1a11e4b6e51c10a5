"""Commands that save the state and bring it back."""

from typing import TYPE_CHECKING

import click

from waybill.cli.common import Result, reporting
from waybill.cli.screen import say
from waybill.config.errors import ConfigError

if TYPE_CHECKING:
    from waybill.api import Workspace


@click.command()
@click.argument("file", required=False)
@reporting
def backup(workspace: "Workspace", file: str | None) -> Result:
    """Save the state, also while routes run.

    FILE may be a folder; by default it is .waybill/backups.
    """
    done = workspace.backup(file)
    return Result(done, lambda: say(f"Saved {done.path} ({done.bytes / 1e6:,.1f} MB)."))


@click.command()
@click.argument("file", required=False)
@click.option("--force", is_flag=True, help="Even if the present state is newer, or unreadable.")
@click.option("--lift", metavar="ROUTE", help="It has caught up since a restore: let it create freely again.")
@reporting
def restore(workspace: "Workspace", file: str | None, force: bool, lift: str | None) -> Result:
    """Replace the state by the backup in FILE, and pause all routes."""
    from waybill.cli.views import show_restore

    if lift and not file:
        workspace.lift_restore_mark(lift)
        said = f"{lift} creates records without asking again, also any that it created after the backup."
        return Result({"lifted": lift}, lambda: say(said))
    if lift or not file:
        raise ConfigError("give either a backup's file or --lift ROUTE")
    done = workspace.restore(file, force=force)
    return Result(done, lambda: show_restore(done))


COMMANDS = [backup, restore]
