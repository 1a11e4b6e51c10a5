"""A route's measurements: what waits just now, and how a period went."""

from typing import NamedTuple

from waybill.state.database import Database
from waybill.state.rows import CASE_STATUSES, WAITING_STATUSES


class Period(NamedTuple):
    operations: int
    settled: int
    failed: int
    p95_seconds: float | None
    max_seconds: float | None


class Waiting(NamedTuple):
    open_cases: int
    backlog: int
    backlog_since: float | None


class Figures:
    def __init__(self, database: Database) -> None:
        self._db = database

    def waiting(self) -> Waiting:
        cases, jobs, jobs_since, messages = self._db.remembered(
            f"""
            SELECT count(*) FILTER (status IN {CASE_STATUSES}), count(*) FILTER (waits),
                min(since) FILTER (waits), (SELECT count(*) FROM messages)
            FROM (SELECT *, status IN {WAITING_STATUSES} AS waits FROM unfinished)"""
        )[0]
        messages_since = messages and self._db.value(
            "SELECT min(received_at) FROM message_ids WHERE id = (SELECT arg_min(id, number) FROM messages)"
        )
        # The message of a blocked job stays in the inbox, so the two must not be added up.
        return Waiting(
            cases, max(jobs, messages), min(filter(None, [jobs_since, messages_since]), default=None)
        )

    def periods(self, end: float, seconds: float) -> tuple[Period, Period]:
        """From `seconds` before `end` on, and the period before. A dismissal is no operation."""
        rows = self._db.remembered(
            """
            SELECT finished_at > $1 AS latest, count(*),
                count(*) FILTER (status NOT IN ('blocked', 'cancelled')),
                count(*) FILTER (status = 'clarification'),
                quantile_disc(finished_at - started_at, 0.95), max(finished_at - started_at)
            FROM outcomes JOIN jobs ON id = job_id
            WHERE finished_at > $2 AND status != 'dismissed' GROUP BY latest""",
            *(end - seconds, end - 2 * seconds),
        )
        found, empty = {row[0]: Period._make(row[1:]) for row in rows}, Period(0, 0, 0, None, None)
        return found.get(True, empty), found.get(False, empty)

    def last_success(self) -> tuple[float | None, float | None]:
        """When the last run that got through ended, and when the first failed run after it began."""
        row = self._db.remembered(
            """
            SELECT ended, (
                SELECT min(started_at) FROM runs
                WHERE status IN ('failed', 'configuration_not_runnable') AND started_at > coalesce(ended, 0))
            FROM (
                SELECT max(finished_at) AS ended FROM runs
                WHERE status IN ('succeeded', 'skipped', 'partially_succeeded', 'conflict'))"""
        )[0]
        return row[0], row[1]
