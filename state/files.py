"""The state's DuckDB files. Each has a witness beside it, which says how far it had got.

DuckDB itself takes a missing file for a new one, and a cut write-ahead log for a crash.
A witness is a folder with one empty file, named after the last commit. A name changes in one step, needs
no room on the disk, and is still there when an older state has been copied over the folder.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast
from uuid import uuid4

from waybill.config.errors import StateDamaged
from waybill.state.database import Database, DuckDB, FileKind
from waybill.state.folder import file_errors, make_private

WITNESSES = "witness"


class StateFile:
    def __init__(self, folder: Path, name: str) -> None:
        """The name is `project`, `events` or `routes/ID`."""
        self.path, self._log = folder / f"{name}.duckdb", folder / f"{name}.duckdb.wal"
        self._witness = folder / WITNESSES / name
        self._kind = cast(FileKind, "route" if "/" in name else name)

    def is_expected(self) -> bool:
        return self.path.exists() or self._witness.exists() or self._log.exists()

    def expect(self) -> None:
        """An empty witness says only that there is a file."""
        with file_errors(f"{self._witness} cannot be written"):
            self._witness.mkdir(mode=0o700, parents=True, exist_ok=True)

    def open(self, instance: DuckDB) -> Database:
        """Makes the file if there never was one. Nothing is written to one that is refused."""
        if not self.path.exists() and self.is_expected():
            raise StateDamaged(f"the state in {self.path} is missing")
        with self._attached(instance) as database:
            self.expect()
            seen = [
                one.name.rpartition(".") for one in self._witness.glob("*.*") if one.suffix[1:].isdecimal()
            ]
            name, commits = next(iter(database.rows_if_any("witness")), (None, 0))
            if any(one != name or int(number) > commits for one, _, number in seen):
                raise StateDamaged(
                    f"the state in {self.path} lacks what was last stored in it: "
                    "its .wal file is missing or cut, or another copy of it was put in its place"
                )
            database.migrate(self._kind)
            database.committing = _Counter(database, self._witness, name if seen else None, commits).count
        return database

    def open_unchecked(self, instance: DuckDB) -> Database:
        """As it is. Its witness stays untouched, so a file that was refused is refused until `accept`."""
        with self._attached(instance) as database:
            database.migrate(self._kind)
        return database

    def accept(self, database: Database) -> None:
        """From now on it is the file that is expected, and no other copy of it is."""
        self.expect()
        database.committing = _Counter(database, self._witness, None, 0).count
        with database.transaction():
            pass

    def move_to(self, other: "StateFile") -> None:
        """For a closed file. It can be repeated after a crash at any point."""
        with file_errors(f"{self.path} cannot be moved"):
            if self.path.exists():
                shutil.copytree(self._witness, other._witness, dirs_exist_ok=True)
                self._move_files(other.path)
            self.forget()

    def set_aside(self, folder: Path, *, only_log: bool = False) -> None:
        """For a closed file, in whose place every other is refused until `accept` or `forget`."""
        self.expect()
        with file_errors(f"{self.path} cannot be set aside"):
            (self._witness / "none.0").touch()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._move_files(path := folder / f"{self.path.stem}.{time.time_ns()}.duckdb", only_log)
            for part in folder.glob(f"{path.name}*"):
                part.touch()  # its retention counts from now

    def forget(self) -> None:
        if self._witness.exists():
            shutil.rmtree(self._witness)

    def _move_files(self, path: Path, only_log: bool = False) -> None:
        for part, to in [(self._log, path.with_name(f"{path.name}.wal")), (self.path, path)]:
            if part.exists() and (part == self._log or not only_log):
                part.rename(to)

    @contextmanager
    def _attached(self, instance: DuckDB) -> Iterator[Database]:
        with file_errors(f"the state in {self.path} cannot be used"):
            if not self.path.exists():
                self._create(instance)
            make_private(self.path)
            self.path.open("r+b").close()  # the system's words on rights are plainer than DuckDB's
        with ExitStack() as on_failure:
            database = instance.attach(self.path, self._kind)
            on_failure.callback(database.close)
            yield database
            on_failure.pop_all()

    def _create(self, instance: DuckDB) -> None:
        """It appears whole, since a crash must not leave what looks like a cut file."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        instance.attach(partial, self._kind).close()
        partial.rename(self.path)


class _Counter:
    """Counts commits in the file, and afterwards in its witness, which a crash can only leave behind."""

    def __init__(self, database: Database, witness: Path, name: str | None, commits: int) -> None:
        self._database, self._witness, self._commits = database, witness, commits
        self._name, self._is_named = name or uuid4().hex, name is not None
        self._last: Path | None = None

    @contextmanager
    def count(self) -> Iterator[None]:
        self._commits += 1
        if self._is_named:
            self._database.run("UPDATE witness SET commits = ?", self._commits)
        else:
            columns = f"'{self._name}' AS name, {self._commits}::BIGINT AS commits"
            self._database.run(f"CREATE OR REPLACE TABLE witness AS SELECT {columns}")
        yield
        self._is_named = True
        with suppress(OSError):  # the commit stands either way, and the next one catches up
            self._note(self._witness / f"{self._name}.{self._commits}")

    def _note(self, entry: Path) -> None:
        last, self._last = self._last, None
        if last:
            last.rename(entry)
        else:
            entry.touch(0o600)
            for other in set(self._witness.iterdir()) - {entry}:
                other.unlink()
        self._last = entry


def stored_routes(folder: Path) -> list[str]:
    """All that have or had state, be they in the active snapshot or not."""
    witnessed = {path.name for path in folder.glob(f"{WITNESSES}/routes/*")}
    return sorted(witnessed | {path.stem for path in folder.glob("routes/*.duckdb")})
