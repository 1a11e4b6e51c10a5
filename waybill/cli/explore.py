"""Commands that look at a source and send nothing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import Result, active_route, reporting
from waybill.cli.screen import say, table
from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion

if TYPE_CHECKING:
    from waybill.api import Workspace

_VALUES_SHOWN = 8


@click.command()
@click.argument("connection", required=False)
@click.argument("entity_set", metavar="[SET]", required=False)
@reporting
def fields(workspace: "Workspace", connection: str | None, entity_set: str | None) -> Result:
    """Fetch the field structure, and list the fields of SET."""
    from waybill.operations.inspection import describe_set

    structures = workspace.fields(connection)
    if connection and entity_set:
        if entity_set not in (sets := structures[connection].sets):
            raise ConfigError(f'no entity set "{entity_set}"; {suggestion(entity_set, sets)}')
        described = describe_set(structures[connection], entity_set)
        return Result(described, lambda: _show_set(described))

    def show() -> None:
        for name, structure in structures.items():
            say(f"{name}: {len(structure.sets)} entity sets. To list one: waybill fields {name} Items")
            if structure.separators:
                say('  Decimal separator "{}", thousands separator "{}"'.format(*structure.separators))
        if not structures:
            say("No connection has a field structure.")

    summary = {
        name: {
            "separators": one.separators,
            "keys": {name: one.types[kind].key for name, kind in one.sets.items()},
        }
        for name, one in structures.items()
    }
    return Result(summary, show)


@click.command()
@click.argument("route")
@reporting
def count(workspace: "Workspace", route: str) -> Result:
    """Count the records that pass the draft's data filter."""
    matches = workspace.route(route).count()
    return Result(
        {"route": route, "count": matches}, lambda: say(f"{matches:,} record{'s' * (matches != 1)}")
    )


@click.command()
@click.argument("route")
@click.argument("key", required=False)
@click.option(
    "--record", metavar="FILE", help="A source record as JSON, in place of KEY; - reads standard input."
)
@click.option("--draft", is_flag=True, help="Use the files instead of the active snapshot.")
@reporting
def preview(workspace: "Workspace", route: str, key: str | None, record: str | None, draft: bool) -> Result:
    """Show one record as the mappings see it."""
    from waybill.config import json_codec
    from waybill.workbench.pasted import read_record

    pasted = read_record(record) if record else None
    message = active_route(workspace, route).preview(key, record=pasted, draft=draft)
    return Result(message, lambda: say(json_codec.pretty(message)))


def _show_set(described: dict[str, Any]) -> None:
    say(f"Key: {', '.join(described['key'])}   Single fetch: {described['fetch_one']}")
    table(["Field", "Type", "Values"], _rows(described["fields"], ""))
    if described["links"]:
        say()
        links = described["links"].items()
        table(["Link", "Field", "Leads to"], [(name, to["field"], to["target_set"]) for name, to in links])


def _rows(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, str, str]]:
    for name, field in fields.items():
        values = field.get("values", ())
        path = f"{prefix}{name}{'[*]' * field['list']}"
        yield path, field["type"], ", ".join(values[:_VALUES_SHOWN]) + ", ..." * (len(values) > _VALUES_SHOWN)
        yield from _rows(field.get("fields", {}), f"{path}.")


COMMANDS = [fields, count, preview]
