"""Answers "is everything all right?" from the routes and their incidents."""

import re
from dataclasses import dataclass
from datetime import datetime

from waybill.operations.incidents import Incident, scope_of
from waybill.operations.status import Overview, RouteSummary

_SHOWN_APART = ("connection_blocked", "cleanup_suspended", "open_cases", "drift")  # each with its button
_AWAY = re.compile(r'"([^"]+)" (?:is not available|cannot be reached).*')


@dataclass(frozen=True)
class Outage:
    connection: str
    since: float | None
    reason: str
    routes: list[RouteSummary]  # those that need it

    @property
    def waiting(self) -> list[RouteSummary]:
        return [route for route in self.routes if waiting_in(route)]

    @property
    def affected(self) -> list[RouteSummary]:
        return [route for route in self.routes if waiting_in(route) or _has_failed(route)] or self.routes

    @property
    def last_try(self) -> datetime | None:
        return max(
            (route.recent_runs[0].started_at for route in self.routes if _has_failed(route)), default=None
        )

    @property
    def next_try(self) -> datetime | None:
        automatic = [route for route in self.affected if route.automation == "active" and not route.held_back]
        return min(filter(None, (route.next_execution for route in automatic)), default=None)

    @property
    def retries_events(self) -> bool:
        return any(route.incoming_events and route.automation == "active" for route in self.routes)


@dataclass(frozen=True)
class Health:
    outages: list[Outage]
    holds: dict[str, str]
    incidents: list[Incident]  # those that none of the other fields tells
    cleanups: list[RouteSummary]
    drifting: list[RouteSummary]
    open_cases: int
    waiting: list[RouteSummary]
    unscheduled: dict[str, int]  # for each reason, how many routes miss their schedule
    failed: list[RouteSummary]

    @property
    def tone(self) -> str:
        if self.outages or self.incidents or self.failed or self.drifting:
            return "bad"
        if any(hold.startswith("blocked") for hold in self.holds.values()):
            return "bad"
        needs = self.holds or self.cleanups or self.open_cases or self.waiting or self.unscheduled
        return "warn" if needs else "good"


def health_of(overview: Overview) -> Health:
    routes, outages, others = overview.routes, dict[str, Outage](), []
    for one in sorted(overview.incidents, key=lambda one: one.since or 0):
        # Where only one type of run keeps failing, a later run has reached the system.
        is_present = one.kind == "system_away" or (one.kind == "runs_failing" and not one.only_of_type)
        away = _AWAY.search(one.message) if is_present else None
        if name := one.subject if one.kind == "system_away" else away and away[1]:
            using = [route for route in routes if name in (route.source, route.target)]
            outages.setdefault(name, Outage(name, one.since, away[0] if away else one.message, using))
        elif one.kind not in _SHOWN_APART:
            others.append(one)
    holds = {name: hold for route in routes for name, hold in route.connection_holds.items()}
    told = {route.route for outage in outages.values() for route in outage.routes}
    told |= {one.subject for one in others if scope_of(one.kind) == "route"}
    untold = [route for route in routes if not (route.route in told or route.connection_holds)]
    reasons = [route.held_back for route in routes if route.held_back and not route.connection_holds]
    return Health(
        outages=list(outages.values()),
        holds=holds,
        incidents=others,
        cleanups=[route for route in routes if route.suspended_cleanup],
        drifting=[route for route in routes if route.open_findings],
        open_cases=sum(route.open_cases for route in routes),
        waiting=[route for route in untold if route.backlog and not route.running],
        unscheduled={reason: reasons.count(reason) for reason in reasons},
        failed=[route for route in untold if _could_not_run(route)],
    )


def waiting_in(route: RouteSummary) -> int:
    return route.backlog + (route.incoming_events.count if route.incoming_events else 0)


def _has_failed(route: RouteSummary) -> bool:
    return any(run.status == "failed" for run in route.recent_runs[:1])


def _could_not_run(route: RouteSummary) -> bool:
    """A stop of the service, for one, is no incident, but leaves a run unfinished."""
    last = [run for run in route.recent_runs if run.type != "targeted"][:1]
    return not route.running and any(run.status == "failed" and run.ended_early for run in last)
