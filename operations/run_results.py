"""What came of runs, as the state has it: also of one that was cut short, and so gave no report."""

from contextlib import suppress
from dataclasses import dataclass

from waybill.config.errors import WaybillError
from waybill.engine.engine import Engine
from waybill.engine.live import RunId
from waybill.engine.reports import RunReport, run_report
from waybill.operations.access import operation
from waybill.operations.causes import Cause, group
from waybill.state.history import JobSearch, OpenRecord
from waybill.state.rows import CASE_STATUSES

_MOST_JOBS = 100_000
_EXAMPLES = 3


@dataclass(frozen=True)
class RunCause:
    cause: Cause
    examples: dict[str, str]  # the labels of its first records, by key


@operation("execution", "read")
def stored_reports(engine: Engine, runs: list[RunId]) -> list[RunReport]:
    """Without those that can no longer be read."""
    reports = []
    for route_id, run_id in runs:
        with suppress(WaybillError, IndexError):
            reports.append(run_report(route_id, engine.store.history(route_id).run(run_id)))
    return reports


@operation("execution", "read")
def run_causes(engine: Engine, runs: list[RunId]) -> list[RunCause]:
    """Why records of these runs did not get through, the largest cause first."""
    found: list[RunCause] = []
    for route_id in dict.fromkeys(run.route for run in runs):
        with suppress(WaybillError):
            found += _causes(engine, route_id, [run.id for run in runs if run.route == route_id])
    return sorted(found, key=lambda one: -one.cause.count)


def _causes(engine: Engine, route_id: str, run_ids: list[int]) -> list[RunCause]:
    history, labels = engine.store.history(route_id), engine.store.route(route_id, create=False).labels
    searches = [JobSearch(None, run_id, (*CASE_STATUSES, "blocked"), _MOST_JOBS) for run_id in run_ids]
    records = {
        row.record_key: OpenRecord(row.record_key, row.status, row.step, row.reason, row.finished_at)
        for search in searches
        for row in reversed(history.outcomes(search))
    }
    groups = [
        (cause, [one.record_key for one in members[:_EXAMPLES]])
        for cause, members in group(route_id, records.values())
    ]
    names = labels.of([key for _, keys in groups for key in keys]) if groups else {}
    return [RunCause(cause, {key: names.get(key, key) for key in keys}) for cause, keys in groups]
