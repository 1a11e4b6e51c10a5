"""What a run reads from its route's state and writes to it. Every method is one transaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap

from waybill.config import json_codec
from waybill.delivery.states import Transmission
from waybill.state import pieces
from waybill.state.awaited import Awaited
from waybill.state.changes import Commit
from waybill.state.database import Database, Packed, id_list
from waybill.state.dropouts import Dropouts
from waybill.state.history import run_columns, run_from_columns
from waybill.state.inbox import Inbox
from waybill.state.labels import Labels
from waybill.state.reconciliations import Reconciliations
from waybill.state.rows import (
    CASE_STATUSES,
    JOBS_PER_RUN,
    AnswerRow,
    Exchange,
    JobRow,
    JobStatus,
    Position,
    RequestRow,
    RestoreMark,
    RunRow,
    Unfinished,
)

_PAGE = 10_000
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 300, 6 * 3600


class RouteState:
    def __init__(self, database: Database) -> None:
        self._db, self._last_given = database, 0
        self.dropouts = Dropouts(database)
        self.awaited = Awaited(database)
        self.inbox = Inbox(database)
        self.labels = Labels(database)
        self.reconciliations = Reconciliations(database)

    def restore_mark(self) -> RestoreMark | None:
        return next(map(RestoreMark._make, self._db.remembered("SELECT * FROM restore_mark")), None)

    def set_restore_mark(self, mark: RestoreMark | None) -> None:
        """A position from before a restore would pass over what has to be sent again."""
        with self._db.transaction():
            self._db.replace("restore_mark", [mark] if mark else [])
            if mark:
                self._db.replace("positions", [])

    def binding(self) -> dict[str, str]:
        return dict(self._db.run("SELECT part, value FROM binding"))

    def bind(self, binding: Mapping[str, str]) -> None:
        if self.binding() != binding:
            if not self.transmitted_steps():  # so nobody was asked whether these are the same data
                self._db.run("DELETE FROM positions")
            self._db.replace("binding", list(binding.items()))

    def transmitted_steps(self) -> list[str]:
        return self._db.column(
            "SELECT DISTINCT step FROM transmissions WHERE state != 'absent' ORDER BY step"
        )

    def rename_step(self, old: str, new: str) -> None:
        with self._db.transaction():
            for table in ("transmissions", "requests", "outcomes", "document_numbers"):
                self._db.run(f"UPDATE {table} SET step = ? WHERE step = ?", new, old)

    def next_run_id(self) -> int:
        run_id: int = self._db.value("SELECT coalesce(max(id), 0) + 1 FROM runs")
        return run_id

    def start_run(self, run: RunRow) -> RunRow:
        """Stores it under the next free id."""
        with self._db.transaction():
            run = replace(run, id=self.next_run_id())
            self._db.append("runs", [run_columns(run)])
        return run

    def link_runs(self, run_ids: Sequence[int], flow_run_id: str) -> None:
        with self._db.transaction():
            self._db.run(
                "UPDATE runs SET flow_run_id = ? WHERE id IN (SELECT unnest(?))", flow_run_id, list(run_ids)
            )

    def save_run(self, run: RunRow, position: Position | None = None) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM runs WHERE id = ?", run.id)
            self._db.append("runs", [run_columns(run)])
            if position:
                self._db.run("DELETE FROM positions")
                self._db.append("positions", [(*position[:2], json_codec.encode(position.value).decode())])

    def recall(self, keys: Sequence[str]) -> tuple[list[Transmission], list[Unfinished]]:
        among = ["record_key"], Packed.column(keys)
        transmissions, unfinished = (
            self._db.select(table, *among) for table in ("transmissions", "unfinished")
        )
        return list(starmap(Transmission, transmissions)), list(map(Unfinished._make, unfinished))

    def record_keys(self, also: Sequence[str] = ()) -> Iterator[list[str]]:
        """Of all records that it knows, a page at a time."""
        keys = self._db.column(
            "SELECT record_key FROM transmissions UNION SELECT record_key FROM unfinished "
            "UNION SELECT unnest(?::VARCHAR[])",
            list(also),
        )
        for start in range(0, len(keys), _PAGE):
            yield keys[start : start + _PAGE]

    def exchanges(self, request_ids: Iterable[int | None]) -> dict[int | None, Exchange]:
        """By id, in the order in which they were made."""
        if not (wanted := sorted(set(filter(None, request_ids)))):
            return {}
        ids = id_list(wanted)
        answers = {
            row[0]: AnswerRow(*row)
            for row in pieces.whole(self._db, "answers", f"SELECT * FROM answers WHERE request_id IN {ids}")
        }
        requests = pieces.whole(
            self._db,
            "requests",
            f"SELECT * REPLACE (encode(body) AS body) FROM requests WHERE id IN {ids} ORDER BY id",
        )
        return {row[0]: Exchange(RequestRow(*row), answers.get(row[0])) for row in requests}

    def requests_without_bodies(self, job_ids: Sequence[int]) -> list[RequestRow]:
        among = f"FROM requests WHERE job_id IN {id_list(job_ids)} ORDER BY id"
        return list(starmap(RequestRow, self._db.run(f"SELECT * REPLACE (''::BLOB AS body) {among}")))

    def versions(self, job_ids: Sequence[int]) -> dict[int, int]:
        """A hash of each job's record. It is not to be stored, as another DuckDB may give another."""
        among = f"id IN {id_list(job_ids)}"
        return dict(
            self._db.run(
                f"""SELECT id, bit_xor(part) FROM (
                    SELECT id, hash(event_type, source) AS part FROM jobs WHERE {among} UNION ALL
                    SELECT id, hash(position, text) FROM pieces WHERE {among} AND owner = 'jobs')
                GROUP BY id"""
            )
        )

    def requests_of(self, job_ids: Sequence[int]) -> list[int]:
        return self._db.column(f"SELECT id FROM requests WHERE job_id IN {id_list(job_ids)}")

    def writes_for(self, step: str, keys: Sequence[str]) -> dict[int, str]:
        """The requests since the confirmed one that may have been carried out, each with its record."""
        rows = self._db.run(
            """
            SELECT requests.id, record_key FROM requests JOIN jobs ON jobs.id = job_id
            JOIN transmissions USING (record_key, step, element) LEFT JOIN answers ON request_id = requests.id
            WHERE step = ? AND record_key IN (SELECT unnest(?::VARCHAR[])) AND method NOT IN ('FIND', 'GET')
            AND stored_at > coalesce((SELECT stored_at FROM requests own WHERE own.id = confirmed), 0)
            AND coalesce(status, 0) NOT BETWEEN 400 AND 499 AND (status IS NOT NULL OR sent IS NULL)""",
            step,
            list(keys),
        )
        return dict(rows)

    def unsettled(self) -> list[Transmission]:
        """Those whose last write is in doubt, on the wire, or was lost."""
        which = "on_wire OR lost_at IS NOT NULL OR state IN ('in_doubt', 'awaiting_approval')"
        return list(
            starmap(
                Transmission, self._db.run(f"SELECT * FROM transmissions WHERE {which} ORDER BY attempted")
            )
        )

    def holders(self, step: str, target_keys: Sequence[str]) -> dict[str | None, list[Transmission]]:
        """What this step has recorded under each of the keys."""
        found: dict[str | None, list[Transmission]] = {}
        among = "confirmed_job IS NOT NULL AND step = ? AND target_key IN (SELECT unnest(?))"
        rows = self._db.run(f"SELECT * FROM transmissions WHERE {among}", step, list(target_keys))
        for row in starmap(Transmission, rows):
            found.setdefault(row.target_key, []).append(row)
        return found

    def jobs(self, job_ids: Sequence[int]) -> list[JobRow]:
        if not job_ids:
            return []
        rows = pieces.whole(
            self._db,
            "jobs",
            f"SELECT * REPLACE (encode(source) AS source) FROM jobs WHERE id IN {id_list(job_ids)}",
        )
        return list(starmap(JobRow, rows))

    def job_batches(self, job_ids: list[int]) -> list[list[int]]:
        """In groups whose records fit a batch."""
        return pieces.in_batches(self._db, "jobs", job_ids)

    def commit(self, changes: Commit) -> None:
        with self._db.transaction():
            changes.write_to(self._db)

    def last_id_taken_over(self) -> int:
        number: int = self._db.value(
            "SELECT coalesce(max(id), 0) FROM (SELECT id FROM jobs UNION ALL SELECT id FROM requests) "
            f"WHERE id < {JOBS_PER_RUN}"
        )
        return number

    def id_outside_runs(self) -> int:
        """For a request that a decision makes. Another decision's may not be committed yet."""
        self._last_given = max(self._last_given, self.last_id_taken_over()) + 1
        return self._last_given

    def run(self, run_id: int) -> RunRow | None:
        return next(map(run_from_columns, self._db.run("SELECT * FROM runs WHERE id = ?", run_id)), None)

    def running_runs(self) -> list[RunRow]:
        return list(map(run_from_columns, self._db.run("SELECT * FROM runs WHERE status = 'running'")))

    def jobs_without_outcome(self, run_id: int) -> list[tuple[int, str, str]]:
        """Each one's id, record and event type."""
        return self._db.run(
            "SELECT id, record_key, event_type FROM jobs WHERE id BETWEEN $1 AND $2 "
            "AND id NOT IN (SELECT job_id FROM outcomes WHERE job_id BETWEEN $1 AND $2) ORDER BY id",
            *_span(run_id),
        )

    def job_counts(self, run_id: int) -> dict[JobStatus, int]:
        counts = "SELECT status, count(*) FROM outcomes WHERE job_id BETWEEN ? AND ? GROUP BY 1"
        return dict(self._db.run(counts, *_span(run_id)))

    def unfinished(self) -> list[Unfinished]:
        return list(map(Unfinished._make, self._db.run("SELECT * FROM unfinished ORDER BY job_id")))

    def resting_cases(self, snapshot_id: int, now: float) -> set[str]:
        """Those that have failed again under this configuration, until a pause that doubles is over."""
        pause = f"least({_FIRST_PAUSE_SECONDS} * 2 ** least(tries - 2, 20), {_LONGEST_PAUSE_SECONDS})"
        return set(
            self._db.column(
                f"""
                SELECT record_key FROM unfinished JOIN runs ON id = job_id // {JOBS_PER_RUN}
                WHERE unfinished.status IN {CASE_STATUSES} AND event_type != 'Delete' AND tries > 1
                    AND snapshot_id = $1 AND $2 BETWEEN since AND since + {pause}
                EXCEPT SELECT record_key FROM transmissions WHERE state = 'awaiting_approval'""",
                *(snapshot_id, now),
            )
        )

    def holds_anything(self) -> bool:
        """Whether losing this state would lose a record or a memory of one."""
        return any(
            self._db.run(f"SELECT 1 FROM {table} LIMIT 1")
            for table in ("transmissions WHERE state != 'absent'", "messages", "unfinished")
        )

    def shared_target_keys(self, step: str) -> list[tuple[str, str, str]]:
        """A few target keys that several records are sent under, each with two of those records."""
        return self._db.run(
            "SELECT target_key, min(record_key), max(record_key) FROM transmissions "
            "WHERE step = ? AND state = 'present' AND element = '' GROUP BY 1 HAVING count(*) > 1 "
            "ORDER BY 1 LIMIT 5",
            step,
        )

    def recorded_keys(self, step: str, key: str | None = None) -> list[tuple[str, str]]:
        """Each record's key with the key that it has in the target; or only where one of them is `key`."""
        return self._db.run(
            "SELECT record_key, target_key FROM transmissions "
            "WHERE step = $1 AND element = '' AND confirmed_job IS NOT NULL AND target_key IS NOT NULL "
            "AND ($2::VARCHAR IS NULL OR record_key = $2 OR target_key = $2)",
            *(step, key),
        )

    def position(self, scope: str) -> Position | None:
        rows = self._db.run("SELECT stored_at, position FROM positions WHERE scope = ?", scope)
        return Position(scope, rows[0][0], json_codec.decode(rows[0][1])) if rows else None

    def drop_position_unless(self, scope: str) -> None:
        """Once records go out under another configuration, going back to the old one must read them all."""
        self._db.run("DELETE FROM positions WHERE scope != ?", scope)


def _span(run_id: int) -> tuple[int, int]:
    return run_id * JOBS_PER_RUN, (run_id + 1) * JOBS_PER_RUN - 1
