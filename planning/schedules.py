"""When a route's schedules fire, worked out as Prefect does it, and whether its triggers fit it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from graphlib import CycleError, TopologicalSorter
from zoneinfo import ZoneInfo

from waybill.config.connections import Connection
from waybill.config.errors import ConfigError
from waybill.config.findings import Place
from waybill.config.route import Route
from waybill.config.schedules import After, Schedule, Start
from waybill.config.settings import Settings
from waybill.planning.request import RunRequest

_LONGEST_CLOCK_CHANGE = timedelta(hours=3)


@dataclass(frozen=True)
class UpcomingRun:
    at: datetime
    run: str
    cleanup: bool
    max: int | None


def thoroughness(run: str | None, cleanup: bool, maximum: int | None) -> tuple[bool, bool, float]:
    """Of scheduled runs that fall together, only the one that does most takes place."""
    return cleanup, run == "full", maximum or math.inf


def upcoming(settings: Settings, route: Route, after: datetime, count: int) -> list[UpcomingRun]:
    zone, source = ZoneInfo(settings.timezone), settings.connections[route.source.connection]
    requests = [(request_of(one).checked(route, source), one) for one in schedules_of(route)]
    runs = {
        moment: UpcomingRun(moment.astimezone(zone), str(request.type), request.cleanup, request.max)
        for request, one in sorted(
            requests, key=lambda pair: thoroughness(pair[0].type, pair[0].cleanup, pair[0].max)
        )
        for moment in firings(one, zone, after, count)
    }
    return [runs[moment] for moment in sorted(runs)[:count]]


def schedules_of(route: Route) -> list[Schedule]:
    return [trigger for trigger in route.triggers if isinstance(trigger, Schedule)]


def request_of(trigger: Start) -> RunRequest:
    return RunRequest(trigger.run, trigger.cleanup, max=trigger.max, automatic=True)


def interval_anchor(zone: tzinfo) -> datetime:
    """Intervals count from a fixed local midnight, so that a restart or an activation does not move them."""
    return datetime(2024, 1, 1, tzinfo=zone).astimezone(UTC)


def next_runs(route: Route, zone: str | tzinfo, after: datetime, count: int) -> list[datetime]:
    """The next starts by any of the route's schedules, in the zone's time."""
    zone = ZoneInfo(zone) if isinstance(zone, str) else zone
    moments = {moment for one in schedules_of(route) for moment in firings(one, zone, after, count)}
    return [moment.astimezone(zone) for moment in sorted(moments)[:count]]


def firings(schedule: Schedule, zone: tzinfo, after: datetime, count: int) -> list[datetime]:
    """In UTC, because local times cannot be compared across a clock change."""
    after = after.astimezone(UTC)
    if gap := schedule.interval:
        anchor = interval_anchor(zone)
        return [anchor + gap * ((after - anchor) // gap + number) for number in range(1, count + 1)]
    found: set[datetime] = set()
    for wall_time in _wall_times(schedule.expression, zone, after):
        # A time that is skipped in spring moves on by the gap; one that repeats in autumn counts once.
        moment = wall_time.replace(tzinfo=zone).astimezone(UTC)
        if moment > after:
            found.add(moment)
        was_moved = moment.astimezone(zone).replace(tzinfo=None) != wall_time
        if len(found) >= count and not was_moved and sum(one <= moment for one in found) >= count:
            break
    return sorted(found)[:count]


def _wall_times(expression: str, zone: tzinfo, after: datetime) -> Iterator[datetime]:
    from croniter import croniter  # slow to import, and most commands meet no schedule

    earlier = (after - _LONGEST_CLOCK_CHANGE).astimezone(zone).replace(tzinfo=None) + _LONGEST_CLOCK_CHANGE
    times = croniter(expression, min(earlier, after.astimezone(zone).replace(tzinfo=None)))
    while True:
        yield times.get_next(datetime)


def check_triggers(route: Route, source: Connection | None, place: Place) -> None:
    scheduled: list[RunRequest] = []
    for index, trigger in enumerate(route.triggers):
        at = place.at(index)
        if route.source.origin == "dispatch":
            at.error("a route that a dispatch route supplies has no other trigger", "remove it")
        elif isinstance(trigger, Start) and source:
            try:
                request = request_of(trigger).checked(route, source)
            except ConfigError as error:
                at.error(error.summary)
                continue
            if isinstance(trigger, Schedule):
                _check_schedule(trigger, request, at)
                if request in scheduled:
                    at.warn(f"another schedule starts the same {request.type} run", "one may be enough")
                scheduled.append(request)


def _check_schedule(schedule: Schedule, request: RunRequest, place: Place) -> None:
    if schedule.problem:
        place.error(*schedule.problem)
    if schedule.every_minutes and request.type == "full":
        place.at("every_minutes").warn(
            "a full run reads all data every time, which at such short intervals is usually unnecessary",
            "an incremental run reads only changes",
        )
    if isinstance(schedule.monthly, int) and schedule.monthly >= 28:
        place.at("monthly").warn("months without this day are skipped", "write last for the end of the month")


def check_chains(routes: Mapping[str, tuple[Route, Place]], all_ids: list[str]) -> None:
    """`routes` are those that could be read."""
    waits_for: dict[str, set[str]] = {route_id: set() for route_id in all_ids}
    for route_id, (route, _) in routes.items():
        for supplied in route.supplied_routes:
            waits_for.setdefault(supplied, set()).add(route_id)
    if _circle(waits_for):
        return  # the dispatch rules' own check names it
    for route_id, (route, place) in routes.items():
        for index, trigger in enumerate(route.triggers):
            if not isinstance(trigger, After):
                continue
            at = place.at("triggers", index, "route")
            if trigger.route not in all_ids:
                at.unknown("route", trigger.route, all_ids)
            elif circle := _circle(waits_for | {route_id: {trigger.route}}):
                at.error(f"the routes would start each other for ever: {' -> '.join(circle)}", "remove one")
            else:
                waits_for[route_id].add(trigger.route)


def _circle(waits_for: Mapping[str, set[str]]) -> list[str]:
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []
