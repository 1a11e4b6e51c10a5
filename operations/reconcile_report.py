"""A reconcile's report as a file: its findings or, for documents, a statement that an accountant can sign."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.connectors.spreadsheets import Row, write_table
from waybill.operations.access import Access
from waybill.operations.reconciling import bookings
from waybill.state.folder import file_errors
from waybill.state.reconciliations import Booking, Drift, FieldDrift, Reconciliation

T = TypeVar("T")

_PAGE = 10_000
_LONGEST_CELL = 30_000  # Excel takes 32,767 characters
_FINDINGS = ["Finding", "Key", "Record", "Step", "Target key", "Field", "Ours", "Theirs", "State", "Reason"]
_STATEMENT = [
    *("Day", "Record", "Key", "Document", "Target key", "Currency"),
    *("Source total", "Target total", "Difference", "Result", "Reason"),
]


def check_destination(path: Path) -> None:
    """Before the work, which may be long."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise ConfigError(f"the report is written as .csv or .xlsx, and {path.name} is neither")
    if path.is_dir() or not path.parent.is_dir():
        raise ConfigError(
            f"{path} is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
        )


def all_pages(access: Access, page: Callable[..., list[T]], result: Reconciliation) -> Iterator[T]:
    for start in count(0, _PAGE):
        yield from (rows := access.call(page, result.route, result.run, start, _PAGE))
        if len(rows) < _PAGE:
            return


def write_report(access: Access, result: Reconciliation, path: Path) -> None:
    """`result` holds all its findings."""
    header, rows = _FINDINGS, _findings(result)
    if result.has_bookings:
        header, rows = _STATEMENT, _statement(result, all_pages(access, bookings, result))
    partial = path.with_name(f"{path.name}.partial")
    with file_errors(f"{path} cannot be written"):
        try:
            with partial.open("wb") as file:
                write_table(file, path.suffix, header, ([_cell(value) for value in row] for row in rows))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _findings(result: Reconciliation) -> Iterator[Row]:
    if not result.has_ended:
        yield "incomplete", *[None] * 8, result.reason
    for step, why in result.not_checked.items():
        yield "not_checked", None, None, step, *[None] * 5, why
    for one in result.findings:
        for field in one.fields or [FieldDrift("", None, None)]:
            values = field.field, field.ours, field.theirs
            yield one.kind, one.key, one.label, one.step, one.target_key, *values, one.result, one.reason


def _statement(result: Reconciliation, lines: Iterator[tuple[Booking, list[Drift]]]) -> Iterator[Row]:
    """Sums are by currency. What has no document has no currency either, and is added up apart."""
    sums: defaultdict[str | None, list[Decimal]] = defaultdict(lambda: [Decimal(0), Decimal(0)])
    verdicts = Counter[str]()
    for one, drifts in lines:
        totals, (verdict, reason) = (one.source_total, one.target_total), _verdict(one, drifts)
        verdicts[verdict] += 1
        if verdict != "left out":
            sums[one.currency] = [
                sum_ + (total or 0) for sum_, total in zip(sums[one.currency], totals, strict=True)
            ]
        difference = None if verdict == "left out" or totals[0] is None else (totals[1] or 0) - totals[0]
        names = one.label, one.key, one.number, one.target_key
        yield one.day, *names, one.currency, *totals, difference, verdict, reason
    yield ()
    for currency, (ours, theirs) in sums.items():
        what = "Sum" if currency or len(sums) == 1 else "Sum without a document"
        yield None, what, None, None, None, currency, ours, theirs, theirs - ours
    yield (
        None,
        "Records",
        ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.items()) or "none",
    )
    yield (
        None,
        "Period",
        f"{result.since or 'the beginning'} to {result.until or result.finished_at.astimezone().date()}",
    )
    yield None, "Route", f"{result.route}, reconcile {result.run}, {result.finished_at:%Y-%m-%d %H:%M} UTC"
    yield None, "Result", result.in_words if result.has_ended else f"INCOMPLETE, do not sign: {result.reason}"
    for step, why in result.not_checked.items():
        yield None, "Not checked", f"{step}: {why}"
    yield ()
    yield None, "Checked by"
    yield None, "Date and signature"


def _verdict(booking: Booking, drifts: list[Drift]) -> tuple[str, str | None]:
    standing = [one for one in drifts if one.result != "repaired"]
    reasons = [
        f"{one.kind.replace('_', ' ')}{' (accepted)' * (one.result == 'accepted')}: {one.in_words}"
        for one in standing
    ]
    totals = booking.source_total, booking.target_total
    if None not in totals and totals[0] != totals[1]:
        reasons.append("the totals differ")
    if not booking.in_scope and not reasons:
        if not booking.target_key:
            return "left out", "it does not pass the route's data filter"
        reasons.append("it has a document, and no longer passes the route's data filter")
    if not (reasons or booking.target_key):
        reasons.append("no step has made a document of it that can be read back")
    if reasons:
        return "exception", "; ".join(reasons)
    return ("agrees", None) if None not in totals else ("booked", "the totals were not compared")


def _cell(value: Any) -> Any:
    text = json_codec.encode(value).decode() if isinstance(value, dict | list) else value
    return f"{text[:_LONGEST_CELL]}…" if isinstance(text, str) and len(text) > _LONGEST_CELL else text
