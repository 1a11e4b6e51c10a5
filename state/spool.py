"""Holds a target's list on disk while the source is read, so that memory stays flat."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from waybill.config.errors import RunAborted

_KEYS_AT_A_TIME = 500


class Spool:
    """SQLite, because DuckDB would read the whole table for each batch of keys.

    Its file is private and has no name, so not even a crash leaves it behind. One thread uses it at a time.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript("PRAGMA journal_mode = OFF; CREATE TABLE records (name TEXT, record BLOB)")

    def add(self, records: Iterable[tuple[str, bytes]]) -> None:
        with _disk_errors():
            self._db.executemany("INSERT INTO records VALUES (?, ?)", records)

    def seal(self) -> None:
        with _disk_errors():
            self._db.execute("CREATE INDEX by_name ON records (name)")

    def get(self, names: Sequence[str]) -> list[tuple[str, bytes]]:
        """A record that came twice is given once."""
        rows = []
        with _disk_errors():
            for start in range(0, len(names), _KEYS_AT_A_TIME):
                some = names[start : start + _KEYS_AT_A_TIME]
                among = f"SELECT name, record FROM records WHERE name IN ({','.join('?' * len(some))})"
                rows += self._db.execute(among, some).fetchall()
        return list(dict.fromkeys(rows))

    def close(self) -> None:
        self._db.close()


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise RunAborted(f"the target's list cannot be held in the temporary folder: {error}") from None
