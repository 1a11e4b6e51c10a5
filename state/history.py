"""Questions that people ask of a route's state: its runs, jobs and cases, and its measurements."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from itertools import starmap
from typing import Any, NamedTuple, cast, get_args

from waybill.config import json_codec
from waybill.state.database import Database, id_list
from waybill.state.rows import (
    CASE_STATUSES,
    JOBS_PER_RUN,
    NO_SUCH_RECORD,
    RUN_STOPPED,
    WAITING_STATUSES,
    DecisionRow,
    JobStatus,
    OutcomeRow,
    RunRow,
    RunType,
)
from waybill.state.search import matching_records

_FAILED = "status IN ('failed', 'cancelled', 'configuration_not_runnable')"
_MISTYPED = f"(status = 'failed' AND coalesce(trouble, '') LIKE '%: {NO_SUCH_RECORD}')"
# A reconcile's repairs are runs of their own, and a transfer of unknown keys tells nothing of the route.
_SENDING = f"(FROM runs WHERE type != 'reconcile' AND NOT {_MISTYPED})"
_SENT = "status IN ('succeeded', 'partially_succeeded', 'conflict')"
# As in a run's report: a record that keeps failing among unchanged ones does not stand for the route.
_BROKEN = f"({_FAILED} AND (reason IS NOT NULL OR coalesce((jobs ->> 'skipped')::BIGINT, 0) = 0))"


class LastRun(NamedTuple):
    started_at: float
    ended_at: float
    unfailed_at: float | None  # the end of the last that did not fail


class Failing(NamedTuple):
    since: float
    runs: int
    last: RunRow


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


@dataclass(frozen=True)
class JobSearch:
    key: str | None = None  # of either side
    run_id: int | None = None
    statuses: tuple[JobStatus, ...] = ()
    limit: int = 50
    text: str = ""  # part of a label, of either key or of a document number
    offset: int = 0
    period: tuple[float, float] | None = None
    repeats: bool = True  # also the jobs that failed just as the one before


class OpenRecord(NamedTuple):
    """One with a case."""

    record_key: str
    status: JobStatus
    step: str | None
    reason: str | None
    opened_at: float


class History:
    def __init__(self, database: Database) -> None:
        self._db = database

    def require_undamaged(self, *, read_through: bool) -> None:
        self._db.require_undamaged()
        if read_through:
            self._db.read_through()

    def runs(self, limit: int) -> list[RunRow]:
        """Those that have ended, the newest first."""
        ended = "SELECT * FROM runs WHERE status != 'running' ORDER BY id DESC LIMIT ?"
        return list(map(run_from_columns, self._db.remembered(ended, limit)))

    def run(self, run_id: int) -> RunRow:
        """Raises IndexError if there is none."""
        rows = self._db.run("SELECT * FROM runs WHERE id = ?", max(0, min(run_id, 2**62)))
        return run_from_columns(rows[0])

    def snapshot_id(self, run_id: int | None) -> int | None:
        """None also where retention has dropped the run since its job was read."""
        return cast(int | None, self._db.value("SELECT snapshot_id FROM runs WHERE id = ?", run_id))

    def run_starts(self) -> list[tuple[int, float]]:
        return self._db.run("SELECT id, started_at FROM runs ORDER BY id")

    def last_cleanup(self) -> RunRow:
        return self.run(
            self._db.value("SELECT coalesce(max(id) FILTER (type = 'cleanup'), max(id)) FROM runs")
        )

    def cleanup_of(self, run_id: int) -> RunRow | None:
        rows = self._db.run("SELECT * FROM runs WHERE parent_id = ? ORDER BY id DESC LIMIT 1", run_id)
        return run_from_columns(rows[0]) if rows else None

    def outcomes(self, search: JobSearch) -> list[OutcomeRow]:
        """The newest first, with those before the offset."""
        rows = self._db.run(
            f"""
            SELECT * FROM outcomes
            WHERE ($1 IS NULL OR record_key = $1 OR target_key = $1) {_matching(search.text)}
              AND finished_at BETWEEN $6 AND $7 {"" if search.repeats else "AND NOT is_repeat"}
              AND job_id BETWEEN $2 AND $3
              AND (len($4::VARCHAR[]) = 0 OR list_contains($4::VARCHAR[], status))
            ORDER BY job_id DESC, finished_at DESC LIMIT $5""",
            search.key,
            (search.run_id or 0) * JOBS_PER_RUN,
            2**63 - 1 if search.run_id is None else (search.run_id + 1) * JOBS_PER_RUN - 1,
            list(search.statuses),
            search.offset + search.limit,
            *(search.period or (0, math.inf)),
        )
        return list(starmap(OutcomeRow, rows))

    def job_starts(self, job_ids: Sequence[int]) -> dict[int, float]:
        return dict(self._db.run(f"SELECT id, started_at FROM jobs WHERE id IN {id_list(job_ids)}"))

    def last_activity(self) -> float | None:
        moment: float | None = self._db.value(
            "SELECT greatest((SELECT max(coalesce(finished_at, started_at)) FROM runs), "
            "(SELECT max(finished_at) FROM outcomes))"
        )
        return moment

    def newest_case(self) -> OutcomeRow | None:
        """By the time of its failure."""
        (job_id,) = self._db.remembered(
            f"SELECT arg_max(job_id, since) FROM unfinished WHERE status IN {CASE_STATUSES}"
        )[0]
        latest = "SELECT * FROM outcomes WHERE job_id = ? ORDER BY finished_at DESC LIMIT 1"
        return OutcomeRow(*self._db.remembered(latest, job_id)[0]) if job_id else None

    def cases(
        self, limit: int, keys: Sequence[str] = (), statuses: Sequence[JobStatus] = CASE_STATUSES
    ) -> list[OutcomeRow]:
        """The open ones, newest first: all of them, or those of these records."""
        ids = self._db.column(
            "SELECT job_id FROM unfinished WHERE status IN $1 "
            "AND (len($2::VARCHAR[]) = 0 OR record_key IN $2::VARCHAR[]) "
            "ORDER BY job_id DESC LIMIT $3",
            *(list(statuses), list(keys), limit),
        )
        rows = self._db.run(f"SELECT * FROM outcomes WHERE job_id IN {id_list(ids)} ORDER BY rowid")
        return [OutcomeRow(*row) for _, row in sorted({row[0]: row for row in rows}.items(), reverse=True)]

    def open_records(self, text: str = "") -> list[OpenRecord]:
        """Those of all open cases, or of those that a search finds; the newest first."""
        query = f"""
            SELECT record_key, unfinished.status, step, reason, opened_at
            FROM unfinished JOIN outcomes USING (job_id, record_key)
            WHERE unfinished.status IN {CASE_STATUSES} {_matching(text)}
            QUALIFY outcomes.rowid = max(outcomes.rowid) OVER (PARTITION BY job_id)
            ORDER BY job_id DESC"""
        return list(map(OpenRecord._make, self._db.run(query) if text else self._db.remembered(query)))

    def decisions(self, key: str) -> list[DecisionRow]:
        rows = self._db.run("SELECT * FROM decisions WHERE record_key = ? ORDER BY decided_at", key)
        return list(map(DecisionRow._make, rows))

    def waiting(self) -> Waiting:
        cases, jobs, jobs_since, messages = self._db.remembered(
            f"""
            SELECT count(*) FILTER (status IN {CASE_STATUSES}), count(*) FILTER (waits),
                min(opened_at) FILTER (waits), (SELECT count(*) FROM messages)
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
        """From `seconds` before `end` on, and the period before. Dismissed and cancelled jobs do not count.

        A blocked one counts as failed for as long as it waits, or an outage would show no errors.
        """
        rows = self._db.remembered(
            """
            SELECT finished_at > $1 AS latest, count(*),
                count(*) FILTER (status != 'blocked' OR waits),
                count(*) FILTER (status = 'clarification' OR waits),
                quantile_disc(finished_at - started_at, 0.95), max(finished_at - started_at)
            FROM outcomes JOIN jobs ON id = job_id
            LEFT JOIN (SELECT job_id, true AS waits FROM unfinished WHERE status = 'blocked') USING (job_id)
            WHERE finished_at > $2 AND status NOT IN ('dismissed', 'cancelled') GROUP BY latest""",
            *(end - seconds, end - 2 * seconds),
        )
        found, empty = {row[0]: Period._make(row[1:]) for row in rows}, Period(0, 0, 0, None, None)
        return found.get(True, empty), found.get(False, empty)

    def last_success(self) -> tuple[float | None, float | None]:
        """When the last run that got through ended, and when the first failed run after it began."""
        row = self._db.remembered(
            f"""
            SELECT ended, (
                SELECT min(started_at) FROM {_SENDING} WHERE {_BROKEN} AND started_at > coalesce(ended, 0))
            FROM (SELECT max(finished_at) AS ended FROM {_SENDING}
                WHERE status = 'skipped' OR {_SENT} OR ({_FAILED} AND NOT {_BROKEN}))"""
        )[0]
        return row[0], row[1]

    def failing(self, types: Sequence[RunType] = get_args(RunType)) -> Failing | None:
        """The latest runs of these types, if they have failed. One that only opened cases did get through.

        A run that found nothing to do has not tried the target, so it counts only once no job waits.
        """
        rows = self._db.remembered(
            f"""
            WITH judged AS (
                SELECT *, coalesce(finished_at, started_at) AS ended, {_FAILED} AND (
                    reason IS NOT NULL OR {_count("blocked")} > 0
                    OR {_count("clarification")} + {_count("review")} = 0) AS failed
                FROM {_SENDING} WHERE type IN {tuple(types)} AND reason IS DISTINCT FROM $1 AND (
                    {_FAILED} OR {_SENT} OR status IN ('cleanup_suspended', 'cleanup_declined') OR (
                    status = 'skipped' AND NOT EXISTS (FROM unfinished WHERE status = 'blocked'))))
            SELECT min(started_at) OVER (), count(*) OVER (), * EXCLUDE (ended, failed) FROM judged
            WHERE ended > (SELECT coalesce(max(ended), 0) FROM judged WHERE NOT failed)
            ORDER BY id DESC LIMIT 1""",
            RUN_STOPPED,
        )
        return Failing(rows[0][0], rows[0][1], run_from_columns(rows[0][2:])) if rows else None

    def last_runs(self) -> dict[RunType, LastRun]:
        """By type, of those that took place and came to their own end."""
        rows = self._db.remembered(
            f"""
            SELECT type, max(started_at), max(finished_at), max(finished_at) FILTER (NOT {_BROKEN}) FROM runs
            WHERE finished_at IS NOT NULL AND status != 'not_started' AND reason IS DISTINCT FROM ?
            GROUP BY type""",
            RUN_STOPPED,
        )
        return {row[0]: LastRun._make(row[1:]) for row in rows}


def _matching(text: str) -> str:
    return f"AND record_key IN ({matching_records(text)})" if text.strip() else ""


def _count(status: JobStatus) -> str:
    return f"coalesce((jobs ->> '{status}')::BIGINT, 0)"


def run_columns(run: RunRow) -> list[Any]:
    return [
        json_codec.encode(value).decode() if isinstance(value, dict | list) else value
        for value in astuple(run)
    ]


def run_from_columns(columns: Sequence[Any]) -> RunRow:
    row = dict(zip((column.name for column in fields(RunRow)), columns, strict=True))
    return RunRow(**row | {name: json_codec.decode(row[name]) for name in ("jobs", "notes")})
