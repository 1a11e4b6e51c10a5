"""What a run reads from its route's state and writes to it. Every method is one transaction."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import starmap

from msgspec import structs

from waybill.config import json_codec
from waybill.state.arrow import Packed
from waybill.state.backup_mark import RestoreMark
from waybill.state.commits import Commit
from waybill.state.database import Database, id_list
from waybill.state.dropouts import Dropouts
from waybill.state.history import run_columns, run_from_columns
from waybill.state.inbox import Inbox
from waybill.state.rows import (
    JOBS_PER_RUN,
    AnswerRow,
    Changes,
    Exchange,
    JobRow,
    JobStatus,
    OutcomeRow,
    Position,
    Recalled,
    RequestRow,
    RunRow,
    Transmission,
    TransmissionState,
    Unfinished,
)

_DIED = "the process ended before the run did"
_UNKNOWN = "the process ended while this was being sent, so it is unknown whether the target has it"


class RouteState:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.dropouts = Dropouts(database)
        self.inbox = Inbox(database)
        self.restore_mark = RestoreMark(database)

    def binding(self) -> dict[str, str]:
        return dict(self._db.run("SELECT part, value FROM binding"))

    def bind(self, binding: Mapping[str, str]) -> None:
        if self.binding() == binding:
            return
        with self._db.transaction():
            self._db.run("DELETE FROM binding")
            self._db.append("binding", list(binding.items()))

    def transmitted_steps(self) -> list[str]:
        return [step for (step,) in self._db.run("SELECT DISTINCT step FROM transmissions ORDER BY step")]

    def rename_step(self, old: str, new: str) -> None:
        with self._db.transaction():
            for table in ("transmissions", "requests", "outcomes"):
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

    def recall(self, keys: Sequence[str]) -> Recalled:
        among = ["record_key"], Packed([(key,) for key in keys])
        transmissions, unfinished = (
            self._db.select(table, *among) for table in ("transmissions", "unfinished")
        )
        return Recalled(list(starmap(Transmission, transmissions)), list(map(Unfinished._make, unfinished)))

    def exchanges(self, request_ids: Sequence[int]) -> list[Exchange]:
        ids = id_list(request_ids)
        answers = {
            row[0]: AnswerRow(*row)
            for row in self._db.run(f"SELECT * FROM answers WHERE request_id IN {ids}")
        }
        requests = self._db.run(
            f"SELECT * REPLACE (encode(body) AS body) FROM requests WHERE id IN {ids} ORDER BY id"
        )
        return [Exchange(RequestRow(*row), answers.get(row[0])) for row in requests]

    def exchanges_of(self, job_id: int) -> list[Exchange]:
        return self.exchanges(
            [number for (number,) in self._db.run("SELECT id FROM requests WHERE job_id = ?", job_id)]
        )

    def in_doubt(self) -> list[tuple[str, str]]:
        """Each record with a step whose write may have arrived, or waits for approval."""
        return self._db.run(
            "SELECT record_key, step FROM transmissions WHERE state IN ('unknown', 'drafted')"
        )

    def other_holder(self, ours: Transmission, target_key: str) -> str | None:
        """Another record, or another element of ours, that this step has recorded under the key."""
        holder: str | None = self._db.value(
            "SELECT record_key FROM transmissions WHERE target_key = ? AND confirmed_job IS NOT NULL "
            "AND step = ? AND NOT (record_key = ? AND element = ?)",
            *(target_key, ours.step, ours.record_key, ours.element),
        )
        return holder

    def jobs(self, job_ids: Sequence[int]) -> list[JobRow]:
        rows = self._db.run(
            f"SELECT * REPLACE (encode(source) AS source) FROM jobs WHERE id IN {id_list(job_ids)}"
        )
        return list(starmap(JobRow, rows))

    def commit(self, changes: Commit) -> None:
        with self._db.transaction():
            changes.apply(self._db)

    def settle_leftovers(self, run_id: int, status: JobStatus, reason: str) -> dict[JobStatus, int]:
        """Give an outcome to each of the run's jobs that has none. Returns the count of its stored jobs."""
        span = (run_id * JOBS_PER_RUN, (run_id + 1) * JOBS_PER_RUN - 1)
        with self._db.transaction():
            Commit(self._leftovers(span, status, reason)).apply(self._db)
        return dict(
            self._db.run(
                "SELECT status, count(*) FROM outcomes WHERE job_id BETWEEN ? AND ? GROUP BY 1", *span
            )
        )

    def unfinished(self) -> list[Unfinished]:
        return list(map(Unfinished._make, self._db.run("SELECT * FROM unfinished ORDER BY job_id")))

    def holds_anything(self) -> bool:
        """Whether losing this state would lose a record or a memory of one."""
        return any(
            self._db.run(f"SELECT 1 FROM {table} LIMIT 1")
            for table in ("transmissions", "messages", "unfinished")
        )

    def shared_target_keys(self, step: str) -> list[tuple[str, str, str]]:
        """A few target keys that several records are sent under, each with two of those records."""
        return self._db.run(
            "SELECT target_key, min(record_key), max(record_key) FROM transmissions "
            "WHERE step = ? AND state = 'sent' AND element = '' GROUP BY 1 HAVING count(*) > 1 "
            "ORDER BY 1 LIMIT 5",
            step,
        )

    def recorded_keys(self, step: str) -> list[tuple[str, str]]:
        """Each record's key with the key that it has in the target."""
        return self._db.run(
            "SELECT record_key, target_key FROM transmissions "
            "WHERE step = ? AND element = '' AND confirmed_job IS NOT NULL AND target_key IS NOT NULL",
            step,
        )

    def position(self, scope: str) -> Position | None:
        rows = self._db.run("SELECT stored_at, position FROM positions WHERE scope = ?", scope)
        return Position(scope, rows[0][0], json_codec.decode(rows[0][1])) if rows else None

    def drop_position_unless(self, scope: str) -> None:
        """Once records go out under another configuration, going back to the old one must read them all."""
        self._db.run("DELETE FROM positions WHERE scope != ?", scope)

    def settle_dead_runs(self) -> None:
        """For whoever has just taken the lock: a run that is still "running" has lost its process."""
        for run in map(
            run_from_columns, self._db.run("SELECT * FROM runs WHERE status = 'running' ORDER BY id")
        ):
            jobs = self.settle_leftovers(run.id, "cancelled", _DIED)
            self.save_run(replace(run, status="failed", jobs=jobs, reason=_DIED))

    def _leftovers(self, span: tuple[int, int], status: JobStatus, reason: str) -> Changes:
        open_jobs = """
            SELECT id, record_key, event_type FROM jobs WHERE id BETWEEN $1 AND $2
            AND id NOT IN (SELECT job_id FROM outcomes WHERE job_id BETWEEN $1 AND $2)"""
        now, changes = time.time(), Changes()
        outcomes = {
            job_id: OutcomeRow(job_id, key, event_type, status, now, None, None, reason)
            for job_id, key, event_type in self._db.run(open_jobs, *span)
        }
        if not outcomes:
            return changes
        unanswered = self._db.run(
            f"""
            SELECT requests.id, job_id, record_key, step, element, repeatable, hash, target_key
            FROM requests JOIN ({open_jobs}) job ON job.id = job_id
            WHERE requests.id BETWEEN $1 AND $2 AND requests.hash IS NOT NULL
            AND requests.id NOT IN (SELECT request_id FROM answers WHERE request_id BETWEEN $1 AND $2)""",
            *span,
        )
        known = {row.subject: row for row in self.recall([row[2] for row in unanswered]).transmissions}
        for request_id, job_id, key, step, element, repeatable, digest, target_key in unanswered:
            changes.answers.append(AnswerRow(request_id, now))
            before = known.get((key, step, element)) or Transmission(key, step, element, "unsure", None, None)
            state: TransmissionState = "unsure" if repeatable else "unknown"
            target_key = target_key or before.target_key
            changes.transmissions.append(
                structs.replace(before, state=state, hash=digest, target_key=target_key, attempted=request_id)
            )
            if not repeatable:
                outcomes[job_id] = structs.replace(
                    outcomes[job_id], status="clarification", step=step, reason=_UNKNOWN
                )
        changes.outcomes += outcomes.values()
        return changes
