"""Commands for writing a route: they look at its source and try its mappings, and send nothing."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, active_route, reporting
from waybill.cli.screen import say, table
from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.workbench.suggest import Proposal

_VALUES_SHOWN = 8
_MANY_ROWS = 50
_JOBS_SEARCHED = 200  # for a step's last response; the step may have been skipped in the newest


@click.command()
@click.argument("connection", required=False)
@click.argument("entity_set", metavar="[SET]", required=False)
@reporting
def fields(workspace: "Workspace", connection: str | None, entity_set: str | None) -> Result:
    """Fetch the field structure, and list the fields of SET."""
    from waybill.config.project import Project
    from waybill.operations.inspection import describe_set

    structures = workspace.fields(connection)
    if connection and entity_set:
        if entity_set not in (sets := structures[connection].sets):
            raise ConfigError(f'no entity set "{entity_set}"; {suggestion(entity_set, sets)}')
        settings = Project.read(workspace.root).settings.connections[connection]
        described = describe_set(settings, structures[connection], entity_set)
        return Result(described, lambda: _show_set(described))

    def show() -> None:
        for name, structure in structures.items():
            say(f"{name}: {len(structure.sets)} entity sets. To list one: waybill fields {name} Items")
            if structure.separators:
                say('  Decimal separator "{}", thousands separator "{}"'.format(*structure.separators))
        if not structures:
            say("No connection has a field structure.")

    summary = {}
    for name, one in structures.items():
        keys = {entity: one.types[kind].key for entity, kind in one.sets.items()}
        summary[name] = {"separators": one.separators, "keys": keys}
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

    message = active_route(workspace, route).preview(key, record=read_record(record), draft=draft)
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


@click.command("map")
@click.argument("route")
@click.option("--record", default="-", metavar="FILE", help="JSON, up to 20 MB; standard input by default.")
@click.option("--event-type", metavar="TYPE", help="Create, Change or Delete; empty by default.")
@click.option("--enrichments", metavar="FILE", help="Additional data as JSON: a list for each name.")
@click.option("--response", "responses", multiple=True, metavar="STEP=FILE", help="An earlier step's answer.")
@reporting
def map_command(
    workspace: "Workspace",
    route: str,
    record: str,
    event_type: str | None,
    enrichments: str | None,
    responses: tuple[str, ...],
) -> Result:
    """Try the draft's mappings on one record. Needs no secret or network, and writes nothing."""
    from waybill.workbench.panel import COLUMNS
    from waybill.workbench.pasted import STANDARD_INPUT, read_json, read_message

    draft = workspace.route(route)
    pairs = [response.partition("=") for response in responses]
    if not all(step and file for step, _, file in pairs):
        raise ConfigError("--response takes a step and a file, as in customer=answer.json")
    if record == STANDARD_INPUT and sys.stdin.isatty():
        say("Paste the record as JSON, then press Ctrl-D (on Windows, Ctrl-Z and Enter).", err=True)
    result = draft.map(
        read_message(record),
        event_type=event_type,
        enrichments=read_json(enrichments) if enrichments else None,
        responses={step: read_json(file) for step, _, file in pairs},
    )

    def show() -> None:
        for warning in result.warnings:
            say(warning, err=True, colour="yellow")
        for step in result.steps:
            say(result.heading(step))
            if lines := result.lines(step):
                table(COLUMNS, lines)

    report = {name: getattr(result, name) for name in ("documents", "errors", "skipped", "warnings")}
    return Result(report, show, NEEDS_ATTENTION if result.errors else 0)


@click.command()
@click.argument("route")
@click.option("--step", metavar="ID", help="Which step, if the route has several.")
@click.option("--sample", metavar="FILE", help="Add rows for this target document, as JSON.")
@click.option("--structure", is_flag=True, help="Add rows for the target's field structure.")
@click.option("--record", metavar="FILE", help="A source record, to propose sources by name.")
@click.option("--response", metavar="FILE", help="Keep this JSON as the step's sample response.")
@click.option("--last-response", is_flag=True, help="Take the sample response from the last successful job.")
@click.option("--yes", is_flag=True, help=f"Do not ask before adding more than {_MANY_ROWS} rows.")
@click.option("--dry-run", is_flag=True, help="Only print what would be added.")
@reporting
def suggest(
    workspace: "Workspace",
    route: str,
    step: str | None,
    sample: str | None,
    structure: bool,
    record: str | None,
    response: str | None,
    last_response: bool,
    yes: bool,
    dry_run: bool,
) -> Result:
    """Add the rows that a step lacks, or its sample response. What the file has stays as it is."""
    from waybill.workbench.pasted import read_json, read_message, read_objects
    from waybill.workbench.suggest import StepEditor

    adds_rows, sets_response = bool(sample or structure), bool(response or last_response)
    if (sample and structure) or (response and last_response) or not (adds_rows or sets_response):
        raise ConfigError("give one of --sample and --structure, or one of --response and --last-response")
    editor, proposal = StepEditor(workspace.root, route, step), None
    if adds_rows:
        samples = read_objects(sample) if sample else None
        proposal = editor.add_rows(samples, read_message(record) if record else None)
    if response:
        editor.set_response(read_json(response))
    elif last_response:
        jobs = workspace.history(route, status=["succeeded"], limit=_JOBS_SEARCHED, details=True)
        editor.set_response(editor.last_response(jobs))
    if proposal and (count := sum(proposal.new.values())) > _MANY_ROWS and not (yes or dry_run):
        _confirm(f"Add {count:,} rows to {editor.file}?")
    changed = not dry_run and editor.save()

    def show() -> None:
        if proposal:
            _show_proposal(proposal)
        if sets_response and editor.is_last_step:
            say(f'"{editor.step.id}" is the last step, so no other reads its response.')
        elif sets_response:
            say(f"Validation checks paths into Steps.{editor.step.id} against the sample response.")
        say(f"{editor.file} is {'changed' if changed else 'unchanged'}.")

    report: dict[str, Any] = {"file": editor.file, "step": editor.step.id, "changed": changed}
    if proposal:
        report |= {"new": proposal.new, "existing": proposal.existing, "rows": proposal.rows}
    return Result(report, show)


def _confirm(question: str) -> None:
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise ConfigError("Nothing was added. --yes adds the rows without asking.") from None


def _show_proposal(proposal: "Proposal") -> None:
    if proposal.rows:
        table(("Target", "Source"), [(row["target"], row["source"] or "(none)") for row in proposal.rows])
    say(f"New: {_in_words(proposal.new)}. Already there: {_in_words(proposal.existing)}.")
    if open_rows := sum(row["source"] is None for row in proposal.rows):
        say(f"Without a source: {open_rows}. `waybill validate` lists them until you fill or remove them.")


def _in_words(counts: dict[str, int]) -> str:
    nouns = {name.replace("_", " ").removesuffix("s"): count for name, count in counts.items()}
    return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in nouns.items())


@click.command()
@click.argument("files", nargs=-1)
@reporting
def test(workspace: "Workspace", files: tuple[str, ...]) -> Result:
    """Run the saved mapping tests: all in tests/, or those in FILES. Needs no secret or network."""
    cases = workspace.test(*files)
    failed = [case for case in cases if not case.passed]
    passed = len(cases) - len(failed)

    def show() -> None:
        for case in failed:
            say(f"{case.file}:{case.line}: failed: {case.name}", colour="red")
            for failure in case.failures:
                say(f"  {failure}")
        say(f"{passed} passed, {len(failed)} failed.")

    report = {"passed": passed, "failed": len(failed), "cases": cases}
    return Result(report, show, NEEDS_ATTENTION if failed else 0)


@click.command()
@click.argument("kind", type=click.Choice(["route", "settings", "test"]), default="route")
@click.option("--write", is_flag=True, help="Write all three into the project's folder schemas/.")
@reporting
def schema(workspace: "Workspace", kind: str, write: bool) -> Result:
    """Print the JSON Schema of a route, of waybill.yaml or of a saved test, for completion in editors."""
    from waybill.config import json_codec
    from waybill.workbench.schema import file_schema, write_schemas

    if not write:
        described = file_schema(kind)
        return Result(described, lambda: say(json_codec.pretty(described)))
    files = write_schemas(workspace.folder)
    hint = f"Start a route with the line\n# yaml-language-server: $schema=../{files[0]}"
    return Result({"files": files}, lambda: say(f"Wrote {', '.join(files)}. {hint}"))


@click.command()
@click.option("--add", metavar="NAME", help="Make a new one, such as live.")
@reporting
def environments(workspace: "Workspace", add: str | None) -> Result:
    """List the project's environments with the systems that they reach, or add one."""
    if add:
        files = workspace.add_environment(add)
        hint = f"Fill in {files[0]} and {files[1]}, and put tables with other values into {files[2]}."
        return Result({"files": files}, lambda: say(f"{hint}\nThen: waybill --env {add} check"))
    found = workspace.environments()
    rows = [
        (one.name or "(the project's own)", one.environment, connection, system or "(a variable is not set)")
        for one in found
        for connection, system in one.systems.items()
    ]
    return Result(found, lambda: table(("Environment", "Kind", "Connection", "System"), rows))


COMMANDS = [environments, fields, count, preview, map_command, suggest, test, schema]
