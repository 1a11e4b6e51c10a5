"""Reads the Service Layer's errors. Texts follow the session's language, so codes decide."""

import re
from typing import NamedTuple

from waybill.config.errors import (
    AwaitingApproval,
    RecordConflict,
    RecordNotFound,
    RecordRejected,
    TryLater,
    WaybillError,
)
from waybill.connectors.answers import by_status, member, plain_failure
from waybill.connectors.protocols import Answer

_NO_SUCH_RECORD = "-2028"
_CHANGED_MEANWHILE = "-2039"
_DEADLOCK = "-2038"
_LOGIN_FAILED_FOR_NOW = {"299", "-5027"}
_COMMIT_FAILED = "-1116"
_STALE_DEFINITIONS = "407"
_VETO = re.compile(r"\s*\(-?\d+\)")  # a notification procedure's own number, before its text


class ServiceError(NamedTuple):
    code: str
    text: str


class TryNewSession(TryLater):
    """Nothing was stored, and another node behind the balancer may do better."""


def read_error(answer: Answer) -> ServiceError | None:
    """Both shapes are accepted under either version: upgrades have swapped them."""
    error = member(answer.json(), "error")
    if not isinstance(error, dict) or "code" not in error:
        return None
    message = error.get("message", "")
    return ServiceError(
        str(error["code"]), str(message.get("value", "") if isinstance(message, dict) else message)
    )


def failure(answer: Answer) -> WaybillError:
    error = read_error(answer)
    reason = f"HTTP {answer.status}, code {error.code}: {error.text}" if error else str(plain_failure(answer))
    if answer.status == 412 or (error and error.code == _CHANGED_MEANWHILE):
        return RecordConflict(reason, {})
    if error is None or answer.status == 401:
        return by_status(answer, reason)
    if draft := re.search(r"\w*Drafts\(\d+\)$", answer.headers.get("Location", "")):
        return AwaitingApproval(f"the ERP keeps it as {draft[0]} until it is approved")
    if error.code == _NO_SUCH_RECORD and answer.status == 404:
        return RecordNotFound(reason)
    if error.code in (_DEADLOCK, *_LOGIN_FAILED_FOR_NOW) or f"({_DEADLOCK})" in error.text:
        return TryLater(reason, maybe_applied=False, outage=False)
    if error.code == _COMMIT_FAILED and _VETO.match(error.text):
        return RecordRejected(reason)
    if error.code in (_COMMIT_FAILED, _STALE_DEFINITIONS):
        return TryNewSession(reason, maybe_applied=answer.status >= 500, outage=False)
    return by_status(answer, reason)
