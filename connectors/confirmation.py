"""What the body of a 2xx says about a write. Most are settled by a look at their bytes."""

import re
from typing import Any

from msgspec import Raw

from waybill.config import json_codec

_LONGEST_TEXT = 200
_MARKUP_OR_BINARY = re.compile(rb"<[!?/a-zA-Z]|^\W*[{\[]|[\x00-\x08\x0e-\x1f]|\xef\xbf\xbd")
_TELLING_NAME = re.compile(rb'"(?:errors?|ok|success)"')


def as_utf8(body: bytes) -> bytes:
    """A byte order mark or a Latin-1 letter must not hide what an answer says."""
    return body.decode("utf-8-sig", errors="replace").encode()


def is_understood(body: bytes) -> bool:
    """Whether it is empty, short plain text or JSON."""
    if len(body) <= _LONGEST_TEXT and not _MARKUP_OR_BINARY.search(body):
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
