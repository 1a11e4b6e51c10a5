"""Commands for unattended operation."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import click

from waybill.cli.common import Result, plain_errors, project_folder, reporting
from waybill.cli.screen import say, table

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.service.core import Service

_LEVEL = click.Choice(["read", "full"])


@click.command()
@click.option("--project", metavar="DIR", help="The project's folder; the current one by default.")
@click.option("--port", type=click.IntRange(0, 65535), default=8420, show_default=True)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Beyond loopback, put a TLS proxy in front."
)
@click.option("--no-prefect", is_flag=True, help="Do without Prefect, and so without schedules.")
def serve(project: str | None, host: str, port: int, no_prefect: bool) -> None:
    """Run the project: schedules, events, the API and the console."""
    from waybill.api import Workspace
    from waybill.service import serving

    def ready(service: "Service") -> None:
        say(f"Waybill is serving at {service.url}. Press Ctrl-C to stop.")

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("waybill").setLevel(logging.INFO)
    with plain_errors(), suppress(KeyboardInterrupt):
        options = serving.ServeOptions(host, port, prefect=not no_prefect)
        serving.serve(Workspace(project_folder(project)).access, options, ready)


@click.group()
def tokens() -> None:
    """Let people, workers and programs use the service."""


@tokens.command()
@click.argument("name")
@click.option("--execution", type=_LEVEL, help="See runs and cases, or also start and decide them.")
@click.option(
    "--configuration", type=_LEVEL, help="See the configuration, or also activate it and manage tokens."
)
@reporting
def create(
    workspace: "Workspace",
    name: str,
    execution: Literal["read", "full"] | None,
    configuration: Literal["read", "full"] | None,
) -> Result:
    """Make a token, which is shown this once."""
    token = workspace.create_token(name, execution=execution, configuration=configuration)
    return Result({"name": name, "token": token}, lambda: say(token))


@tokens.command("list")
@reporting
def list_tokens(workspace: "Workspace") -> Result:
    """List the tokens' names and rights."""
    found = workspace.tokens()
    rows = [(rights.name, rights.execution, rights.configuration) for rights in found]
    return Result({"tokens": found}, lambda: table(["Name", "Execution", "Configuration"], rows))


@tokens.command()
@click.argument("name")
@reporting
def revoke(workspace: "Workspace", name: str) -> Result:
    """End a token at once."""
    workspace.revoke_token(name)
    return Result({"revoked": name}, lambda: say(f'The token "{name}" is revoked.'))


COMMANDS = [serve, tokens]
