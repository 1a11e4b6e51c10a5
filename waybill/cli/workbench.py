"""Commands for writing a route: they look at its source and try its mappings, and send nothing."""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, active_route, reporting
from waybill.cli.screen import say, table
from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.workbench.suggest import Proposal

_MANY_ROWS = 50
_JOBS_SEARCHED = 200  # for a step's last response; the step may have been skipped in the newest


@click.command()
@click.argument("connection", required=False)
@click.argument("entity_set", metavar="[SET]", required=False)
@click.argument("inside", metavar="[FIELD]", required=False)
@click.option("--search", default="", metavar="TEXT", help="Only the sets or fields with this in their name.")
@click.option("--offline", is_flag=True, help="Show the field structure as it was last fetched.")
@reporting
def fields(
    workspace: "Workspace",
    connection: str | None,
    entity_set: str | None,
    inside: str | None,
    search: str,
    offline: bool,
) -> Result:
    """Fetch the field structure into structures/. List its sets, the fields of SET, or those inside FIELD."""
    from waybill.cli.field_views import show_set, show_sets
    from waybill.config.project import Project
    from waybill.operations.inspection import describe_set
    from waybill.planning.structures import fetched_structures

    fetched = {} if offline else workspace.fields(connection)
    project = Project.read(workspace.root)
    known = {name: one for name, one in fetched_structures(project).items() if offline or name in fetched}
    if connection and connection not in known:
        raise ConfigError(
            f'no field structure of "{connection}" has been fetched; {suggestion(connection, known)}'
        )
    known = {connection: known[connection]} if connection else known
    if connection and entity_set:
        structure, fetched_at = known[connection].structure, known[connection].fetched_at
        if entity_set not in structure.sets:
            raise ConfigError(f'no entity set "{entity_set}"; {suggestion(entity_set, structure.sets)}')
        described = describe_set(project.settings.connections[connection], structure, entity_set)
        for name in inside.replace("[*]", "").split(".") if inside else ():
            nested = {key: one["fields"] for key, one in described["fields"].items() if "fields" in one}
            if name not in nested:
                raise ConfigError(f'no field "{name}" with fields inside; {suggestion(name, nested)}')
            described = described | {"fields": nested[name], "links": {}}
        described["fetched_at"] = _moment(fetched_at)
        command = " ".join(filter(None, ["waybill fields", connection, entity_set, inside]))
        return Result(described, lambda: show_set(described, search, command + ("." if inside else " ")))
    summary = {
        name: {
            "separators": one.structure.separators,
            "fetched_at": _moment(one.fetched_at),
            "keys": {entity: one.structure.types[kind].key for entity, kind in one.structure.sets.items()},
        }
        for name, one in known.items()
    }
    return Result(summary, lambda: show_sets(summary, search, in_full=bool(connection or search)))


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


@click.command()
@click.argument("route")
@click.argument("keys", nargs=-1)
@click.option("--record", metavar="FILE", help="JSON to keep in place of fetching; - reads standard input.")
@click.option("--step", metavar="ID", help="A sample of this step's target. KEYS are then the target's.")
@click.option("--unmasked", is_flag=True, help="Keep names, addresses and free text as they are.")
@reporting
def sample(
    workspace: "Workspace",
    route: str,
    keys: tuple[str, ...],
    record: str | None,
    step: str | None,
    unmasked: bool,
) -> Result:
    """Keep real records as the route's sample, with personal data masked. Validation checks names by it."""
    from waybill.workbench.pasted import read_objects

    given = read_objects(record) if record else None
    kept = workspace.route(route).sample(*keys, record=given, step=step, mask=not unmasked)

    def show() -> None:
        how = "with personal data masked" if kept.masked else "unmasked"
        say(f"Wrote {kept.records} record{'s' * (kept.records > 1)} to {kept.file}, {how}.")
        say("The route names it now. " * kept.route_changed + "Read it through before you commit it.")

    return Result(kept, show)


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
@click.option("--structure", is_flag=True, help="Show the fields with their types in place of a record.")
@reporting
def preview(
    workspace: "Workspace", route: str, key: str | None, record: str | None, **options: bool
) -> Result:
    """Show one record as the mappings see it. Without one: the sample, or else the fields."""
    from waybill.config import json_codec
    from waybill.workbench.pasted import read_record

    message = active_route(workspace, route).preview(key, record=read_record(record), **options)
    return Result(message, lambda: say(json_codec.pretty(message)))


@click.command("map")
@click.argument("route")
@click.argument("key", required=False)
@click.option(
    "--record", metavar="FILE", help="JSON, up to 20 MB. By default standard input, else the sample."
)
@click.option("--sample", is_flag=True, help="Take the route's sample, whatever standard input holds.")
@click.option("--event-type", metavar="TYPE", help="Create, Change or Delete; empty by default.")
@click.option("--enrichments", metavar="FILE", help="Additional data as JSON: a list for each name.")
@click.option("--response", "responses", multiple=True, metavar="STEP=FILE", help="An earlier step's answer.")
@click.option("--keys", metavar="FILE", help="Recorded keys as JSON: source and target keys for each route.")
@click.option("--save-test", metavar="NAME", help="Add the record and its result to the saved tests.")
@click.option("--unmasked", is_flag=True, help="Save it with names, addresses and free text as they are.")
@reporting
def map_command(
    workspace: "Workspace",
    route: str,
    key: str | None,
    record: str | None,
    sample: bool,
    event_type: str | None,
    enrichments: str | None,
    responses: tuple[str, ...],
    keys: str | None,
    save_test: str | None,
    unmasked: bool,
) -> Result:
    """Try the draft's mappings on one record. It sends nothing, and needs the source only to read KEY."""
    from waybill.workbench.panel import COLUMNS
    from waybill.workbench.pasted import read_json

    draft = workspace.route(route)
    pairs = [response.partition("=") for response in responses]
    if not all(step and file for step, _, file in pairs):
        raise ConfigError("--response takes a step and a file, as in customer=answer.json")
    if (key is not None) + bool(record) + sample > 1:
        raise ConfigError("give only one of KEY, --record and --sample")
    message = None if sample else _pasted(workspace, route, record) if key is None else draft.records(key)[0]
    options: dict[str, Any] = {
        "event_type": event_type,
        "enrichments": read_json(enrichments) if enrichments else None,
        "responses": {step: read_json(file) for step, _, file in pairs},
        "keys": read_json(keys) if keys else None,
    }
    result = draft.map(message, **options)
    saved = None if save_test is None else draft.save_test(message, save_test, mask=not unmasked, **options)

    def show() -> None:
        for warning in result.warnings:
            say(warning, err=True, colour="yellow")
        for step in result.steps:
            say(result.heading(step))
            if lines := result.lines(step):
                table(COLUMNS, lines)
        for remark in result.remarks:
            say(remark)
        if saved:
            say(f"Added the case to {saved}. It expects this result, so make sure that it is right.")

    shown = ("documents", "errors", "skipped", "warnings", "in_filter", "dispatched")
    report = {name: getattr(result, name) for name in shown} | ({"saved": saved} if saved else {})
    return Result(report, show, NEEDS_ATTENTION if result.errors else 0)


def _pasted(workspace: "Workspace", route_id: str, file: str | None) -> dict[str, Any] | None:
    """None stands for the sample."""
    from waybill.config.project import Project
    from waybill.workbench.pasted import STANDARD_INPUT, piped_message, read_message

    route, _ = (None, None) if file else Project.read(workspace.root).route(route_id, [])
    if route and route.source.sample:
        return piped_message()
    if file in (None, STANDARD_INPUT) and sys.stdin.isatty():
        say("Paste the record as JSON, then press Ctrl-D (on Windows, Ctrl-Z and Enter).", err=True)
    return read_message(file or STANDARD_INPUT)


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

    sets_response = bool(response or last_response)
    if (sample and structure) or (response and last_response):
        raise ConfigError("give one of --sample and --structure, or one of --response and --last-response")
    editor, proposal = StepEditor(workspace.root, route, step), None
    samples = (
        read_objects(sample) if sample else None if structure or sets_response else editor.target_sample()
    )
    if samples or structure:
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


COMMANDS = [environments, fields, sample, count, preview, map_command, suggest, test, schema]
