"""A route's schedules as Prefect keeps them, and those that are in force after people's changes there."""

from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from waybill.config import json_codec
from waybill.config.route import Route
from waybill.config.settings import Settings
from waybill.config.triggers import Schedule
from waybill.planning.request import RunRequest
from waybill.planning.schedules import firings, interval_anchor, request_of, schedules_of
from waybill.state.deployments import Deployment, Timing


class NamedSchedule(NamedTuple):
    slug: str  # what it runs, and a hash that tells it from the route's others
    timing: Timing
    request: RunRequest

    @property
    def in_words(self) -> str:
        request = self.request
        extras = [request.cleanup and "with cleanup", request.repair and "with repair"]
        extras.append(bool(request.max) and f"of at most {request.max:,} messages")
        return " ".join(
            [f"{request.type} run", *(one for one in extras if one), timing_in_words(self.timing)]
        )


def named_schedules(settings: Settings, route: Route) -> list[NamedSchedule]:
    zone, source = ZoneInfo(settings.timezone), settings.connections[route.source.connection]
    named = {}
    for schedule in schedules_of(route):
        timing, request = timing_of(schedule, zone), request_of(schedule).checked(route, source)
        kind = f"{request.type}{'-cleanup' * request.cleanup}{'-repair' * request.repair}"
        slug = f"{kind}-{json_codec.fingerprint([repr(timing), request.max])[:6]}"
        named[slug] = NamedSchedule(slug, timing, request)
    return list(named.values())


def kind_of_slug(slug: str) -> str:
    return slug.rpartition("-")[0]


def timing_of(schedule: Schedule, zone: ZoneInfo) -> Timing:
    if not schedule.interval:
        return Timing(zone.key, cron=schedule.expression)
    # In any other zone, Prefect stretches an interval of a day or more when the clocks change.
    return Timing("UTC", seconds=schedule.interval.total_seconds(), anchor=interval_anchor(zone).timestamp())


def timing_in_words(timing: Timing) -> str:
    if timing.seconds is None:
        return f'at "{timing.cron}"'
    unit, length = next(
        one for one in [("h", 3600), ("min", 60), ("s", 1)] if one[1] == 1 or not timing.seconds % one[1]
    )
    return f"every {timing.seconds / length:.0f} {unit}"


def next_in_force(settings: Settings, route: Route, deployment: Deployment, after: float) -> datetime | None:
    """While all are switched off, which is a pause, it is when the route would run."""
    own = named_schedules(settings, route)
    timings = [one.timing for one in own if one.slug not in deployment.off] + deployment.added
    if not (timings or deployment.automated):
        timings = [one.timing for one in own]
    moment = min((_next(timing, max(after, deployment.changed_at)) for timing in timings), default=None)
    return moment and moment.astimezone(ZoneInfo(settings.timezone))


def changes_in_prefect(settings: Settings, route: Route, deployment: Deployment) -> list[str]:
    off = (
        [one for one in named_schedules(settings, route) if one.slug in deployment.off]
        if deployment.off
        else []
    )
    return [f"Off in Prefect: the {one.in_words}" for one in off] + [
        f"Added in Prefect: a run {timing_in_words(timing)}" for timing in deployment.added
    ]


def _next(timing: Timing, after: float) -> datetime:
    if gap := timing.seconds:
        return datetime.fromtimestamp(timing.anchor + gap * ((after - timing.anchor) // gap + 1), UTC)
    schedule = Schedule.model_construct(type="schedule", cron=timing.cron)
    return firings(schedule, ZoneInfo(timing.zone), datetime.fromtimestamp(after, UTC), 1)[0]
