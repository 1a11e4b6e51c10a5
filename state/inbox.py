"""Messages that a route has taken on, from a queue or from a dispatch route."""

import time
from collections.abc import Iterator, Mapping

from waybill.state import pieces
from waybill.state.database import Database
from waybill.state.rows import StoredMessage
from waybill.state.search import body_matches

_AT_A_TIME = 500
_DAY = 86_400


class Inbox:
    def __init__(self, database: Database) -> None:
        self._db = database

    def known(self, ids: list[str]) -> list[str]:
        return self._db.column("SELECT id FROM message_ids WHERE id IN (SELECT unnest(?))", ids)

    def receive(self, bodies: Mapping[str, str]) -> None:
        """Stores each message, by its id, unless that id is known."""
        with self._db.transaction():
            known, now = set(self.known(list(bodies))), time.time()
            fresh = list(enumerate((one for one in bodies if one not in known), self.last_number() + 1))
            pieces.Cut("messages", [(number, one, bodies[one]) for number, one in fresh]).append_to(self._db)
            self._db.append("message_ids", [(one, now, number, now) for number, one in fresh])

    def met_again(self, ids: list[str]) -> None:
        """Retention must not drop the id of a message that the source still lists."""
        self._db.run(
            "UPDATE message_ids SET met_at = $1 WHERE met_at < $2 AND id IN (SELECT unnest($3))",
            *(time.time(), time.time() - _DAY, ids),
        )

    def waiting(self, after: int) -> list[StoredMessage]:
        """The next batch."""
        query = f"SELECT * FROM messages WHERE number > ? ORDER BY number LIMIT {_AT_A_TIME}"
        return list(map(StoredMessage._make, pieces.whole(self._db, "messages", query, after, bounded=True)))

    def batches(self) -> Iterator[dict[str, str]]:
        """The bodies of all that wait, by id."""
        after = 0
        while messages := self.waiting(after):
            yield {one.id: one.body for one in messages}
            after = messages[-1].number

    def count_matching(self, text: str) -> int:
        count: int = self._db.value(f"SELECT count(*) FROM messages WHERE {body_matches('messages', text)}")
        return count

    def waiting_ids(self) -> set[str]:
        return set(self._db.column("SELECT id FROM messages"))

    def last_number(self) -> int:
        number: int = self._db.value("SELECT coalesce(max(number), 0) FROM message_ids")
        return number

    def finished_ids(self) -> list[str]:
        return self._db.column("SELECT id FROM message_ids ANTI JOIN messages USING (id)")

    def take_as_finished(self, ids: list[str]) -> None:
        with self._db.transaction():
            self.receive(dict.fromkeys(ids, ""))
            among = "FROM messages WHERE id IN (SELECT unnest(?::VARCHAR[]))"
            pieces.drop(self._db, "messages", self._db.column(f"SELECT number {among}", ids))
            self._db.run(f"DELETE {among}", ids)

    def count(self) -> int:
        count: int = self._db.value("SELECT count(*) FROM messages")
        return count
