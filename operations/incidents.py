"""What needs a person just now. `status --check`, the metrics and the alerts all ask here."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

from waybill.config.errors import WaybillError, each_alone
from waybill.config.triggers import Start
from waybill.engine.engine import Engine
from waybill.engine.reports import duration, run_report, suspension_notice
from waybill.operations.delays import OVERDUE_SECONDS, first_execution_after, incoming_events
from waybill.planning.schedules import request_of, schedules_of
from waybill.state.history import Failing
from waybill.state.incidents import IncidentName
from waybill.state.rows import RUN_STOPPED, RunType

RouteKind = Literal[
    "open_cases",
    "runs_failing",
    "run_overdue",
    "run_stalled",
    "no_success",
    "events_stalled",
    "backlog_overdue",
    "cleanup_suspended",
    "drift",
    "reconcile_failed",
    "paused_automatically",
    "route_damaged",
]
ConnectionKind = Literal["connection_blocked", "system_away", "events_cut_off"]
ProjectKind = Literal[
    "project_copied", "state_unwritable", "events_damaged", "backup_failed", "alerts_failing"
]
IncidentKind = Literal[RouteKind, ConnectionKind, ProjectKind]
INCIDENT_KINDS: tuple[IncidentKind, ...] = get_args(IncidentKind)

_LATE_SECONDS = 900
_STALLED_SECONDS = 3600
_SCHEDULED = ("full", "incremental", "queue", "reconcile")
_DONE_BY: dict[RunType, tuple[RunType, ...]] = {
    "full": ("full",),
    "incremental": ("incremental", "full"),
    "queue": ("queue",),
    "cleanup": ("cleanup",),
}


@dataclass(frozen=True)
class Incident:
    kind: IncidentKind
    subject: str  # a route or a connection; empty for the whole project
    message: str
    since: float | None = None  # where that is known
    renewed_at: float | None = None  # when it last grew by something that is worth another alert
    only_of_type: RunType | None = None  # where runs of this type keep failing, and others get through

    @property
    def name(self) -> IncidentName:
        return self.kind, self.subject


@dataclass(frozen=True)
class Survey:
    incidents: list[Incident]
    # Not over, but due to a connection that is held or away, long untried, or a case whose retry is blocked.
    set_aside: list[Incident]


def scope_of(kind: str) -> Literal["route", "connection", "project"]:
    if kind in get_args(RouteKind):
        return "route"
    return "connection" if kind in get_args(ConnectionKind) else "project"


def incidents(engine: Engine, route_id: str | None = None) -> list[Incident]:
    """With a route, its own, its connections' and the project's."""
    return look_for_incidents(engine, route_id).incidents


def look_for_incidents(engine: Engine, route_id: str | None = None) -> Survey:
    project, found = engine.active.project, Survey([], [])
    connections = engine.active.route(route_id).connections if route_id else project.settings.connections
    for one in [*_of_state(engine), *_of_events(engine), *_of_connections(engine), *_of_duties(engine)]:
        if scope_of(one.kind) == "project" or one.subject in connections:
            found.incidents.append(one)
    holds, away = engine.store.switches.holds().keys(), engine.store.outages.by_connection().keys()
    for name, outage in engine.store.outages.unended().items():
        if name in connections:
            message = f'"{name}" takes no writes, and Waybill goes on trying single records: {outage.reason}'
            listed = found.incidents if name in away - holds else found.set_aside
            listed.append(Incident("system_away", name, message, outage.since))

    def look_at(name: str) -> None:
        # Damage deep in a file shows only when it is read, so a restart must not pass for its end.
        was_damaged = engine.store.alerts.is_alerted(("route_damaged", name))
        engine.store.history(name).require_undamaged(read_through=was_damaged)
        waits = not (holds | away).isdisjoint(engine.active.route(name).connections)
        with engine.store.undisturbed(name):
            (found.set_aside if waits else found.incidents).extend(_of_runs(engine, name))
            found.incidents.extend([*_of_route(engine, name), *_of_reconciles(engine, name)])
            if engine.store.alerted_cases(name).any_waiting():
                found.set_aside.append(Incident("open_cases", name, ""))

    _, unread = each_alone([route_id] if route_id else project.route_files, look_at)
    return replace(found, incidents=[*map(damaged_route, unread, unread.values()), *found.incidents])


def damaged_route(route_id: str, reason: str) -> Incident:
    return Incident("route_damaged", route_id, f'"{route_id}" cannot be read: {reason}')


def _of_state(engine: Engine) -> Iterator[Incident]:
    if reason := engine.store.copied:
        yield Incident("project_copied", "", f"Nothing runs here: {reason}")
    for file in engine.store.unwritable()[:1]:
        message = f"The state cannot be written, so work waits. Is the disk full? {file.write_failure}"
        yield Incident("state_unwritable", "", message)


def _of_events(engine: Engine) -> Iterator[Incident]:
    try:
        problems = engine.store.events.feed_problems()
        if file := engine.store.events.opened:
            file.require_undamaged()
    except WaybillError as error:
        yield Incident("events_damaged", "", f"Events can be neither taken nor delivered: {error}")
        return
    for name, problem in {problem.connection: problem for problem in problems}.items():
        message = f'Events from "{name}" do not arrive. See `waybill events list`.'
        yield Incident("events_cut_off", name, message, problem.since)


def _of_connections(engine: Engine) -> Iterator[Incident]:
    for name, hold in engine.store.switches.holds().items():
        if hold.kind == "blocked":
            message = f'The connection "{name}" is blocked, because {hold.reason}.'
            yield Incident("connection_blocked", name, message, hold.since)


def _of_duties(engine: Engine) -> Iterator[Incident]:
    if engine.active.project.settings.backups.every_hours:
        for last in engine.store.scheduled_backups.all()[:1]:
            if last.failure:
                yield Incident("backup_failed", "", f"The scheduled backup failed: {last.failure}")
    if problems := engine.store.alerts.problems():  # as one, or each recipient would hear of every other
        ways = "; nor through ".join(f"{channel}: {one.reason}" for channel, one in problems.items())
        message = f"Alerts cannot be sent through {ways}. Try `waybill alerts test`."
        yield Incident("alerts_failing", "", message, min(one.since for one in problems.values()))


def _of_runs(engine: Engine, route_id: str) -> Iterator[Incident]:
    look = f"See `waybill status {route_id}`."
    if found := _failing(engine, route_id):
        only_of_type, failing = found
        which = f"{failing.runs:,} {failing.last.type} runs" if only_of_type else "run"
        reason = run_report(route_id, failing.last).reason
        message = f'The last {which} of "{route_id}" failed: {reason}. {look}'
        yield Incident("runs_failing", route_id, message, failing.since, only_of_type=only_of_type)

    if (late := time.time() - (_missed_start(engine, route_id) or time.time())) > _LATE_SECONDS:
        message = (
            f'A scheduled run of "{route_id}" has been due for {duration(late)}. '
            "Schedules need `waybill serve`, with Prefect."
        )
        yield Incident("run_overdue", route_id, message)

    begun = [run.advanced_at for run in engine.live.running(route_id) if run.advanced_at]
    idle = time.time() - min(begun, default=time.time())
    if idle > _STALLED_SECONDS:
        message = f'A run of "{route_id}" has not advanced for {duration(idle)}. {look}'
        yield Incident("run_stalled", route_id, message)

    if (events := incoming_events(engine, route_id)) and events.reason == "processing_stalled":
        waiting = f"{events.count:,} wait, the oldest for {duration(events.oldest_seconds)}"
        yield Incident(
            "events_stalled", route_id, f'Events for "{route_id}" are not delivered: {waiting}. {look}'
        )


def _failing(engine: Engine, route_id: str) -> tuple[RunType | None, Failing] | None:
    """Events and incremental runs that get through do not make up for a nightly full run that never does."""
    history, route = engine.store.history(route_id), engine.active.route(route_id)
    if failing := history.failing():
        return None, failing
    source = engine.active.project.settings.connections[route.source.connection]
    requests = [request_of(one).checked(route, source) for one in route.triggers if isinstance(one, Start)]
    started = {one.type for one in requests} | {"cleanup" for one in requests if one.cleanup}
    for kind, enough in _DONE_BY.items():
        if kind in started and (failing := history.failing(enough)) and failing.runs > 1:
            return kind, failing
    return None


def _of_route(engine: Engine, route_id: str) -> Iterator[Incident]:
    store, now, look = engine.store, time.time(), f"See `waybill status {route_id}`."
    if not store.copied and (reason := store.switches.pause_reasons().get(route_id)):
        yield Incident("paused_automatically", route_id, f'"{route_id}" was paused automatically: {reason}')

    waiting, events = store.history(route_id).waiting(), incoming_events(engine, route_id)
    if count := waiting.open_cases:
        cases = f"{count:,} open case{'s' * (count > 1)}"
        yield Incident(
            "open_cases", route_id, f'"{route_id}" has {cases}. See `waybill cases list {route_id}`.'
        )

    if suspension := store.route(route_id, create=False).dropouts.suspension():
        message = f'The cleanup of "{route_id}" is suspended: {suspension_notice(suspension)}. {look}'
        yield Incident("cleanup_suspended", route_id, message)

    waited = max(now - (waiting.backlog_since or now), events.oldest_seconds if events else 0)
    if waited >= OVERDUE_SECONDS:
        count = waiting.backlog + (events.count if events else 0)
        message = (
            f'"{route_id}" has a backlog of {count:,}, the oldest waiting for {duration(waited)}. {look}'
        )
        yield Incident("backlog_overdue", route_id, message)

    hours = engine.active.project.settings.alerts.no_success_hours
    if hours and (in_vain := now - (_success_due_since(engine, route_id) or now)) > hours * 3600:
        message = f'"{route_id}" has had no successful run for {duration(in_vain)}. {look}'
        yield Incident("no_success", route_id, message)


def _of_reconciles(engine: Engine, route_id: str) -> Iterator[Incident]:
    results = engine.store.route(route_id, create=False).reconciliations
    if not (last := results.last()):
        return
    ended_at = last.finished_at.timestamp()
    if last.status in ("failed", "configuration_not_runnable") and last.reason != RUN_STOPPED:
        yield Incident("reconcile_failed", route_id, f'"{route_id}" was not proven: {last.reason}.', ended_at)
    if count := results.standing():
        findings = f"{count:,} open finding{'s' * (count > 1)}"
        message = (
            f'The target of "{route_id}" is not right: {findings}. See `waybill reconcile {route_id} --last`.'
        )
        yield Incident("drift", route_id, message, renewed_at=ended_at if last.new else None)


def _missed_start(engine: Engine, route_id: str) -> float | None:
    """The first scheduled start that no run has answered. An activation may have changed the schedule."""
    active, automated_at = engine.active, engine.store.switches.automated_since().get(route_id)
    if automated_at is None or any(run.type in _SCHEDULED for run in engine.live.running(route_id)):
        return None
    ends = [
        run.ended_at for kind, run in engine.store.history(route_id).last_runs().items() if kind in _SCHEDULED
    ]
    due = first_execution_after(
        active, active.route(route_id), max(automated_at, active.snapshot.created_at, *ends), route_id
    )
    return due.timestamp() if due else None


def _success_due_since(engine: Engine, route_id: str) -> float | None:
    """The first run that failed or did not take place. A weekly route is not late on its second day."""
    automated_at = engine.store.switches.automated_since().get(route_id)
    if automated_at is None:
        return None
    succeeded_at, failed_at = engine.store.history(route_id).last_success()
    route = engine.active.route(route_id)
    sending = [one for one in schedules_of(route) if one.run != "reconcile"]
    due = first_execution_after(
        engine.active,
        route.model_copy(update={"triggers": sending}),
        max(automated_at, succeeded_at or 0),
        route_id,
    )
    return min(filter(None, [failed_at, due.timestamp() if due else None]), default=None)
