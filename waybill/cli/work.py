"""Commands that start a run and wait for it."""

from typing import TYPE_CHECKING

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, reporting

if TYPE_CHECKING:
    from waybill.api import Route, Workspace
    from waybill.tasks.operating.reports import RunReport


@click.command()
@click.argument("route")
@click.option("--full", is_flag=True, help="Read the whole data set.")
@click.option(
    "--incremental", is_flag=True, help="Read what changed since the last run; the default if possible."
)
@click.option("--cleanup", is_flag=True, help="Then report the records that have left the data filter.")
@click.option("--force", is_flag=True, help="Send unchanged records too.")
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and write nothing.")
@click.option("--draft", is_flag=True, help="With --dry-run: try the files instead of the active snapshot.")
@reporting
def run(workspace: "Workspace", route: str, **options: bool) -> Result:
    """Run ROUTE and send what has changed."""
    return _outcome(_active_route(workspace, route).run(**options))


@click.command()
@click.argument("route")
@click.argument("keys", nargs=-1)
@click.option(
    "--record", metavar="FILE", help="A source record as JSON, in place of keys; - reads standard input."
)
@reporting
def transfer(workspace: "Workspace", route: str, keys: tuple[str, ...], record: str | None) -> Result:
    """Send up to 100 records, changed or not. The parts of a key are comma-separated."""
    from waybill.workbench.pasted import read_record

    return _outcome(
        _active_route(workspace, route).transfer(*keys, record=read_record(record) if record else None)
    )


@click.group()
def cleanup() -> None:
    """Decide on a suspended cleanup."""


@cleanup.command()
@click.argument("route")
@reporting
def release(workspace: "Workspace", route: str) -> Result:
    """Report the records after all. Each is checked again first."""
    return _outcome(_active_route(workspace, route).release_cleanup())


@cleanup.command()
@click.argument("route")
@reporting
def discard(workspace: "Workspace", route: str) -> Result:
    """Report nothing. The next cleanup counts afresh."""
    report = _active_route(workspace, route).discard_cleanup()
    return Result(report, lambda: click.echo(f"{route}: the cleanup is discarded; nothing was sent."))


def _active_route(workspace: "Workspace", route_id: str) -> "Route":
    """Not `workspace.route`, which wants it in the draft."""
    from waybill.api import Route

    return Route(workspace, route_id)


def _outcome(report: "RunReport") -> Result:
    from waybill.cli.views import show_run

    return Result(report, lambda: show_run(report), NEEDS_ATTENTION if report.needs_attention else 0)


COMMANDS = [run, transfer, cleanup]
