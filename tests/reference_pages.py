"""The generated pages of the manual. The tests compare them, and `make reference` writes them."""

from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path

import click

from waybill.cli import cli
from waybill.mapping.transformations.base import Example
from waybill.mapping.transformations.catalogue import GROUPS, Definition

_COMMANDS = """\
# Commands

This page is generated from `waybill --help`. Run the commands in the project's folder, or with
`--project DIR`. Those that report take `--json`, and those that start work wait for it.

| Exit status | Meaning |
|---|---|
| 0 | Done, perhaps with warnings |
| 1 | Records or the run need attention |
| 2 | A wrong call or configuration |
"""
_EVERYWHERE = ("--help", "--project", "--json")
_TRANSFORMATIONS = """\
# Transformations

<!-- Generated from mapping/transformations by `make reference`. -->

A row's `transform` is a list. Each entry works on the result of the one before, and an empty value
skips the rest. Those under Generate produce their own value: they stand first, in a row without `from`
or `value`. [Mapping](mapping.md) explains operands, conditions and date patterns.

The examples run at 2026-03-05 23:30 UTC in the environment Test and the zone Europe/Berlin. The table
`groups` maps 100 to tools, and the route `items` has recorded the key 4711 for A1.
"""


def render_commands() -> str:
    return "\n".join([_COMMANDS, *_sections(cli, click.Context(cli, info_name="waybill"))])


def _sections(command: click.Command, context: click.Context) -> Iterator[str]:
    if isinstance(command, click.Group):
        for name, inner in command.commands.items():
            yield from _sections(inner, click.Context(inner, context, name))
        return
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
    options = [
        record
        for option in command.params
        if isinstance(option, click.Option) and option.opts[0] not in _EVERYWHERE
        if (record := option.get_help_record(context))
    ]
    lines = [f"## `{usage}`", "", " ".join((command.help or "").split()), ""]
    lines += [f"- `{spelling}` {text}".rstrip() for spelling, text in options]
    yield "\n".join(lines).rstrip() + "\n"


def render_transformations() -> str:
    """The text of docs/transformations.md."""
    groups = {name.replace("_", " ").capitalize(): group for name, group in GROUPS.items()}
    overview = [
        [group, ", ".join(f"[`{one.name}`](#{one.name})" for one in definitions)]
        for group, definitions in groups.items()
    ]
    parts = [_TRANSFORMATIONS.rstrip(), _table(["Group", "Transformations"], overview)]
    for group, definitions in groups.items():
        parts.append(f"## {group}")
        for definition in definitions:
            parts += _section(definition)
    return "\n\n".join(parts) + "\n"


def _section(definition: Definition) -> list[str]:
    parts = [f"### {definition.name}", cleandoc(definition.__doc__)]
    options = []
    for name, field in definition.model_fields.items():
        default = (
            "required" if field.is_required() else "none" if field.default is None else f"`{field.default}`"
        )
        options.append([f"`{field.alias or name}`", default, field.description or ""])
    if options:
        parts.append(_table(["Option", "Default", "Meaning"], options))
    return [*parts, _table(["Entry", "Given", "Result"], [_example(one) for one in definition.examples])]


def _example(example: Example) -> list[str]:
    given = [f"`{example.given}`"] if example.given else []
    if example.record != "{}":
        given.append(f"the record `{example.record}`")
    if example.fails:
        result = f"fails: {example.fails}"
    elif example.matches:
        result = f"text that matches `{example.matches}`"
    else:
        result = f"`{example.gives}`" if example.gives else "empty"
    return [f"`{example.entry}`", " and ".join(given), result]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    Path("docs/commands.md").write_text(render_commands(), "utf-8")
    Path("docs/transformations.md").write_text(render_transformations(), "utf-8")
