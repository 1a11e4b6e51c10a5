"""When a route's schedules fire, worked out as Prefect does it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from waybill.config.route import Route
from waybill.config.settings import Settings
from waybill.config.triggers import Schedule, Start
from waybill.planning.request import RunRequest

_LONGEST_CLOCK_CHANGE = timedelta(hours=3)


@dataclass(frozen=True)
class UpcomingRun:
    at: datetime
    run: str
    cleanup: bool
    max: int | None
    repair: bool = False


def thoroughness(run: str | None, cleanup: bool, maximum: int | None) -> tuple[bool, bool, float]:
    """Of scheduled runs that fall together, only the one that does most takes place.

    A reconcile is no scan, and takes place beside them.
    """
    return cleanup, run == "full", maximum or math.inf


def upcoming(settings: Settings, route: Route, after: datetime, count: int) -> list[UpcomingRun]:
    zone, source = ZoneInfo(settings.timezone), settings.connections[route.source.connection]
    requests = [(request_of(one).checked(route, source), one) for one in schedules_of(route)]
    runs = {
        (moment, request.type == "reconcile"): UpcomingRun(
            moment.astimezone(zone), str(request.type), request.cleanup, request.max, request.repair
        )
        for request, one in sorted(
            requests,
            key=lambda pair: (thoroughness(pair[0].type, pair[0].cleanup, pair[0].max), pair[0].repair),
        )
        for moment in firings(one, zone, after, count)
    }
    return [runs[moment] for moment in sorted(runs)[:count]]


def schedules_of(route: Route) -> list[Schedule]:
    return [trigger for trigger in route.triggers if isinstance(trigger, Schedule)]


def request_of(trigger: Start) -> RunRequest:
    return RunRequest(trigger.run, trigger.cleanup, max=trigger.max, automatic=True, repair=trigger.repair)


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
