"""Spares a test the two fixed costs of a state: starting DuckDB, and migrating each new file from nothing.

They are a third of a short test. The tests in `state/`, and every command in a process of its own, pay them.
"""

import shutil
from itertools import count

from waybill.state.database import DuckDB


class QuickState:
    def __init__(self, folder):
        self.instance, self._folder, self._numbers = DuckDB(folder / "scratch"), folder, count()
        for kind in ("project", "route", "events"):
            self.instance.open(folder / f"{kind}.duckdb", kind).close()

    def new_file(self, kind, path=None):
        path = path or self._folder / f"empty-{next(self._numbers)}.duckdb"
        path.parent.mkdir(mode=0o700, exist_ok=True)
        return shutil.copy(self._folder / f"{kind}.duckdb", path)

    def install(self, monkeypatch):
        monkeypatch.setattr("waybill.state.store.DuckDB", lambda _: _Borrowed(self))
        monkeypatch.setattr(
            "waybill.state.files.StateFile._create", lambda file, _: self.new_file(file._kind, file.path)
        )


class _Borrowed:
    """The one instance, for the life of one store."""

    def __init__(self, state):
        self._state, self._attached, self._empties = state, [], []

    def attach(self, path, kind):
        self._attached.append(database := self._state.instance.attach(path, kind))
        return database

    def open(self, path, kind):
        assert path is None
        self._empties.append(path := self._state.new_file(kind))
        return self.attach(path, kind)

    def close(self):
        with self._state.instance._instance.cursor() as cursor:
            for database in self._attached:
                database._cursor.close()
                cursor.execute(f"DETACH DATABASE IF EXISTS {database._name}")
        for path in self._empties:
            path.unlink()
