"""Commands for writing mappings."""

import click

COMMANDS: list[click.Command] = []
