"""Which transmitted records a scan no longer found, and the cleanup that waits for a decision on them."""

from collections.abc import Sequence

from waybill.state.database import Database
from waybill.state.rows import Suspension

_TRANSMITTED = "FROM transmissions WHERE state != 'deleted' AND confirmed_job IS NOT NULL"


class Dropouts:
    def __init__(self, database: Database) -> None:
        self._db = database

    def transmitted(self) -> int:
        count: int = self._db.remembered(f"SELECT count(DISTINCT record_key) {_TRANSMITTED}")[0][0]
        return count

    def begin_scan(self) -> None:
        """What a scan has seen is temporary: only a scan that ends in this process can prove anything."""
        self._db.run("CREATE OR REPLACE TEMPORARY TABLE seen (record_key VARCHAR)")

    def mark_seen(self, keys: Sequence[str]) -> None:
        self._db.append("seen", [(key,) for key in keys])

    def unseen(self) -> list[str]:
        dismissed = "SELECT record_key FROM unfinished WHERE status = 'dismissed' AND event_type = 'Delete'"
        return self._keys(f"record_key NOT IN (SELECT record_key FROM seen UNION ALL {dismissed})")

    def awaiting_release(self) -> list[str]:
        return self._keys("record_key IN (SELECT record_key FROM dropouts)")

    def other_transmitted_keys(self, keys: Sequence[str]) -> list[str]:
        """A few that are most likely still in the source."""
        others = "SELECT unnest(?) UNION ALL SELECT record_key FROM unfinished"
        rows = self._db.run(
            f"SELECT DISTINCT record_key {_TRANSMITTED} AND record_key NOT IN ({others}) LIMIT 5", list(keys)
        )
        return [key for (key,) in rows]

    def holders(self, step: str, target_keys: Sequence[str]) -> list[tuple[str, str]]:
        """Each of these target keys that a transmitted record has, with that record's key."""
        return self._db.run(
            f"SELECT target_key, record_key {_TRANSMITTED} AND step = ? AND target_key IN (SELECT unnest(?))",
            step,
            list(target_keys),
        )

    def suspension(self) -> Suspension | None:
        return next(map(Suspension._make, self._db.remembered("SELECT * FROM suspension")), None)

    def suspend(self, suspension: Suspension | None, keys: Sequence[str] = ()) -> None:
        """Replaces the cleanup that waits; None leaves none."""
        with self._db.transaction():
            self._db.run("DELETE FROM suspension; DELETE FROM dropouts")
            self._db.append("suspension", [suspension] if suspension else [])
            self._db.append("dropouts", [(key,) for key in keys])

    def _keys(self, condition: str) -> list[str]:
        return [
            key
            for (key,) in self._db.run(
                f"SELECT DISTINCT record_key {_TRANSMITTED} AND {condition} ORDER BY 1"
            )
        ]
