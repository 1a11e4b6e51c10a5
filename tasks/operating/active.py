"""The active snapshot with its state, held for the length of one call."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, errors_among
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.state.history import JobSearch
from waybill.state.store import Snapshot, Store, open_store
from waybill.tasks.operating.reports import (
    JobReport,
    RouteStatus,
    RunReport,
    job_report,
    route_status,
    run_report,
)
from waybill.tasks.planning.validation import check_route, check_settings
from waybill.tasks.running.positions import next_incremental_run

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
        return checked_route(self.project, route_id)

    def draft_differs(self) -> bool:
        draft = Project.read(self.project.root)
        return draft.content() != self.snapshot.content

    def status(self, route_id: str | None) -> list[RouteStatus]:
        return [self._status(name) for name in ([route_id] if route_id else self.project.route_files)]

    def discard_cleanup(self, route_id: str) -> RunReport:
        self.route(route_id)
        ledger = self.store.ledger(route_id, create=False)
        if not (suspension := ledger.dropouts.suspension()):
            raise ConfigError(f'"{route_id}" has no suspended cleanup')
        ledger.dropouts.suspend(None)
        ledger.save_run(
            declined := replace(
                self.store.history(route_id).run(suspension.run_id), status="cleanup_declined"
            )
        )
        return run_report(route_id, declined)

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

    def _status(self, route_id: str) -> RouteStatus:
        route, ledger = self.route(route_id), self.store.ledger(route_id, create=False)
        upcoming = next_incremental_run(self.project, route, ledger)
        return route_status(route_id, route, self.store.history(route_id), ledger, upcoming)


@contextmanager
def open_active(
    root: Path, purpose: str, notice: Callable[[str], None], *, draft: bool = False
) -> Iterator[Active]:
    """With `draft`, the files stand in for the snapshot, under the number 0."""
    with hold_state(root, purpose, notice) as store:
        if draft:
            yield Active(store, Snapshot(0, 0, ""), checked_draft(root))
        elif snapshot := store.active_snapshot():
            yield Active(store, snapshot, Project.from_content(root, snapshot.content))
        else:
            raise ConfigError("no configuration is active yet; run `waybill activate`")


def active_project(root: Path, notice: Callable[[str], None]) -> Project | None:
    with hold_state(root, "a look at the snapshot", notice) as store:
        snapshot = store.active_snapshot()
    return Project.from_content(root, snapshot.content) if snapshot else None


def checked_draft(root: Path) -> Project:
    """The draft, if its settings and tables are in order. Its routes are checked when they are used."""
    draft = Project.read(root)
    check_settings(draft)
    if errors := errors_among(draft.findings):
        raise ConfigError("the draft has mistakes", sorted(errors))
    return draft


def checked_route(project: Project, route_id: str) -> Route:
    findings: list[Finding] = []
    route, place = project.route(route_id, findings)
    if route:
        check_route(project, route, place)
    if route is None or errors_among(findings):
        raise ConfigError(f'the route "{route_id}" has mistakes', sorted(errors_among(findings)))
    return route
