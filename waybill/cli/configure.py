"""Commands that check the draft and make it active."""

from typing import TYPE_CHECKING

import click

from waybill.cli.common import WRONG_CALL, Result, reporting
from waybill.cli.screen import say
from waybill.config.findings import errors_among

if TYPE_CHECKING:
    from waybill.api import Workspace


@click.command()
@reporting
def validate(workspace: "Workspace") -> Result:
    """Report every mistake in the files. Needs no secret or network."""
    from waybill.cli.views import show_findings

    findings = workspace.validate()
    errors = len(errors_among(findings))
    warnings = len(findings) - errors

    def show() -> None:
        show_findings(findings)
        say(f"{errors} error{'s' * (errors != 1)}, {warnings} warning{'s' * (warnings != 1)}.")

    return Result({"valid": not errors, "findings": findings}, show, WRONG_CALL if errors else 0)


@click.command()
@click.option("--keep-state", multiple=True, metavar="ROUTE", help="What it sent still holds.")
@click.option("--reset-state", multiple=True, metavar="ROUTE", help="Set its state aside and start afresh.")
@click.option(
    "--move-state", multiple=True, nargs=2, metavar="OLD NEW", help="A route or ROUTE/STEP was renamed."
)
@reporting
def activate(
    workspace: "Workspace",
    keep_state: tuple[str, ...],
    reset_state: tuple[str, ...],
    move_state: tuple[tuple[str, str], ...],
) -> Result:
    """Freeze the files as the snapshot that runs use."""
    from waybill.cli.views import show_findings

    done = workspace.activate(keep_state=keep_state, reset_state=reset_state, move_state=dict(move_state))

    def show() -> None:
        show_findings(done.warnings)
        say(f"Snapshot {done.snapshot} is active" + ("." if done.changed else "; the draft equals it."))

    return Result(done, show)


COMMANDS = [validate, activate]
