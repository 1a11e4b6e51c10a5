"""Commands for the first hour: a project to start from, and a check of its connections."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, plain_errors, reporting
from waybill.cli.screen import say

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.operations.checking import Check


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--template", type=click.Choice(["shopware", "rest"]), default="shopware", show_default=True)
def init(folder: Path, template: str) -> None:
    """Write a starter project, which runs against `waybill sandbox` as it stands."""
    from waybill.starter.copying import start_project

    with plain_errors():
        names = start_project(template, folder)
    routes = [Path(name).stem for name in names if name.startswith("routes/")]
    say(f"Wrote a project to {folder} with the routes {', '.join(routes)}.")
    say("\nWhat to try next:", colour="cyan")
    say("  waybill sandbox   # in a second terminal")
    for line in (f"cd {shlex.quote(str(folder))}", "waybill check", "waybill activate", "waybill run items"):
        say(f"  {line}")
    say("For real systems, start with the addresses and credentials in .env.")


@click.command()
@click.argument("connection", required=False)
@reporting
def check(workspace: "Workspace", connection: str | None) -> Result:
    """Try the draft's connections, and say what is wrong with each. Nothing is written to them."""
    checks = workspace.check(connection)
    ok = not any(one.problems for one in checks)
    return Result({"ok": ok, "connections": checks}, lambda: _show(checks), 0 if ok else NEEDS_ATTENTION)


def _show(checks: "list[Check]") -> None:
    for one in checks:
        verdict, colour = ("needs attention", "red") if one.problems else ("fine", "green")
        say(f"{one.connection}: {verdict}", colour=colour)
        for line in one.found:
            say(f"  {line}")
        for problem in one.problems:
            say(f"  Problem: {problem.message}\n  To do:   {problem.fix}")
    if not checks:
        say("waybill.yaml has no connection.")


COMMANDS = [init, check]
