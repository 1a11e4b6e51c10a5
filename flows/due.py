"""Which of the scheduled flow runs take place."""

import time
from collections import defaultdict
from collections.abc import Iterator

from waybill.flows.rest import Json, as_moment, state
from waybill.planning.schedules import thoroughness

SWITCHED_OFF = state("CANCELLED", "The route's automation or its connection is off.", "Paused")


def is_automatic(flow_run: Json) -> bool:
    """A retry and a resumption are a person's start, also of a run that a schedule once made."""
    again = flow_run["run_count"] or flow_run["state_name"] in ("AwaitingRetry", "Resuming")
    return bool(flow_run["auto_scheduled"] and not again)


def due_at(flow_run: Json) -> float:
    return as_moment(flow_run["next_scheduled_start_time"])


def needless(scheduled: list[Json]) -> Iterator[tuple[Json, Json]]:
    """Of a route's runs that were missed or fall on one moment, those that lose, each with the winner.

    The most thorough wins. A route scans once at a time, so the weekly full run could otherwise lose
    to an incremental one.
    """
    now, rivals = time.time(), defaultdict[object, list[Json]](list)
    for run in filter(is_automatic, scheduled):
        beside_scans = run["parameters"].get("run") == "reconcile"
        rivals[run["deployment_id"], beside_scans, max(due_at(run), now)].append(run)
    for runs in rivals.values():
        *others, kept = sorted(runs, key=_rank)
        yield from ((run, kept) for run in others)


def _rank(run: Json) -> tuple[object, ...]:
    given = run["parameters"]
    rank = thoroughness(given.get("run"), bool(given.get("cleanup")), given.get("maximum"))
    return rank, bool(given.get("repair")), due_at(run)
