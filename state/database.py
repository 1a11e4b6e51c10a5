"""Opens DuckDB files, brings them to the current format, and moves rows in bulk."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import duckdb

from waybill.config.errors import ConfigError, RunAborted
from waybill.state.arrow import Tray

FileKind = Literal["project", "route", "events"]
Parser = Callable[[str], list[duckdb.Statement]]

_LONGEST_KEPT = 1000  # longer statements hold lists of ids, and do not come again
_FEW_KEYS = 4  # up to this many, comparing with each is cheaper than planning a join


def migrations(kind: FileKind) -> list[str]:
    """The scripts in order. A file's format version is the number of those applied to it."""
    folder = files("waybill.state") / "migrations" / kind
    scripts = sorted(
        (entry for entry in folder.iterdir() if entry.name.endswith(".sql")), key=lambda e: e.name
    )
    return [script.read_text(encoding="utf-8") for script in scripts]


def _attach(path: Path | None, name: str) -> str:
    location = str(path or ":memory:").replace("'", "''")
    options = "(ROW_GROUP_SIZE 8192, STORAGE_VERSION 'v1.4.0')" if path else ""
    return f"ATTACH '{location}' AS {name} {options}"


class Engine:
    """One DuckDB instance for all files, so that they share one memory limit."""

    def __init__(self, scratch: Path) -> None:
        self._instance = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": "256MB",
                "temp_directory": str(scratch),
                "threads": 1,
            }
        )
        # Trying these on each column is a third of a checkpoint, and zstd packs JSON tighter.
        self._instance.execute(
            "SET disabled_compression_methods = 'fsst,dict_fsst,alp,alprd'; SET zstd_min_string_length = 64"
        )
        self._opened = 0
        # Parsing is a large part of a small statement's cost, and all files are asked the same.
        self._parse: Parser = lru_cache(maxsize=256)(self._parse_anew)
        self._parsing = threading.Lock()

    def open(self, path: Path | None, kind: FileKind) -> "Database":
        """Without a path, an empty database in memory."""
        self._opened += 1
        name = f"{kind}_{self._opened}"
        database = Database(self._instance.cursor(), name, path, self._parse)
        database.run(f"{_attach(path, name)}; USE {name}")
        try:
            database.migrate(migrations(kind))
        except BaseException:
            database.close()
            raise
        return database

    def close(self) -> None:
        self._instance.close()

    def _parse_anew(self, sql: str) -> list[duckdb.Statement]:
        with self._parsing:
            return self._instance.extract_statements(sql)


class Database:
    """One file."""

    def __init__(
        self, cursor: duckdb.DuckDBPyConnection, name: str, path: Path | None, parse: Parser
    ) -> None:
        self._cursor = cursor
        self._parse = parse
        self._name = name
        self._path = path
        self._turn = threading.RLock()
        self._answers: dict[str, tuple[Sequence[Any], list[Any]]] = {}
        self._trays: dict[str, Tray] = {}

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        try:
            with self._turn:
                if not sql.lstrip().startswith("SELECT"):
                    self._answers.clear()
                kept = len(sql) <= _LONGEST_KEPT and ";" not in sql
                return self._cursor.execute(self._parse(sql)[0] if kept else sql, parameters).fetchall()
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            raise RunAborted(f"the state in {self._path} cannot be used: {error}") from error

    def remembered(self, sql: str, *parameters: Any) -> list[Any]:
        """For a small answer that is asked for again and again. It is kept until the next write."""
        with self._turn:
            if sql not in self._answers or self._answers[sql][0] != parameters:
                self._answers[sql] = parameters, self.run(sql, *parameters)
            return self._answers[sql][1]

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.run(sql, *parameters)
        return rows[0][0] if rows else None

    def append(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with self._staged(table, "*", list(zip(*rows, strict=True))) as view:
                self.run(f"INSERT INTO {table} SELECT * FROM {view}")

    def select(self, table: str, columns: Sequence[str], keys: Sequence[Sequence[Any]]) -> list[Any]:
        """The rows with these keys. Each key holds a value for each of the columns."""
        return self._with_keys("SELECT *", table, columns, keys)

    def delete(self, table: str, columns: Sequence[str], keys: Sequence[Sequence[Any]]) -> None:
        self._with_keys("DELETE", table, columns, keys)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._turn:
            self.run("BEGIN")
            try:
                yield
            except BaseException:
                self._trays.clear()  # a view that was made in this transaction goes with it
                self.run("ROLLBACK")
                raise
            self.run("COMMIT")

    @contextmanager
    def standing_still(self) -> Iterator[None]:
        with self._turn:
            yield

    @contextmanager
    def frozen(self) -> Iterator[Callable[[Path], None]]:
        """Gives a function that copies the file as it is now, whatever is written until it is called."""
        with self._turn:
            reader = Database(self._cursor.cursor(), self._name, self._path, self._parse)

        def copy_to(path: Path) -> None:
            copy = f"copy_{time.time_ns()}"
            reader.run(f"{_attach(path, copy)}; COPY FROM DATABASE {self._name} TO {copy}; COMMIT")
            reader.run(f"CHECKPOINT {copy}; DETACH {copy}")

        try:
            # The first read fixes the moment.
            reader.run(f"BEGIN; SELECT count(*) FROM {self._name}.migrations")
            yield copy_to
        finally:
            reader._cursor.close()

    def migrate(self, scripts: Sequence[str]) -> None:
        self.run(
            "CREATE TABLE IF NOT EXISTS migrations (version INTEGER NOT NULL, applied_at DOUBLE NOT NULL)"
        )
        version = self.value("SELECT coalesce(max(version), 0) FROM migrations")
        if version > len(scripts):
            raise ConfigError(
                f"{self._path} has format version {version}, and this Waybill reads up to {len(scripts)}; "
                "install the newer Waybill that wrote it"
            )
        for number, script in enumerate(scripts[version:], start=version + 1):
            with self.transaction():
                self.run(script)
                self.append("migrations", [(number, time.time())])

    def close(self) -> None:
        try:
            self.run(f"USE memory; DETACH {self._name}")
        finally:
            self._cursor.close()

    def _with_keys(
        self, action: str, table: str, columns: Sequence[str], keys: Sequence[Sequence[Any]]
    ) -> list[Any]:
        if len(keys) > _FEW_KEYS:
            names = ", ".join(columns)
            with self._staged(table, names, list(zip(*keys, strict=True))) as view:
                return self.run(f"{action} FROM {table} WHERE ({names}) IN (FROM {view})")
        condition = " OR ".join([" AND ".join(f"{column} = ?" for column in columns)] * len(keys))
        values = [value for key in keys for value in key]
        return self.run(f"{action} FROM {table} WHERE {condition}", *values) if keys else []

    @contextmanager
    def _staged(self, table: str, names: str, columns: Sequence[Sequence[Any]]) -> Iterator[str]:
        """The name of a view that shows these values as the named columns of the table."""
        view = f'"{table}: {names}"'
        with self._turn:
            if view not in self._trays:
                described = self.run(f"DESCRIBE SELECT {names} FROM {table}")
                tray = Tray({name: kind for name, kind, *_ in described})
                self._cursor.register(view.strip('"'), tray)
                self._trays[view] = tray
            with self._trays[view].holding(columns):
                yield view


def id_list(ids: Sequence[int]) -> str:
    """Ids written into the statement, which lets DuckDB pass over the row groups that hold none."""
    return f"({', '.join(str(int(number)) for number in ids) or 'NULL'})"
