"""A restored route's mark: its target may hold records that were created after the backup."""

from typing import NamedTuple

from waybill.state.database import Database


class Restored(NamedTuple):
    backup_at: float
    first_run_id: int


class RestoreMark:
    def __init__(self, database: Database) -> None:
        self._db = database

    def read(self) -> Restored | None:
        return next(map(Restored._make, self._db.remembered("SELECT * FROM restore_mark")), None)

    def set(self, restored: Restored | None) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM restore_mark")
            self._db.append("restore_mark", [restored] if restored else [])
