"""The Python API. Each command is a thin wrapper around its namesake here.

What a run does not need is imported where it is used, so that runs start sooner.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from waybill.config.environments import environment_root, project_folder
from waybill.config.errors import ConfigError
from waybill.config.findings import Finding
from waybill.config.project import Project, require_project
from waybill.config.secrets import Secrets
from waybill.config.structure import Structure
from waybill.delivery.states import Resolution
from waybill.engine.active import checked_draft
from waybill.engine.event_loop import run_blocking
from waybill.engine.live import Observer
from waybill.engine.reports import JobReport, RunReport, with_cleanup
from waybill.operations.access import Access, Level
from waybill.operations.cases import Attempts, discard_cleanup, dismiss, resolve, retries
from waybill.operations.inspection import fetch_structures
from waybill.operations.reconciling import findings, last_reconcile
from waybill.operations.remembered import time_zone
from waybill.operations.runs import route_name, run_route
from waybill.operations.switching import switch
from waybill.operations.tokens import create_token, list_tokens, revoke_token
from waybill.planning.request import RunRequest
from waybill.planning.structures import keep_first_structures, keep_structure
from waybill.planning.validation import Validation
from waybill.state.history import JobSearch
from waybill.state.reconciliations import Reconciliation
from waybill.state.rows import JobStatus, Rights, RunType
from waybill.workbench.frames import Reports
from waybill.workbench.route_bench import RouteBench, exact

if TYPE_CHECKING:
    from waybill.flows.route_flow import RouteFlow
    from waybill.operations.activation import Activation, StateDecisions
    from waybill.operations.backup import BackupReport
    from waybill.operations.causes import Cause
    from waybill.operations.checking import Check
    from waybill.operations.erase import EraseReport
    from waybill.operations.jobs import Found
    from waybill.operations.recover import RecoverReport
    from waybill.operations.restore import RestoreReport
    from waybill.operations.rewind import RewindReport
    from waybill.operations.snapshots import Comparison, SnapshotEntry
    from waybill.operations.status import StatusReport
    from waybill.workbench.environments import Environment
    from waybill.workbench.saved_tests import CaseResult

_END_OF_TIME = 1e12  # infinity cannot travel as JSON


def _day(given: date | str | None) -> date | None:
    try:
        return None if given is None else datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise ConfigError(f'"{given}" is not a day; write it as in 2026-03-31') from None


def _state_decisions(
    keep_state: Sequence[str] = (),
    reset_state: Sequence[str] = (),
    move_state: Mapping[str, str] | None = None,
    backfill: Mapping[str, bool] | None = None,
) -> StateDecisions:
    from waybill.operations.activation import StateDecisions

    return StateDecisions(tuple(keep_state), tuple(reset_state), dict(move_state or {}), dict(backfill or {}))


def _uses_prefect() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))


def _secret_block(name: str) -> str | None:
    if not _uses_prefect():
        return None
    from waybill.flows.secret_blocks import read_secret_block

    return read_secret_block(name)


class _Logging(Observer):
    def notice(self, text: str) -> None:
        logging.getLogger("waybill").warning("%s", text)


class Workspace:
    """A project folder. Its files are read anew for each call, so edits show at once."""

    def __init__(
        self, folder: str | PathLike[str], observer: Observer | None = None, environment: str | None = None
    ) -> None:
        self.root = Path(folder).expanduser().resolve()
        environment = environment or os.environ.get("WAYBILL_ENV")
        if not os.environ.get("WAYBILL_URL"):
            self.root = environment_root(require_project(self.root), environment)
        elif environment:
            raise ConfigError(
                "WAYBILL_URL names a service, which has its own environment; unset one of the two"
            )
        self.folder = project_folder(self.root)  # the same as `root`, but for an environment
        self.observer = observer or _Logging()
        self.access = Access(self.root, self.observer.notice, _secret_block)

    def route(self, route_id: str) -> Route:
        """A route of the draft."""
        Project.read(self.root).route(route_id, [])
        return Route(self, route_id)

    def validate(self) -> list[Finding]:
        return Validation(Project.read(self.root)).findings

    def activate(self, **decisions: Any) -> Activation:
        """Make the draft the snapshot that runs use.

        What becomes of the state is said with `keep_state`, `reset_state`, `move_state` and `backfill`.
        """
        from waybill.operations.activation import activate

        return self.access.call(activate, _state_decisions(**decisions))

    def diff(self, old: int | None = None, new: int | None = None) -> Comparison:
        """From the snapshot `old`, or the active one, to the snapshot `new`, or the draft."""
        from waybill.operations.snapshots import diff

        return self.access.call(diff, old, new)

    def snapshots(self, limit: int = 50) -> list[SnapshotEntry]:
        from waybill.operations.snapshots import snapshots

        return self.access.call(snapshots, limit)

    def snapshot_files(self, number: int) -> dict[str, str]:
        from waybill.operations.snapshots import snapshot_files

        return self.access.call(snapshot_files, number)

    def rollback(self, number: int | None = None, **decisions: Any) -> Activation:
        """Make an earlier snapshot the active one, with the options of `activate`. The files stay."""
        from waybill.operations.snapshots import rollback

        return self.access.call(rollback, number, _state_decisions(**decisions))

    def backup(self, to: str | PathLike[str] | None = None) -> BackupReport:
        """Save the state to a new file, or into a folder; by default into `.waybill/backups`."""
        from waybill.operations.backup import back_up_to

        if str(to).endswith(("/", os.sep)) and not Path(str(to)).expanduser().is_dir():
            raise ConfigError(f"the folder {to} does not exist")
        return back_up_to(self.access, Path(to).expanduser().resolve() if to else None)

    def restore(self, backup: str | PathLike[str], *, force: bool = False) -> RestoreReport:
        """Replace the state; one that is newer than the backup only with `force`."""
        from waybill.operations.restore import restore

        return restore(self.access, Path(backup).expanduser(), force=force)

    def recover(self, *, moved: bool = False, outdated: bool = False) -> RecoverReport:
        """Go on with a state that is damaged, a copy (`moved`, if it is the newest) or `outdated`."""
        from waybill.operations.recover import recover

        return recover(self.access, moved=moved, outdated=outdated)

    def rewind(self, connection: str, *, to: datetime) -> RewindReport:
        """Follow a system that was restored from its own backup of that time."""
        from waybill.operations.rewind import rewind

        return rewind(self.access, connection, to)

    def lift_restore_mark(self, route_id: str) -> None:
        from waybill.operations.restore import lift_restore_mark

        self.access.call(lift_restore_mark, route_id)

    def check(self, connection: str | None = None) -> list[Check]:
        """Try the draft's connections. One that works is no longer blocked; a paused one stays paused."""
        from waybill.operations.checking import check_connections

        checks = check_connections(self.access, connection, self.secrets())
        keep_first_structures(Project.read(self.root))
        return checks

    def fields(self, connection: str | None = None) -> dict[str, Structure]:
        """Fetch the field structures anew, also into `structures/`. Validation and runs use them from now."""
        draft = checked_draft(self.root)
        structures = run_blocking(fetch_structures(draft, connection, self.secrets()))
        for name, structure in structures.items():
            keep_structure(draft, name, structure)
        return structures

    def environments(self) -> list[Environment]:
        """The project's own folder first."""
        from waybill.workbench.environments import list_environments

        return list_environments(self.root)

    def add_environment(self, name: str) -> list[str]:
        """Returns the files to fill in."""
        from waybill.workbench.environments import add_environment

        return add_environment(self.root, name)

    def secrets(self) -> Secrets:
        return Secrets(self.root, _secret_block if _uses_prefect() else None)

    def test(self, *files: str) -> list[CaseResult]:
        """Run the saved mapping tests: all in `tests/`, or those in these files."""
        from waybill.workbench.saved_tests import run_saved_tests

        return run_saved_tests(self.root, files)

    def status(self, route_id: str | None = None) -> StatusReport:
        """Its `incidents` are what needs a person."""
        from waybill.operations.status import status

        return self.access.call(status, route_id)

    def test_alerts(self) -> dict[str, str | None]:
        """Send a test alert through each channel. Gives, for each, why it failed, or None."""
        from waybill.operations.alerts import send_test_alert

        return self.access.call(send_test_alert)

    def history(
        self,
        route_id: str | None = None,
        *,
        key: str | None = None,
        search: str = "",
        run: int | None = None,
        status: Sequence[JobStatus] = (),
        since: date | str | None = None,
        limit: int = 50,
        details: bool = False,
    ) -> Reports[JobReport]:
        """The newest jobs. `key` is either side's; `details` adds the source, requests and responses.

        `search` is part of a label, of either key or of a document number, in any letter case.
        `since` is a day or a time; without a zone, it is the project's.
        """
        from waybill.operations.jobs import find_jobs

        period = None if since is None else (self._moment(since).timestamp(), _END_OF_TIME)
        wanted = JobSearch(key, run, tuple(status), limit, search, period=period)
        return self._jobs(self.access.call(find_jobs, route_id, wanted, details))

    def cases(
        self,
        route_id: str | None = None,
        *,
        keys: Sequence[str] = (),
        search: str = "",
        cause: str = "",
        limit: int = 1000,
        details: bool = False,
    ) -> Reports[JobReport]:
        """The open cases, newest first. `search` is as in `history`, and `cause` is a cause's id."""
        from waybill.operations.jobs import find_cases

        return self._jobs(self.access.call(find_cases, route_id, list(keys), limit, details, search, cause))

    def causes(self, route_id: str | None = None, *, search: str = "") -> Reports[Cause]:
        """The open cases grouped by their cause, the largest group first."""
        from waybill.operations.causes import Cause
        from waybill.operations.jobs import Found, find_causes

        found = self.access.call(find_causes, route_id, search)
        self._jobs(Found([], found.left_out))
        return Reports(Cause, found.causes)

    def erase(
        self, *keys: str | int, routes: Sequence[str] = (), dismiss: bool = False, dry_run: bool = False
    ) -> EraseReport:
        """Take the content of the records with these keys, of either side, out of the state for good.

        Where one is not delivered yet, it is refused unless told to `dismiss` that.
        """
        from waybill.operations.erase import erase

        return self.access.call(erase, list(map(str, keys)), list(routes), dismiss, dry_run)

    def pause(self, name: str) -> str:
        """Switch off a route's automation, or a connection. Returns which of the two the name stands for."""
        return self.access.call(switch, name, False)

    def resume(self, name: str) -> str:
        return self.access.call(switch, name, True)

    def create_token(
        self, name: str, *, execution: Level | None = None, configuration: Level | None = None
    ) -> str:
        return self.access.call(create_token, name, configuration, execution)

    def tokens(self) -> list[Rights]:
        return self.access.call(list_tokens)

    def revoke_token(self, name: str) -> None:
        self.access.call(revoke_token, name)

    def _moment(self, given: date | str) -> datetime:
        try:
            moment = datetime.fromisoformat(str(given))
        except ValueError:
            raise ConfigError(f'"{given}" is no time; write it as 2027-03-01 or "2027-03-01 22:00"') from None
        if moment.tzinfo:
            return moment
        return moment.replace(tzinfo=ZoneInfo(self.access.call(time_zone)))

    def _jobs(self, found: Found) -> Reports[JobReport]:
        for route_id, reason in found.left_out.items():
            self.observer.notice(f'"{route_id}" is left out: {reason}')
        return Reports(JobReport, found.jobs)


class Route(RouteBench):
    def __init__(self, workspace: Workspace, route_id: str) -> None:
        super().__init__(route_id, workspace.access, workspace.secrets)
        self._workspace = workspace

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
        return self._start(RunRequest(run_type, cleanup, force, max, dry=dry_run, draft=draft))

    def transfer(self, *keys: str | int, record: Any = None, job: str | None = None) -> RunReport:
        """Send the records with these keys, a given record or an earlier job's, changed or not."""
        from waybill.operations.jobs import stored_job

        jobs = () if job is None else (self._access.call(stored_job, self.id, job),)
        return self._start(
            RunRequest("targeted", keys=tuple(map(str, keys)), record=exact(record), jobs=jobs)
        )

    def retry(self, *keys: str | int, fresh: bool | None = None) -> RunReport:
        """Take up the open cases of these records, or all. By default they are read again if possible."""
        return self._start_all(self._access.call(retries, self.id, list(map(str, keys)), fresh))

    def dismiss(self, *keys: str | int) -> int:
        """Close the open cases of these records, or all. Returns how many."""
        return self._access.call(dismiss, self.id, list(map(str, keys)))

    def resolve(
        self,
        *keys: str | int,
        how: Resolution,
        target_key: str | int | None = None,
        attempt: str | None = None,
        anyway: bool = False,
        cause: str = "",
    ) -> RunReport:
        """Say that records are `there` or `not_there` in the target, or that `ours` or `theirs` wins.

        With a case's `attempt`, it holds for that one only. `anyway` takes a key without checking it.
        Without keys it is said of all open cases, or of those of `cause`, but never of a draft.
        """
        names, key = list(map(str, keys)), None if target_key is None else str(target_key).strip()
        attempts: Attempts = dict.fromkeys(names if attempt else (), attempt)
        return self._start_all(self._access.call(resolve, self.id, names, how, key, attempts, anyway, cause))

    def reconcile(
        self,
        *,
        repair: bool = False,
        since: date | str | None = None,
        until: date | str | None = None,
        out: str | PathLike[str] | None = None,
        last: bool = False,
    ) -> Reconciliation:
        """Compare the target with the mapped source. Only with `repair` is anything written to a system.

        `out` takes the report, as .csv or .xlsx. With `last`, the last result is given, and nothing is read.
        """
        from waybill.operations import reconcile_report as report

        request = RunRequest("reconcile", repair=repair, since=_day(since), until=_day(until))
        if last and request != RunRequest("reconcile"):
            raise ConfigError("the last result is shown as it is, without a repair or a period")
        if path := None if out is None else Path(out).expanduser():
            report.check_destination(path)
        result = self._access.call(last_reconcile, self.id) if last else self._start(request).reconciliation
        assert result
        if len(result.findings) < result.total:
            result = replace(result, findings=list(report.all_pages(self._access, findings, result)))
        if path:
            report.write_report(self._access, result, path)
        return result

    def release_cleanup(self) -> RunReport:
        return self._start(RunRequest("cleanup"))

    def discard_cleanup(self) -> RunReport:
        return self._access.call(discard_cleanup, self.id)

    @property
    def flow(self) -> RouteFlow:
        """The Prefect flow, to call from your own flows."""
        from waybill.flows.route_flow import route_flow

        route, _ = Project.read(self._root).route(self.id, [])
        return route_flow(self._root, self.id, (route and route.name) or self.id)

    def _start_all(self, requests: Sequence[RunRequest]) -> RunReport:
        first, *others = map(self._start, requests)
        return with_cleanup(first, others[0]) if others else first

    def _start(self, request: RunRequest) -> RunReport:
        observer = self._workspace.observer
        if request.dry or not _uses_prefect() or self._access.service():
            return run_route(self._access, self.id, request, observer)
        from waybill.flows.route_flow import run_as_flow  # slow, and most commands do without

        return run_as_flow(self._root, self.id, self._access.call(route_name, self.id), request, observer)
