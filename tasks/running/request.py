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
    type: RunType | None = (
        None  # None: incremental where that is possible. "cleanup": release the one that waits
    )
    cleanup: bool = False
    force: bool = False
    dry: bool = False
    draft: bool = False  # a dry run may try the draft
    keys: tuple[str, ...] = ()  # for a targeted run, or else:
    record: Any = None

    def checked(self, route: Route, source: Connection) -> "RunRequest":
        """With its type decided."""
        possible = runs_incrementally(route, source)
        run_type = self.type or ("incremental" if possible and not (self.cleanup or self.force) else "full")
        keys = tuple(dict.fromkeys(key for key in self.keys if key.strip()))
        problems = [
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
            (self.draft and not self.dry, "only a dry run can use the draft; activate it first"),
            (
                run_type == "targeted" and bool(keys) == (self.record is not None),
                "give either keys or one record",
            ),
            (len(keys) > MAX_KEYS, f"a transfer takes up to {MAX_KEYS} keys, not {len(keys)}"),
        ]
        if problem := next((text for wrong, text in problems if wrong), None):
            raise ConfigError(problem)
        return replace(self, type=run_type, keys=keys, force=self.force or run_type == "targeted")


def runs_incrementally(route: Route, source: Connection) -> bool:
    return bool(route.source.change_filter or (isinstance(source, RestConnection) and source.delta_token))
