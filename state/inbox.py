"""Messages that a route has taken on, from a queue or from a dispatch route."""

import time
from collections.abc import Mapping

from waybill.state.database import Database
from waybill.state.rows import StoredMessage


class Inbox:
    def __init__(self, database: Database) -> None:
        self._db = database

    def known(self, ids: list[str]) -> list[str]:
        return self._db.column("SELECT id FROM message_ids WHERE id IN (SELECT unnest(?))", ids)

    def receive(self, bodies: Mapping[str, str]) -> None:
        """Stores each message, by its id, unless that id was ever taken before."""
        with self._db.transaction():
            known = set(self.known(list(bodies)))
            fresh = [one for one in bodies if one not in known]
            first = self.last_number() + 1
            self._db.append(
                "messages", [(number, one, bodies[one]) for number, one in enumerate(fresh, first)]
            )
            self._db.append("message_ids", [(one, time.time()) for one in fresh])

    def waiting(self, after: int, limit: int) -> list[StoredMessage]:
        rows = self._db.run("SELECT * FROM messages WHERE number > ? ORDER BY number LIMIT ?", after, limit)
        return list(map(StoredMessage._make, rows))

    def last_number(self) -> int:
        number: int = self._db.value("SELECT count(*) FROM message_ids")
        return number

    def finished_ids(self) -> list[str]:
        return self._db.column("SELECT id FROM message_ids ANTI JOIN messages USING (id)")

    def take_as_finished(self, ids: list[str]) -> None:
        with self._db.transaction():
            self.receive(dict.fromkeys(ids, ""))
            self._db.run("DELETE FROM messages WHERE id IN (SELECT unnest(?::VARCHAR[]))", ids)

    def count(self) -> int:
        count: int = self._db.value("SELECT count(*) FROM messages")
        return count
