"""Which transmitted records a scan no longer found, and the cleanup that waits for a decision on them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, starmap

from waybill.delivery.states import TRANSMITTED, Transmission
from waybill.state.database import Database
from waybill.state.list_ends import ListEnds
from waybill.state.rows import JOBS_PER_RUN, WAITING_STATUSES, Suspension

_TRANSMITTED = f"FROM transmissions WHERE state IN {TRANSMITTED}"
_DISMISSED = "SELECT record_key FROM unfinished WHERE status = 'dismissed' AND event_type = 'Delete'"
_scans = count()


class Dropouts:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.ends = ListEnds(database)

    def transmitted(self, with_dismissed: bool = False) -> int:
        """Those that the target has confirmed. One whose Delete was dismissed cannot drop out again."""
        others = "" if with_dismissed else f"AND record_key NOT IN ({_DISMISSED})"
        number: int = self._db.remembered(
            f"SELECT count(DISTINCT record_key) {_TRANSMITTED} AND confirmed_job IS NOT NULL {others}"
        )[0][0]
        return number

    def has_transmitted(self, step: str) -> bool:
        return bool(
            self._db.run(f"SELECT 1 {_TRANSMITTED} AND confirmed_job IS NOT NULL AND step = ? LIMIT 1", step)
        )

    def last_written(self, step: str) -> list[str]:
        """Some of the target keys that the last run to write at this step has written."""
        run = f"confirmed_job // {JOBS_PER_RUN}"
        return self._db.column(
            f"""SELECT target_key FROM transmissions
            WHERE step = $1 AND state = 'present' AND target_key IS NOT NULL
            AND {run} = (SELECT max({run}) FROM transmissions WHERE step = $1) LIMIT 1000""",
            step,
        )

    @contextmanager
    def scan(self) -> Iterator[str]:
        """Names a table for what one scan sees. Only a scan that ends in this process can prove anything."""
        table = f"seen_{next(_scans)}"
        self._db.run(f"CREATE TEMPORARY TABLE {table} (record_key VARCHAR)")
        try:
            yield table
        finally:
            self._db.run(f"DROP TABLE {table}")

    def mark_seen(self, scan: str, keys: Sequence[str]) -> None:
        self._db.append(scan, [(key,) for key in keys])

    def seen(self, scan: str) -> int:
        number: int = self._db.value(f"SELECT count(*) FROM {scan}")
        return number

    def unseen(self, scan: str, with_dismissed: bool = False) -> list[str]:
        others = "" if with_dismissed else f"UNION ALL {_DISMISSED}"
        return self._keys(f"record_key NOT IN (SELECT record_key FROM {scan} {others})")

    def awaiting_release(self) -> list[str]:
        return self._keys("record_key IN (SELECT record_key FROM dropouts)")

    def blocked(self) -> list[str]:
        """The records whose Delete was decided, and has not got through."""
        waiting = (
            f"SELECT record_key FROM unfinished WHERE event_type = 'Delete' AND status IN {WAITING_STATUSES}"
        )
        return self._db.column(waiting)

    def other_transmitted_keys(self, keys: Sequence[str]) -> list[str]:
        """A few that are most likely still in the source."""
        others = "SELECT unnest(?) UNION ALL SELECT record_key FROM unfinished"
        return self._db.column(
            f"SELECT DISTINCT record_key {_TRANSMITTED} AND record_key NOT IN ({others}) LIMIT 5", list(keys)
        )

    def holders(self, step: str, target_keys: Sequence[str]) -> list[Transmission]:
        """The transmitted records that have one of these target keys."""
        among = f"SELECT * {_TRANSMITTED} AND step = ? AND target_key IN (SELECT unnest(?))"
        return list(starmap(Transmission, self._db.run(among, step, list(target_keys))))

    def suspension(self) -> Suspension | None:
        """With today's numbers: a release that was cut short has sent a part."""
        if not (rows := self._db.remembered("SELECT * FROM suspension")):
            return None
        stored, reported = Suspension._make(rows[0]), self.reported()
        return stored._replace(dropped=stored.dropped - reported, transmitted=stored.transmitted - reported)

    def reported(self) -> int:
        """How many records of the last suspended cleanup have had their Delete."""
        number: int = self._db.remembered(
            f"SELECT count(*) FROM dropouts WHERE record_key NOT IN (SELECT record_key {_TRANSMITTED})"
        )[0][0]
        return number

    def is_rest_of_a_release(self, keys: Sequence[str]) -> bool:
        """What a person has stopped halfway must not go unasked, just because it is now a small share."""
        return self.reported() > 0 and not set(self.awaiting_release()).isdisjoint(keys)

    def discard(self) -> None:
        """Its records stay listed, for `is_rest_of_a_release`."""
        self._db.replace("suspension", [])

    def suspend(self, suspension: Suspension | None, keys: Sequence[str] = ()) -> None:
        """Replaces the cleanup that waits; None leaves none."""
        with self._db.transaction():
            self._db.replace("suspension", [suspension] if suspension else [])
            self._db.replace("dropouts", [(key,) for key in keys])

    def _keys(self, condition: str) -> list[str]:
        return self._db.column(f"SELECT DISTINCT record_key {_TRANSMITTED} AND {condition} ORDER BY 1")
