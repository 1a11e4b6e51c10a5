"""Following a run: its observer, and the runs that a process which stays up hands out by ticket."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waybill.config.errors import ConfigError, WaybillError
from waybill.config.findings import Finding
from waybill.engine.people import UNATTENDED
from waybill.engine.reports import RunReport
from waybill.planning.request import RunRequest
from waybill.state.rows import JobStatus

_KEPT_SECONDS = 600  # after its end, for a follower that is slow to ask

Carry = Callable[[str, RunRequest, "Observer"], Awaitable[RunReport]]


class Progress(NamedTuple):
    done: int
    found: int  # grows while the source is still being read
    final: bool
    total: int | None = None  # None until the source has been read to its end


@dataclass
class Stage:
    name: str
    started_at: float
    ended_at: float | None = None
    failure: str | None = None
    cut_short: bool = False  # the run was halted before this stage had ended
    # Known at its end, unless it broke off. A record that has its outcome only passes the later stages.
    taken: int | None = None
    passed_on: int = 0
    outcomes: dict[JobStatus, int] = field(default_factory=dict)  # those that this stage decided


class RunId(NamedTuple):
    route: str
    id: int


class Observer:
    """Whoever follows a run: a progress bar, Prefect, or nobody."""

    flow_run_id: str | None = None
    counts_stages = False  # which takes a look at each record in each stage

    def notice(self, text: str) -> None:
        """Something that the user should know at once."""

    def begun(self, request: RunRequest) -> None:
        """With its type decided."""

    def stored(self, run: RunId) -> None:
        """The run has its number, or one that it has started, such as its cleanup."""

    async def progress(self, progress: Progress) -> None:
        """Called a few times a second, and once at the end."""

    def stage(self, stage: Stage) -> None:
        """Called when it starts and when it has ended, and perhaps in between."""

    async def around(self, run: Coroutine[Any, Any, RunReport]) -> RunReport:
        """For an observer that has work of its own in the run's event loop."""
        return await run


@dataclass
class RunView:
    """How a run stands just now."""

    ticket: str
    route: str
    type: str | None
    started_at: float
    stages: dict[str, Stage] = field(default_factory=dict)
    progress: Progress = field(default=Progress(0, 0, False))
    notices: list[str] = field(default_factory=list)
    runs: list[RunId] = field(default_factory=list)
    ended_at: float | None = None
    report: RunReport | None = None
    error: str | None = None  # in place of a report
    wrong_configuration: list[Finding] | None = None
    advanced_at: float | None = None  # when it began, or its progress last changed
    cancelled_by: str | None = None


class Recorder(Observer):
    """Keeps what it is told as a view."""

    counts_stages = True

    def __init__(self, route_id: str, request: RunRequest, flow_run_id: str | None) -> None:
        self.request, self.flow_run_id = request, flow_run_id
        self.view = RunView(secrets.token_hex(8), route_id, request.type, time.time())

    def notice(self, text: str) -> None:
        self.view.notices.append(text)

    def begun(self, request: RunRequest) -> None:
        self.view.type, self.view.advanced_at = self.view.type or request.type, time.time()

    def stored(self, run: RunId) -> None:
        self.view.runs.append(run)

    async def progress(self, progress: Progress) -> None:
        if progress[:2] != self.view.progress[:2]:
            self.view.advanced_at = time.time()
        self.view.progress = progress._replace(final=False)

    def stage(self, stage: Stage) -> None:
        same = self.view.stages.get(stage.name, stage).started_at == stage.started_at
        self.view.stages[stage.name if same else f"{stage.name} {stage.started_at}"] = stage


class LiveRun(Recorder):
    def __init__(self, route_id: str, request: RunRequest, flow_run_id: str | None, carry: Carry) -> None:
        super().__init__(route_id, request, flow_run_id)
        self.task = asyncio.create_task(self._carry_out(carry))
        self.task.add_done_callback(self._ended)

    def cancel(self, by: str) -> None:
        """Requests on the wire get their answers first, which a second call does not cut short."""
        if not (self.task.cancelling() or self.task.done()):
            self.view.cancelled_by = by
            self.task.cancel(by)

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
        self.when_started: list[Callable[[LiveRun], None]] = []  # called in the loop; they must not block
        self.when_ended: list[Callable[[LiveRun], None]] = []
        self.stopping = False
        self._carry = carry
        self._runs: dict[str, LiveRun] = {}

    def start(self, route_id: str, request: RunRequest, flow_run_id: str | None = None) -> LiveRun:
        run = LiveRun(route_id, request, flow_run_id, self._carry)
        self._runs[run.view.ticket] = run
        run.task.add_done_callback(lambda _: self._ended(run))
        for listener in self.when_started:
            listener(run)
        return run

    def find(self, ticket: str) -> LiveRun:
        if ticket not in self._runs:
            raise WaybillError("the service no longer knows this run; see `waybill status`")
        return self._runs[ticket]

    def running(self, route_id: str | None = None) -> list[RunView]:
        views = [run.view for run in list(self._runs.values())]
        return [view for view in views if view.ended_at is None and route_id in (None, view.route)]

    async def stop(self) -> None:
        self.stopping = True
        tasks = [run.task for run in self._runs.values()]
        for task in tasks:
            task.cancel(UNATTENDED)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _ended(self, run: LiveRun) -> None:
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._runs.pop, run.view.ticket)
        for listener in self.when_ended:
            listener(run)
