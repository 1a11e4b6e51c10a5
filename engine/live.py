"""Following a run: its observer, and the runs that a process which stays up hands out by ticket."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from waybill.config.errors import ConfigError, WaybillError
from waybill.config.findings import Finding
from waybill.engine.people import UNATTENDED
from waybill.engine.reports import RunReport
from waybill.planning.request import RunRequest

_KEPT_SECONDS = 600  # after its end, for a follower that is slow to ask

Carry = Callable[[str, RunRequest, "Observer"], Awaitable[RunReport]]


class Progress(NamedTuple):
    done: int
    found: int  # grows while the source is still being read
    final: bool
    total: int | None = None  # None until the source has been read to its end


class Observer:
    """Whoever follows a run: a progress bar, Prefect, or nobody."""

    flow_run_id: str | None = None

    def notice(self, text: str) -> None:
        """Something that the user should know at once."""

    def begun(self, request: RunRequest) -> None:
        """With its type decided."""

    async def progress(self, progress: Progress) -> None:
        """Called a few times a second, and once at the end."""

    async def stage(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        await work()


@dataclass
class RunView:
    """How a run stands just now."""

    ticket: str
    route: str
    type: str | None
    started_at: float
    stages: dict[str, str | None] = field(default_factory=dict)  # None: running; then "" or why it failed
    progress: Progress = field(default=Progress(0, 0, False))
    notices: list[str] = field(default_factory=list)
    ended_at: float | None = None
    report: RunReport | None = None
    error: str | None = None  # in place of a report
    wrong_configuration: list[Finding] | None = None
    advanced_at: float | None = None  # when its progress last changed
    cancelled_by: str | None = None


class LiveRun(Observer):
    def __init__(self, route_id: str, request: RunRequest, flow_run_id: str | None, carry: Carry) -> None:
        self.request, self.flow_run_id = request, flow_run_id
        self.view = RunView(secrets.token_hex(8), route_id, request.type, time.time())
        self.task = asyncio.create_task(self._carry_out(carry))
        self.task.add_done_callback(self._ended)

    def notice(self, text: str) -> None:
        self.view.notices.append(text)

    def begun(self, request: RunRequest) -> None:
        self.view.type = self.view.type or request.type

    async def progress(self, progress: Progress) -> None:
        if progress[:2] != self.view.progress[:2]:
            self.view.advanced_at = time.time()
        self.view.progress = progress._replace(final=False)

    async def stage(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        self.view.stages[name] = None
        try:
            await work()
        except Exception as error:
            self.view.stages[name] = str(error) or repr(error)
            raise
        self.view.stages[name] = ""

    async def result(self) -> RunView:
        """Waits for the end, without the run being cancelled if the caller is."""
        await asyncio.wait([self.task])
        return self.view

    async def _carry_out(self, carry: Carry) -> None:
        try:
            self.view.report = await carry(self.view.route, self.request, self)
        except ConfigError as error:
            self.view.error, self.view.wrong_configuration = error.summary, error.findings
        except WaybillError as error:
            self.view.error = str(error)
        except Exception as error:
            logging.getLogger("waybill").exception("A run of %s ended with a defect", self.view.route)
            self.view.error = f"an unexpected error: {error!r}"

    def _ended(self, task: asyncio.Task[None]) -> None:
        self.view.ended_at = time.time()
        if task.cancelled():
            self.view.error = "the run was stopped"


class LiveRuns:
    """Its methods belong to the event loop; `running` may be read from any thread."""

    def __init__(self, carry: Carry) -> None:
        self.when_ended: list[Callable[[LiveRun], None]] = []  # called in the loop; they must not block
        self._carry = carry
        self._runs: dict[str, LiveRun] = {}

    def start(self, route_id: str, request: RunRequest, flow_run_id: str | None = None) -> LiveRun:
        run = LiveRun(route_id, request, flow_run_id, self._carry)
        self._runs[run.view.ticket] = run
        run.task.add_done_callback(lambda _: self._ended(run))
        return run

    def find(self, ticket: str) -> LiveRun:
        if ticket not in self._runs:
            raise WaybillError("the service no longer knows this run; see `waybill status`")
        return self._runs[ticket]

    def running(self, route_id: str | None = None) -> list[RunView]:
        views = [run.view for run in list(self._runs.values())]
        return [view for view in views if view.ended_at is None and route_id in (None, view.route)]

    async def stop(self) -> None:
        tasks = [run.task for run in self._runs.values()]
        for task in tasks:
            task.cancel(UNATTENDED)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _ended(self, run: LiveRun) -> None:
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._runs.pop, run.view.ticket)
        for listener in self.when_ended:
            listener(run)
