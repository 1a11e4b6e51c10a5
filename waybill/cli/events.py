"""Commands for events."""

from typing import TYPE_CHECKING, Literal

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, reporting
from waybill.cli.screen import say, table
from waybill.config.errors import ConfigError

if TYPE_CHECKING:
    from waybill.api import Workspace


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
            (one.route, "yes" if one.delivering else "no", one.waiting, one.retrying, one.last_error)
            for one in overview.routes
        ]
        table(["Route", "Delivering", "Waiting", "Retrying", "Last error"], rows)
        for problem in overview.problems:
            say(f'The {problem.feed} of "{problem.connection}" does not work: {problem.reason}', colour="red")

    return Result(overview, show, NEEDS_ATTENTION if overview.problems else 0)


@events.command()
@click.argument("part", type=click.Choice(["table", "notification", "skeleton", "field-change"]))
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
    """Print the outbox table's set-up, the notification procedure's part, or a ROUTE's custom procedure."""
    from waybill.connectors.service_layer.outbox_sql import OutboxSql
    from waybill.operations.events import notification_sql, procedure_sql

    if bool(route) != (part in ("skeleton", "field-change")):
        raise ConfigError("skeleton and field-change need a route, and the other parts take none")
    if bool(columns) != (part == "field-change"):
        raise ConfigError("field-change needs at least one --column, and the other parts take none")
    if route:
        text = workspace.access.call(procedure_sql, database, route, list(columns))
    elif part == "notification":
        text = workspace.access.call(notification_sql, database, connection)
    else:
        text = OutboxSql(database).table()
    return Result({"sql": text}, lambda: say(text))


COMMANDS = [events]
