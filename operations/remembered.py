"""What the state remembers that helps to try a route: recorded keys, and the records of earlier jobs."""

from typing import Any

from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.planning.route_plan import primary_step
from waybill.state.history import JobSearch

_JOBS_FOR_EACH_RECORD = 20  # searched at most, as one record may have many


@operation("execution", "read")
def recorded_keys(engine: Engine, route_id: str, keys: list[str]) -> list[tuple[str, str]] | None:
    """Pairs of source and target key, of which one is among these. None if the route has recorded none."""
    if not engine.store.active_snapshot_id() or route_id not in engine.active.project.route_files:
        return None
    step, wanted = primary_step(engine.active.route(route_id), engine.active.project), set(keys)
    pairs = engine.store.route(route_id, create=False).recorded_keys(step)
    return [pair for pair in pairs if not wanted.isdisjoint(pair)] if pairs else None


@operation("execution", "read")
def stored_records(engine: Engine, route_id: str, keys: list[str], limit: int) -> list[Any]:
    """Each as its newest job had it, the newest first: those with these keys, or any."""
    engine.active.route(route_id)
    history, state = engine.store.history(route_id), engine.store.route(route_id, create=False)
    searches = [JobSearch(key) for key in keys] or [JobSearch(limit=limit * _JOBS_FOR_EACH_RECORD)]
    newest: dict[str, int] = {}
    for search in searches:
        for outcome in history.outcomes(search):
            if search.key in (None, outcome.record_key):
                newest.setdefault(outcome.record_key, outcome.job_id)
    ids = list(newest.values())[: len(keys) or limit]
    records = {job.id: job.record for some in state.job_batches(sorted(ids)) for job in state.jobs(some)}
    return [records[one] for one in ids if records.get(one) is not None]


@operation("execution", "read")
def time_zone(engine: Engine) -> str:
    return engine.active.project.settings.timezone
