"""The flow of one route, for where a process of its own follows the run: a worker's, or the user's."""

import asyncio
import inspect
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Literal

from prefect import Flow, flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.exceptions import Pause
from prefect.runtime import flow_run
from prefect.states import Suspended

from waybill.config.errors import ConfigError, RunAborted, WaybillError
from waybill.engine.event_loop import run_blocking
from waybill.engine.live import Observer, Progress, Recorder
from waybill.engine.people import person
from waybill.engine.reports import RunReport
from waybill.flows.client import request as api_request
from waybill.flows.controls import Stop, stop_asked
from waybill.flows.definitions import Definition, flow_name, refuse_foreign_flow
from waybill.flows.due import SWITCHED_OFF
from waybill.flows.parameters import parameters_of, request_from
from waybill.flows.rest import Api, Gone, Json, PrefectTrouble, set_state
from waybill.flows.results import Result, result_of
from waybill.flows.secret_blocks import read_secret_block
from waybill.flows.writer import UPDATE_SECONDS, FlowRunWriter
from waybill.operations.access import Access
from waybill.operations.runs import project_in_prefect, run_route
from waybill.operations.switching import may_start_by_itself
from waybill.planning.request import RunRequest
from waybill.state.deployments import name_in_prefect
from waybill.state.rows import RUN_STOPPED

RouteFlow = Flow[..., Any]


def route_flow(root: Path, route_id: str, title: str) -> RouteFlow:
    """It returns the run's report, and ends as Failed if the run needs attention."""

    def carry_out(parameters: Json) -> State[Any]:
        attempt = _Attempt(root, route_id, Observer())
        state = attempt.carry_out(partial(request_from, parameters, automatic=False))
        if attempt.interruption:
            raise attempt.interruption
        return state

    return _flow(
        carry_out, flow_name(title, name_in_prefect(root)), f"The Waybill route {route_id}.", route_id
    )


def run_as_flow(root: Path, route_id: str, title: str, request: RunRequest, observer: Observer) -> RunReport:
    """Like `run_route`, with the same result and errors, as a flow run on the server of PREFECT_API_URL."""
    with get_client(sync_client=True) as client:
        try:
            client.read_flows(limit=1)
        except Exception as error:
            raise RunAborted(
                f"the Prefect server of PREFECT_API_URL cannot be used ({type(error).__name__}); start it, "
                "check PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL to run without Prefect"
            ) from None
    attempt, name = _Attempt(root, route_id, observer), flow_name(title, name_in_prefect(root))
    command = _flow(
        lambda _: attempt.carry_out(lambda: request), name, f"The Waybill route {route_id}.", route_id
    )
    try:
        command(**parameters_of(request), return_state=True)
    except Exception:
        if (
            not attempt.view.ended_at
        ):  # otherwise the run is over, and its report says more than Prefect's error
            raise
    if attempt.view.report:
        return attempt.view.report
    raise attempt.interruption or attempt.failure or RunAborted("the flow run ended before its run began")


def deployed_flow(root: Path, route_id: str, definition: Definition | None = None) -> RouteFlow:
    """With a definition it has the route's name and form. A flow run that exists has those already."""

    def carry_out(parameters: Json) -> State[Any]:
        attempt, automatic = _Attempt(root, route_id, Observer()), _with_api(_is_automatic)
        attempt.flow = _with_api(_this_flow)
        state = attempt.carry_out(partial(request_from, parameters, automatic=automatic), automatic=automatic)
        if attempt.interruption:
            raise attempt.interruption
        if state.is_completed():
            return state
        # Any other state that a flow returns makes a worker's process log a traceback. This signal tells it
        # that the flow run has its state already.
        if attempt.keeps_state:
            raise Pause(state=Suspended())
        wish = {"type": state.type.value, "name": state.name, "message": state.message}
        _with_api(lambda api: set_state(api, attempt.flow_run_id or "", wish, force=True))
        raise Pause(state=state)

    if not definition:
        return _flow(carry_out, route_id, f"The Waybill route {route_id}.")
    name = flow_name(definition.title, name_in_prefect(root))
    return _flow(carry_out, name, definition.description, offers=definition.offers)


def form(offers: Sequence[str]) -> Json:
    return _flow(lambda _: None, "form", "", offers=offers).parameters.model_dump_for_openapi()


def _flow(
    carry_out: Callable[[Json], Any],
    name: str,
    description: str,
    named_as: str = "",
    offers: Sequence[str] = (),
) -> RouteFlow:
    def run(
        run: str | None = "auto",
        cleanup: bool = False,
        force: bool = False,
        maximum: int | None = None,
        keys: tuple[str, ...] = (),
        record: str = "",
        repair: bool = False,
        since: date | None = None,
        until: date | None = None,
    ) -> Any:
        """Run the route.

        Args:
            run: With auto it is what fits the other fields, and incremental where that is possible.
            cleanup: After a full run, report the records that have left the data filter.
            force: Send unchanged records too.
            maximum: Collect at most so many messages from a queue.
            keys: Send just the records with these keys.
            record: Send just this source record, given as JSON.
            repair: Reconcile, and repair what differs.
            since: Reconcile the records from this day on.
            until: Reconcile the records up to this day.
        """
        given = {"run": run, "cleanup": cleanup, "force": force, "maximum": maximum, "keys": keys}
        return carry_out(given | {"record": record, "repair": repair, "since": since, "until": until})

    def run_name() -> str:
        given = flow_run.parameters
        kind = "targeted" if given.get("keys") or given.get("record") else given.get("run")
        return f"{named_as} {'run' if kind in (None, 'auto') else kind}"

    if offers:
        _offer_only(run, offers)
    naming = run_name if named_as else None  # a deployment's flow run may have a name that a person typed
    return flow(name=name, flow_run_name=naming, description=description, persist_result=False, retries=0)(
        run
    )


def _offer_only(function: Callable[..., Any], offers: Sequence[str]) -> None:
    """Narrows the form in Prefect's UI to these parameters and run types."""
    signature = inspect.signature(function)
    fields = [field for field in signature.parameters.values() if field.name in offers]
    choice = Literal[("auto", *(offer for offer in offers if offer not in signature.parameters))]  # type: ignore[valid-type]
    fields.insert(0, signature.parameters["run"].replace(annotation=choice))
    fields = [field.replace(kind=field.KEYWORD_ONLY) for field in fields]
    function.__signature__ = signature.replace(parameters=fields)  # type: ignore[attr-defined]
    function.__annotations__ = {field.name: field.annotation for field in fields}


def _with_api(work: Callable[[Api], Coroutine[Any, Any, Any]]) -> Any:
    async def connected() -> Any:
        async with get_client() as client:
            return await work(partial(api_request, client))

    return run_blocking(connected())


def _this_flow_run() -> Json:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return context.flow_run.model_dump(mode="json", include={"id", "name", "run_count", "auto_scheduled"})


async def _this_flow(api: Api) -> Any:
    context = FlowRunContext.get()
    assert context and context.flow_run
    return await api("GET", f"/flows/{context.flow_run.flow_id}")


async def _is_automatic(api: Api) -> bool:
    this = _this_flow_run()
    if not this["auto_scheduled"] or this["run_count"] > 1:
        return False
    states = await api("GET", f"/flow_run_states/?flow_run_id={this['id']}")
    return all(one["name"] != "AwaitingRetry" for one in states)


class _Attempt(Recorder):
    """Follows a run in this process, and writes it to the flow run that this process is in."""

    def __init__(self, root: Path, route_id: str, also: Observer) -> None:
        super().__init__(route_id, RunRequest(), None)
        self.flow: Json | None = None  # of a deployment's run
        self.failure: WaybillError | None = None
        self.interruption: BaseException | None = None
        self._also, self._access = also, Access(root, self.notice, read_secret_block)
        self._stop: Stop | None = None
        self._api: Api | None = None

    @property
    def keeps_state(self) -> bool:
        return bool(self._stop and self._stop.keeps_state and not self.view.report)

    def carry_out(self, request: Callable[[], RunRequest], *, automatic: bool = False) -> State[Any]:
        this, view, service = _this_flow_run(), self.view, self._access.service()
        self.flow_run_id, view.started_at = this["id"], time.time()
        self._writer = FlowRunWriter(self._request, this, service and f"{service.url.rstrip('/')}/console")
        try:
            if self.flow:
                refuse_foreign_flow(self.flow, partial(self._access.call, project_in_prefect))
            if automatic and not self._access.call(may_start_by_itself, view.route):
                return State(**SWITCHED_OFF)
            view.report = run_route(self._access, view.route, request(), self)
        except WaybillError as error:
            self.failure, view.error = error, error.summary if isinstance(error, ConfigError) else str(error)
            view.wrong_configuration = error.findings if isinstance(error, ConfigError) else None
        except BaseException as error:  # Ctrl-C, a worker's signal, or a defect
            self.interruption, view.error = error, f"an unexpected error: {error!r}"
            if not isinstance(error, Exception):
                view.error, view.cancelled_by = RUN_STOPPED, view.cancelled_by or person()
        view.ended_at = time.time()
        result = self._conclude()
        return State(
            **result.state, data=view.report if result.state["type"] == "COMPLETED" else self.failure
        )

    def notice(self, text: str) -> None:
        super().notice(text)
        self._also.notice(text)

    async def progress(self, progress: Progress) -> None:
        await super().progress(progress)
        await self._also.progress(progress)

    async def around(self, run: Coroutine[Any, Any, RunReport]) -> RunReport:
        this = asyncio.current_task()
        assert this
        async with get_client() as client:
            self._api = partial(api_request, client)
            watching = asyncio.create_task(self._watch(this))
            try:
                return await run
            except asyncio.CancelledError:
                if not self._stop:
                    raise
                self.view.cancelled_by = self._stop.by
                raise RunAborted(RUN_STOPPED) from None
            finally:
                watching.cancel()

    async def _watch(self, run: asyncio.Task[Any]) -> None:
        while not self._stop:
            await asyncio.sleep(UPDATE_SECONDS)
            with suppress(PrefectTrouble):  # the records matter more than the picture of them
                try:
                    self._stop = stop_asked(await self._request("GET", f"/flow_runs/{self.flow_run_id}"))
                except Gone:
                    self._stop = stop_asked(None)
                if self._stop:
                    run.cancel(self._stop.by)
                else:
                    await self._writer.update([self.view])

    def _conclude(self) -> Result:
        try:
            result = result_of([self.view], self._access.call)
        except WaybillError:  # the service is gone
            result = Result([self.view], self.view.report.parts if self.view.report else [], [])

        async def write(api: Api) -> None:
            self._api = api
            await self._writer.conclude(result)

        try:
            _with_api(write)
        except PrefectTrouble as trouble:
            get_run_logger().warning("The summary could not be shown: %s", trouble)
        return result

    async def _request(self, method: str, path: str, body: Any = None, /) -> Any:
        assert self._api
        return await self._api(method, path, body)
