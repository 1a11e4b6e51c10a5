"""`rewind`: follows a system that was restored from a backup of its own."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion
from waybill.config.secrets import Secrets
from waybill.config.systems import system_of
from waybill.delivery.apply import Rewound
from waybill.delivery.states import Transmission
from waybill.engine.engine import Engine
from waybill.operations.access import Access
from waybill.operations.restore import in_utc, mark, pause
from waybill.planning.route_plan import primary_step
from waybill.state.changes import Changes, Commit
from waybill.state.rows import OutcomeRow, Unfinished
from waybill.state.store import Store
from waybill.tasks.job import DELETE

_CLOCK_SECONDS = 600  # by which the system's clock may differ from ours
_DAY = 86_400
_KEYS_AT_A_TIME = 5000


@dataclass(frozen=True)
class DroppedKey:
    key: str
    step: str
    target_key: str | None  # which may stand for another record from now on


@dataclass(frozen=True)
class RewoundRoute:
    route: str
    writes_there: bool  # otherwise it reads from there
    records: int  # that its next run looks up or sends again
    dropped_keys: list[DroppedKey]


@dataclass(frozen=True)
class RewindReport:
    to: datetime
    routes: list[RewoundRoute]  # paused and marked, in the order in which to run them


def rewind(access: Access, connection: str, to: datetime) -> RewindReport:
    """A time without a zone is the project's. An interrupted one can be repeated."""
    access.require_no_service("rewind")
    with access.held("waybill rewind") as engine:
        store, project = engine.store, engine.active.project
        to = to if to.tzinfo else to.replace(tzinfo=ZoneInfo(project.settings.timezone))
        moment, days = to.timestamp() - _CLOCK_SECONDS, project.settings.retention.payload_days
        if to.timestamp() > time.time():
            raise ConfigError(
                f"{in_utc(to.timestamp())} is in the future; give the time of the system's backup"
            )
        if moment < time.time() - min(days, project.settings.retention.history_days) * _DAY:
            raise ConfigError(
                "what was sent that long ago is no longer kept; start the routes afresh with "
                "`waybill activate --reset-state ROUTE`, and then run `waybill recover --outdated`"
            )
        routes = _routes_of(engine, connection, Secrets(access.root, access.more_secrets))
        for route_id in routes:
            pause(store, route_id, f'"{connection}" was set back to {in_utc(to.timestamp())}')
            mark(store.route(route_id), to.timestamp())
        store.events.forget_ids(time.time() + _DAY)  # the system may give its next events the same
        done = [
            _rewind(store, route_id, primary_step(engine.active.route(route_id), project), moment, *sides)
            for route_id, sides in routes.items()
        ]
    return RewindReport(to.astimezone(UTC), sorted(done, key=lambda one: not one.writes_there))


def _routes_of(engine: Engine, connection: str, secrets: Secrets) -> dict[str, tuple[bool, bool]]:
    """Those that reach its system under any name, each with whether it reads and whether it writes there."""
    connections = engine.active.project.settings.connections
    if connection not in connections:
        raise ConfigError(f'no connection "{connection}"; {suggestion(connection, connections)}')
    systems = {name: system_of(name, one, secrets) for name, one in connections.items()}
    names = {name for name in systems if systems[name] == systems[connection]}
    sides = {
        route_id: (route.source.connection in names, route.target in names)
        for route_id, route in engine.active.routes().items()
    }
    return {route_id: sides[route_id] for route_id in sides if any(sides[route_id])}


def _rewind(
    store: Store, route_id: str, main_step: str, moment: float, reads: bool, writes: bool
) -> RewoundRoute:
    """A target that was not set back has all its records, but the source may give their keys to new ones."""
    state, rewinding = store.route(route_id), store.rewinding(route_id)
    if reads:
        rewinding.free_message_ids(moment)
    written = {name: made for name, made in rewinding.written_since(moment).items() if made or writes}
    keys, dropped = sorted({key for key, _, _ in written}), []
    for start in range(0, len(keys), _KEYS_AT_A_TIME):
        changes, some = Changes(), keys[start : start + _KEYS_AT_A_TIME]
        rows, unfinished = state.recall(some)
        for row in rows:
            if (made := written.get((row.record_key, row.step, row.element))) is not None:
                changes.apply(row, Rewound(made))
                dropped += [DroppedKey(row.record_key, row.step, row.target_key)] * (
                    made and row.state != "absent"
                )
        lost = _lost(rows, written, main_step)
        # The source may no longer offer them, as with a message that it has been told we took.
        for key, job_id, event_type in (
            [*rewinding.last_jobs(some), *_reopened(unfinished, lost)] if writes else ()
        ):
            reason = "the target was set back to before it was sent"
            changes.leave_unfinished(
                OutcomeRow(job_id, key, event_type, "blocked", time.time(), None, None, reason)
            )
        state.commit(Commit(changes))
    return RewoundRoute(route_id, writes, len(keys), dropped)


def _lost(
    rows: list[Transmission], written: dict[tuple[str, str, str], bool], main_step: str
) -> dict[str, int]:
    """By record that had been booked: the job that has made what is gone, the main step's if that is."""
    booked = {row.record_key for row in rows if row.step == main_step and row.confirmed_job}
    return {
        row.record_key: row.confirmed_job
        for row in sorted(rows, key=lambda row: (row.step == main_step, row.confirmed_job or 0))
        if row.record_key in booked
        and row.confirmed_job
        and written.get((row.record_key, row.step, row.element))
    }


def _reopened(unfinished: list[Unfinished], lost: dict[str, int]) -> list[tuple[str, int, str]]:
    """A case about a later change must not keep the record itself away. A dismissed change stays out."""
    return [
        (row.record_key, lost[row.record_key] if row.status == "dismissed" else row.job_id, row.event_type)
        for row in unfinished
        if row.record_key in lost and row.event_type != DELETE
    ]
