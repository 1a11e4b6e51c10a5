"""Commands that check the draft, make it active, and look at or go back to earlier snapshots."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import WRONG_CALL, Result, reporting
from waybill.cli.screen import say
from waybill.config.errors import ConfigError
from waybill.config.findings import errors_among, suggestion

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.operations.activation import Activation

_NUMBER = click.IntRange(1, 10**9)


@click.command()
@reporting
def validate(workspace: "Workspace") -> Result:
    """Report every mistake in the files. Needs no secret or network."""
    from waybill.cli.views import show_findings
    from waybill.config.project import Project
    from waybill.planning.structures import unchecked_sources

    findings, unchecked = workspace.validate(), unchecked_sources(Project.read(workspace.root))
    errors = len(errors_among(findings))
    warnings = len(findings) - errors

    def show() -> None:
        show_findings(findings)
        say(f"{errors} error{'s' * (errors != 1)}, {warnings} warning{'s' * (warnings != 1)}.")
        if unchecked:
            how = "For the ERP or Shopware, run `waybill fields`; for any other, `waybill sample ROUTE`."
            say(f"The source's field names are not known for {', '.join(unchecked)}. {how}", err=True)

    return Result({"valid": not errors, "findings": findings}, show, WRONG_CALL if errors else 0)


_repeatable = partial(click.Option, multiple=True)
_STATE_OPTIONS = [
    _repeatable(["--keep-state"], metavar="ROUTE", help="What it sent still holds."),
    _repeatable(["--reset-state"], metavar="ROUTE", help="Set its state aside and start afresh."),
    _repeatable(["--move-state"], nargs=2, metavar="OLD NEW", help="A route or ROUTE/STEP was renamed."),
    _repeatable(["--backfill"], metavar="ROUTE/STEP", help="This new step applies to earlier records too."),
    _repeatable(["--no-backfill"], metavar="ROUTE/STEP", help="It applies to new records only."),
]


def _decisions(backfill: tuple[str, ...], no_backfill: tuple[str, ...], **others: Any) -> dict[str, Any]:
    return others | {"backfill": dict.fromkeys(backfill, True) | dict.fromkeys(no_backfill, False)}


def _activated(done: "Activation", ending: str) -> Result:
    from waybill.cli.views import show_findings

    def show() -> None:
        show_findings(done.warnings)
        say(f"Snapshot {done.snapshot} is active{ending}")

    return Result(done, show)


@click.command(params=[*_STATE_OPTIONS])
@reporting
def activate(workspace: "Workspace", **decisions: Any) -> Result:
    """Freeze the files as the snapshot that runs use."""
    done = workspace.activate(**_decisions(**decisions))
    return _activated(done, "." if done.changed else "; the draft equals it.")


@click.command(params=[*_STATE_OPTIONS])
@click.argument("number", required=False, type=_NUMBER)
@reporting
def rollback(workspace: "Workspace", number: int | None, **decisions: Any) -> Result:
    """Go back to the snapshot before the active one, or to NUMBER."""
    done = workspace.rollback(number, **_decisions(**decisions))
    files = "Your files are as they were, and `waybill activate` would bring them back; see `waybill diff`."
    return _activated(done, f" again.\n{files}" if done.changed else " already.")


@click.command()
@click.argument("old", required=False, type=_NUMBER)
@click.argument("new", required=False, type=_NUMBER)
@reporting
def diff(workspace: "Workspace", old: int | None, new: int | None) -> Result:
    """Show how the draft differs from the active snapshot.

    Or how it differs from the snapshot OLD, or how the snapshot NEW does.
    """
    from waybill.cli.views import show_comparison

    comparison = workspace.diff(old, new)
    return Result(comparison, lambda: show_comparison(comparison))


@click.command()
@click.argument("number", required=False, type=_NUMBER)
@click.argument("file", required=False)
@click.option("--limit", type=_NUMBER, default=50, metavar="N", help="List at most N; 50 by default.")
@reporting
def snapshots(workspace: "Workspace", number: int | None, file: str | None, limit: int) -> Result:
    """List the snapshots, or show the files of NUMBER, or one FILE."""
    from waybill.cli.views import show_files, show_snapshots

    if number is None:
        entries = workspace.snapshots(limit)
        return Result({"snapshots": entries}, lambda: show_snapshots(entries))
    files = workspace.snapshot_files(number)
    if file and file not in files:
        raise ConfigError(f'snapshot {number} has no file "{file}"; {suggestion(file, files)}')
    chosen = {file: files[file]} if file else files
    return Result({"snapshot": number, "files": chosen}, lambda: show_files(chosen))


COMMANDS = [validate, activate, diff, snapshots, rollback]
