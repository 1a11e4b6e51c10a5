"""What people have been alerted to already, and the alerts that have yet to reach them."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waybill.config.errors import RunAborted
from waybill.state.database import Database
from waybill.state.rows import CASE_STATUSES, ERASED, JOBS_PER_RUN, WAITING_STATUSES

IncidentName = tuple[str, str]  # its kind and its subject

_ENDED = """
    FROM alerted_cases
    WHERE record_key NOT IN (SELECT record_key FROM unfinished WHERE status != 'dismissed')"""
_OTHERS = f"""
    FROM unfinished WHERE status IN {CASE_STATUSES}
    AND record_key NOT IN (SELECT record_key FROM alerted_cases)
    AND job_id // {JOBS_PER_RUN} NOT IN (SELECT id FROM runs WHERE status = 'running')"""


class Alert(NamedTuple):
    kind: str
    subject: str
    message: str
    raised_at: float
    is_over: bool = False


class ChannelProblem(NamedTuple):
    reason: str
    since: float


@dataclass
class AlertState:
    alerted: dict[IncidentName, Alert]  # for as long as the incident lasts
    unsent: list[tuple[str, Alert]]  # each with its channel, the oldest first
    problems: dict[str, ChannelProblem]  # by channel
    # These two are not stored.
    due_at: dict[IncidentName, float] = field(
        default_factory=dict
    )  # of incidents that may pass by themselves
    retry_at: dict[str, float] = field(default_factory=dict)  # by channel

    def rows(self) -> dict[str, list[Any]]:
        return {
            "alerted_incidents": [alert[:4] for alert in self.alerted.values()],
            "unsent_alerts": [(channel, *alert) for channel, alert in self.unsent],
            "channel_problems": [(channel, *problem) for channel, problem in self.problems.items()],
        }


class Alerts:
    """Held in memory and stored when that is possible, because a full disk must alert too, and only once."""

    def __init__(self, database: Database) -> None:
        self._db, self._turn = database, threading.RLock()
        self._state: AlertState | None = None
        self._stored: dict[str, list[Any]] = {}

    def erase(self, subjects: Collection[str]) -> None:
        def blank(alert: Alert) -> Alert:
            may_quote = alert.subject in subjects or alert.kind == "system_away"
            return alert._replace(message=ERASED) if may_quote else alert

        with self.changing() as state:
            state.alerted = {name: blank(alert) for name, alert in state.alerted.items()}
            state.unsent = [(channel, blank(alert)) for channel, alert in state.unsent]

    def is_alerted(self, name: IncidentName) -> bool:
        with self._turn:
            return name in self._loaded().alerted

    def problems(self) -> dict[str, ChannelProblem]:
        with self._turn:
            return dict(self._loaded().problems)

    @contextmanager
    def changing(self) -> Iterator[AlertState]:
        with self._turn:
            yield (state := self._loaded())
            if (rows := state.rows()) != self._stored:
                with suppress(RunAborted):
                    with self._db.transaction():
                        for table in rows:
                            self._db.replace(table, rows[table])
                    self._stored = rows

    def _loaded(self) -> AlertState:
        if self._state is None:
            self._state = AlertState(
                {row[:2]: Alert(*row) for row in self._db.run("FROM alerted_incidents")},
                [(row[0], Alert(*row[1:])) for row in self._db.run("FROM unsent_alerts ORDER BY rowid")],
                {row[0]: ChannelProblem(*row[1:]) for row in self._db.run("FROM channel_problems")},
            )
            self._stored = self._state.rows()
        return self._state


class AlertedCases:
    """By record, so that a case which fails again is not taken for a new one."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def others(self) -> list[str]:
        """The records of the other open cases. A run that is still going may open more, so its own wait."""
        if self._db.write_failure:  # they could not be marked, and would alert again and again
            return []
        if self._db.remembered(f"SELECT 1 {_ENDED} LIMIT 1"):
            self._db.run(f"DELETE {_ENDED}")
        if not self._db.remembered(f"SELECT 1 {_OTHERS} LIMIT 1"):
            return []
        return self._db.column(f"SELECT record_key {_OTHERS} ORDER BY job_id")

    def any_waiting(self) -> bool:
        """Whether the retry of one was blocked or cut short. It may come back, and would not be new."""
        waiting = f"unfinished SEMI JOIN alerted_cases USING (record_key) WHERE status IN {WAITING_STATUSES}"
        return bool(self._db.remembered(f"SELECT 1 FROM {waiting} LIMIT 1"))

    def add(self, keys: Sequence[str]) -> None:
        self._db.append("alerted_cases", [(key,) for key in keys])
