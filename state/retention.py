"""Drops a route's old history and payloads, but nothing that a later run or decision reads."""

import shutil
from contextlib import suppress
from pathlib import Path

from waybill.state.database import Database
from waybill.state.reconciliations import KEPT_AS_THEIRS
from waybill.state.rows import JOBS_PER_RUN

_DAY = 86_400  # an id that is met again is renewed no more often
_UNFINISHED = "SELECT job_id FROM unfinished"
_NEEDED_JOBS = f"""
    {_UNFINISHED} UNION ALL SELECT confirmed_job FROM transmissions WHERE confirmed_job IS NOT NULL
    UNION ALL SELECT job_id FROM requests JOIN transmissions ON id = attempted
    WHERE state = 'maybe_present'"""
# A repair respects a decision for theirs, and the later outcomes show how long.
_NEEDED_OUTCOMES = f"""
    {_UNFINISHED} UNION ALL SELECT job_id FROM outcomes JOIN decisions USING (record_key)
    WHERE decision = 'theirs' AND fields IS NULL AND status = 'succeeded' AND finished_at >= decided_at
    UNION ALL SELECT max(job_id) FROM outcomes  -- shows that a reconcile's finding has been mended
    WHERE status = 'succeeded' AND record_key IN (SELECT record_key FROM drifts WHERE is_due)
    GROUP BY record_key"""
_NEEDED_REQUESTS = f"""
    SELECT id FROM (SELECT unnest(list_distinct([confirmed, attempted, response])) AS id FROM transmissions)
    UNION ALL SELECT id FROM requests WHERE job_id IN ({_UNFINISHED})
    UNION ALL SELECT id FROM requests ANTI JOIN answers ON id = request_id WHERE NOT repeatable"""


def drop_expired(db: Database, history_before: float, payloads_before: float) -> None:
    """Each statement is a commit of its own, so that runs get their turn in between."""
    history, payloads = _first_kept_run(db, history_before), _first_kept_run(db, payloads_before)
    payloads = max(history, payloads)
    if payloads == db.value("SELECT coalesce(min(id), 0) FROM runs"):
        return
    _drop_message_ids(db, history_before)
    _drop(db, "jobs", "id", payloads * JOBS_PER_RUN, _NEEDED_JOBS)
    _drop(db, "requests", "id", payloads * JOBS_PER_RUN, _NEEDED_REQUESTS)
    _drop(db, "answers", "request_id", payloads * JOBS_PER_RUN, "SELECT id FROM requests")
    db.run(
        "DELETE FROM decisions WHERE decided_at < ? AND fields IS NULL "
        f"AND record_key NOT IN (SELECT record_key FROM unfinished UNION ALL ({KEPT_AS_THEIRS}))",
        history_before,
    )
    _drop(db, "outcomes", "job_id", history * JOBS_PER_RUN, _NEEDED_OUTCOMES)
    needed_runs = (
        f"SELECT job_id // {JOBS_PER_RUN} FROM ({_NEEDED_OUTCOMES}) UNION ALL SELECT run_id FROM suspension"
    )
    _drop(db, "runs", "id", history, needed_runs)
    for table, column in [("jobs", "id"), ("requests", "id"), ("answers", "request_id")]:
        db.run(f"DELETE FROM pieces WHERE owner = '{table}' AND id NOT IN (SELECT {column} FROM {table})")
    db.run("CHECKPOINT")  # merges what is left of the row groups, which frees their blocks for new rows


def drop_set_aside(folder: Path, before: float) -> None:
    for path in [*folder.glob("replaced/*"), *folder.glob("reset/*")]:
        with suppress(OSError):  # tomorrow is soon enough
            if path.stat().st_mtime < before:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _drop_message_ids(db: Database, before: float) -> None:
    """Only once a later run has read the queue without meeting them. The newest holds the last number."""
    polled = db.value("SELECT max(if(reason IS NULL, finished_at, 0)) FROM runs WHERE type = 'queue'")
    db.run(
        "DELETE FROM message_ids WHERE met_at < ? AND id NOT IN (SELECT id FROM messages) "
        "AND number < (SELECT max(number) FROM message_ids)",
        before if polled is None else min(before, polled - 2 * _DAY),
    )


def _first_kept_run(db: Database, before: float) -> int:
    """The newest run always stays, so that the next one gets a new id."""
    run_id: int = db.value(
        """
        SELECT coalesce(
            min(id) FILTER (status = 'running' OR coalesce(finished_at, started_at) >= ?), max(id), 0)
        FROM runs""",
        before,
    )
    return run_id


def _drop(db: Database, table: str, column: str, below: int, needed: str) -> None:
    db.run(
        f"DELETE FROM {table} WHERE {column} < {below} "
        f"AND NOT EXISTS (SELECT 1 FROM ({needed}) needed(id) WHERE needed.id = {table}.{column})"
    )
