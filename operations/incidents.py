"""What is worth an alert. An incident is new once, across restarts, and again only after it has ended."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from waybill.engine.engine import Engine
from waybill.engine.reports import duration, suspension_notice
from waybill.operations.status import OVERDUE_SECONDS, first_execution_after

IncidentKind = Literal[
    "new_case", "connection_blocked", "cleanup_suspended", "backlog_overdue", "no_success", "events_cut_off"
]


@dataclass(frozen=True)
class Incident:
    kind: IncidentKind
    message: str
    route: str | None = None
    connection: str | None = None
    keys: Sequence[str] = field(default=(), repr=False)  # the records of new cases

    @property
    def subject(self) -> str:
        return self.route or self.connection or ""


def new_incidents(engine: Engine, now: float | None = None) -> list[Incident]:
    """They stay new until they are acknowledged, so an alert that could not be sent is not lost."""
    now, routes = now or time.time(), engine.active.routes()
    going_on = [
        *_of_connections(engine),
        *(incident for route_id in routes for incident in _troubles(engine, route_id, now)),
    ]
    known = engine.store.alerted_incidents.among({(one.kind, one.subject) for one in going_on})
    cases = [incident for route_id in routes for incident in _new_cases(engine, route_id)]
    return [one for one in going_on if (one.kind, one.subject) not in known] + cases


def acknowledge_incidents(engine: Engine, incidents: Sequence[Incident]) -> None:
    for incident in incidents:
        if incident.kind == "new_case":
            engine.store.alerted_cases(incident.subject).add(incident.keys)
        else:
            engine.store.alerted_incidents.add([(incident.kind, incident.subject)])


def _of_connections(engine: Engine) -> Iterator[Incident]:
    for name, hold in engine.store.switches.holds().items():
        if hold.kind == "blocked" and name in engine.active.project.settings.connections:
            message = f'The connection "{name}" is blocked, because {hold.reason}.'
            yield Incident("connection_blocked", message, connection=name)
    for name in dict.fromkeys(problem.connection for problem in engine.store.events.feed_problems()):
        message = f'Events from "{name}" do not arrive. See `waybill events list`.'
        yield Incident("events_cut_off", message, connection=name)


def _new_cases(engine: Engine, route_id: str) -> Iterator[Incident]:
    if keys := engine.store.alerted_cases(route_id).others():
        shown = engine.store.history(route_id).cases(1, keys[:1])
        first = "".join(f" {case.record_key}: {case.reason}." for case in shown)
        count = f"{len(keys):,} new case{'s' * (len(keys) > 1)}"
        message = f'"{route_id}" has {count}.{first} See `waybill cases list {route_id}`.'
        yield Incident("new_case", message, route_id, keys=keys)


def _troubles(engine: Engine, route_id: str, now: float) -> Iterator[Incident]:
    store, look = engine.store, f"See `waybill status {route_id}`."
    if suspension := store.route(route_id, create=False).dropouts.suspension():
        message = f'The cleanup of "{route_id}" is suspended: {suspension_notice(suspension)}. {look}'
        yield Incident("cleanup_suspended", message, route_id)

    waiting, events = store.history(route_id).waiting(), store.events.waiting(route_id)
    waited = now - min(waiting.backlog_since or now, events.oldest_at or now)
    if waited >= OVERDUE_SECONDS:
        backlog = f"{waiting.backlog + events.count:,}, the oldest waiting for {duration(waited)}"
        message = f'"{route_id}" has a backlog of {backlog}. {look}'
        yield Incident("backlog_overdue", message, route_id)

    hours = engine.active.project.settings.alerts.no_success_hours
    if hours and (in_vain := now - (_success_due_since(engine, route_id) or now)) > hours * 3600:
        message = f'"{route_id}" has had no successful run for {duration(in_vain)}. {look}'
        yield Incident("no_success", message, route_id)


def _success_due_since(engine: Engine, route_id: str) -> float | None:
    """The first run that failed or did not take place. A weekly route is not late on its second day."""
    automated_at = engine.store.switches.automated_since().get(route_id)
    if automated_at is None:
        return None
    succeeded_at, failed_at = engine.store.history(route_id).last_success()
    due = first_execution_after(
        engine.active, engine.active.route(route_id), max(automated_at, succeeded_at or 0)
    )
    return min(filter(None, [failed_at, due.timestamp() if due else None]), default=None)
