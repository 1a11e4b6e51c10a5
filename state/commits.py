"""A run's changes, made ready for one transaction."""

from msgspec.structs import astuple

from waybill.state.arrow import Packed
from waybill.state.database import Database
from waybill.state.rows import Changes, Unfinished

_APPENDED = ("jobs", "requests", "answers", "outcomes")
_THROUGH = ("succeeded", "skipped")


class Commit:
    """Best made by the thread that made the rows: reading them from another core takes twice as long."""

    def __init__(self, changes: Changes) -> None:
        self._appended = {table: Packed(list(map(astuple, getattr(changes, table)))) for table in _APPENDED}
        self._finished_messages = Packed([(number,) for number in changes.finished_messages])
        latest = {row[:3]: row for row in map(astuple, changes.transmissions)}
        self._transmissions = Packed(list(latest.values()))
        ended = {row.record_key: row for row in changes.outcomes}
        self._ended = Packed([(key,) for key in ended])
        self._unfinished = [
            Unfinished(row.record_key, row.job_id, row.event_type, row.status, row.finished_at)
            for row in ended.values()
            if row.status not in _THROUGH
        ]

    def apply(self, db: Database) -> None:
        for table, rows in self._appended.items():
            db.append(table, rows)
        db.delete("messages", ["number"], self._finished_messages)
        db.delete("transmissions", ["record_key", "step", "element"], self._transmissions)
        db.append("transmissions", self._transmissions)
        db.delete("unfinished", ["record_key"], self._ended)
        db.append("unfinished", self._unfinished)
