"""The active snapshot with its state, held for the length of one call."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, errors_among, suggestion
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.state.history import History, JobSearch
from waybill.state.rows import JOBS_PER_RUN, OutcomeRow
from waybill.state.store import Snapshot, Store, open_store
from waybill.tasks.operating.cases import open_cases
from waybill.tasks.operating.reports import (
    JobReport,
    RouteStatus,
    RunReport,
    job_report,
    route_status,
    run_report,
    with_details,
)
from waybill.tasks.planning.route_checks import check_route
from waybill.tasks.planning.validation import check_settings
from waybill.tasks.running import holds
from waybill.tasks.running.job import DELETE
from waybill.tasks.running.positions import next_incremental_run
from waybill.tasks.running.request import RunRequest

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
        return [self._job(name, row, details) for name, row in found[: search.limit]]

    def cases(
        self, route_id: str | None, keys: Sequence[str], limit: int, *, details: bool
    ) -> list[JobReport]:
        """The open ones, newest first."""
        if route_id:
            self.route(route_id)
        names = [
            name
            for name in ([route_id] if route_id else self.project.route_files)
            if self.store.has_state(name)
        ]
        found = [(name, row) for name in names for row in self.store.history(name).cases(limit, keys)]
        found.sort(key=lambda entry: entry[1].finished_at, reverse=True)
        return [self._job(name, row, details) for name, row in found[:limit]]

    def history_of(self, route_id: str) -> History:
        self.route(route_id)
        return self.store.history(route_id)

    def stored_job(self, route_id: str, label: str) -> int:
        self.route(route_id)
        run, _, number = label.partition(".")
        job_id = (
            int(run) * JOBS_PER_RUN + int(number) if re.fullmatch(r"[0-9]{1,9}\.[0-9]{1,9}", label) else 0
        )
        if not any(job.source != "null" for job in self.store.ledger(route_id, create=False).jobs([job_id])):
            raise ConfigError(f'"{route_id}" has no job {label} with a stored record; see `waybill history`')
        return job_id

    def retries(
        self, route_id: str, keys: Sequence[str], *, fresh: bool | None, overwrite: bool = False
    ) -> list[RunRequest]:
        """The runs that take these cases up. Deletes get one of their own, which checks them anew."""
        fetches = self.route(route_id).source.origin == "dataset"
        if fresh and not fetches:
            raise ConfigError(f'"{route_id}" is handed its records, so it has only the stored ones')
        cases = open_cases(self.history_of(route_id), route_id, keys)
        if not cases:
            raise ConfigError(f'"{route_id}" has no open cases')
        deletes = tuple(case.record_key for case in cases if case.event_type == DELETE)
        others = [case for case in cases if case.event_type != DELETE]
        request = RunRequest("targeted", retry=True, overwrite=overwrite)
        if fetches and fresh is not False:
            request = replace(request, keys=tuple(case.record_key for case in others))
        else:
            request = replace(request, jobs=tuple(case.job_id for case in others))
        return [request] * bool(others) + [replace(request, type="cleanup", keys=deletes, jobs=())] * bool(
            deletes
        )

    def switch(self, name: str, *, on: bool) -> str:
        """A route's automation, or a connection. Returns which of the two the name stands for."""
        connections, (kind, _, bare) = self.project.settings.connections, name.rpartition(":")
        is_route = bare in self.project.route_files and kind in ("", "route")
        is_connection = bare in connections and kind in ("", "connection")
        if is_route and is_connection:
            raise ConfigError(
                f'"{name}" is both a route and a connection; write route:{name} or connection:{name}'
            )
        if is_route:
            self.store.switches.automate(bare, on)
        elif not is_connection:
            known = [*self.project.route_files, *connections]
            raise ConfigError(f'no route or connection "{name}"; {suggestion(bare, known)}')
        elif on:
            self.store.switches.hold(bare, None)
        else:
            holds.pause(self.store.switches, bare)
        return "route" if is_route else "connection"

    def _job(self, route_id: str, row: OutcomeRow, details: bool) -> JobReport:
        if not details:
            return job_report(route_id, row)
        snapshot = self.store.history(route_id).run(row.job_id // JOBS_PER_RUN).snapshot_id
        return with_details(job_report(route_id, row), row.job_id, self.store.ledger(route_id), snapshot)

    def _status(self, route_id: str) -> RouteStatus:
        route, ledger = self.route(route_id), self.store.ledger(route_id, create=False)
        upcoming = next_incremental_run(self.project, route, ledger)
        return route_status(route_id, route, self.store, upcoming)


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
