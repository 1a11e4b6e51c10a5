"""What a run is asked to do."""

from dataclasses import dataclass, replace
from typing import Any

from waybill.config.connections import Connection, RestConnection
from waybill.config.errors import ConfigError
from waybill.config.route import Route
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

    @property
    def exclusive(self) -> bool:
        """Whether it scans or works off messages, which one run of a route does at a time."""
        return self.type != "targeted" and not (self.type == "event" and self.keys)

    def checked(self, route: Route, source: Connection) -> "RunRequest":
        """With its type decided."""
        origin, possible = route.source.origin, runs_incrementally(route, source)
        run_type = self.type or ("incremental" if possible and not (self.cleanup or self.force) else "full")
        if origin != "dataset" and not self.type:
            run_type = origin
        keys = tuple(dict.fromkeys(key for key in self.keys if key.strip()))
        fitting = ("full", "incremental", "cleanup", "event") if origin == "dataset" else (origin, "event")
        given = bool(keys) + (self.record is not None) + bool(self.jobs)
        problems = [
            (
                run_type not in (*fitting, "targeted"),
                f"a route with the origin {origin} has no {run_type} run",
            ),
            (
                run_type == "incremental" and not possible,
                "an incremental run needs source.change_filter or a delta_token",
            ),
            (
                self.cleanup and run_type != "full",
                "only a full run sees every record, so only it can clean up",
            ),
            (
                (self.cleanup or run_type == "cleanup") and route.source.on_exit != "deactivate",
                "a cleanup needs `on_exit: deactivate` in the route's source",
            ),
            (
                self.max is not None and (run_type != "queue" or self.max < 1),
                "a maximum is a positive number, and for queues only",
            ),
            (self.draft and not self.dry, "only a dry run can use the draft; activate it first"),
            (
                run_type == "event" and origin == "dataset" and not keys,
                "an event run needs the keys of its records",
            ),
            (run_type == "targeted" and given != 1, "give either keys, one record or a job"),
            (
                bool(keys) and origin != "dataset",
                "this route is handed its records, so it cannot fetch one by key; give the record",
            ),
            (
                len(keys) > MAX_KEYS and run_type == "targeted" and not self.retry,
                f"a transfer takes up to {MAX_KEYS} keys, not {len(keys)}",
            ),
        ]
        if problem := next((text for wrong, text in problems if wrong), None):
            raise ConfigError(problem)
        return replace(
            self, type=run_type, keys=keys, force=self.force or (run_type == "targeted" and not self.retry)
        )


def runs_incrementally(route: Route, source: Connection) -> bool:
    has_token = isinstance(source, RestConnection) and source.delta_token
    return route.source.origin == "dataset" and bool(route.source.change_filter or has_token)
