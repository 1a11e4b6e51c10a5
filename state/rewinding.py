"""What a route has written since a moment, for when a system was set back to that moment."""

from waybill.state.database import Database
from waybill.state.rows import DecisionRow

# A write may have made the record, or `find` may have led to it, so its key may now be another record's.
_MADE = "method = 'FIND' OR NOT repeatable OR (method = 'POST' AND target_key IS NULL)"


class Rewinding:
    def __init__(self, database: Database) -> None:
        self._db = database

    def written_since(self, moment: float) -> dict[tuple[str, str, str], bool]:
        """By record, step and element: whether it may also have got its key since."""
        rows = self._db.run(
            f"""
            SELECT record_key, step, element, bool_or(made) FROM (
                SELECT record_key, step, element, {_MADE} AS made
                FROM requests JOIN jobs ON jobs.id = job_id LEFT JOIN answers ON request_id = requests.id
                WHERE hash IS NOT NULL AND greatest(stored_at, ended_at) >= $1
                UNION ALL  -- a person may have entered it by hand since
                SELECT record_key, step, element, true FROM transmissions JOIN decisions USING (record_key)
                WHERE decision = 'there' AND decided_at >= $1 AND confirmed_job IS NOT NULL
                    AND decisions.target_key = transmissions.target_key
                UNION ALL  -- the same without a key
                SELECT record_key, step, element, true FROM transmissions WHERE decided = 'there'
                    AND record_key IN (SELECT record_key FROM outcomes WHERE finished_at >= $1))
            GROUP BY ALL""",
            moment,
        )
        return {(key, step, element): made for key, step, element, made in rows}

    def origins(self, keys: list[str], moment: float) -> tuple[list[int], list[DecisionRow]]:
        """The requests and decisions since then by which these records may have got their keys."""
        among = "record_key IN (SELECT unnest(?::VARCHAR[]))"
        requests = self._db.column(
            "SELECT requests.id FROM requests JOIN jobs ON jobs.id = job_id "
            f"WHERE {among} AND stored_at >= ? AND ({_MADE})",
            keys,
            moment,
        )
        decisions = self._db.run(
            f"SELECT * FROM decisions WHERE {among} AND decided_at >= ? AND decision = 'there'", keys, moment
        )
        return requests, list(map(DecisionRow._make, decisions))

    def last_jobs(self, keys: list[str]) -> list[tuple[str, int, str]]:
        """Of each record that has no unfinished job: its key, and its last job's id and event type.

        By time, because a restore gives the lowest ids to the newer jobs that it takes over.
        """
        return self._db.run(
            """
            SELECT record_key, arg_max(id, (started_at, id)), arg_max(event_type, (started_at, id))
            FROM jobs ANTI JOIN unfinished USING (record_key)
            WHERE record_key IN (SELECT unnest(?::VARCHAR[])) AND id IN (SELECT job_id FROM requests)
            GROUP BY 1""",
            keys,
        )

    def free_message_ids(self, moment: float) -> None:
        """Under another name, so that a new message with the same id is not taken for a repeat."""
        self._db.run(
            "UPDATE message_ids SET id = id || ' (rewound)' "
            "WHERE received_at >= ? AND id NOT IN (SELECT id FROM messages)",
            moment,
        )
