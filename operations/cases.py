"""A person's decisions on open cases. Retrying is a run; these only change what is remembered."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from msgspec import structs

from waybill.config.errors import ConfigError
from waybill.config.route import Route
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.planning.request import RunRequest
from waybill.state.commits import Commit
from waybill.state.route_state import RouteState
from waybill.state.rows import Changes, OutcomeRow, Transmission
from waybill.tasks.job import DELETE

Resolution = Literal["there", "not_there", "ours", "theirs"]

MAX_CASES = 100_000  # in one call


def _open_cases(engine: Engine, route_id: str, keys: Sequence[str]) -> list[OutcomeRow]:
    """Those of these records, or all; the oldest first."""
    engine.active.route(route_id)
    cases = engine.store.history(route_id).cases(MAX_CASES, keys)[::-1]
    if missing := set(keys) - {case.record_key for case in cases}:
        raise ConfigError(
            f'"{route_id}" has no open case for {", ".join(sorted(missing))}; see `waybill cases list`'
        )
    return cases


@operation("execution", "read")
def retries(engine: Engine, route_id: str, keys: list[str], fresh: bool | None = None) -> list[RunRequest]:
    """The runs that take these cases up, or all. Deletes get one of their own, which checks them anew."""
    fetches = engine.active.route(route_id).source.origin == "dataset"
    if fresh and not fetches:
        raise ConfigError(f'"{route_id}" is handed its records, so it has only the stored ones')
    cases = _open_cases(engine, route_id, keys)
    if not cases:
        raise ConfigError(f'"{route_id}" has no open cases')
    requests = []
    if (others := [case for case in cases if case.event_type != DELETE]) and fetches and fresh is not False:
        requests.append(RunRequest("targeted", retry=True, keys=tuple(case.record_key for case in others)))
    elif others:
        requests.append(RunRequest("targeted", retry=True, jobs=tuple(case.job_id for case in others)))
    if deletes := tuple(case.record_key for case in cases if case.event_type == DELETE):
        requests.append(RunRequest("cleanup", retry=True, keys=deletes))
    return requests


@operation("execution", "full")
def dismiss(engine: Engine, route_id: str, keys: list[str]) -> int:
    """A scan leaves the record alone until it changes in the source."""
    cases, now = _open_cases(engine, route_id, keys), time.time()
    outcomes = [
        structs.replace(case, status="dismissed", finished_at=now, reason=f"dismissed: {case.reason}")
        for case in cases
    ]
    engine.store.route(route_id).commit(Commit(Changes(outcomes=outcomes)))
    return len(cases)


@operation("execution", "full")
def resolve(
    engine: Engine, route_id: str, keys: list[str], resolution: Resolution, target_key: str | None = None
) -> list[RunRequest]:
    """All of them, or none. Returns the runs with which the records go on."""
    if resolution == "not_there" and not keys:
        keys = _with_unknown_outcome(engine, route_id)
    requests = retries(engine, route_id, keys)
    cases, state = _open_cases(engine, route_id, keys), engine.store.route(route_id)
    if target_key and len(cases) != 1:
        raise ConfigError("a key in the target belongs to one record; resolve them one by one")
    for case in cases if resolution in ("ours", "theirs") else ():
        if case.status != "conflict":
            raise ConfigError(f"{case.record_key} is not in conflict")
    if resolution != "ours":  # that is a retry which overwrites
        route = engine.active.route(route_id)
        resolved = [_resolved(route, state, case, resolution, target_key) for case in cases]
        state.commit(Commit(Changes(transmissions=resolved)))
    return [replace(request, overwrite=resolution == "ours") for request in requests]


def _with_unknown_outcome(engine: Engine, route_id: str) -> list[str]:
    """Not a draft, which is there though it may not look so, and must be named to be sent again."""
    steps = {case.record_key: case.step for case in _open_cases(engine, route_id, [])}
    known = engine.store.route(route_id, create=False).recall(list(steps)).transmissions
    drafted = {row.record_key for row in known if row.state == "drafted"}
    unknown = {
        row.record_key for row in known if row.state == "unknown" and row.step == steps[row.record_key]
    }
    if not (keys := sorted(unknown - drafted)):
        raise ConfigError(f'"{route_id}" has no case with an unknown outcome; name a draft by its key')
    return keys


def _resolved(
    route: Route, state: RouteState, case: OutcomeRow, resolution: Resolution, target_key: str | None
) -> Transmission:
    known = [row for row in state.recall([case.record_key]).transmissions if row.step == case.step]
    doubtful = next((row for row in known if row.in_doubt), None)
    if resolution == "not_there":
        if doubtful is None:
            raise ConfigError(f"nothing is in doubt for {case.record_key}; retry it instead")
        return structs.replace(doubtful, state="unsure", hash=None)
    row = (
        structs.replace(doubtful, confirmed=doubtful.attempted)
        if doubtful
        else _last_tried(state, case, known)
    )
    if resolution == "theirs":  # our version counts as sent, so only what we change from now on goes out
        return structs.replace(row, state="sent", confirmed_job=case.job_id, confirmed=row.attempted)
    if target_key and doubtful and (holder := state.other_holder(row, target_key)):
        raise ConfigError(f'"{target_key}" is already recorded for "{holder}"; check the key')
    return structs.replace(
        row,
        state="sent" if doubtful and not _may_have_moved_on(route, doubtful) else "unsure",
        target_key=target_key or row.target_key,
        confirmed_job=case.job_id,
    )


def _may_have_moved_on(route: Route, doubtful: Transmission) -> bool:
    """After a restore nobody knows which version was created, so today's follows if that can do no harm."""
    posts = any(
        step.id == doubtful.step and step.update and step.update.method == "POST" for step in route.steps
    )
    return doubtful.lost_by_restore and route.source.origin == "dataset" and not posts


def _last_tried(state: RouteState, case: OutcomeRow, known: Sequence[Transmission]) -> Transmission:
    tried = [
        request
        for request, answer in state.exchanges_of(case.job_id)
        if request.step == case.step
        and request.hash
        and (request.method == "FIND" or not answer or (answer.status or 999) >= 300)
    ]
    if not tried:
        if unkeyed := next((row for row in known if row.confirmed_job and not row.target_key), None):
            return unkeyed
        raise ConfigError(
            f"nothing was sent for {case.record_key}; correct the cause and retry it, or dismiss it"
        )
    request = tried[-1]
    before = next((row for row in known if row.element == request.element), None)
    before = before or Transmission(case.record_key, request.step, request.element, "unsure", None, None)
    return structs.replace(before, hash=request.hash, attempted=request.id)
