"""Enters from the state what an earlier process could not write to Prefect, and prunes old flow runs."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from waybill.config.errors import WaybillError
from waybill.engine.engine import Engine
from waybill.engine.live import RunId, RunView
from waybill.engine.reports import run_report, with_cleanup
from waybill.flows.controls import PREFECT
from waybill.flows.following import Followed
from waybill.flows.rest import Api, Gone, Json, among, as_moment, as_text, in_states, read_all, state
from waybill.planning.request import RunRequest
from waybill.state.rows import RUN_STOPPED, RunRow

SERVICE_GONE = "The service has ended. Its next start adds what came of this run."

_NEWEST_RUNS = 200  # of a route
_PRUNED_AT_ONCE = 50

Pair = tuple[RunView, RunRequest]


async def settle(engine: Engine, api: Api, followed: Followed, flow_run: Json) -> None:
    """Ends a flow run whose run is over, as that run has ended."""
    views = await asyncio.to_thread(_views_of, engine, followed.route, flow_run)
    if not views:
        began = as_moment(flow_run["start_time"] or flow_run["state"]["timestamp"])
        by = PREFECT if flow_run["state_type"] == "CANCELLING" else None
        views = [RunView(flow_run["id"], followed.route, None, began, error=RUN_STOPPED, cancelled_by=by)]
    for view in views:
        followed.add_view(view, RunRequest())
    unended = {"flow_runs": {"id": among([flow_run["id"]])}, "task_runs": in_states("RUNNING")}
    for task_run in await read_all(api, "/task_runs/filter", unended):
        crashed = {"state": state("CRASHED", "Its end was not seen."), "force": True}
        await api("POST", f"/task_runs/{task_run['id']}/set_state", crashed)
    await followed.conclude()


def runs_without_flow_run(engine: Engine, route_id: str, before: float) -> list[list[Pair]]:
    """For each flow run that is missing, its runs. Those of events share one."""
    rows = [row for row in _newest(engine, route_id) if not row.flow_run_id and row.started_at < before]
    pairs = _pairs(route_id, rows)
    burst = [pair for pair in pairs if pair[0].type in ("event", "dispatch")]
    return [[pair] for pair in pairs if pair[0].type not in ("event", "dispatch")] + [burst] * bool(burst)


async def prune(api: Api, flow_ids: list[str], before: float) -> bool:
    """Whether there may be more. Prefect deletes a flow run's logs with it, but not its artifacts."""
    old = in_states("COMPLETED", "FAILED", "CANCELLED", "CRASHED") | {
        "end_time": {"before_": as_text(before)}
    }
    query = {"flows": {"id": among(flow_ids)}, "flow_runs": old, "limit": _PRUNED_AT_ONCE}
    ids = [run["id"] for run in await api("POST", "/flow_runs/filter", query)] if flow_ids else []
    artifacts = (
        await read_all(api, "/artifacts/filter", {"artifacts": {"flow_run_id": among(ids)}}) if ids else []
    )
    for path in [*(f"/artifacts/{one['id']}" for one in artifacts), *(f"/flow_runs/{one}" for one in ids)]:
        with suppress(Gone):
            await api("DELETE", path)
    return len(ids) == _PRUNED_AT_ONCE


def _views_of(engine: Engine, route_id: str, flow_run: Json) -> list[RunView]:
    def rows_of(name: str) -> list[RunRow]:
        return [row for row in _newest(engine, name) if row.flow_run_id == flow_run["id"]]

    views = [view for view, _ in _pairs(route_id, rows_of(route_id))]
    views = views[-1:] if flow_run["run_count"] > 1 else views  # the others are of earlier tries
    if views and (report := views[-1].report):
        supplied = [
            run_report(name, row)
            for name in engine.active.route(route_id).supplied_routes
            for row in rows_of(name)
            if row.started_at >= views[0].started_at
        ]
        views[-1].report = replace(report, dispatched=supplied)
    return views


def _newest(engine: Engine, route_id: str) -> list[RunRow]:
    with suppress(WaybillError):  # a damaged route must not hold up the others
        return engine.store.history(route_id).runs(_NEWEST_RUNS)[::-1]
    return []


def _pairs(route_id: str, rows: list[RunRow]) -> list[Pair]:
    """A cleanup goes with the run that started it."""
    pairs: dict[int, Pair] = {}
    for row in rows:
        report = run_report(route_id, row)
        view, request = pairs.get(row.parent_id or 0, (None, None))
        if view and request and view.report and not view.report.cleanup and row.id == view.report.id + 1:
            view.report = with_cleanup(view.report, report)
            pairs[view.report.id] = view, replace(request, cleanup=request.type == "full")
        else:
            view = RunView(
                f"{route_id} {row.id} {row.started_at}", route_id, row.type, row.started_at, report=report
            )
            pairs[row.id] = view, RunRequest(row.type)
        view.runs.append(RunId(route_id, row.id))
        view.ended_at = row.finished_at
    return list(pairs.values())
