"""A person's decisions on cases. Retrying is a run; these only change what is remembered."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.delivery.apply import Decided, Kept, NotThere, Superseded, There
from waybill.delivery.decide import resolutions
from waybill.delivery.states import Resolution, Transmission
from waybill.engine.engine import Engine
from waybill.engine.people import person
from waybill.engine.reports import RunReport, run_report
from waybill.operations.access import operation
from waybill.operations.causes import group
from waybill.operations.key_check import check_decision
from waybill.planning.request import RunRequest
from waybill.state.changes import Changes, Commit
from waybill.state.route_state import RouteState
from waybill.state.rows import (
    CASE_STATUSES,
    WAITING_STATUSES,
    DecisionRow,
    Exchange,
    JobStatus,
    OutcomeRow,
    RequestRow,
)
from waybill.tasks.job import CHANGE, DELETE
from waybill.tasks.reconcile.pairs import top_field

MAX_CASES = 100_000  # in one call

Attempts = dict[str, str | None]  # by record: the one that a person saw


class Case(NamedTuple):
    outcome: OutcomeRow
    row: Transmission  # the one that it is about
    tried: RequestRow | None  # the write that the target did not take, without its body
    attempt: str  # changes with the record, with each write that may have arrived, and with each new conflict

    @property
    def resolutions(self) -> list[Resolution]:
        by_hand = self.tried is not None and self.tried.method in ("POST", "FIND")
        return resolutions(self.row, in_conflict=self.outcome.status == "conflict", refused=by_hand)


def cases_of(engine: Engine, route_id: str, outcomes: Sequence[OutcomeRow]) -> list[Case]:
    state = engine.store.route(route_id, create=False)
    rows: defaultdict[tuple[str, str | None], list[Transmission]] = defaultdict(list)
    for row in state.recall([one.record_key for one in outcomes])[0]:
        rows[row.record_key, row.step].append(row)
    requests: defaultdict[tuple[int, str | None], list[RequestRow]] = defaultdict(list)
    for request in state.requests_without_bodies([one.job_id for one in outcomes if one.step]):
        requests[request.job_id, request.step].append(request)
    versions = state.versions([one.job_id for one in outcomes])
    return [
        _case(one, rows[one.record_key, one.step], requests[one.job_id, one.step], versions.get(one.job_id))
        for one in outcomes
    ]


def _case(
    outcome: OutcomeRow, rows: list[Transmission], requests: list[RequestRow], version: int | None
) -> Case:
    """It is about the first element in doubt, or else the first that failed, or one that was decided."""
    rows.sort(key=lambda row: (row.attempted or 0, row.element))
    through = {row.element for row in rows if row.confirmed_job == outcome.job_id}
    tried = next((one for one in requests if one.element not in through), None)
    candidates = [row for row in rows if row.in_doubt or row.in_dispute] + [
        row for row in rows if (row.element == tried.element if tried else row.decided == "there")
    ]
    blank = Transmission(outcome.record_key, outcome.step or "", tried.element if tried else "")
    seen = [
        (row.attempted, row.conflicts, row.decided == "there")
        for row in rows
        if row.attempted or row.conflicts
    ]
    return Case(outcome, [*candidates, blank][0], tried, json_codec.fingerprint([version, seen])[:8])


@operation("execution", "read")
def retries(engine: Engine, route_id: str, keys: list[str], fresh: bool | None = None) -> list[RunRequest]:
    """The runs that take these cases up, or all. Deletes get one of their own, which checks them anew."""
    if fresh and engine.active.route(route_id).source.origin != "dataset":
        raise ConfigError(f'"{route_id}" is handed its records, so it has only the stored ones')
    return _retries(engine, route_id, _outcomes(engine, route_id, keys, CASE_STATUSES), fresh)


@operation("execution", "full")
async def dismiss(engine: Engine, route_id: str, keys: list[str], attempts: Attempts | None = None) -> int:
    """A scan leaves the record alone until it changes. One that is named may also be a blocked one."""
    statuses = (*CASE_STATUSES, *WAITING_STATUSES) if keys else CASE_STATUSES
    keys = keys or [case.record_key for case in _outcomes(engine, route_id, [], statuses)]
    async with _deciding(engine, route_id, keys) as (changes, _):
        outcomes = _outcomes(engine, route_id, keys, statuses) if keys else []
        for case in cases_of(engine, route_id, outcomes) if attempts else ():
            _check_attempt(case, attempts or {})
        for outcome in outcomes:
            changes.leave_unfinished(dismissed(outcome))
            changes.decisions.append(DecisionRow(outcome.record_key, time.time(), "dismiss", person()))
    return len(outcomes)


@operation("execution", "full")
async def resolve(
    engine: Engine,
    route_id: str,
    keys: list[str],
    resolution: Resolution,
    target_key: str | None = None,
    attempts: Attempts | None = None,
    anyway: bool = False,
    cause: str = "",
) -> list[RunRequest]:
    """All of them, or none; without keys, those of `cause`. Returns the runs with which the records go on."""
    keys, attempts = keys or _all_for(engine, route_id, resolution, cause), attempts or {}
    if target_key and len(keys) != 1:
        raise ConfigError("a key in the target belongs to one record; resolve them one by one")
    async with _deciding(engine, route_id, keys) as (changes, state):
        cases = cases_of(engine, route_id, _resolvable(engine, route_id, keys))
        reads_anew = engine.active.route(route_id).source.origin == "dataset"
        events = [_event(case, resolution, target_key, attempts, reads_anew) for case in cases]
        for case, event in zip(cases, events, strict=True):
            if target_key and case.row.record_key not in attempts:
                _refuse_repeated_key(engine, route_id, case, target_key)
            read = await check_decision(
                engine, route_id, case.row, case.outcome.job_id, case.tried, event, anyway
            )
            changes.apply(case.row, _with_response(state, changes, event, read) if read else event)
            fields = _fields_in_conflict(case.row) if isinstance(event, Kept) else None
            changes.decisions.append(
                DecisionRow(case.row.record_key, time.time(), resolution, person(), target_key, fields)
            )
            if case.row.confirmed_job and not case.row.update_in_doubt and not isinstance(event, Kept):
                # It becomes another record of the target, which has nothing of the other steps.
                for row in state.recall([case.row.record_key])[0]:
                    if row.step != case.row.step:
                        changes.apply(row, Superseded())
            if case.outcome.status not in CASE_STATUSES:  # open until its run is through
                reason = "an earlier decision was taken back"
                changes.leave_unfinished(
                    structs.replace(case.outcome, status="review", finished_at=time.time(), reason=reason)
                )
    return _retries(engine, route_id, [case.outcome for case in cases], None)


@operation("execution", "full")
async def discard_cleanup(engine: Engine, route_id: str) -> RunReport:
    """Ends the suspended cleanup, and the Deletes that are blocked. The next cleanup decides anew."""
    engine.active.route(route_id)
    state, history = engine.store.route(route_id, create=False), engine.store.history(route_id)
    suspension, keys = state.dropouts.suspension(), state.dropouts.blocked()
    if not (suspension or keys):
        raise ConfigError(f'"{route_id}" has no suspended cleanup')
    if any(run.type == "cleanup" for run in engine.live.running(route_id)):
        raise ConfigError("this cleanup has been released and is running; cancel that run to stop it")
    reported = state.dropouts.reported() if suspension else 0
    async with _deciding(engine, route_id, keys) as (changes, _):
        blocked = history.cases(len(keys), keys, WAITING_STATUSES)
        changes.outcomes += map(dismissed, blocked)
        changes.unfinished |= dict.fromkeys(one.record_key for one in blocked)
    declined = replace(
        history.run(suspension.run_id) if suspension else history.last_cleanup(),
        status="cleanup_declined",
        cancelled_by=person(),
    )
    if reported:
        declined = replace(
            declined, notes=[f"records that had been reported before the release was stopped: {reported:,}"]
        )
    state.dropouts.discard()
    state.save_run(declined)
    return run_report(route_id, declined)


@asynccontextmanager
async def _deciding(
    engine: Engine, route_id: str, keys: list[str]
) -> AsyncIterator[tuple[Changes, RouteState]]:
    """No run can take these records meanwhile, and the next that does reads the decision."""
    engine.active.route(route_id)
    async with engine.working_on(route_id) as locks:
        if busy := [key for key in keys if locks.in_flight(key)]:
            raise ConfigError(f"a run is working on {busy[0]} just now; decide once it is through")
        async with locks.holding(keys):
            yield (changes := Changes()), locks.work.state
            await locks.work.write(locks.work.state.commit, Commit(changes))
    engine.changed()


def _outcomes(
    engine: Engine, route_id: str, keys: Sequence[str], statuses: Sequence[JobStatus]
) -> list[OutcomeRow]:
    """Of these records, or of all; the oldest first."""
    engine.active.route(route_id)
    outcomes = engine.store.history(route_id).cases(MAX_CASES, keys, statuses)[::-1]
    if missing := set(keys) - {one.record_key for one in outcomes}:
        raise ConfigError(
            f'"{route_id}" has no open case for {", ".join(sorted(missing))}; see `waybill cases list`'
        )
    return outcomes


def _resolvable(engine: Engine, route_id: str, keys: list[str]) -> list[OutcomeRow]:
    """A dismissal, and a person's "it is there", can be taken back."""
    statuses: list[JobStatus] = [*CASE_STATUSES, "dismissed"]
    found = {one.record_key: one for one in engine.store.history(route_id).cases(MAX_CASES, keys, statuses)}
    for row in engine.store.route(route_id).recall([key for key in keys if key not in found])[0]:
        if row.decided == "there" and row.confirmed_job:
            key, moment = row.record_key, time.time()
            found[key] = OutcomeRow(row.confirmed_job, key, CHANGE, "skipped", moment, None, row.step, None)
    if missing := [key for key in keys if key not in found]:
        _outcomes(engine, route_id, missing, statuses)  # says so
    return list(found.values())


def _all_for(engine: Engine, route_id: str, resolution: Resolution, cause: str) -> list[str]:
    """Not there: never a draft, which is there though it may not look so, nor what was sent again already."""
    cases = cases_of(engine, route_id, _outcomes(engine, route_id, [], CASE_STATUSES))
    if cause:
        groups = group(route_id, engine.store.history(route_id).open_records(""))
        chosen = {one.record_key for found, members in groups if found.id == cause for one in members}
        cases = [one for one in cases if one.outcome.record_key in chosen]
    if resolution == "not_there":
        cases = [one for one in cases if "not_there" in one.resolutions and not one.row.decided]
    if not (keys := [one.outcome.record_key for one in cases if one.row.state != "awaiting_approval"]):
        raise ConfigError(f'"{route_id}" has no open case that this fits; name a draft by its key')
    return keys


def _event(
    case: Case, resolution: Resolution, target_key: str | None, attempts: Attempts, reads_anew: bool
) -> Decided:
    key, row, job_id = case.outcome.record_key, case.row, case.outcome.job_id
    _check_attempt(case, attempts)
    if resolution not in case.resolutions:
        raise ConfigError(
            {
                "there": f"nothing of {key} can be there; correct the cause and retry it, or dismiss it",
                "not_there": f"nothing is in doubt for {key}; retry it instead",
            }.get(resolution, f"{key} is not in conflict")
        )
    match resolution:
        case "not_there" if row.decided == "not_there" and key not in attempts:
            raise ConfigError(
                f"{key} was sent again after an earlier decision, and that outcome is unknown too. "
                f"Look in the target once more, and if it is still not there, add: --attempt {case.attempt}"
            )
        case "not_there":
            return NotThere()
        case "there":
            # After a restore nobody knows which version was created, so today's follows, if it is read.
            as_sent = row.lost is not None or not reads_anew
            return There(job_id, case.tried.hash if case.tried else row.hash, target_key, as_sent)
        case _:
            if not case.tried:
                raise ConfigError(f"the request of {key} is no longer kept; retry it, and then decide")
            return Kept(resolution, job_id, case.tried.id, case.tried.hash)


def _with_response(state: RouteState, changes: Changes, event: Decided, read: Exchange) -> Decided:
    assert isinstance(event, There) and read.answer
    number = state.id_outside_runs()
    changes.requests.append(structs.replace(read.request, id=number))
    changes.answers.append(structs.replace(read.answer, request_id=number))
    return structs.replace(event, response=number)


def _fields_in_conflict(row: Transmission) -> str | None:
    if row.conflicts is None:
        return None
    names = sorted(set(map(top_field, json_codec.decode(row.conflicts))))
    return json_codec.encode([(row.step, row.element, name) for name in names]).decode()


def _refuse_repeated_key(engine: Engine, route_id: str, case: Case, target_key: str) -> None:
    """The same command again would meet the case of the next step, which the person has not seen."""
    key = case.row.record_key
    was_given = any(one.target_key == target_key for one in engine.store.history(route_id).decisions(key))
    for row in engine.store.route(route_id).recall([key])[0] if was_given else ():
        if row.step != case.row.step and row.target_key == target_key:
            raise ConfigError(
                f'"{target_key}" is already recorded for the step {row.step}, and the case is now about the '
                f"step {case.row.step}. If that has the same key, resolve it in the console"
            )


def _check_attempt(case: Case, attempts: Mapping[str, str | None]) -> None:
    key = case.outcome.record_key
    if key in attempts and attempts[key] != case.attempt:
        raise ConfigError(f"{key} has been tried again since you saw its case; look at it once more")


def dismissed(outcome: OutcomeRow) -> OutcomeRow:
    reason = f"dismissed: {outcome.reason}"
    return structs.replace(outcome, status="dismissed", finished_at=time.time(), reason=reason)


def _retries(
    engine: Engine, route_id: str, cases: Sequence[OutcomeRow], fresh: bool | None
) -> list[RunRequest]:
    if not cases:
        raise ConfigError(f'"{route_id}" has no open cases')
    requests, others = [], [case for case in cases if case.event_type != DELETE]
    if others and engine.active.route(route_id).source.origin == "dataset" and fresh is not False:
        requests.append(RunRequest("targeted", retry=True, keys=tuple(case.record_key for case in others)))
    elif others:
        requests.append(RunRequest("targeted", retry=True, jobs=tuple(case.job_id for case in others)))
    if deletes := tuple(case.record_key for case in cases if case.event_type == DELETE):
        requests.append(RunRequest("cleanup", retry=True, keys=deletes))
    return requests
