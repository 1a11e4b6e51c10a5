"""Renders docs/commands.md from the commands' own help."""

from collections.abc import Iterator

import click

from waybill.cli import cli

_INTRODUCTION = """\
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


def render_commands() -> str:
    return "\n".join([_INTRODUCTION, *_sections(cli, click.Context(cli, info_name="waybill"))])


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
