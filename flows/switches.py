"""What the switches and schedules of a deployment say."""

import time
from functools import cache

from waybill.config.triggers import Schedule
from waybill.flows.rest import Json, as_moment
from waybill.planning.timings import NamedSchedule
from waybill.state.deployments import Deployment, Timing


def all_off(deployment: Json) -> bool:
    return bool(deployment["schedules"]) and not switched_on(deployment)


def switched_on(deployment: Json) -> list[Json]:
    return [one for one in deployment["schedules"] if one["active"]]


def switched_to(known: Deployment, deployment: Json) -> bool | None:
    """The automation that a person has chosen in Prefect since both sides last agreed, if any."""
    if deployment["paused"] or all_off(deployment):
        return False if known.automated else None
    # Deleting the last of the schedules that are off is no wish to resume.
    return True if not known.automated and (known.paused or deployment["schedules"]) else None


def note_schedules(known: Deployment, deployment: Json, own: list[NamedSchedule]) -> None:
    firing = [(one["slug"], timing_from(one["schedule"])) for one in switched_on(deployment)]
    ours = [(one.slug, one.timing) for one in own]
    off = [slug for slug, timing in ours if (slug, timing) not in firing]
    added = sorted((timing for slug, timing in firing if timing and (slug, timing) not in ours), key=repr)
    if (off, added) != (known.off, known.added):
        known.off, known.added, known.changed_at = off, added, time.time()
    known.last_on = sorted(one["id"] for one in switched_on(deployment)) or known.last_on


def timing_from(schedule: Json) -> Timing | None:
    """None for what no route could say, such as a recurrence rule, and whose runs cannot be foretold."""
    zone = schedule.get("timezone") or "UTC"
    if "cron" in schedule and schedule.get("day_or", True) and _is_known_cron(schedule["cron"]):
        return Timing(zone, cron=schedule["cron"])
    if "interval" in schedule:
        return Timing(zone, seconds=float(schedule["interval"]), anchor=as_moment(schedule["anchor_date"]))
    return None


@cache
def _is_known_cron(expression: str) -> bool:
    try:
        return bool(Schedule(type="schedule", cron=expression))
    except ValueError:
        return False
