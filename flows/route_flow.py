"""The flow of one route."""

import inspect
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

from prefect import Flow, flow, get_run_logger, task
from prefect.artifacts import acreate_progress_artifact, aupdate_progress_artifact, create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Cancelled

from waybill.config import json_codec
from waybill.config.errors import ConfigError, RunAborted
from waybill.engine.live import Observer, Progress
from waybill.engine.reports import RunReport
from waybill.flows.reporting import final_state, summary
from waybill.flows.secret_blocks import read_secret_block
from waybill.operations.access import Access
from waybill.operations.runs import run_route
from waybill.operations.switching import may_start_by_itself
from waybill.planning.request import MAX_KEYS, RunRequest
from waybill.state.rows import RunType

RouteFlow = Flow[..., Any]

_NOT_IN_NAMES = re.compile(r"[/%&<>]")  # Prefect refuses these
_ARTIFACT_SECONDS = 2


def route_flow(
    root: Path,
    route_id: str,
    name: str,
    observer: Observer | None = None,
    on_report: Callable[[RunReport], None] | None = None,
    base: RunRequest | None = None,
    offers: Sequence[str] | None = None,
) -> RouteFlow:
    """It returns the run's report, and ends as Failed if the run needs attention.

    `base` carries what the flow's parameters cannot say, such as which cases are retried.
    `offers` narrows the parameters.
    """

    def run(
        run: RunType | None = None,
        cleanup: bool = False,
        force: bool = False,
        maximum: int | None = None,
        keys: tuple[str, ...] = (),
        record: str = "",
    ) -> Any:
        """Run the route.

        Args:
            run: A full run reads every record, an incremental one the changes since the last run.
            cleanup: After a full run, report the records that have left the data filter.
            force: Send unchanged records too.
            maximum: Collect at most so many messages from a queue.
            keys: Send just the records with these keys.
            record: Send just this source record, given as JSON.
        """
        watcher, scheduled = _FlowObserver(observer or Observer()), _is_scheduled()
        access = Access(root, watcher.notice, read_secret_block)
        if scheduled and not access.call(may_start_by_itself, route_id):
            return Cancelled(name="Paused", message="The route's automation or its connection is off.")
        run_type = "targeted" if keys or record else run
        request = base or RunRequest(
            run_type, cleanup, force, maximum, keys=tuple(keys), record=_pasted(record), automatic=scheduled
        )
        report = run_route(access, route_id, request, watcher)
        if on_report:
            on_report(report)
        state = final_state(report, data=report)
        get_run_logger().info("%s", state.message)
        create_markdown_artifact(summary(report), description="Summary")
        return state

    if offers:
        _offer_only(run, offers)
    return flow(
        name=_NOT_IN_NAMES.sub("-", name),
        flow_run_name=lambda: _run_name(route_id),
        description=f"The Waybill route {route_id}.",
        persist_result=False,
        retries=0,
    )(run)


def run_as_flow(root: Path, route_id: str, name: str, request: RunRequest, observer: Observer) -> RunReport:
    """Like `run_route`, with the same result and errors, as a flow run on the server of PREFECT_API_URL."""
    with get_client(sync_client=True) as client:
        try:
            client.read_flows(limit=1)
        except Exception as error:
            raise RunAborted(
                f"the Prefect server of PREFECT_API_URL cannot be used ({type(error).__name__}); start it, "
                "check PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL to run without Prefect"
            ) from None
    reports: list[RunReport] = []
    try:
        flow_of_route = route_flow(root, route_id, name, observer, reports.append, request)
        flow_of_route(request.type, request.cleanup, request.force, request.max, request.keys[:MAX_KEYS])
    except Exception:
        if not reports:  # otherwise the run is over, and its report says more than Prefect's error
            raise
    return reports[0]


def _run_name(route_id: str) -> str:
    given = flow_run.parameters
    kind = "targeted" if given.get("keys") or given.get("record") else given.get("run")
    return f"{route_id} {kind or 'run'}"


def _is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


def _pasted(record: str) -> Any:
    """It travels as text, because Prefect would turn its decimals into floats."""
    try:
        return json_codec.decode(record) if record else None
    except ValueError as error:
        raise ConfigError(f"the record is not JSON: {error}") from None


def _offer_only(function: Callable[..., Any], offers: Sequence[str]) -> None:
    """Narrows the form in Prefect's UI to these parameters and run types. The first type is the default."""
    signature = inspect.signature(function)
    fields = [field for field in signature.parameters.values() if field.name in offers]
    if run_types := tuple(offer for offer in offers if offer not in signature.parameters):
        choice = Literal[run_types]  # type: ignore[valid-type]
        fields.insert(0, signature.parameters["run"].replace(annotation=choice, default=run_types[0]))
    fields = [field.replace(kind=field.KEYWORD_ONLY) for field in fields]
    function.__signature__ = signature.replace(parameters=fields)  # type: ignore[attr-defined]
    function.__annotations__ = {field.name: field.annotation for field in fields}


class _FlowObserver(Observer):
    """Shows a run in Prefect: a task for each stage, and a progress artifact."""

    def __init__(self, also: Observer) -> None:
        self.flow_run_id = flow_run.id
        self._also = also
        self._logger = get_run_logger()
        self._artifact: UUID | None = None
        self._shown_at = time.monotonic() - _ARTIFACT_SECONDS

    def notice(self, text: str) -> None:
        self._logger.warning("%s", text)
        self._also.notice(text)

    async def progress(self, progress: Progress) -> None:
        await self._also.progress(progress)
        if progress.final or time.monotonic() - self._shown_at >= _ARTIFACT_SECONDS:
            try:
                await self._show(progress)
            except Exception as error:  # the records matter more than the picture of them
                self._logger.warning("The progress could not be shown: %r", error)
            self._shown_at = time.monotonic()

    async def stage(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        # No parameters and no result: Prefect would walk through, hash or store whatever it is given.
        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)
        async def stage() -> None:
            await work()

        await stage()

    async def _show(self, progress: Progress) -> None:
        done, found, final, total = progress
        percent = 100.0 * done / total if total else 100.0 * final
        text = f"{done:,} jobs done, total not known yet" if found else "Determining data"
        text = f"{done:,} of {total or found:,} jobs" if total or final else text
        if self._artifact is None:
            self._artifact = await acreate_progress_artifact(percent, description=text)
        else:
            await aupdate_progress_artifact(self._artifact, percent, description=text)
        if final:
            self._artifact = None  # a cleanup that follows gets a bar of its own
