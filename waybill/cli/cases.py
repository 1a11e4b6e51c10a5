"""Commands for records that wait for a person."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import Result, active_route, outcome_of, reporting
from waybill.cli.screen import say
from waybill.config.errors import ConfigError

if TYPE_CHECKING:
    from waybill.api import Workspace

SEARCH_HELP = "Part of a label, of either key or of a document number, in any letter case."
_MOST_CASES = 100_000


@click.group()
def cases() -> None:
    """See and settle clarifications, reviews and conflicts, by route and record key."""


def _selecting(function: Callable[..., None]) -> Callable[..., None]:
    every = click.option("--all", "every", is_flag=True, help="Every open case of the route.")
    cause = click.option("--cause", metavar="ID", help="Every case of this cause; see `cases causes`.")
    return click.argument("route")(click.argument("keys", nargs=-1)(every(cause(function))))


def _selected(
    workspace: "Workspace", route: str, keys: tuple[str, ...], every: bool, cause: str | None
) -> tuple[str, ...]:
    if bool(keys) + every + bool(cause) != 1:
        raise ConfigError("name the records' keys, or say --all or --cause")
    if cause and not (
        keys := tuple(one.key for one in workspace.cases(route, cause=cause, limit=_MOST_CASES))
    ):
        raise ConfigError(f'"{route}" has no open case of the cause {cause}; see `waybill cases causes`')
    return keys


@cases.command("list")
@click.argument("route", required=False)
@click.option(
    "--limit",
    type=click.IntRange(1, _MOST_CASES),
    default=1000,
    metavar="N",
    help="At most N; 1,000 by default.",
)
@click.option("--search", default="", metavar="TEXT", help=SEARCH_HELP)
@click.option("--cause", default="", metavar="ID", help="Only those of this cause.")
@reporting
def list_cases(workspace: "Workspace", route: str | None, **wanted: Any) -> Result:
    """List the open cases of all routes, or of ROUTE."""
    from waybill.cli.views import show_jobs

    found = workspace.cases(route, **wanted)

    def show() -> None:
        show_jobs(found, details=False)
        say("To see one: waybill cases show ROUTE KEY. Once its cause is gone: waybill cases retry ROUTE KEY")

    return Result({"cases": found}, show if found else lambda: say("No open cases."))


@cases.command()
@click.argument("route", required=False)
@reporting
def causes(workspace: "Workspace", route: str | None) -> Result:
    """Count the open cases by their cause."""
    from waybill.cli.views import show_causes

    found = workspace.causes(route)
    return Result({"causes": found}, lambda: show_causes(found) if found else say("No open cases."))


@cases.command()
@click.argument("route")
@click.argument("key")
@reporting
def show(workspace: "Workspace", route: str, key: str) -> Result:
    """Show a case with its source record, requests and answers."""
    from waybill.cli.views import show_jobs

    found = workspace.cases(route, keys=[key], details=True)
    if not found:
        raise ConfigError(f'"{route}" has no open case for {key}; see `waybill cases list`')
    return Result(found[0], lambda: show_jobs(found, details=True))


@cases.command()
@_selecting
@click.option(
    "--fresh/--stored", default=None, help="Read the records again (the default if possible), or not."
)
@reporting
def retry(
    workspace: "Workspace",
    route: str,
    keys: tuple[str, ...],
    every: bool,
    cause: str | None,
    fresh: bool | None,
) -> Result:
    """Process the records again, from the step that failed."""
    return outcome_of(
        active_route(workspace, route).retry(*_selected(workspace, route, keys, every, cause), fresh=fresh)
    )


@cases.command()
@_selecting
@reporting
def dismiss(
    workspace: "Workspace", route: str, keys: tuple[str, ...], every: bool, cause: str | None
) -> Result:
    """Close the cases and send nothing, until a record changes."""
    dismissed = active_route(workspace, route).dismiss(*_selected(workspace, route, keys, every, cause))
    return Result(
        {"dismissed": dismissed}, lambda: say(f"{dismissed:,} case{'s' * (dismissed != 1)} dismissed.")
    )


@cases.command()
@_selecting
@click.option("--key", "target_key", metavar="KEY", help="The target has the record, under this key.")
@click.option("--there", is_flag=True, help="The target has the record, and it needs no key.")
@click.option("--not-there", is_flag=True, help="You have checked that the target lacks it: send it.")
@click.option("--keep", type=click.Choice(["ours", "theirs"]), help="Which side wins a conflict.")
@click.option("--attempt", metavar="ID", help="The attempt that you checked, as `cases show` names it.")
@click.option("--anyway", is_flag=True, help="Take the key although the check in the target objects.")
@reporting
def resolve(workspace: "Workspace", route: str, keys: tuple[str, ...], every: bool, **options: Any) -> Result:
    """Say what is true in the target; the records then go on."""
    there, keep = options.pop("there") or options["target_key"], options.pop("keep")
    said = {"there": there, "not_there": options.pop("not_there"), keep: keep}
    chosen: list[Any] = [how for how, given in said.items() if given]
    if len(chosen) != 1:
        raise ConfigError("give one of --key, --there, --not-there and --keep")
    _selected(workspace, route, keys, every, cause := options.pop("cause"))  # says what is wrong with them
    return outcome_of(
        active_route(workspace, route).resolve(*keys, how=chosen[0], cause=cause or "", **options)
    )


COMMANDS = [cases]
