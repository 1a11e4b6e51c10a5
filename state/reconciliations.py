"""What reconciles have found. Findings are stored as they come, so that any number of them fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple, get_args

from waybill.config import json_codec
from waybill.delivery.drift import DriftKind
from waybill.state.database import Database, Packed
from waybill.state.rows import ERASED, JOBS_PER_RUN, RUN_STOPPED, DecisionRow, RunStatus

Result = Literal["open", "accepted", "repaired"]  # accepted: a person has dismissed the record's case

_KEPT_WITH_FINDINGS = 3  # besides the last whole one
_FIELDS_NAMED = 3
_LONGEST_VALUE = 80
_GRAVITY = (
    f"list_position({list(get_args(Result))}, result), list_position({list(get_args(DriftKind))}, kind)"
)
_LAST_WHOLE = "(SELECT coalesce(max(run_id), 0) FROM reconciliations WHERE is_whole)"
_STANDING = (
    f"FROM drifts JOIN reconciliations USING (run_id) WHERE result = 'open' AND run_id >= {_LAST_WHOLE}"
)
# The records whose last write followed a decision for theirs, in a conflict that named no fields.
KEPT_AS_THEIRS = """
    SELECT record_key FROM (
        SELECT record_key, max(decided_at) AS last FROM decisions
        GROUP BY 1 HAVING arg_max(decision = 'theirs' AND fields IS NULL, decided_at)) AS kept
    WHERE 2 > (
        SELECT count(*) FROM outcomes WHERE outcomes.record_key = kept.record_key
        AND status = 'succeeded' AND finished_at >= kept.last)"""


@dataclass(frozen=True)
class FieldDrift:
    field: str
    ours: Any
    theirs: Any


@dataclass(frozen=True)
class Drift:
    """One finding."""

    kind: DriftKind
    key: str
    label: str  # its key, where it has none
    step: str
    element: str
    target_key: str | None
    reason: str
    fields: list[FieldDrift]
    result: Result = "open"
    is_due: bool = False  # the next run that sends the record mends it

    @property
    def in_words(self) -> str:
        """Its reason, with the first few fields."""
        values = [
            f"{one.field} is {_shown(one.theirs)}, and should be {_shown(one.ours)}"
            for one in self.fields[:_FIELDS_NAMED]
        ]
        if (others := len(self.fields) - _FIELDS_NAMED) > 0:
            values.append(f"and {others} more")
        return f"{self.reason}: {'; '.join(values)}" if values else self.reason


@dataclass(frozen=True)
class Booking:
    """A source record beside the document that the target has for it."""

    key: str
    label: str  # its key, where it has none
    day: date | None
    target_key: str | None
    number: str | None
    source_total: Decimal | None
    target_total: Decimal | None
    currency: str | None = None
    in_scope: bool = True  # it passes the data filter


@dataclass(frozen=True)
class Reconciliation:
    route: str
    run: int
    status: RunStatus
    reason: str | None
    finished_at: datetime
    since: date | None = None
    until: date | None = None
    checked: int = 0  # records of which at least one step was looked for in the target
    remaining: dict[DriftKind, int] = field(default_factory=dict)  # the open findings
    new: int = 0  # those of them that the reconcile before did not have
    repaired: int = 0
    accepted: int = 0
    not_checked: dict[str, str] = field(default_factory=dict)  # the steps that cannot be read back, and why
    notes: list[str] = field(default_factory=list)
    has_bookings: bool = False
    findings: list[Drift] = field(default_factory=list)  # not stored with it; the gravest first

    @property
    def needs_attention(self) -> bool:
        return self.status != "succeeded"

    @property
    def in_words(self) -> str:
        """As in "1,200 records checked, 3 repaired; 2 findings remain: 1 missing, 1 differs"."""
        counts = {"repaired": self.repaired, "accepted": self.accepted}
        parts = [f"{self.checked:,} record{'s' * (self.checked != 1)} checked"]
        parts += [f"{count:,} {word}" for word, count in counts.items() if count]
        unread = f", but not checked: {', '.join(self.not_checked)}" if self.not_checked else ""
        return f"{', '.join(parts)}; {self.reason or f'the target is right{unread}'}"

    @property
    def total(self) -> int:
        """Of its findings, open or not."""
        return sum(self.remaining.values()) + self.repaired + self.accepted

    @property
    def has_ended(self) -> bool:
        """It has read both sides to their end."""
        return self.status in ("succeeded", "partially_succeeded")

    @property
    def is_whole(self) -> bool:
        return self.has_ended and not (self.since or self.until)


class Tally(NamedTuple):
    remaining: dict[DriftKind, int]
    new: int
    repaired: int
    accepted: int

    @property
    def unchecked(self) -> int:
        return self.remaining.get("not_checked", 0)

    @property
    def in_words(self) -> str:
        total = sum(self.remaining.values())
        kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in self.remaining.items())
        return f"{total:,} finding{'s remain' if total > 1 else ' remains'}: {kinds}"


class Reconciliations:
    def __init__(self, database: Database) -> None:
        self._db = database

    def note(self, run_id: int, drifts: Sequence[Drift], bookings: Sequence[Booking]) -> None:
        with self._db.transaction():
            self._db.append(
                "drifts",
                [
                    (run_id, one.key, one.kind, _place(one), one.result, one.is_due, json_codec.encode(one))
                    for one in drifts
                ],
            )
            self._db.append(
                "bookings",
                [(run_id, one.key, str(one.day or ""), json_codec.encode(one)) for one in bookings],
            )

    def note_repairs(
        self, run_id: int, keys: Sequence[str], drifts: Sequence[Drift], bookings: Sequence[Booking]
    ) -> None:
        """What a new look at these records has found. Only one that is wholly right is repaired."""
        wrong = {one.key for one in drifts}
        right = [(key,) for key in set(keys) - {one.key for one in drifts if one.result == "open"}]
        with self._db.transaction():
            self._db.delete("drifts", ["run_id", "record_key"], Packed([(run_id, key) for key in wrong]))
            self._db.query_with(
                "UPDATE drifts SET result = 'repaired' "
                "WHERE result = 'open' AND record_key IN (SELECT c0 FROM incoming)",
                Packed(right),
            )
            self._db.delete(
                "bookings", ["run_id", "record_key"], Packed([(run_id, one.key) for one in bookings])
            )
            self.note(run_id, drifts, bookings)

    def tally(self, run_id: int) -> Tally:
        rows = self._db.run(
            f"""
            SELECT result, kind, count(*), count(*) FILTER (
                (record_key, kind, place) NOT IN (SELECT record_key, kind, place {_STANDING}))
            FROM drifts WHERE run_id = ? GROUP BY result, kind ORDER BY {_GRAVITY}""",
            run_id,
        )
        return Tally(
            {kind: count for result, kind, count, _ in rows if result == "open"},
            sum(new for result, _, _, new in rows if result == "open"),
            *(
                sum(count for result, _, count, _ in rows if result == one)
                for one in ("repaired", "accepted")
            ),
        )

    def finish(self, summary: Reconciliation) -> None:
        db, is_proof = self._db, summary.is_whole and not summary.remaining
        row = summary.run, summary.is_whole, is_proof
        with db.transaction():
            db.append("reconciliations", [(*row, json_codec.encode(summary))])
            kept = f"""
                (SELECT run_id FROM reconciliations ORDER BY 1 DESC LIMIT {_KEPT_WITH_FINDINGS})
                UNION ALL {_LAST_WHOLE}"""
            for table in ("drifts", "bookings"):
                db.run(f"DELETE FROM {table} WHERE run_id NOT IN ({kept})")
            last_proof = "SELECT coalesce(max(run_id), 0) FROM reconciliations WHERE is_proof"
            db.run(f"DELETE FROM reconciliations WHERE run_id NOT IN ({kept} UNION ALL {last_proof})")

    def last(self) -> Reconciliation | None:
        return self._summary("true")

    def last_proof(self) -> Reconciliation | None:
        return self._summary("is_proof")

    def standing(self) -> int:
        """The open findings since the last whole reconcile began, but for those that were settled since."""
        if not self._db.remembered(f"SELECT 1 {_STANDING} LIMIT 1"):
            return 0
        count: int = self._db.remembered(
            f"""
            SELECT count(DISTINCT (record_key, kind, place)) {_STANDING}
            AND record_key NOT IN (SELECT record_key FROM unfinished WHERE status = 'dismissed')
            AND NOT (is_due AND EXISTS (
                FROM outcomes WHERE outcomes.record_key = drifts.record_key AND status = 'succeeded'
                    AND outcomes.job_id // {JOBS_PER_RUN} > run_id))"""
        )[0][0]
        return count

    def drifts(self, run_id: int, start: int, count: int) -> list[Drift]:
        rows = self._db.run(
            f"SELECT drift, result FROM drifts WHERE run_id = ? ORDER BY {_GRAVITY}, record_key, place "
            "LIMIT ? OFFSET ?",
            *(run_id, count, start),
        )
        return [replace(json_codec.decode(text, Drift), result=result) for text, result in rows]

    def bookings(self, run_id: int, start: int, count: int) -> list[tuple[Booking, list[Drift]]]:
        """By day, each with its record's findings."""
        page = "SELECT booking FROM bookings WHERE run_id = ? ORDER BY day, record_key LIMIT ? OFFSET ?"
        bookings = [json_codec.decode(text, Booking) for text in self._db.column(page, run_id, count, start)]
        drifts: dict[str, list[Drift]] = {one.key: [] for one in bookings}
        keys = Packed([(run_id, key) for key in drifts])
        for _, key, _, _, result, _, text in self._db.select("drifts", ["run_id", "record_key"], keys):
            drifts[key].append(replace(json_codec.decode(text, Drift), result=result))
        return [(one, drifts[one.key]) for one in bookings]

    def deleted_keys(self, step: str, seen: str) -> list[str]:
        """The records whose Delete is through, and which the scan has not seen come back."""
        return self._db.column(
            "SELECT DISTINCT record_key FROM transmissions WHERE step = ? AND state = 'deleted' "
            f"AND record_key NOT IN (FROM {seen}) ORDER BY 1",
            step,
        )

    def latest_jobs(self, keys: Sequence[str]) -> dict[int, float]:
        """For each record, the job with the version that was last sent or waits, and when its first began.

        By the order of storing, because clocks are set back, and runs overlap.
        """
        rows = self._db.query_with(
            """
            SELECT arg_max(id, rowid) FILTER (is_current), min(started_at) FROM (
                SELECT id, rowid, record_key, started_at,
                    id IN (SELECT confirmed_job FROM transmissions UNION ALL SELECT job_id FROM unfinished)
                    AS is_current
                FROM jobs WHERE record_key IN (SELECT c0 FROM incoming))
            GROUP BY record_key HAVING bool_or(is_current)""",
            Packed.column(keys),
        )
        return dict(rows)

    def kept_as_theirs(self, keys: Sequence[str]) -> set[str]:
        rows = self._db.query_with(
            f"{KEPT_AS_THEIRS} AND record_key IN (SELECT c0 FROM incoming)", Packed.column(keys)
        )
        return {key for (key,) in rows}

    def field_decisions(self, keys: Sequence[str]) -> list[DecisionRow]:
        """The oldest first."""
        rows = map(DecisionRow._make, self._db.select("decisions", ["record_key"], Packed.column(keys)))
        return sorted((row for row in rows if row.fields), key=lambda row: row.decided_at)

    def erase(self, keys: Sequence[str]) -> None:
        """A finding stays counted, without its label and values."""
        for run_id, *row, text in self._db.select("drifts", ["record_key"], Packed.column(keys)):
            blank = replace(json_codec.decode(text, Drift), label=row[0], reason=ERASED, fields=[])
            self._db.delete("drifts", ["run_id", "record_key", "kind", "place"], Packed([(run_id, *row[:3])]))
            self._db.append("drifts", [(run_id, *row, json_codec.encode(blank))])
        self._db.delete("bookings", ["record_key"], Packed.column(keys))
        # Why a reconcile or its repair has failed may quote any record.
        for text in self._db.column("SELECT summary FROM reconciliations"):
            summary = json_codec.decode(text, Reconciliation)
            summary = replace(summary, notes=[], reason=summary.reason if summary.has_ended else ERASED)
            text = json_codec.encode(summary).decode()
            self._db.run("UPDATE reconciliations SET summary = ? WHERE run_id = ?", text, summary.run)
        self._db.run(
            "UPDATE runs SET reason = ? WHERE type = 'reconcile' AND reason != ?", ERASED, RUN_STOPPED
        )

    def _summary(self, condition: str) -> Reconciliation | None:
        rows = self._db.remembered(
            f"SELECT summary FROM reconciliations WHERE {condition} ORDER BY run_id DESC LIMIT 1"
        )
        return json_codec.decode(rows[0][0], Reconciliation) if rows else None


def _shown(value: Any) -> str:
    text = "empty" if value is None else json_codec.encode(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _place(drift: Drift) -> str:
    return f"{drift.step} {drift.element}"
