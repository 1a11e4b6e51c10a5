"""Commands for unattended operation: backups, alerts, events, the service, its schedules and tokens."""

import logging
import re
import shlex
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, open_project, plain_errors, project_option, reporting
from waybill.cli.screen import LogFormatter, say, table
from waybill.config.errors import ConfigError

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.flows.server import PrefectServer
    from waybill.operations.service import Service

_LEVEL = click.Choice(["read", "full"])


@click.command()
@click.argument("file", required=False)
@reporting
def backup(workspace: "Workspace", file: str | None) -> Result:
    """Save the state, also while routes run.

    FILE may be a folder; by default it is .waybill/backups.
    """
    done = workspace.backup(file)

    def show() -> None:
        say(f"Saved {done.path} ({done.bytes / 1e6:,.1f} MB).")
        for name, reason in done.left_out.items():
            say(f"It lacks {name}: {reason}", colour="red")

    return Result(done, show)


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


@click.group()
def alerts() -> None:
    """Try the channels on which alerts go out."""


@alerts.command("test")
@reporting
def test_alerts(workspace: "Workspace") -> Result:
    """Send a test alert through each channel of the active snapshot."""
    outcomes = workspace.test_alerts()

    def show() -> None:
        for name, failure in outcomes.items():
            said = f"Not sent through {name}: {failure}" if failure else f"Sent through {name}."
            say(said, colour="red" if failure else "green")

    channels = [{"channel": name, "failure": failure} for name, failure in outcomes.items()]
    return Result({"channels": channels}, show, NEEDS_ATTENTION if any(outcomes.values()) else 0)


@click.group()
def events() -> None:
    """See the events that wait, and get the SQL for the ERP's outbox."""


@events.command("list")
@reporting
def list_events(workspace: "Workspace") -> Result:
    """Show what waits for each route, and why a subscription or an outbox does not work."""
    from waybill.operations.events import event_overview

    overview = workspace.access.call(event_overview)

    def show() -> None:
        rows = [
            (
                one.route,
                "yes" if one.delivering else "no",
                one.waiting,
                one.retrying,
                one.dropped,
                one.last_error,
            )
            for one in overview.routes
        ]
        table(["Route", "Delivering", "Waiting", "Retrying", "Dropped", "Last error"], rows)
        for problem in overview.problems:
            say(f'The {problem.feed} of "{problem.connection}" does not work: {problem.reason}', colour="red")

    return Result(overview, show, NEEDS_ATTENTION if overview.problems else 0)


@events.command()
@click.argument("route")
@click.option("--key", default="", metavar="TEXT", help="Only those with this in their key.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, metavar="N", help="50 by default.")
@reporting
def dropped(workspace: "Workspace", route: str, key: str, limit: int) -> Result:
    """List the newest events that led to no record of ROUTE, each with the reason."""
    from waybill.operations.events import dropped_events

    found = workspace.access.call(dropped_events, route, key, limit)
    rows = [
        (f"{datetime.fromtimestamp(one.dropped_at, UTC):%Y-%m-%d %H:%M:%S}", one.object, one.key, one.reason)
        for one in found
    ]
    return Result({"events": found}, lambda: table(["Time (UTC)", "Object", "Key", "Reason"], rows))


@events.command()
@click.argument("part", type=click.Choice(["table", "notification", "check", "skeleton", "field-change"]))
@click.argument("route", required=False)
@click.option("--database", type=click.Choice(["hana", "sqlserver"]), required=True)
@click.option("--connection", metavar="NAME", help="For notification, if there are several Service Layers.")
@click.option(
    "--column", "columns", multiple=True, metavar="NAME", help="For field-change: a column to watch."
)
@reporting
def sql(
    workspace: "Workspace",
    part: str,
    route: str | None,
    database: Literal["hana", "sqlserver"],
    connection: str | None,
    columns: tuple[str, ...],
) -> Result:
    """Print the outbox table's set-up, the notification procedure's part, or a ROUTE's custom procedure.

    `check` is a query that names the custom procedures that do not exist.
    """
    from waybill.connectors.service_layer.outbox_sql import OutboxSql
    from waybill.operations.events import notification_sql, procedure_names, procedure_sql

    if bool(route) != (part in ("skeleton", "field-change")):
        raise ConfigError("skeleton and field-change need a route, and the other parts take none")
    if bool(columns) != (part == "field-change"):
        raise ConfigError("field-change needs at least one --column, and the other parts take none")
    if route:
        text = workspace.access.call(procedure_sql, database, route, list(columns))
    elif part == "notification":
        text = workspace.access.call(notification_sql, database, connection)
    elif part == "check":
        text = OutboxSql(database).check(workspace.access.call(procedure_names))
    else:
        text = OutboxSql(database).table()
    return Result({"sql": text}, lambda: say(text))


@click.command()
@project_option
@click.option("--port", type=click.IntRange(0, 65535), default=8420, show_default=True)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Beyond loopback, put a TLS proxy in front."
)
@click.option("--no-prefect", is_flag=True, help="Do without Prefect, and so without schedules.")
@click.option(
    "--prefect-port",
    type=click.IntRange(1, 65535),
    help="For the Prefect server. By default its last one, and at first the one after --port.",
)
@click.option("--work-pool", metavar="NAME", help="Leave the flow runs to the workers of this pool.")
@click.option(
    "--public-url",
    metavar="URL",
    help="The service's address in people's browsers, for Prefect's links to it.",
)
def serve(project: str | None, no_prefect: bool, **chosen: Any) -> None:
    """Run the project: schedules, events, the API and the console."""
    from waybill.console.routing import first_link
    from waybill.service import serving

    options = serving.ServeOptions(prefect=not no_prefect, **chosen)
    if no_prefect and (options.prefect_port or options.work_pool or options.public_url):
        raise click.UsageError("--prefect-port, --work-pool and --public-url need Prefect")
    if options.public_url and not re.fullmatch(r"https?://[\w.:\[\]-]+/?", options.public_url):
        raise click.UsageError("--public-url is an address without a path, as in https://waybill.example.com")

    def ready(service: "Service", own: "PrefectServer | None") -> None:
        say(f"Waybill is serving at {service.url}. Press Ctrl-C to stop.")
        say(f"Open the console with this link, which works once: {first_link(service)}")
        if own:
            say(f"Prefect is starting at {own.url}. Its password is {own.password}")
        elif service.prefect_url:
            say(f"Joining Prefect at {service.prefect_url}.")
        elif no_prefect:
            say("Without Prefect, no schedule starts a run.")

    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("waybill").setLevel(logging.INFO)
    with plain_errors(), suppress(KeyboardInterrupt):
        serving.serve(open_project(project).access, options, ready)


@click.command()
@click.option("--work-pool", metavar="NAME", help="By default waybill, or waybill-NAME in an environment.")
@click.option("--force", is_flag=True, help="Replace a prefect.yaml that this command did not write.")
@reporting
def deploy(workspace: "Workspace", work_pool: str | None, force: bool) -> Result:
    """Write prefect.yaml, with a deployment for each route of the draft."""
    from waybill.config.environments import environment_name
    from waybill.flows.definitions import write_prefect_yaml

    work_pool = work_pool or "-".join(filter(None, ["waybill", environment_name(workspace.root)]))
    path = write_prefect_yaml(workspace.root, work_pool, force=force)

    def show() -> None:
        say(f"Wrote {path.name}. To apply it:")
        say(f"  prefect work-pool create --type process {shlex.quote(work_pool)}   # once")
        if workspace.root != workspace.folder:  # an environment has a file of its own
            say(f"  cd {shlex.quote(str(workspace.root))}")
        say("  prefect deploy --all")

    return Result({"file": str(path), "work_pool": work_pool}, show)


@click.command()
@click.argument("route")
@click.option("--count", type=click.IntRange(1, 1000), default=10, show_default=True)
@reporting
def schedule(workspace: "Workspace", route: str, count: int) -> Result:
    """Show when the draft's schedules would start a route."""
    from waybill.engine.active import checked_draft, checked_route
    from waybill.planning.schedules import upcoming

    draft = checked_draft(workspace.root)
    runs = upcoming(draft.settings, checked_route(draft, route), datetime.now(UTC), count)
    rows = [
        (f"{one.at:%a %Y-%m-%d %H:%M %Z}", one.run + ", with cleanup" * one.cleanup, one.max) for one in runs
    ]
    return Result(
        {"route": route, "timezone": draft.settings.timezone, "runs": runs},
        lambda: table(["Start", "Run", "Maximum"], rows) if rows else say(f'"{route}" has no schedule.'),
    )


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
def create(workspace: "Workspace", name: str, **rights: Literal["read", "full"] | None) -> Result:
    """Make a token, which is shown this once."""
    token = workspace.create_token(name, **rights)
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


COMMANDS = [backup, restore, alerts, events, serve, deploy, schedule, tokens]
