"""Follows a run on standard error, with a bar where that is a terminal."""

import sys
from typing import TYPE_CHECKING

from waybill.cli.screen import say
from waybill.engine.observer import Observer, Progress

if TYPE_CHECKING:
    import rich.progress


class TerminalObserver(Observer):
    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None

    def notice(self, text: str) -> None:
        say(text, err=True, colour="yellow")

    async def progress(self, progress: Progress) -> None:
        if progress.final:
            self.close()
        elif sys.stderr.isatty():
            bar = self._bar = self._bar or _new_bar()
            text = f"{progress.done:,} of {progress.found:,} jobs" if progress.found else "Determining data"
            bar.update(
                bar.task_ids[0], completed=progress.done, total=progress.found or None, description=text
            )
            bar.refresh()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _new_bar() -> "rich.progress.Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), "{task.description}", TimeElapsedColumn())
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
