"""The active snapshot with its state, held for the length of one call."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.state.history import JobSearch
from waybill.state.store import Snapshot, Store, open_store
from waybill.tasks.reports import JobReport, RouteStatus, job_report, route_status

_LOCK_WAIT_SECONDS = "30"


def hold_state(root: Path, purpose: str, notice: Callable[[str], None]) -> AbstractContextManager[Store]:
    try:
        patience = float(os.environ.get("WAYBILL_LOCK_WAIT", _LOCK_WAIT_SECONDS))
    except ValueError:
        raise ConfigError("WAYBILL_LOCK_WAIT must be a number of seconds") from None
    return open_store(root, purpose, patience=max(patience, 0), on_wait=notice)


@dataclass(frozen=True)
class Active:
    store: Store
    snapshot: Snapshot
    project: Project

    def route(self, route_id: str) -> Route:
        if (
            route_id not in self.project.route_files
            and route_id in Project.read(self.project.root).route_files
        ):
            raise ConfigError(f'the route "{route_id}" is not active yet; run `waybill activate`')
        findings: list[Finding] = []
        route, _ = self.project.route(route_id, findings)
        if route is None or findings:
            raise ConfigError(
                f'the active "{route_id}" cannot be read; correct it and activate again', findings
            )
        return route

    def draft_differs(self) -> bool:
        draft = Project.read(self.project.root)
        return draft.content() != self.snapshot.content

    def status(self, route_id: str | None) -> list[RouteStatus]:
        names = [route_id] if route_id else self.project.route_files
        return [route_status(name, self.route(name), self.store.history(name)) for name in names]

    def history(self, route_id: str | None, search: JobSearch, *, details: bool) -> list[JobReport]:
        """The newest jobs first."""
        if route_id and not self.store.has_state(route_id):
            self.route(route_id)
        names = [
            name
            for name in ([route_id] if route_id else self.project.route_files)
            if self.store.has_state(name)
        ]
        found = [(name, row) for name in names for row in self.store.history(name).outcomes(search)]
        found.sort(key=lambda entry: entry[1].finished_at, reverse=True)
        return [
            job_report(name, row, self.store.ledger(name) if details else None)
            for name, row in found[: search.limit]
        ]


@contextmanager
def open_active(root: Path, purpose: str, notice: Callable[[str], None]) -> Iterator[Active]:
    with hold_state(root, purpose, notice) as store:
        snapshot = store.active_snapshot()
        if snapshot is None:
            raise ConfigError("no configuration is active yet; run `waybill activate`")
        yield Active(store, snapshot, Project.from_content(root, snapshot.content))
