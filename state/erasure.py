"""Takes the content of records out of a route's state. Their keys and hashes stay."""

from collections.abc import Callable, Mapping
from typing import Any

from waybill.config import json_codec
from waybill.state import pieces
from waybill.state.database import Database, id_list
from waybill.state.reconciliations import Reconciliations
from waybill.state.rows import ERASED, JOBS_PER_RUN, RUN_STOPPED, AnswerRow

Prune = Callable[[str, Any], Any]  # from a step and its response to the part of that which must stay

_KEYS = "(SELECT unnest($1::VARCHAR[]))"


class Erasure:
    def __init__(self, database: Database) -> None:
        self._db = database

    def records(self, keys: list[str]) -> list[str]:
        """Those that have one of these keys, in the source or at any step in the target."""
        either = f"WHERE record_key IN {_KEYS} OR target_key IN {_KEYS}"
        return self._db.column(
            f"""
            SELECT record_key FROM transmissions {either} UNION SELECT record_key FROM outcomes {either}
            UNION SELECT record_key FROM jobs WHERE record_key IN {_KEYS}
            UNION SELECT record_key FROM drifts WHERE record_key IN {_KEYS}
            UNION SELECT record_key FROM bookings WHERE record_key IN {_KEYS}
            UNION SELECT record_key FROM jobs JOIN requests ON jobs.id = job_id WHERE target_key IN {_KEYS}
            ORDER BY 1""",
            keys,
        )

    def erase(self, records: list[str], prune: Prune, stand_ins: Mapping[int, bytes]) -> None:
        """`stand_ins` take the place of the source records of some jobs."""
        db = self._db
        with db.transaction():
            jobs = db.column(f"SELECT id FROM jobs WHERE record_key IN {_KEYS}", records)
            # Retention keeps the requests that a transmission names for longer than their jobs.
            requests = db.column(
                f"""
                SELECT id FROM requests WHERE job_id IN {id_list(jobs)} OR id IN (
                    SELECT unnest([confirmed, attempted, response]) FROM transmissions
                    WHERE record_key IN {_KEYS})""",
                records,
            )
            answered = self._with_the_same_answer(requests)
            self._erase_answers(answered, prune)
            self._erase_reasons(records, answered)
            db.run(f"UPDATE requests SET path = ?, body = '{{}}' WHERE id IN {id_list(requests)}", ERASED)
            db.run(f"UPDATE jobs SET source = 'null', label = '' WHERE id IN {id_list(jobs)}")
            for job_id, text in stand_ins.items():
                db.run("UPDATE jobs SET source = ? WHERE id = ?", text.decode(), job_id)
            pieces.drop(db, "requests", requests)
            pieces.drop(db, "jobs", jobs)
            Reconciliations(db).erase(records)

    def _with_the_same_answer(self, requests: list[int]) -> list[int]:
        """One row of a bulk request, or each, holds what was sent and answered for all. They end together."""
        mates = self._db.column(
            f"""
            SELECT request_id FROM answers WHERE status IS NOT NULL AND ended_at IN (
                SELECT ended_at FROM answers WHERE request_id IN {id_list(requests)})"""
        )
        return sorted({*requests, *mates})

    def _erase_answers(self, requests: list[int], prune: Prune) -> None:
        db, ids = self._db, id_list(requests)
        steps = dict(db.run(f"SELECT response, step FROM transmissions WHERE response IN {ids}"))
        rows = []
        for row in pieces.whole(db, "answers", f"FROM answers WHERE request_id IN {ids}"):
            answer, kept = AnswerRow(*row), None
            if step := steps.get(answer.request_id):
                kept = prune(step, json_codec.decode_or_none(answer.record or answer.body))
            rows.append((*row[:3], None, None, None if kept is None else json_codec.encode(kept).decode()))
        db.run(f"DELETE FROM answers WHERE request_id IN {ids}")
        pieces.drop(db, "answers", requests)
        pieces.Cut("answers", rows).append_to(db)

    def _erase_reasons(self, records: list[str], requests: list[int]) -> None:
        """A run that one of them ended gives that reason too, as do the jobs that it cut short."""
        runs = f"""
            FROM runs WHERE reason != '{RUN_STOPPED}' AND id IN (
                SELECT job_id // {JOBS_PER_RUN} FROM outcomes
                WHERE record_key IN {_KEYS} AND status NOT IN ('succeeded', 'skipped'))"""
        outcomes = f"""
            record_key IN {_KEYS} OR job_id IN (SELECT job_id FROM requests WHERE id IN {id_list(requests)})
            OR EXISTS ({runs}
                AND id = outcomes.job_id // {JOBS_PER_RUN} AND contains(outcomes.reason, runs.reason))"""
        troubled = f"id IN (SELECT job_id // {JOBS_PER_RUN} FROM outcomes WHERE reason = $2)"
        for table, column, which in [
            ("outcomes", "reason", outcomes),
            ("runs", "reason", f"id IN (SELECT id {runs})"),
            ("runs", "trouble", f"{troubled} AND len($1::VARCHAR[]) > 0"),
        ]:
            self._db.run(
                f"UPDATE {table} SET {column} = $2 WHERE {column} IS NOT NULL AND ({which})", records, ERASED
            )
