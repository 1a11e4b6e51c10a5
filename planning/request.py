"""What a run is asked to do."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from waybill.config.connections import Connection
from waybill.config.errors import ConfigError
from waybill.config.route import Route
from waybill.connectors.kinds import kind_of
from waybill.state.rows import RunType

MAX_KEYS = 100


@dataclass(frozen=True)
class RunRequest:
    type: RunType | None = None  # None: what fits the route, and incremental where that is possible
    cleanup: bool = False
    force: bool = False
    max: int | None = None  # messages to collect from a queue
    dry: bool = False
    draft: bool = False  # a dry run may try the draft
    # A targeted run takes one of these three. A cleanup takes keys, or else releases the one that waits.
    keys: tuple[str, ...] = ()
    record: Any = None
    jobs: tuple[int, ...] = ()  # whose stored records are processed again
    retry: bool = False  # of cases, which may be any number
    automatic: bool = False  # started by a trigger, not by a person
    unfiltered: bool = False  # an event run whose trigger has conditions of its own
    # For a reconcile. Both days belong to the period.
    repair: bool = False
    since: date | None = None
    until: date | None = None

    @property
    def exclusive(self) -> bool:
        """Whether it scans or works off messages, which one run of a route does at a time."""
        return self.type not in ("targeted", "reconcile") and not (self.type == "event" and self.keys)

    @property
    def scans(self) -> bool:
        """Whether it asks the source for all that is due."""
        return self.type in (None, "full", "incremental", "queue")

    @property
    def is_transfer(self) -> bool:
        """A person has named its records, which go whether they have changed or not."""
        return self.type == "targeted" and not self.retry

    def checked(self, route: Route, source: Connection) -> "RunRequest":
        """With its type decided."""
        origin, possible = route.source.origin, runs_incrementally(route, source)
        scan: RunType = "incremental" if possible and not (self.cleanup or self.force) else "full"
        run_type = self.type or (scan if origin == "dataset" else origin)
        keys = tuple(dict.fromkeys(key for key in self.keys if key.strip()))
        force = self.force or (run_type == "targeted" and not self.retry)
        request = replace(self, type=run_type, keys=keys, force=force)
        if problem := request._problem(route, possible):
            raise ConfigError(problem)
        return request

    def _problem(self, route: Route, incremental_possible: bool) -> str | None:
        origin, keys = route.source.origin, self.keys
        fitting = ("full", "incremental", "cleanup") if origin == "dataset" else (origin,)
        if self.type not in (*fitting, "event", "targeted", "reconcile"):
            return f"a route with the origin {origin} has no {self.type} run"
        if problem := self._reconcile_problem(route):
            return problem
        if self.type == "incremental" and not incremental_possible:
            return "an incremental run needs source.change_filter or a delta_token"
        if self.cleanup and self.type != "full":
            return "only a full run sees every record, so only it can clean up"
        if (self.cleanup or self.type == "cleanup") and route.source.on_exit == "nothing":
            return "a cleanup needs `on_exit: deactivate` or `review` in the route's source"
        if self.max is not None and (self.type != "queue" or self.max < 1):
            return "a maximum is a positive number, and for queues only"
        if self.draft and not self.dry:
            return "only a dry run can use the draft; activate it first"
        if self.type == "event" and origin == "dataset" and not keys:
            return "an event run needs the keys of its records"
        if self.type == "targeted" and bool(keys) + (self.record is not None) + bool(self.jobs) != 1:
            return "give either keys, one record or a job"
        if keys and origin != "dataset":
            return "this route is handed its records, so it cannot fetch one by key; give the record"
        if len(keys) > MAX_KEYS and self.type == "targeted" and not self.retry:
            return f"a transfer takes up to {MAX_KEYS} keys, not {len(keys)}"
        return None

    def _reconcile_problem(self, route: Route) -> str | None:
        if self.type != "reconcile":
            given = self.repair or self.since or self.until
            return "a repair and a period belong to `run: reconcile`" if given else None
        if route.dispatch:
            return f"this route writes to no target; reconcile {' and '.join(route.supplied_routes)}"
        if self.dry or self.force or self.keys or self.record is not None or self.jobs:
            return "a reconcile takes no other option than a repair and a period"
        if self.since and self.until and self.until < self.since:
            return "the period ends before it begins"
        return None


def runs_incrementally(route: Route, source: Connection) -> bool:
    has_token = kind_of(source).has_delta_token(source)
    return route.source.origin == "dataset" and bool(route.source.change_filter or has_token)
