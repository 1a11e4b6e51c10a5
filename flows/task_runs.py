"""A stage as a task run. Prefect records one from events, which carry their own times."""

from uuid import UUID, uuid5

from waybill.engine.live import Stage
from waybill.engine.reports import composition
from waybill.flows.rest import Json, as_text, state
from waybill.flows.results import TICK
from waybill.state.rows import CASE_STATUSES


def stage_state(stage: Stage) -> Json:
    if stage.ended_at is None:
        return state("RUNNING")
    counts = _counts(stage)
    if stage.failure:
        return state("FAILED", "; ".join(filter(None, [stage.failure, counts])))
    if stage.cut_short:
        return state("CANCELLED", counts, "Stopped")
    if troubled := sum(stage.outcomes.get(status, 0) for status in CASE_STATUSES):
        return state("FAILED", counts, "Failed" if troubled == stage.taken else "Partially succeeded")
    if stage.outcomes.get("blocked"):
        return state("CANCELLED", counts, "Blocked")
    return state("COMPLETED", counts)


def task_run_event(flow_run: Json, ticket: str, key: str, stage: Stage) -> Json:
    """The same for the same state of the stage, so it can be sent again."""
    task_run_id, shown = uuid5(UUID(flow_run["id"]), f"{ticket} {key}"), stage_state(stage)
    moment = max(stage.ended_at, stage.started_at + TICK) if stage.ended_at else stage.started_at
    name = stage.name if flow_run["run_count"] < 2 else f"{stage.name} (try {flow_run['run_count']})"
    task_run = {
        "name": name,
        "task_key": stage.name,
        "dynamic_key": str(task_run_id),
        "run_count": 1,
        "flow_run_run_count": flow_run["run_count"],
        "expected_start_time": as_text(stage.started_at),
        "start_time": as_text(stage.started_at),
    }
    if stage.ended_at:
        task_run |= {"end_time": as_text(moment), "total_run_time": moment - stage.started_at}
    return {
        "id": str(uuid5(task_run_id, f"{shown} {moment}")),
        "occurred": as_text(moment),
        "event": f"prefect.task-run.{shown['name']}",
        "resource": {
            "prefect.resource.id": f"prefect.task-run.{task_run_id}",
            "prefect.resource.name": name,
            "prefect.state-message": shown["message"] or "",
            "prefect.state-name": shown["name"],
            "prefect.state-timestamp": as_text(moment),
            "prefect.state-type": shown["type"],
            "prefect.orchestration": "client",
        },
        "related": [
            {
                "prefect.resource.id": f"prefect.flow-run.{flow_run['id']}",
                "prefect.resource.role": "flow-run",
                "prefect.resource.name": flow_run["name"],
            }
        ],
        "payload": {"validated_state": shown | {"state_details": {}}, "task_run": task_run},
    }


def _counts(stage: Stage) -> str | None:
    if stage.taken is None:
        return None
    decided = sum(stage.outcomes.values())
    if not stage.taken:  # it brings the records itself, or none was left for it
        return _records(stage.passed_on + decided)
    if stage.passed_on == stage.taken:
        return f"{_records(stage.taken)} passed on"
    if decided == stage.taken:
        return composition(stage.outcomes)
    parts = [f"{stage.passed_on:,} passed on", composition(stage.outcomes) if decided else ""]
    if (left_out := stage.taken - stage.passed_on - decided) > 0:
        parts.append(f"{left_out:,} left out")
    return f"{_records(stage.taken)}: {', '.join(filter(None, parts))}"


def _records(count: int) -> str:
    return f"{count:,} record{'s' * (count != 1)}" if count else "no records"
