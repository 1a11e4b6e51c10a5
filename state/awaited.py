"""The records that meet a route's filter, and wait for its `wait_until`."""

from collections.abc import Sequence

from waybill.state.database import Database, Packed


class Awaited:
    def __init__(self, database: Database) -> None:
        self._db = database

    def count(self) -> int:
        number: int = self._db.remembered("SELECT count(DISTINCT record_key) FROM awaited")[0][0]
        return number

    def among(self, keys: Sequence[str]) -> set[str]:
        return {row[0] for row in self._db.select("awaited", ["record_key"], Packed.column(keys))}

    def note(self, read: Sequence[str], waiting: Sequence[str], run_id: int) -> None:
        """Of the records that a run has read, these wait."""
        with self._db.transaction():
            self._db.delete("awaited", ["record_key"], Packed.column(read))
            self._db.append("awaited", [(key, run_id) for key in waiting])

    def drop_unseen(self, run_id: int) -> None:
        """After a complete scan of all records."""
        with self._db.transaction():
            self._db.run("DELETE FROM awaited WHERE run_id < ?", run_id)
