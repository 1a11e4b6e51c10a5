"""What the commands share: the project option, JSON output and exit codes."""

import functools
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from waybill.cli.screen import say, say_json
from waybill.config.errors import ConfigError, WaybillError

if TYPE_CHECKING:
    from waybill.api import Route, Workspace
    from waybill.engine.live import Observer
    from waybill.engine.reports import RunReport

NEEDS_ATTENTION, WRONG_CALL = 1, 2

F = TypeVar("F", bound=Callable[..., Any])


def _note_environment(context: click.Context, _: click.Parameter, name: str | None) -> None:
    if name and context.meta.setdefault("environment", name) != name:
        raise click.UsageError("--env names two environments")


def project_option(command: F) -> F:
    """Adds --project and --env. Each may stand before the command or after it."""
    with_environment = click.option(
        "--env",
        metavar="NAME",
        expose_value=False,
        callback=_note_environment,
        help="One of the project's environments; WAYBILL_ENV by default.",
    )
    with_folder = click.option(
        "--project", metavar="DIR", help="The project's folder; the current one by default."
    )
    return with_folder(with_environment(command))


class Result(NamedTuple):
    data: Any  # what --json prints
    show: Callable[[], None]
    exit_code: int = 0


def reporting(function: Callable[..., Result]) -> Callable[..., None]:
    """Adds --project and --json. The function gets the workspace first."""

    @project_option
    @click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
    @functools.wraps(function)
    def command(project: str | None, as_json: bool, **options: Any) -> None:
        from waybill.cli.views import TerminalObserver

        with plain_errors(as_json=as_json), closing(TerminalObserver()) as observer:
            workspace = open_project(project, observer)
            if re.search("[\ud800-\udfff]", json.dumps(options, ensure_ascii=False, default=str)):
                raise ConfigError("an argument is not UTF-8 text; check the terminal's encoding")
            result = function(workspace, **options)
        if as_json:
            _print_json(result.data)
        else:
            result.show()
        sys.exit(result.exit_code)

    return command


def open_project(folder: str | None, observer: "Observer | None" = None) -> "Workspace":
    """Where a project has environments, it says which one it has opened."""
    from waybill.api import Workspace
    from waybill.config.environments import environment_name, environments_of

    context = click.get_current_context()
    folder = folder or context.find_root().params["project"] or "."
    workspace = Workspace(folder, observer, context.meta.get("environment"))
    if (others := environments_of(workspace.root)) and not os.environ.get("WAYBILL_URL"):
        own = f"the project's own (for another: --env {' or '.join(others)})"
        say(f"Environment: {environment_name(workspace.root) or own}", err=True, colour="cyan")
    return workspace


def active_route(workspace: "Workspace", route_id: str) -> "Route":
    """Not `workspace.route`, which wants it in the draft."""
    from waybill.api import Route

    return Route(workspace, route_id)


def outcome_of(report: "RunReport") -> Result:
    from waybill.cli.views import show_run

    return Result(report, lambda: show_run(report), NEEDS_ATTENTION if report.needs_attention else 0)


@contextmanager
def plain_errors(*, as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except WaybillError as error:
        wrong_call = isinstance(error, ConfigError)
        if as_json:
            status = "configuration_not_runnable" if wrong_call else "failed"
            _print_json({"status": status, "reason": str(error), "findings": getattr(error, "findings", [])})
        say(str(error), err=True)
        sys.exit(WRONG_CALL if wrong_call else NEEDS_ATTENTION)


def _print_json(data: Any) -> None:
    from waybill.config import json_codec

    say_json(json_codec.pretty(data))
