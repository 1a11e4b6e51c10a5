"""Opens DuckDB files, brings them to the current format, and moves rows in bulk."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import duckdb
from arro3.core import Array, DataType, RecordBatch
from duckdb import StatementType
from msgspec import Struct
from msgspec.structs import astuple

from waybill.config.errors import ConfigError, RunAborted, StateDamaged
from waybill.state.folder import file_errors, make_private

FileKind = Literal["project", "route", "events"]
Rows = Sequence[Any]  # each a sequence of its values, or all of one kind of Struct
Columns = Sequence[Sequence[Any]]
Parser = Callable[[str], list[duckdb.Statement]]

_LONGEST_KEPT = 1000  # longer statements hold lists of ids, and do not come again
_ADD_NO_ROWS = (StatementType.SELECT, StatementType.UPDATE, StatementType.DELETE, StatementType.TRANSACTION)
_TYPES = {float: DataType.float64(), int: DataType.int64(), bool: DataType.bool()}
_TEXT = DataType.string()
# DuckDB has one class for a full disk and a cut file, so only its words tell them apart.
_DAMAGE = re.compile(
    "Corrupt|not a valid DuckDB|read enough bytes|deserialize|replaying WAL|WAL .* not match"
)
_FEW_ROWS = 4  # up to this many, comparing with each is cheaper than planning a join
_MANY_ROWS = 100  # from here on, it pays to look for columns that hold one value


class Packed:
    """Rows as Arrow columns. As parameters they cost DuckDB six times as much, and hold the GIL.

    A column holds None and one kind of value: text, its valid UTF-8, booleans, or 64-bit numbers.
    """

    def __init__(self, rows: Rows = (), *, columns: Columns = ()) -> None:
        columns = columns or columns_of(rows)
        self.few = list(zip(*columns, strict=True)) if columns and len(columns[0]) <= _FEW_ROWS else None
        arrays = [_array(values) for values in columns]
        self.batch = RecordBatch.from_arrays(arrays, names=_column_names(len(arrays))) if arrays else None

    @classmethod
    def column(cls, values: Iterable[Any]) -> "Packed":
        """Rows of one value each."""
        return cls(columns=[listed] if (listed := list(values)) else ())


def columns_of(rows: Rows) -> list[list[Any]]:
    if not (rows and isinstance(rows[0], Struct)):
        return [list(values) for values in zip(*rows, strict=True)]
    # Structs of one kind are equally wide. `zip` would hold a tuple and an iterator for each.
    values, width = list(chain.from_iterable(map(astuple, rows))), len(rows[0].__struct_fields__)
    return [values[start::width] for start in range(width)]


def _column_names(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def _array(values: Sequence[Any]) -> Array:
    if len(values) > _MANY_ROWS and values[0] is values[-1] and values.count(values[0]) == len(values):
        # Over half of a run's columns hold one value, and reading each from Python is most of the work.
        return _array(values[:1]).take(Array.from_buffer(bytes(len(values))))
    first = type(values[0])
    kinds = {first} if first in (str, bytes, float) else set(map(type, values))
    if bytes in kinds:
        return Array(values, DataType.binary()).cast(_TEXT)
    return Array(values, next((_TYPES[kind] for kind in _TYPES if kind in kinds), _TEXT))


class _ArrowSource:
    """Stands behind a view, whose columns and rows are those of its batch at that moment."""

    def __init__(self) -> None:
        self.batch = self._nothing = RecordBatch.from_arrays([Array([], _TEXT)], names=_column_names(1))

    def clear(self) -> None:
        self.batch = self._nothing

    def __arrow_c_array__(self, requested_schema: object | None = None) -> tuple[object, object]:
        return self.batch.__arrow_c_array__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self.batch.__arrow_c_schema__()


def migrations(kind: FileKind) -> list[str]:
    """The scripts in order. A file's format version is the number of those applied to it."""
    folder = files("waybill.state") / "migrations" / kind
    names = sorted(entry.name for entry in folder.iterdir() if entry.name.endswith(".sql"))
    return [(folder / name).read_text(encoding="utf-8") for name in names]


def _attach(path: Path | None, name: str) -> str:
    location = str(path or ":memory:").replace("'", "''")
    options = "(ROW_GROUP_SIZE 8192, STORAGE_VERSION 'v1.4.0')" if path else ""
    return f"ATTACH '{location}' AS {name} {options}"


def _remove(path: Path) -> None:
    for part in (path, path.with_name(f"{path.name}.wal")):
        part.unlink(missing_ok=True)


class DuckDB:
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

    def attach(self, path: Path | None, kind: FileKind) -> "Database":
        """In the format that it has. Without a path, an empty database in memory."""
        self._opened += 1
        name = f"{kind}_{self._opened}"
        database = Database(self._instance.cursor(), name, path, self._parse)
        database.run(f"{_attach(path, name)}; USE {name}")
        return database

    def open(self, path: Path | None, kind: FileKind) -> "Database":
        database = self.attach(path, kind)
        database.migrate(kind)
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
        self.turn = threading.RLock()  # whoever holds it sees the file stand still
        self._answers: dict[str, tuple[Sequence[Any], list[Any]]] = {}
        self._incoming: _ArrowSource | None = None
        self._empty: dict[str, bool] = {}  # by table; true only until a statement may have filled it
        self._in_transaction = False
        self.committing: Callable[[], AbstractContextManager[None]] = nullcontext  # around each COMMIT
        self._may_be_invalid = False
        self.write_failure: str | None = None  # until `try_writing` gets through
        self.damage: str | None = None  # that any statement has met; the next may not read that block

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        """One statement or several. Gives the rows of the last, if that is a query."""
        with self.turn:
            is_query = True
            try:
                if self._may_be_invalid and not self._in_transaction:
                    self._attach_again_if_invalid()
                parse = self._parse if len(sql) <= _LONGEST_KEPT else self._cursor.extract_statements
                for statement in parse(sql):
                    if not (is_query := statement.type == StatementType.SELECT):
                        self._answers.clear()
                    if statement.type not in _ADD_NO_ROWS:
                        self._empty = {}
                    self._cursor.execute(statement, parameters)
                return self._cursor.fetchall() if is_query else []
            except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IntegrityError):
                raise  # a defect of ours
            except duckdb.Error as error:
                reason = f"the state in {self._path} cannot be used: {error}"
                self._may_be_invalid = True
                if _DAMAGE.search(str(error)):
                    self.damage = reason
                    raise StateDamaged(reason) from error
                if not (is_query or isinstance(error, duckdb.OutOfMemoryException)):
                    self.write_failure = self.write_failure or reason
                raise RunAborted(reason) from error

    def require_undamaged(self) -> None:
        if self.damage:
            raise StateDamaged(self.damage)

    def try_writing(self) -> None:
        """Through the write-ahead log and into the file, since either may be what has no room."""
        with self.turn, suppress(RunAborted):
            self.run("CREATE OR REPLACE TABLE probe (unused INTEGER); DROP TABLE probe; CHECKPOINT")
            self.write_failure = None

    def remembered(self, sql: str, *parameters: Any) -> list[Any]:
        """For a small answer that is asked for again and again. It is kept until the next write."""
        with self.turn:
            if sql not in self._answers or self._answers[sql][0] != parameters:
                self._answers[sql] = parameters, self.run(sql, *parameters)
            return self._answers[sql][1]

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.run(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [value for (value,) in self.run(sql, *parameters)]

    def rows_if_any(self, table: str) -> list[Any]:
        """Of a table that the file may lack."""
        try:
            return self.run(f"FROM {self._name}.{table}")
        except duckdb.CatalogException:
            return []

    def read_through(self) -> None:
        """DuckDB checks a block only when it reads it."""
        for table in self.column(
            "SELECT table_name FROM duckdb_tables() WHERE database_name = ?", self._name
        ):
            self.run(f"SELECT max(hash(COLUMNS(*))) FROM {table}")

    def replace(self, table: str, rows: Sequence[Sequence[Any]], **key: str) -> None:
        """Puts these rows in the place of those with the key, or of all."""
        with self.transaction():
            condition = " AND ".join(f"{column} = ?" for column in key) or "true"
            self.run(f"DELETE FROM {table} WHERE {condition}", *key.values())
            self.append(table, rows)

    def append(self, table: str, rows: Sequence[Sequence[Any]] | Packed) -> None:
        packed = rows if isinstance(rows, Packed) else Packed(rows)
        if packed.batch is not None:
            with self.turn:
                known = self._empty | {table: False}  # this statement fills no other table
                self._with_incoming(f"INSERT INTO {table} FROM incoming", packed.batch)
                self._empty = known

    def select(self, table: str, columns: Sequence[str], keys: Packed) -> list[Any]:
        """The rows with these keys. Each key begins with a value for each of the columns."""
        return self._with_keys("SELECT *", table, columns, keys)

    def query_with(self, sql: str, rows: Packed) -> list[Any]:
        """The statement finds these rows in `incoming`, as c0, c1 and so on. Without rows it is not run."""
        return [] if rows.batch is None else self._with_incoming(sql, rows.batch)

    def delete(self, table: str, columns: Sequence[str], keys: Packed) -> None:
        self._with_keys("DELETE", table, columns, keys)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """An inner one joins the outer, which alone commits or rolls back."""
        with self.turn:
            if self._in_transaction:
                yield
                return
            self.run("BEGIN")
            self._in_transaction, incoming = True, self._incoming
            try:
                yield
                with self.committing():
                    self.run("COMMIT")
            except BaseException:
                self._incoming = incoming  # a view that was made in this transaction goes with it
                self._empty = {}
                with suppress(RunAborted):  # a failed COMMIT may have ended the transaction already
                    self.run("ROLLBACK")
                raise
            finally:
                self._in_transaction = False

    @contextmanager
    def frozen(self) -> Iterator[Callable[[Path], None]]:
        """Gives a function that copies the file as it is now, whatever is written until it is called."""
        with self.turn:
            self.run("SELECT count(*) FROM migrations")  # it may have to be attached again first
            reader = Database(self._cursor.cursor(), self._name, self._path, self._parse)

        def copy_to(path: Path) -> None:
            copy = f"copy_{time.time_ns()}"
            try:
                reader.run(f"{_attach(path, copy)}; COPY FROM DATABASE {self._name} TO {copy}; COMMIT")
                reader.run(f"CHECKPOINT {copy}; DETACH {copy}")
            except RunAborted:
                self.damage = self.damage or reader.damage
                # Left attached, it would keep its room on the disk until the process ends.
                with suppress(duckdb.Error), reader._cursor.cursor() as other:
                    reader._cursor.close()
                    other.execute(f"DETACH DATABASE IF EXISTS {copy}")
                raise

        try:
            reader.run("BEGIN")
            reader.run(f"SELECT count(*) FROM {self._name}.migrations")  # the first read fixes the moment
            yield copy_to
        finally:
            reader._cursor.close()

    def rewrite(self, prepare: Callable[[Path], None] = lambda _: None) -> None:
        """Into a new file that takes the old one's place, as that keeps deleted rows in its free blocks."""
        assert self._path
        partial = self._path.with_suffix(".partial")
        with self.turn, file_errors(f"{self._path} cannot be written anew"):
            try:
                _remove(partial)
                self.run("CHECKPOINT")  # so that no log is left over
                with self.frozen() as copy_to:
                    copy_to(partial)
                make_private(partial)
                prepare(partial)
                self._may_be_invalid = True  # the next statement attaches whichever file is there then
                with self._cursor.cursor() as other:
                    Database(other, self._name, self._path, self._parse).run(f"DETACH {self._name}")
                partial.replace(self._path)
            finally:
                _remove(partial)

    def migrate(self, kind: FileKind) -> None:
        scripts = migrations(kind)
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

    def _attach_again_if_invalid(self) -> None:
        """After a failed checkpoint DuckDB refuses a file until then. Its log still holds every commit."""
        with self._cursor.cursor() as other:  # ours cannot leave the file, and holds the temporary tables
            try:
                other.execute(f"SELECT count(*) FROM {self._name}.migrations")
            except duckdb.Error:
                if not (self._path and self._path.exists()):  # attaching would make an empty one
                    raise RunAborted(f"the state in {self._path} is gone") from None
                other.execute(f"DETACH DATABASE IF EXISTS {self._name}; {_attach(self._path, self._name)}")
        self._may_be_invalid, self._answers, self._empty = False, {}, {}

    def _is_empty(self, table: str) -> bool:
        """Asked once. A table of failures is mostly empty, and a statement costs a millisecond even then."""
        with self.turn:
            if table not in self._empty:
                self._empty[table] = not self.run(f"SELECT 1 FROM {table} LIMIT 1")
            return self._empty[table]

    def _with_keys(self, verb: str, table: str, columns: Sequence[str], keys: Packed) -> list[Any]:
        if keys.batch is None or self._is_empty(table):
            return []
        statement = f"{verb} FROM {table}"
        if keys.few:
            condition = " OR ".join([" AND ".join(f"{column} = ?" for column in columns)] * len(keys.few))
            values = [value for key in keys.few for value in key[: len(columns)]]
            return self.run(f"{statement} WHERE {condition}", *values)
        theirs, ours = ", ".join(columns), ", ".join(_column_names(len(columns)))
        return self._with_incoming(
            f"{statement} WHERE ({theirs}) IN (SELECT {ours} FROM incoming)", keys.batch
        )

    def _with_incoming(self, sql: str, rows: RecordBatch) -> list[Any]:
        """Runs the statement while the view `incoming` shows these rows."""
        with self.turn:
            if (incoming := self._incoming) is None:
                self._cursor.register("incoming", incoming := _ArrowSource())
                self._incoming = incoming
            incoming.batch = rows
            try:
                return self.run(sql)
            finally:
                incoming.clear()


def id_list(ids: Sequence[int]) -> str:
    """Ids written into the statement, which lets DuckDB pass over the row groups that hold none."""
    return f"({', '.join(str(int(number)) for number in ids) or 'NULL'})"
