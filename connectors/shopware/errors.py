"""Reads Shopware's errors, and refuses a shop that is too old."""

import re
from decimal import Decimal
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RecordNotFound, RecordRejected, RunAborted, TryLater, WaybillError
from waybill.connectors.answers import MAX_REASON_LENGTH, blamed_rows, by_status, member, plain_failure
from waybill.connectors.protocols import Answer

# An unknown route or entity is a 404 in the same shape, and says nothing about a record.
_NO_SUCH_RECORD = ("FRAMEWORK__RESOURCE_NOT_FOUND", "FRAMEWORK__ENTITY_NOT_FOUND")
_NO_SUCH_ASSOCIATION = "FRAMEWORK__ASSOCIATION_NOT_FOUND"


class NoSuchAssociation(RecordRejected):
    pass


class TooOld(RunAborted):
    pass


def check_version(info: bytes) -> None:
    """Before 6.6 the shop lowers `stock` when an order is completed, and so a second time after the ERP."""
    version = str(member(json_codec.decode_or_none(info), "version"))
    if (found := re.match(r"v?(\d+)\.(\d+)", version)) and (int(found[1]), int(found[2])) < (6, 6):
        raise TooOld(f"the shop runs Shopware {version}, and Waybill needs 6.6 or newer")


def failure(answer: Answer) -> WaybillError:
    errors = _errors(answer.json())
    if not errors:
        return plain_failure(answer)
    code = errors[0].get("code")
    texts = "; ".join(dict.fromkeys(map(_text, errors)))[:MAX_REASON_LENGTH]
    reason = f"HTTP {answer.status}, code {code}: {texts}"
    if code == _NO_SUCH_ASSOCIATION:
        return NoSuchAssociation(reason)
    if answer.status == 404 and code in _NO_SUCH_RECORD:
        return RecordNotFound(reason)
    error = by_status(answer, reason)
    if isinstance(error, TryLater) and not error.wait:  # a throttled token call has no Retry-After
        seconds = member(errors[0], "meta", "parameters", "seconds")
        error.wait = float(seconds) if isinstance(seconds, int | Decimal) else 0
    return error


def rows_at_fault(refusal: RecordRejected, operation: int, count: int) -> dict[int, RecordRejected]:
    """The rows of one operation of a sync call that pointers such as /0/17/stock blame."""
    start = f"/{operation}/"
    errors = _errors(json_codec.decode_or_none(refusal.answer and refusal.answer[1]))
    if not all(_pointer(error).startswith(start) for error in errors):
        return {}
    inside = [error | {"source": {"pointer": _pointer(error).removeprefix(start)}} for error in errors]
    return blamed_rows(refusal, inside, count)


def _errors(body: Any) -> list[dict[str, Any]]:
    errors = member(body, "errors")
    return [error for error in errors if isinstance(error, dict)] if isinstance(errors, list) else []


def _text(error: dict[str, Any]) -> str:
    field = _pointer(error).lstrip("/0123456789")
    return ": ".join(filter(None, [field, str(error.get("detail") or error.get("title") or "")]))


def _pointer(error: dict[str, Any]) -> str:
    return str(member(error, "source", "pointer") or "")
