"""The Python API. Each command is a thin wrapper around its namesake here."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding
from waybill.config.project import Project, require_project
from waybill.config.secrets import Secrets
from waybill.config.structure import Structure
from waybill.state.history import JobSearch
from waybill.state.rows import JobStatus, RunType
from waybill.tasks.operating.activation import Activation, StateDecisions, activate
from waybill.tasks.operating.active import Active, active_project, checked_draft, hold_state, open_active
from waybill.tasks.operating.cases import Resolution, dismiss, open_cases, resolve
from waybill.tasks.operating.reports import JobReport, RunReport, StatusReport, with_cleanup
from waybill.tasks.planning.validation import Validation
from waybill.tasks.running.observer import Observer
from waybill.tasks.running.request import RunRequest

if TYPE_CHECKING:
    from waybill.flows.route_flow import RouteFlow
    from waybill.workbench.panel import MapResult
    from waybill.workbench.saved_tests import CaseResult


def _uses_prefect() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))


class _Logging(Observer):
    def notice(self, text: str) -> None:
        logging.getLogger("waybill").warning("%s", text)


class Workspace:
    """A project folder. Its files are read anew for each call, so edits show at once."""

    def __init__(self, folder: str | PathLike[str], observer: Observer | None = None) -> None:
        self.root = require_project(Path(folder).expanduser().resolve())
        self.observer = observer or _Logging()

    def route(self, route_id: str) -> "Route":
        """A route of the draft."""
        Project.read(self.root).route(route_id, [])
        return Route(self, route_id)

    def validate(self) -> list[Finding]:
        return Validation(Project.read(self.root)).findings

    def activate(
        self,
        *,
        keep_state: Sequence[str] = (),
        reset_state: Sequence[str] = (),
        move_state: Mapping[str, str] | None = None,
    ) -> Activation:
        """Make the draft the snapshot that runs use."""
        if both := set(keep_state) & set(reset_state):
            raise ConfigError(f'the state of "{both.pop()}" cannot be both kept and reset')
        draft = Project.read(self.root)
        validation = Validation(draft)
        validation.raise_errors()
        with hold_state(self.root, "an activation", self.observer.notice) as store:
            return activate(
                draft, validation, store, StateDecisions(keep_state, reset_state, move_state or {})
            )

    def fields(self, connection: str | None = None) -> dict[str, Structure]:
        """Fetch the field structures anew. Validation and runs use them from then on."""
        from waybill.tasks.running.runner import fetch_structures

        return fetch_structures(self.root, connection, self.secrets())

    def secrets(self) -> Secrets:
        if not _uses_prefect():
            return Secrets(self.root)
        from waybill.flows.secret_blocks import read_secret_block

        return Secrets(self.root, read_secret_block)

    def test(self, *files: str) -> "list[CaseResult]":
        """Run the saved mapping tests: all in `tests/`, or those in these files."""
        from waybill.workbench.saved_tests import run_saved_tests

        return run_saved_tests(self.root, files)

    def status(self, route_id: str | None = None) -> StatusReport:
        with open_active(self.root, "a status report", self.observer.notice) as active:
            return StatusReport(active.snapshot.id, active.draft_differs(), active.status(route_id))

    def history(
        self,
        route_id: str | None = None,
        *,
        key: str | None = None,
        run: int | None = None,
        status: Sequence[JobStatus] = (),
        limit: int = 50,
        details: bool = False,
    ) -> list[JobReport]:
        """The newest jobs. `key` is either side's; `details` adds the source, requests and responses."""
        with open_active(self.root, "a look at the history", self.observer.notice) as active:
            return active.history(route_id, JobSearch(key, run, tuple(status), limit), details=details)

    def cases(
        self,
        route_id: str | None = None,
        *,
        keys: Sequence[str] = (),
        limit: int = 1000,
        details: bool = False,
    ) -> list[JobReport]:
        """The open cases, newest first."""
        with open_active(self.root, "a look at the cases", self.observer.notice) as active:
            return active.cases(route_id, keys, limit, details=details)

    def pause(self, name: str) -> str:
        """Switch off a route's automation, or a connection. Returns which of the two the name stands for."""
        with open_active(self.root, "a switch", self.observer.notice) as active:
            return active.switch(name, on=False)

    def resume(self, name: str) -> str:
        with open_active(self.root, "a switch", self.observer.notice) as active:
            return active.switch(name, on=True)


class Route:
    def __init__(self, workspace: Workspace, route_id: str) -> None:
        self.id = route_id
        self._workspace = workspace

    def map(
        self,
        record: Any,
        *,
        event_type: str | None = None,
        enrichments: Mapping[str, Any] | None = None,
        sub_objects: Mapping[str, Any] | None = None,
        responses: Mapping[str, Any] | None = None,
    ) -> "MapResult":
        """Try the draft's mappings on one record. Nothing is read from a system or written to one."""
        from waybill.workbench.panel import Trial, map_record

        trial = Trial(record, event_type, enrichments or {}, sub_objects or {}, responses or {})
        return map_record(self._workspace.root, self.id, trial)

    def run(
        self,
        *,
        full: bool = False,
        incremental: bool = False,
        cleanup: bool = False,
        force: bool = False,
        max: int | None = None,
        dry_run: bool = False,
        draft: bool = False,
    ) -> RunReport:
        """Run the active snapshot's version and wait for it; as a flow run where PREFECT_API_URL is set.

        Unless told, it is incremental where the route allows that. A dry run may use the `draft`.
        """
        if full and incremental:
            raise ConfigError("a run is either full or incremental")
        run_type: RunType | None = "full" if full else "incremental" if incremental else None
        return self._start(
            RunRequest(run_type, cleanup=cleanup, force=force, max=max, dry=dry_run, draft=draft)
        )

    def transfer(self, *keys: str | int, record: Any = None, job: str | None = None) -> RunReport:
        """Send the records with these keys, a given record or an earlier job's, changed or not."""
        jobs: tuple[int, ...] = ()
        if job is not None:
            with self._active("a look at a job") as active:
                jobs = (active.stored_job(self.id, job),)
        return self._start(RunRequest("targeted", keys=tuple(map(str, keys)), record=record, jobs=jobs))

    def retry(self, *keys: str | int, fresh: bool | None = None) -> RunReport:
        """Take up the open cases of these records, or all. By default they are read again if possible."""
        with self._active("a look at the cases") as active:
            requests = active.retries(self.id, tuple(map(str, keys)), fresh=fresh)
        return self._start_all(requests)

    def dismiss(self, *keys: str | int) -> int:
        """Close the open cases of these records, or all. Returns how many."""
        with self._active("a decision") as active:
            found = open_cases(active.history_of(self.id), self.id, tuple(map(str, keys)))
            dismiss(active.store.ledger(self.id), found)
        return len(found)

    def resolve(self, *keys: str | int, how: Resolution, target_key: str | int | None = None) -> RunReport:
        """Say that records are `there` or `not_there` in the target, or that `ours` or `theirs` wins."""
        names = tuple(map(str, keys))
        with self._active("a decision") as active:
            requests = active.retries(self.id, names, fresh=None, overwrite=how == "ours")
            found = open_cases(active.history_of(self.id), self.id, names)
            resolve(active.store.ledger(self.id), found, how, None if target_key is None else str(target_key))
        return self._start_all(requests)

    def release_cleanup(self) -> RunReport:
        return self._start(RunRequest("cleanup"))

    def discard_cleanup(self) -> RunReport:
        with self._active("a decision") as active:
            return active.discard_cleanup(self.id)

    def count(self) -> int:
        """How many records pass the draft's data filter just now."""
        from waybill.tasks.operating.inspection import count_matches
        from waybill.tasks.running.runner import read_source

        return read_source(
            checked_draft(self._workspace.root), self.id, self._workspace.secrets(), count_matches
        )

    def preview(self, key: str | int, *, draft: bool = False) -> dict[str, Any]:
        """The message that the mappings would see. Uses the draft if asked, or if the route is not active."""
        from waybill.tasks.operating.inspection import preview
        from waybill.tasks.running.runner import read_source

        root, observer = self._workspace.root, self._workspace.observer
        project = None if draft else active_project(root, observer.notice)
        if project is None or self.id not in project.route_files:
            project = checked_draft(root)
        found = read_source(project, self.id, self._workspace.secrets(), partial(preview, key=str(key)))
        for note in found.notes:
            observer.notice(f"{key}: {note}")
        return found.message

    @property
    def flow(self) -> "RouteFlow":
        """The Prefect flow, to call from your own flows."""
        from waybill.flows.route_flow import route_flow

        route, _ = Project.read(self._workspace.root).route(self.id, [])
        return route_flow(self._workspace.root, self.id, (route and route.name) or self.id)

    def _active(self, purpose: str) -> AbstractContextManager[Active]:
        return open_active(self._workspace.root, purpose, self._workspace.observer.notice)

    def _start_all(self, requests: Sequence[RunRequest]) -> RunReport:
        first, *others = map(self._start, requests)
        return with_cleanup(first, others[0]) if others else first

    def _start(self, request: RunRequest) -> RunReport:
        # Both imports are slow, and most commands need neither.
        root, observer = self._workspace.root, self._workspace.observer
        if request.dry or not _uses_prefect():
            from waybill.tasks.running.runner import run_route

            return run_route(root, self.id, request, observer)
        with open_active(root, f"a run of {self.id}", observer.notice) as active:
            route = active.route(self.id)
            request = request.checked(route, active.project.settings.connections[route.source.connection])
        from waybill.flows.route_flow import run_as_flow

        return run_as_flow(root, self.id, route.name or self.id, request, observer)
