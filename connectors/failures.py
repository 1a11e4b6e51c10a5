"""Sorts an HTTP failure by what should happen next."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from waybill.config.errors import RecordConflict, RecordRejected, TryLater, WaybillError
from waybill.connectors.protocols import Answer

MAX_REASON_LENGTH = 500
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|$)|<[^<>]*>", re.IGNORECASE | re.DOTALL)


class Unauthorized(WaybillError):
    """The credentials were not accepted; fresh ones may be."""


def by_status(answer: Answer, reason: str) -> WaybillError:
    status = answer.status
    if status == 401:
        return Unauthorized(reason)
    if status in (408, 429):
        return TryLater(reason, maybe_applied=False, outage=True, wait=_retry_after(answer))
    if status >= 500 and status != 501:
        return TryLater(
            reason,
            maybe_applied=True,
            outage=status in (502, 503, 504),
            may_land_late=status not in (500, 503),  # any other may come from a gateway that gave up
            wait=_retry_after(answer),
        )
    if status == 412:
        return RecordConflict(reason)
    if 300 <= status < 400:
        error = RecordRejected(f"{reason} (a redirect, which is not followed; check the connection's url)")
        error.maybe_applied = status in (302, 303)  # these may also mean "done, see here"
        return error
    return RecordRejected(reason)


def plain_failure(answer: Answer) -> WaybillError:
    """For a body of no known shape: its text without markup."""
    text = answer.body[:200_000].decode(errors="replace")
    if text.lstrip().startswith("<"):
        text = _MARKUP.sub(" ", text)
    text = " ".join(text.split())
    if len(text) > MAX_REASON_LENGTH:
        text = text[:MAX_REASON_LENGTH] + "..."
    return by_status(answer, f"HTTP {answer.status}: {text}" if text else f"HTTP {answer.status}")


def blamed_rows(refusal: RecordRejected, body: Any, count: int) -> dict[int, RecordRejected]:
    """The rows of a bulk that its errors point at, as in {"pointer": "/3/price"} or {"index": 3}."""
    errors = body.get("errors", body.get("error")) if isinstance(body, dict) else body
    blamed: dict[int, str] = {}
    for error in errors if isinstance(errors, list) else [errors]:
        if not isinstance(error, dict):
            return {}
        source = error["source"] if isinstance(error.get("source"), dict) else error
        row = re.match(
            r"(?:/[^/0-9][^/]*)?/?([0-9]{1,6})(?:/(.*))?$", str(source.get("pointer", error.get("index")))
        )
        if not row or int(row[1]) >= count:
            return {}  # one error without a row, and the others cannot be taken for the whole story
        text = str(error.get("message") or error.get("detail") or error.get("title") or "rejected")
        reason = f"{row[2]}: {text}" if row[2] else text
        blamed[int(row[1])] = "; ".join(filter(None, [blamed.get(int(row[1])), reason]))[:MAX_REASON_LENGTH]
    start = f"HTTP {refusal.answer[0]}: " if refusal.answer else ""
    return {row: RecordRejected(start + reason).after(refusal) for row, reason in blamed.items()}


def _retry_after(answer: Answer) -> float:
    value = answer.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return 0
