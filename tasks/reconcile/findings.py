"""Makes findings and bookings of what a check has seen."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

from waybill.config import json_codec
from waybill.connectors.kinds import kind_of
from waybill.mapping import MappingFailed, show
from waybill.state.history import History
from waybill.state.reconciliations import Booking, Drift, FieldDrift
from waybill.state.rows import JOB_STATUSES
from waybill.tasks.job import DELETE, Job
from waybill.tasks.reconcile.check import Checker
from waybill.tasks.reconcile.pairs import Checked, Pair, top_field
from waybill.tasks.reconcile.projection import read_number
from waybill.tasks.reconcile.records import Records
from waybill.tasks.unit_of_work import UnitOfWork
from waybill.tasks.write.sender import key_text

_FIELDS_KEPT = 100


class Findings:
    def __init__(
        self, run_id: int, records: Records, checker: Checker, work: UnitOfWork, history: History
    ) -> None:
        self._run_id, self._records, self._checker = run_id, records, checker
        self._work, self._results, self._history = work, work.state.reconciliations, history

    async def store(self, checked: Checked) -> dict[Pair, Drift]:
        drifts = await self._drifts(checked)
        await self._work.write(
            self._results.note, self._run_id, list(drifts.values()), self._bookings(checked)
        )
        return drifts

    async def store_anew(self, checked: Checked) -> None:
        """After a repair."""
        drifts, bookings = list((await self._drifts(checked)).values()), self._bookings(checked)
        keys = [job.key for job in checked]
        await self._work.write(self._results.note_repairs, self._run_id, keys, drifts, bookings)

    async def _drifts(self, checked: Checked) -> dict[Pair, Drift]:
        if not (jobs := [job for job, pairs in checked.items() if any(pair.kind for pair in pairs)]):
            return {}
        dismissed = await self._records.dismissed(jobs)
        kept = await self._work.read(self._results.kept_as_theirs, [job.key for job in jobs])
        kept_fields = await self._kept_fields(jobs)
        keys = [job.key for job in jobs if job.unfinished]
        cases = await self._work.read(self._history.cases, len(keys), keys, JOB_STATUSES) if keys else []
        reasons = {case.record_key: case.reason for case in cases if case.reason}
        drifts = {}
        for job in jobs:
            self._label(job)
            for pair in (pair for pair in checked[job] if pair.kind):
                pair.reason = reasons.get(job.key, pair.reason) if pair.kind == "never_sent" else pair.reason
                drift = _drift_of(self._checker, pair)
                pair.kept = kept_fields.get((job.key, pair.step.id, pair.known.element), ())
                names = {top_field(one.field) for one in pair.fields} | {
                    top_field(one.field) for one in pair.unmet
                }
                is_theirs = job.key in kept or names.issubset(pair.kept)
                is_kept = is_theirs and drift.kind == "differs" and not drift.is_due
                accepted = is_kept or (job in dismissed and _was_its_case(pair, drift))
                drifts[pair] = replace(drift, result="accepted") if accepted else drift
        return drifts

    async def _kept_fields(self, jobs: Sequence[Job]) -> dict[tuple[str, str, str], set[str]]:
        """By record, step and element: those whose last conflict was resolved as theirs."""
        kept = defaultdict[tuple[str, str, str], set[str]](set)
        for row in await self._work.read(self._results.field_decisions, [job.key for job in jobs]):
            for step, element, name in json_codec.decode(row.fields or "[]"):
                names = kept[row.record_key, step, element]
                (names.add if row.decision == "theirs" else names.discard)(name)
        return kept

    def _bookings(self, checked: Checked) -> list[Booking]:
        """Only a period shows which records outside the data filter belong in the report."""
        bookings = []
        for job, pairs in checked.items() if self._checker.plan.makes_documents else ():
            is_outside = job.message["EventType"] == DELETE and not any(pair.kind for pair in pairs)
            if self._records.period.is_bounded or not is_outside:
                self._label(job)
                bookings.append(_booking_of(self._checker, job, pairs, self._records.day_of(job)))
        return bookings

    def _label(self, job: Job) -> None:
        if (label := self._checker.plan.source.label) and not job.label:
            job.label = job.label_by(label)


def _was_its_case(pair: Pair, drift: Drift) -> bool:
    """A dismissal covers what the person saw, and not what has happened in the target since."""
    if pair.known.in_dispute:
        return pair.known.conflicts in (None, drift.in_words)  # None once it has been erased
    is_news = drift.kind in ("missing", "cancelled", "duplicate")
    return not (is_news and pair.known.confirmed_job and pair.known.state != "missing")


def _drift_of(checker: Checker, pair: Pair) -> Drift:
    assert pair.kind
    is_behind = (
        pair.kind == "differs" and pair.known.confirmed_job and checker.hash_of(pair) != pair.known.hash
    )
    values = [(one.field, one.after, one.before) for one in pair.fields]
    named = {one.field for one in pair.fields}
    values += [
        (one.field, one.wanted if one.op == "equals" else f"{one.op} {show(one.wanted)}", one.stored)
        for one in pair.unmet
        if one.field not in named and pair.kind == "differs"
    ]
    return Drift(
        pair.kind,
        pair.job.key,
        pair.job.label or pair.job.key,
        pair.step.id,
        pair.known.element,
        pair.key,
        "the source has changed since it was sent" if is_behind else pair.reason,
        [
            FieldDrift(name, ours, without_secrets(checker, theirs))
            for name, ours, theirs in values[:_FIELDS_KEPT]
        ],
        is_due=bool(is_behind)
        or pair.kind in ("never_sent", "unrecorded")
        or (pair.kind == "orphaned" and pair.known.state != "deleted"),
    )


def _booking_of(checker: Checker, job: Job, pairs: Sequence[Pair], day: date | None) -> Booking:
    step, plan = checker.primary, checker.plan
    pair = next((one for one in pairs if one.step is step), None)
    record = (pair and pair.record) or {}
    ours = _total(job.decode(), kind_of(plan.source.connection).total_fields)
    if ours is None and pair and pair.mapped and step.verifier:
        with suppress(MappingFailed):
            ours = _amount([step.verifier.wanted_in(plan.target_kind.total_fields, pair.message)])
    theirs = None if step.target.is_void(record) else _total(record, plan.target_kind.total_fields)
    return Booking(
        job.key,
        job.label or job.key,
        day,
        pair.key if pair and record else None,
        key_text(record.get(step.target.number_field)),
        ours,
        theirs,
        key_text(record.get(plan.target_kind.currency_field)),
        job.message["EventType"] != DELETE,
    )


def without_secrets(checker: Checker, value: Any) -> Any:
    text = json_codec.encode(value).decode()
    hidden = checker.connector.redact(text, shortest=8)
    return value if hidden == text else json_codec.decode_or_none(hidden)


def _total(record: Any, fields: Sequence[str]) -> Decimal | None:
    return _amount([record.get(name) for name in fields] if isinstance(record, dict) else [])


def _amount(values: Sequence[Any]) -> Decimal | None:
    """The first that is not 0. Some shops send an amount as text."""
    amounts = [amount for amount in map(read_number, values) if amount is not None]
    return next(filter(None, amounts), Decimal(0)) if amounts else None
