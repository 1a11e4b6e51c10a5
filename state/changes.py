"""Rows of a route's state that are committed together."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from waybill.config import json_codec
from waybill.delivery.apply import Decided, Event, apply
from waybill.delivery.states import Transmission
from waybill.state import pieces
from waybill.state.database import Database, Packed
from waybill.state.rows import AnswerRow, DecisionRow, JobRow, OutcomeRow, RequestRow, Unfinished

_APPENDED = ("jobs", "requests", "answers", "outcomes")


@dataclass
class Changes:
    jobs: list[JobRow] = field(default_factory=list)
    requests: list[RequestRow] = field(default_factory=list)
    answers: list[AnswerRow] = field(default_factory=list)
    outcomes: list[OutcomeRow] = field(default_factory=list)
    decisions: list[DecisionRow] = field(default_factory=list)
    finished_messages: list[int] = field(default_factory=list)
    unfinished: dict[str, Unfinished | None] = field(default_factory=dict)  # None: the record is through
    _transmissions: list[Transmission] = field(default_factory=list)

    def apply(self, row: Transmission, event: Event | Decided) -> Transmission:
        """The only way to store what the target has of a record."""
        self._transmissions.append(after := apply(row, event))
        return after

    def leave_unfinished(self, outcome: OutcomeRow, tries: int = 1, before: Unfinished | None = None) -> None:
        key, at, failure = (
            outcome.record_key,
            outcome.finished_at,
            json_codec.fingerprint([outcome.status, outcome.reason]),
        )
        before = before if before and before.status != "dismissed" else None
        self.outcomes.append(replace(outcome, is_repeat=bool(before and before.failure == failure)))
        self.unfinished[key] = Unfinished(
            key,
            outcome.job_id,
            outcome.event_type,
            outcome.status,
            at,
            tries,
            before.opened_at if before else at,
            failure,
        )


class Commit:
    """Best made by the thread that made the rows: reading them from another core takes twice as long."""

    def __init__(self, changes: Changes) -> None:
        self._appended = [pieces.Cut(table, getattr(changes, table)) for table in _APPENDED]
        self._decisions = Packed(changes.decisions)
        self._finished_messages = changes.finished_messages
        self._transmissions = Packed(_latest(changes._transmissions))
        self._ended = Packed.column(changes.unfinished)
        self._unfinished = list(filter(None, changes.unfinished.values()))

    def write_to(self, db: Database) -> None:
        for rows in self._appended:
            rows.append_to(db)
        db.append("decisions", self._decisions)
        db.delete("messages", ["number"], Packed.column(self._finished_messages))
        pieces.drop(db, "messages", self._finished_messages)
        db.delete("transmissions", ["record_key", "step", "element"], self._transmissions)
        db.append("transmissions", self._transmissions)
        db.delete("unfinished", ["record_key"], self._ended)
        db.append("unfinished", self._unfinished)


def _latest(rows: list[Transmission]) -> list[Transmission]:
    if len({row.record_key for row in rows}) == len(rows):  # as is usual, and quicker to tell
        return rows
    return list({(row.record_key, row.step, row.element): row for row in rows}.values())
