"""The flow of one route."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import Flow, flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.runtime import flow_run
from prefect.states import Failed

from waybill.config import json_codec
from waybill.config.errors import ConfigError, RunAborted
from waybill.flows.artifacts import publish_summary
from waybill.flows.observer import FlowObserver
from waybill.flows.secret_blocks import read_secret_block
from waybill.state.rows import RunType
from waybill.tasks.operating.reports import RunReport, composition, in_words
from waybill.tasks.running.observer import Observer
from waybill.tasks.running.request import MAX_KEYS, RunRequest
from waybill.tasks.running.runner import run_route

RouteFlow = Flow[..., Any]

_NOT_IN_NAMES = re.compile(r"[/%&<>]")  # Prefect refuses these


def route_flow(
    root: Path,
    route_id: str,
    name: str,
    observer: Observer | None = None,
    on_report: Callable[[RunReport], None] | None = None,
    base: RunRequest | None = None,
) -> RouteFlow:
    """It returns the run's report, and ends as Failed if the run needs attention.

    `base` carries what the flow's parameters cannot say, such as which cases are retried.
    """

    @flow(
        name=_NOT_IN_NAMES.sub("-", name),
        flow_run_name=lambda: f"{route_id} {flow_run.parameters.get('run') or 'run'}",
        description=f"The Waybill route {route_id}.",
        persist_result=False,
        retries=0,
    )
    def run(
        run: RunType | None = None,
        cleanup: bool = False,
        force: bool = False,
        maximum: int | None = None,
        keys: list[str] | None = None,
        record: str | None = None,
    ) -> Any:
        """Run the route.

        Args:
            run: Incremental where the route allows it, unless told. "cleanup" releases a suspended one.
            cleanup: After a full run, report the records that have left the data filter.
            force: Send unchanged records too.
            maximum: Collect at most so many messages from a queue.
            keys: Send just the records with these keys.
            record: Send just this source record, given as JSON.
        """
        run_type = "targeted" if keys or record else run
        request = base or RunRequest(
            run_type, cleanup, force, maximum, keys=tuple(keys or ()), record=_pasted(record)
        )
        report = run_route(root, route_id, request, FlowObserver(observer or Observer()), read_secret_block)
        if on_report:
            on_report(report)
        outcome = "; ".join(part.reason or composition(part.jobs) for part in report.parts)
        get_run_logger().info("%s", outcome)
        publish_summary(report)
        if report.needs_attention:
            return Failed(name=in_words(report.status).capitalize(), message=outcome)
        return report

    return run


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
        flow_of_route(
            request.type, request.cleanup, request.force, request.max, list(request.keys[:MAX_KEYS])
        )
    except Exception:
        if not reports:  # otherwise the run is over, and its report says more than Prefect's error
            raise
    return reports[0]


def _pasted(record: str | None) -> Any:
    """It travels as text, because Prefect would turn its decimals into floats."""
    try:
        return json_codec.decode(record) if record else None
    except ValueError as error:
        raise ConfigError(f"the record is not JSON: {error}") from None
