"""What people have been alerted to already."""

from collections.abc import Collection, Sequence

from waybill.state.database import Database
from waybill.state.rows import CASE_STATUSES, JOBS_PER_RUN

IncidentName = tuple[str, str]  # its kind, and its route or connection

_ENDED = """
    FROM alerted_cases
    WHERE record_key NOT IN (SELECT record_key FROM unfinished WHERE status != 'dismissed')"""
_OTHERS = f"""
    FROM unfinished WHERE status IN {CASE_STATUSES}
    AND record_key NOT IN (SELECT record_key FROM alerted_cases)
    AND job_id // {JOBS_PER_RUN} NOT IN (SELECT id FROM runs WHERE status = 'running')"""


class AlertedIncidents:
    def __init__(self, database: Database) -> None:
        self._db = database

    def among(self, going_on: Collection[IncidentName]) -> set[IncidentName]:
        """Those that are known. Any other has ended, and is forgotten so that it can come again."""
        known = set(self._db.run("SELECT kind, subject FROM alerted_incidents"))
        for name in known.difference(going_on):
            self._db.run("DELETE FROM alerted_incidents WHERE kind = ? AND subject = ?", *name)
        return known.intersection(going_on)

    def add(self, names: Sequence[IncidentName]) -> None:
        self._db.append("alerted_incidents", names)


class AlertedCases:
    """By record, so that a case which fails again is not taken for a new one."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def others(self) -> list[str]:
        """The records of the other open cases. A run that is still going may open more, so its own wait."""
        if self._db.remembered(f"SELECT 1 {_ENDED} LIMIT 1"):
            self._db.run(f"DELETE {_ENDED}")
        if not self._db.remembered(f"SELECT 1 {_OTHERS} LIMIT 1"):
            return []
        return self._db.column(f"SELECT record_key {_OTHERS} ORDER BY job_id")

    def add(self, keys: Sequence[str]) -> None:
        self._db.append("alerted_cases", [(key,) for key in keys])
