"""What an answer says: a failure by what should happen next, and whether a 2xx confirms a write."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from msgspec import Raw

from waybill.config import json_codec
from waybill.config.errors import RecordConflict, RecordRejected, TryLater, WaybillError
from waybill.connectors.page_size import TooMuch
from waybill.connectors.protocols import Answer

MAX_REASON_LENGTH = 500
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|$)|<[^<>]*>", re.IGNORECASE | re.DOTALL)
_LONGEST_TEXT = 200
_MARKUP_OR_BINARY = re.compile(rb"<[!?/a-zA-Z]|^\W*[{\[]|[\x00-\x08\x0e-\x1f]|\xef\xbf\xbd")
_TELLING_NAME = re.compile(rb'"(?:errors?|ok|success)"')


class Unauthorized(WaybillError):
    """The credentials were not accepted; fresh ones may be."""


def member(value: Any, *names: str) -> Any:
    """None where the answer has another shape."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def by_status(answer: Answer, reason: str) -> WaybillError:
    status = answer.status
    if status == 401:
        return Unauthorized(reason)
    if status in (408, 429):
        return TryLater(reason, maybe_applied=False, outage=True, wait=_retry_after(answer))
    if status == 504:
        return TooMuch(reason, timed_out=True, wait=_retry_after(answer))
    if status >= 500 and status != 501:
        return TryLater(
            reason,
            maybe_applied=True,
            outage=status in (502, 503),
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


def as_utf8(body: bytes) -> bytes:
    """A byte order mark or a Latin-1 letter must not hide what an answer says."""
    return body.decode("utf-8-sig", errors="replace").encode()


def is_understood(body: bytes) -> bool:
    """Whether it is empty, short plain text or JSON. Most are settled by a look at their bytes."""
    if len(body) <= _LONGEST_TEXT and body[:1] != b"{" and not _MARKUP_OR_BINARY.search(body):
        return True
    try:
        json_codec.decode(body, Raw)  # checks the syntax and builds nothing
    except ValueError:
        return not body.strip()
    return True


def may_report_error(body: bytes) -> bool:
    return _TELLING_NAME.search(body) is not None


def reports_error(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(reports_error, value))
    return isinstance(value, dict) and bool(
        value.get("errors") or value.get("error") or value.get("ok") is False or value.get("success") is False
    )


def entries(body: bytes, count: int) -> list[bytes] | None:
    """Of a bulk's answer that is a list with one entry for each row."""
    if not body.lstrip().startswith(b"["):
        return None
    listed = json_codec.decode(body, list[Raw])
    return list(map(bytes, listed)) if len(listed) == count else None
