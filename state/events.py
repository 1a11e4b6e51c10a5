"""Events between their answer and their delivery, and the ids by which a repeat is known."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import islice
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from waybill.state import pieces
from waybill.state.database import Database, id_list
from waybill.state.search import body_matches, has_all

_AT_A_TIME = 500
_DROPPED_KEPT = 10_000  # for each route

# In place of its object, for an event whose `if` has been judged. It names a record of the route.
JUDGED = "(judged)"


class Arrival(NamedTuple):
    """An event, for one of the routes that listen to it."""

    route: str
    id: str | None  # without one, it is never taken for a repeat
    object: str
    key: str
    operation: str
    body: str | None = None


class Pending(NamedTuple):
    """All stored events of a route on one object and key."""

    object: str
    key: str
    operations: list[str]
    body: str | None
    numbers: list[int]
    attempts: int


class Setback(NamedTuple):
    event: Pending
    due_at: float
    reason: str


@dataclass(frozen=True)
class DroppedEvent:
    route: str
    object: str
    key: str
    dropped_at: float
    reason: str


class WaitingEvents(NamedTuple):
    count: int  # type: ignore[assignment]  # hides tuple.count
    oldest_at: float | None
    retrying: int


@dataclass(frozen=True)
class FeedProblem:
    connection: str
    feed: str
    reason: str
    since: float


class Events:
    """The file is opened when it is first needed, and made by the first write."""

    def __init__(self, has_file: Callable[[], bool], open_file: Callable[[], Database]) -> None:
        self._has_file, self._open_file = has_file, open_file
        self._database: Database | None = None
        self._opening = threading.Lock()
        self._last_number = 0

    @property
    def opened(self) -> Database | None:
        return self._database

    def database(self, *, create: bool = False) -> Database | None:
        return self._created() if create or self._database or self._has_file() else None

    def receive(self, arrivals: Sequence[Arrival]) -> list[bool]:
        """One commit. The result says of each arrival whether it is new."""
        db, now = self._created(), time.time()
        digests = [_digest(one) for one in arrivals]
        with db.transaction():
            asked = id_list([digest for digest in digests if digest])
            seen = set(db.column(f"SELECT digest FROM event_ids WHERE digest IN {asked}"))
            rows, ids, verdicts = [], [], []
            for one, digest in zip(arrivals, digests, strict=True):
                verdicts.append(digest not in seen)
                if digest in seen:
                    continue
                self._last_number += 1
                rows.append((self._last_number, one.route, *one[2:], now, 0, now, None))
                if digest:
                    seen.add(digest)
                    ids.append((digest, now))
            pieces.Cut("events", rows).append_to(db)
            db.append("event_ids", ids)
        return verdicts

    def due(self, route_id: str, limit: int, *, retries: bool) -> list[Pending]:
        """The oldest that were not tried yet, or else the retries whose time has come."""
        having = "min(attempts) > 0 AND min(due_at) <= $3" if retries else "min(attempts) = 0"
        rows = self._ask(
            f"""
            SELECT object, key, list(operation), min(number) FILTER (body IS NOT NULL),
                list(number), max(attempts)
            FROM events WHERE route = $1 GROUP BY object, key HAVING {having}
            ORDER BY {"min(due_at), " if retries else ""}min(number) LIMIT $2""",
            *(route_id, limit, *([time.time()] if retries else [])),
        )
        bodies = self._first_bodies([row[3] for row in rows if row[3]])
        return [
            Pending._make((*row[:3], bodies.get(row[3]), *row[4:]))
            for row in rows
            if not row[3] or row[3] in bodies
        ]

    def unjudged(self, route_id: str, after: int, limit: int) -> list[Pending]:
        """The oldest on an object, of those with a higher number."""
        rows = self._ask(
            """
            SELECT object, key, list(operation), NULL, list(number), max(attempts) FROM (
                FROM events WHERE route = ? AND number > ? AND object NOT IN ('', ?) ORDER BY number LIMIT ?)
            GROUP BY object, key ORDER BY min(number)""",
            *(route_id, after, JUDGED, limit),
        )
        return list(map(Pending._make, rows))

    def replace(self, route_id: str, judged: Sequence[Pending], records: Sequence[tuple[str, str]]) -> None:
        """Puts the records that events have led to, each a key and an operation, in their place."""
        db, now = self._created(), time.time()
        with db.transaction():
            first, self._last_number = self._last_number + 1, self._last_number + len(records)
            numbers = id_list([number for event in judged for number in event.numbers])
            db.run(f"DELETE FROM events WHERE number IN {numbers}")
            rows = [
                (number, route_id, JUDGED, *record, None, now, 0, now, None)
                for number, record in enumerate(records, first)
            ]
            db.append("events", rows)

    def note_dropped(self, dropped: Sequence[DroppedEvent]) -> None:
        """They are of one route."""
        db = self._created()
        with db.transaction():
            db.append("dropped_events", [astuple(one) for one in dropped])
            db.run(
                "DELETE FROM dropped_events WHERE route = $1 AND dropped_at < (SELECT dropped_at "
                "FROM dropped_events WHERE route = $1 ORDER BY dropped_at DESC LIMIT 1 OFFSET $2)",
                *(dropped[0].route, _DROPPED_KEPT - 1),
            )

    def dropped(self, route_id: str, key: str, limit: int) -> list[DroppedEvent]:
        """The newest, of those with this text in their key."""
        newest = "FROM dropped_events WHERE route = ? AND contains(key, ?) ORDER BY dropped_at DESC LIMIT ?"
        return [DroppedEvent(*row) for row in self._ask(newest, route_id, key, limit)]

    def dropped_count(self, route_id: str) -> int:
        rows = self._ask("SELECT count(*) FROM dropped_events WHERE route = ?", route_id)
        return rows[0][0] if rows else 0

    def messages(self, route_id: str) -> Iterator[dict[str, str]]:
        """The bodies of those that carry one, by id, the oldest first, a batch at a time."""
        waiting = "SELECT number, key FROM events WHERE route = ? AND body IS NOT NULL ORDER BY number"
        ids = dict(self._ask(waiting, route_id))
        while bodies := self._first_bodies(list(islice(ids, _AT_A_TIME))):
            yield {ids.pop(number): bodies[number] for number in sorted(bodies)}

    def next_retry_at(self, route_id: str) -> float | None:
        rows = self._ask("SELECT min(due_at) FROM events WHERE route = ? AND attempts > 0", route_id)
        return rows[0][0] if rows else None

    def settle(self, through: Sequence[Pending], setbacks: Sequence[Setback]) -> None:
        """By number, so that an event which arrived meanwhile on the same key stays."""
        db = self._created()
        later: dict[tuple[int, float, str], list[int]] = {}
        for event, due_at, reason in setbacks:
            later.setdefault((event.attempts + 1, due_at, reason), []).extend(event.numbers)
        with db.transaction():
            done = [number for event in through for number in event.numbers]
            db.run(f"DELETE FROM events WHERE number IN {id_list(done)}")
            pieces.drop(db, "events", done)
            for values, numbers in later.items():
                among = f"WHERE number IN {id_list(numbers)}"
                db.run(f"UPDATE events SET attempts = ?, due_at = ?, reason = ? {among}", *values)

    def hasten(self, route_id: str) -> None:
        """Ends the back-off, when whatever stood in the way may have been put right."""
        self._ask("UPDATE events SET due_at = 0 WHERE route = ? AND attempts > 0", route_id)

    def waiting(self, route_id: str) -> WaitingEvents:
        """Events on one key count once."""
        rows = self._ask(
            """
            SELECT count(*), min(received_at), count(*) FILTER (attempts > 0) FROM (
                SELECT min(received_at) AS received_at, max(attempts) AS attempts
                FROM events WHERE route = ? GROUP BY object, key)""",
            route_id,
        )
        return WaitingEvents._make(rows[0] if rows else (0, None, 0))

    def count_matching(self, route_id: str, text: str) -> int:
        matches = f"{has_all('key', text)} OR {body_matches('events', text)}"
        rows = self._ask(f"SELECT count(DISTINCT key) FROM events WHERE route = ? AND ({matches})", route_id)
        return int(rows[0][0]) if rows else 0

    def last_reason(self, route_id: str) -> str | None:
        rows = self._ask("SELECT arg_max(reason, number) FROM events WHERE route = ?", route_id)
        return rows[0][0] if rows else None

    def move(self, old_id: str, new_id: str) -> None:
        for table in ("events", "dropped_events"):
            self._ask(f"UPDATE {table} SET route = ? WHERE route = ?", new_id, old_id)

    def erase(self, route_id: str, ids: list[str]) -> None:
        """These messages; and why the route's events failed, which may quote any of them."""
        if db := self.database():
            among = "route = ? AND body IS NOT NULL AND key IN (SELECT unnest(?::VARCHAR[]))"
            with db.transaction():
                pieces.drop(
                    db, "events", db.column(f"SELECT number FROM events WHERE {among}", route_id, ids)
                )
                db.run(f"DELETE FROM events WHERE {among}", route_id, ids)
                db.run("UPDATE events SET reason = NULL WHERE route = ?", route_id)

    def forget_ids(self, before: float) -> None:
        self._ask("DELETE FROM event_ids WHERE received_at < ?", before)
        self._ask("DELETE FROM dropped_events WHERE dropped_at < ?", before)

    def feed_problems(self) -> list[FeedProblem]:
        return [FeedProblem(*row) for row in self._ask("SELECT * FROM feed_problems ORDER BY ALL")]

    def note_feeds(self, problems: Sequence[FeedProblem]) -> None:
        if db := self.database(create=bool(problems)):
            db.replace("feed_problems", [astuple(problem) for problem in problems])

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _first_bodies(self, numbers: list[int]) -> dict[int, str]:
        """As many as fit a batch."""
        if not numbers:
            return {}
        db = self._created()
        first = id_list(pieces.in_batches(db, "events", numbers)[0])
        return {row[0]: row[5] for row in pieces.whole(db, "events", f"FROM events WHERE number IN {first}")}

    def _ask(self, sql: str, *parameters: object) -> list[Any]:
        db = self.database()
        return db.run(sql, *parameters) if db else []

    def _created(self) -> Database:
        with self._opening:
            if self._database is None:
                database = self._open_file()
                self._last_number = database.value("SELECT coalesce(max(number), 0) FROM events")
                self._database = database
            return self._database


def _digest(arrival: Arrival) -> int | None:
    """63 bits, which fit a BIGINT."""
    return xxh3_64_intdigest(f"{arrival.route}\n{arrival.id}".encode()) >> 1 if arrival.id else None
