"""The record of scheduled backups, by which Waybill knows the files that it may remove."""

from collections.abc import Sequence
from typing import NamedTuple

from waybill.config import json_codec
from waybill.state.database import Database


class ScheduledBackup(NamedTuple):
    made_at: float
    path: str | None  # None for a try that made no file
    bytes: int
    lacks: list[str]
    failure: str | None


class ScheduledBackups:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[ScheduledBackup]:
        """The newest first, whatever the clock said."""
        rows = self._db.remembered("FROM scheduled_backups ORDER BY rowid")
        return [ScheduledBackup(*row)._replace(lacks=json_codec.decode(row[3])) for row in rows]

    def replace(self, backups: Sequence[ScheduledBackup]) -> None:
        rows = [(*one[:3], json_codec.encode(one.lacks).decode(), one.failure) for one in backups]
        self._db.replace("scheduled_backups", rows)
