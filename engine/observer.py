"""Whoever follows a run: a progress bar, Prefect, or nobody."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from waybill.planning.request import RunRequest


class Progress(NamedTuple):
    done: int
    found: int  # grows while the source is still being read
    final: bool


class Observer:
    flow_run_id: str | None = None

    def notice(self, text: str) -> None:
        """Something that the user should know at once."""

    def begun(self, request: RunRequest) -> None:
        """With its type decided."""

    async def progress(self, progress: Progress) -> None:
        """Called a few times a second, and once at the end."""

    async def stage(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        await work()
