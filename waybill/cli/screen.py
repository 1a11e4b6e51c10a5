"""Prints text and tables. Text from other systems never reaches the terminal as control codes."""

import re
import sys
from collections.abc import Iterable, Sequence

import click

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", *, err: bool = False, colour: str | None = None) -> None:
    click.secho(_CONTROL.sub(" ", text), err=err, fg=colour)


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
