"""The one way into a project's state: its snapshots, and a file for each route."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from waybill.config.errors import RunAborted, StateDamaged, WaybillError, each_alone
from waybill.config.project import Project
from waybill.state.database import Database, DuckDB
from waybill.state.erasure import Erasure
from waybill.state.events import Events
from waybill.state.files import StateFile, stored_routes
from waybill.state.folder import create_state_folder, locked
from waybill.state.history import History
from waybill.state.incidents import AlertedCases, Alerts
from waybill.state.location import settle, why_a_copy
from waybill.state.outages import Outages
from waybill.state.retention import drop_expired, drop_set_aside
from waybill.state.rewinding import Rewinding
from waybill.state.route_state import RouteState
from waybill.state.rows import ERASED
from waybill.state.scheduled_backups import ScheduledBackups
from waybill.state.switches import Switches
from waybill.state.tokens import Tokens


class Snapshot(NamedTuple):
    id: int
    created_at: float
    content: str


class Move(NamedTuple):
    route: str
    step: str | None = None  # None: the whole route
    new_id: str | None = None  # None: the route starts afresh


class Store:
    def __init__(self, folder: Path, instance: DuckDB, *, checked: bool = True) -> None:
        """Unchecked, it takes the files as they are, and a copy for the original."""
        self.folder = folder
        self._instance, self._checked = instance, checked
        self._project_file, self._events_file = StateFile(folder, "project"), StateFile(folder, "events")
        if checked:
            self._expect_files()
        self._project = self._open(self._project_file)
        self.copied = why_a_copy(self._project, self._project_file.path) if checked else None
        self.switches = Switches(self._project, self.copied, self._route_ids)
        self.outages = Outages(self._project)
        self.tokens = Tokens(self._project)
        self.alerts = Alerts(self._project)
        self.scheduled_backups = ScheduledBackups(self._project)
        self._opening = threading.RLock()
        self._maintaining = threading.RLock()  # no file is closed under a backup or under retention
        self._routes: dict[str, Database] = {}
        self.moved_away: set[str] = set()  # an empty file under such an id would send everything again
        self.when_opened: Callable[[RouteState], object] = lambda _: None  # before anyone else reads it
        self.events = Events(partial(self._has, self._events_file), self._open_events)

    def active_snapshot_id(self) -> int | None:
        snapshot_id: int | None = self._project.value("SELECT arg_max(snapshot_id, number) FROM activations")
        return snapshot_id

    def snapshot(self, snapshot_id: int) -> Snapshot:
        return Snapshot._make(self._project.run("SELECT * FROM snapshots WHERE id = ?", snapshot_id)[0])

    def activate(self, snapshot: int | str | None, moves: Sequence[Move]) -> None:
        """Takes an earlier snapshot's number, a new one's content, or None to keep the active one.

        The moves are stored with it, so that the next start finishes them if this process is killed.
        """
        project = self._project
        with self._maintaining, self._opening:
            with project.transaction():
                if isinstance(snapshot, str):
                    project.append("snapshots", [(self.snapshot_count() + 1, time.time(), snapshot)])
                    snapshot = self.snapshot_count()
                if snapshot:
                    activated = "INSERT INTO activations SELECT count(*) + 1, ?, ? FROM activations"
                    project.run(activated, snapshot, time.time())
                project.append("pending_moves", [(number, *move) for number, move in enumerate(moves)])
            self.finish_moves()

    def finish_moves(self) -> None:
        for number, route_id, step, new_id in self._project.run("SELECT * FROM pending_moves ORDER BY 1"):
            if step:
                self.route(route_id).rename_step(step, new_id)
            elif new_id:
                self._closed(route_id).move_to(self._route_file(new_id))
                self.moved_away.add(route_id)
                self.events.move(route_id, new_id)
            elif self.has_state(route_id):  # set aside, not deleted
                file = self._closed(route_id)
                file.set_aside(self.folder / "reset")
                file.forget()
            with self._project.transaction():
                self._project.run("DELETE FROM pending_moves WHERE number = ?", number)

    def snapshot_count(self) -> int:
        count: int = self._project.value("SELECT count(*) FROM snapshots")
        return count

    def predecessor(self, snapshot_id: int) -> int | None:
        """The one that was active when this one was made."""
        earlier: int | None = self._project.value(
            "SELECT snapshot_id FROM activations "
            "WHERE number = (SELECT min(number) - 1 FROM activations WHERE snapshot_id = ?)",
            snapshot_id,
        )
        return earlier

    def has_state(self, route_id: str) -> bool:
        """Also where its file is lost."""
        return route_id in self._routes or self._has(self._route_file(route_id))

    def route(self, route_id: str, *, create: bool = True) -> RouteState:
        """Without `create`, a route that has no file yet gets an empty state in memory."""
        return RouteState(self._file(route_id) if create else self._file_or_empty(route_id))

    def history(self, route_id: str) -> History:
        return History(self._file_or_empty(route_id))

    @contextmanager
    def undisturbed(self, route_id: str) -> Iterator[None]:
        """For a person's several questions to one route, which would each wait behind a run's statement.

        Meanwhile, ask no other route.
        """
        with suppress(
            WaybillError
        ):  # opening their file later could wait for an activation that waits for us
            self.events.database()
        with self._file_or_empty(route_id).turn:
            yield

    def erasure(self, route_id: str) -> Erasure:
        return Erasure(self._file_or_empty(route_id))

    def rewinding(self, route_id: str) -> Rewinding:
        return Rewinding(self._file(route_id))

    def alerted_cases(self, route_id: str) -> AlertedCases:
        return AlertedCases(self._file_or_empty(route_id))

    def unwritable(self) -> list[Database]:
        """The open files on which a write has failed. It waits for none of them."""
        files = [self._project, self.events.opened, *self._routes.copy().values()]
        return [one for one in files if one and one.write_failure]

    def project_damage(self) -> str | None:
        return self._project.damage

    def copy_into(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        """All files as of one moment, so that a message on its way between two is in at least one.

        Gives those that it copied, and those that it could not, each with the reason.
        """
        (folder / "routes").mkdir()
        with self._maintaining, ExitStack() as readers:
            openers: dict[str, Callable[[], Database | None]] = {
                **{f"routes/{name}.duckdb": partial(self._file, name) for name in stored_routes(self.folder)},
                "project.duckdb": lambda: self._project,
                "events.duckdb": self.events.database,  # last, so that a webhook waits for no route's commit
            }
            opened, unopened = each_alone(openers, lambda name: openers[name]())
            files = {name: one for name, one in opened.items() if one}
            with ExitStack() as moment:
                for database in files.values():
                    moment.enter_context(database.turn)
                copiers, unread = each_alone(files, lambda name: readers.enter_context(files[name].frozen()))
            copied, uncopied = each_alone(copiers, lambda name: copiers[name](folder / name))
        return list(copied), unopened | unread | uncopied

    def last_activity(self) -> float:
        """The time of the newest activation, job, run or event."""
        moments = [
            self._project.value("SELECT max(activated_at) FROM activations"),
            *(self.history(name).last_activity() for name in stored_routes(self.folder)),
        ]
        if events := self.events.database():
            moments.append(events.value("SELECT max(received_at) FROM events"))
        return max(filter(None, moments), default=0)

    def retention_applied_at(self) -> float:
        moment: float = self._project.value("SELECT coalesce(max(applied_at), 0) FROM housekeeping")
        return moment

    def apply_retention(self, now: float, history_before: float, payloads_before: float) -> None:
        with self._maintaining:
            self._project.replace("housekeeping", [(now,)])  # first, or a failure would recur after every run
            _, failures = each_alone(
                stored_routes(self.folder),
                lambda name: drop_expired(self._file(name), history_before, payloads_before),
            )
            self.events.forget_ids(history_before)
            drop_set_aside(self.folder, history_before)
        if failures:
            raise WaybillError("; ".join(failures.values()))

    def erase_notices(self, route_ids: Collection[str]) -> None:
        """An alert may quote a case, and an outage the answer to any record."""
        if route_ids:
            self.alerts.erase(route_ids)
            self._project.run("UPDATE outages SET reason = ?", ERASED)

    def rewrite(self, route_ids: Collection[str]) -> None:
        """Their files, the events' and the project's, so that no byte of a deleted row is left in them."""

        def settle_in(path: Path) -> None:
            if not self.copied:  # or the new file would be taken for a copy
                with closing(self._instance.attach(path, "project")) as project:
                    settle(project, path)

        with self._maintaining:
            for database in [*map(self._file, filter(self.has_state, route_ids)), self.events.database()]:
                if database:
                    database.rewrite()
            self._project.rewrite(settle_in)

    def accept(self) -> None:
        """The files that are open are the right ones from now on, and this is their place."""
        for route_id, database in self._routes.items():
            self._route_file(route_id).accept(database)
        if events := self.events.database(create=self._events_file.is_expected()):
            self._events_file.accept(events)
        settle(self._project, self._project_file.path)
        self._project_file.accept(self._project)

    def close(self) -> None:
        """A full disk may refuse the last checkpoint. The write-ahead log then still holds every commit."""
        with self._maintaining, suppress(RunAborted), ExitStack() as stack:
            stack.callback(self.events.close)
            for database in [self._project, *self._routes.values()]:
                stack.callback(database.close)

    def _expect_files(self) -> None:
        """Those of an earlier Waybill have no witness yet."""
        for file in [self._events_file, *map(self._route_file, stored_routes(self.folder))]:
            if file.path.exists():
                file.expect()
                self._project_file.expect()

    def _route_ids(self) -> list[str]:
        number = self.active_snapshot_id()
        return (
            list(Project.from_content(self.folder.parent, self.snapshot(number).content).route_files)
            if number
            else []
        )

    def _has(self, file: StateFile) -> bool:
        return file.is_expected() if self._checked else file.path.exists()

    def _open(self, file: StateFile) -> Database:
        return file.open(self._instance) if self._checked else file.open_unchecked(self._instance)

    def _open_events(self) -> Database:
        with self._opening:
            return self._open(self._events_file)

    def _closed(self, route_id: str) -> StateFile:
        """Opening and closing folds the write-ahead log into the file."""
        if self.has_state(route_id):
            with suppress(StateDamaged), self._file(route_id).turn:  # it stays listed while someone asks it
                self._routes.pop(route_id).close()
        return self._route_file(route_id)

    def _route_file(self, route_id: str) -> StateFile:
        return StateFile(self.folder, f"routes/{route_id}")

    def _file(self, route_id: str) -> Database:
        if database := self._routes.get(route_id):  # without waiting while another route's is opened
            return database
        with self._opening:
            if route_id in self.moved_away and not self.has_state(route_id):
                raise WaybillError(f'the state of "{route_id}" has just been moved to another route')
            if route_id not in self._routes:
                database = self._open(self._route_file(route_id))
                with ExitStack() as on_failure:
                    on_failure.callback(database.close)
                    self.when_opened(RouteState(database))
                    on_failure.pop_all()
                self._routes[route_id] = database
            return self._routes[route_id]

    def _file_or_empty(self, route_id: str) -> Database:
        return self._file(route_id) if self.has_state(route_id) else self._empty

    @cached_property
    def _empty(self) -> Database:
        with self._opening:
            return self._instance.open(None, "route")


@contextmanager
def open_store(
    root: Path, purpose: str, *, patience: float, on_wait: Callable[[str], None]
) -> Iterator[Store]:
    """Holds the project's lock. `purpose` is what a second caller is told it waits for."""
    folder = create_state_folder(root)
    with (
        locked(folder, purpose, patience, on_wait),
        closing(DuckDB(folder / "scratch")) as instance,
        closing(Store(folder, instance)) as store,
    ):
        yield store
