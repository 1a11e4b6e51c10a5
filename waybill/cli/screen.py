"""Prints text and tables. Text from other systems never reaches the terminal as control codes."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence

import click

# Control codes but the line feed, Unicode's own line breaks, and all that changes the direction of text.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f]")


class LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """A message's further lines are indented, so that no text can pose as an entry of its own."""
        return _CONTROL.sub(" ", super().format(record)).replace("\n", "\n  ")


def say(text: str = "", *, err: bool = False, colour: str | None = None) -> None:
    click.secho(_CONTROL.sub(" ", text), err=err, fg=colour)


def say_json(text: str) -> None:
    """Escaped, so a program still reads the very same values."""
    click.echo(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text("" if cell is None else _CONTROL.sub(" ", str(cell))) for cell in row))
    if sys.stdout.isatty():
        Console().print(grid)
    else:
        console = Console(width=10_000)
        with console.capture() as captured:
            console.print(grid)
        say("\n".join(line.rstrip() for line in captured.get().splitlines()))
