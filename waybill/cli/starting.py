"""Commands for the first hour: a project to start from, and a check of its connections."""

import shlex
from pathlib import Path

import click

from waybill.cli.common import plain_errors
from waybill.cli.screen import say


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
    say("  waybill sandbox   (in a second terminal)")
    for line in (f"cd {shlex.quote(str(folder))}", "waybill check", "waybill activate", "waybill run items"):
        say(f"  {line}")
    say("For real systems, start with the addresses and credentials in .env.")


COMMANDS = [init]
