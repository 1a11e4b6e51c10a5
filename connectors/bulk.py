"""The body of a REST bulk request, and what its answer says about the rows."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from waybill.config import json_codec
from waybill.connectors.answers import reports_error
from waybill.connectors.protocols import Bulk, Change

_OF_FAILURES = re.compile(r"error|fail|reject|invalid|refused|unprocessed|not.?found", re.IGNORECASE)
_COUNT_OF_FAILURES = re.compile(
    r"(num|total|rows|records)?_?(errors?|failed|failures?|rejected|invalid)_?(count|rows|records)?",
    re.IGNORECASE,
)
_OF_REMARKS = re.compile(r"warning|message|notice|link", re.IGNORECASE)


def bulk_body(changes: Sequence[Change], bulk: Bulk) -> bytes:
    body = b"[" + b",".join([change.body for change in changes]) + b"]"
    for name in reversed(bulk.wrap):
        body = b"{" + json_codec.encode(name) + b":" + body + b"}"
    return body


class BulkAnswer:
    def __init__(self, said: Any, bulk: Bulk, count: int) -> None:
        self._said, self._count, self._is_declared = said, count, bulk.results is not None
        self._lists = list(_lists_in(said, ""))
        if bulk.results:
            found = bulk.results(said)
            self._of_rows = [found if isinstance(found, list) else []]
        else:
            self._of_rows = [
                one
                for name, one in self._lists
                if not (_OF_FAILURES.search(name) or _OF_REMARKS.search(name))
            ]

    def entries(self) -> list[Any] | None:
        """One for each row, in their order."""
        whole = [one for one in self._of_rows if len(one) == self._count]
        whole = [one for one in whole if self._is_declared or all(isinstance(entry, dict) for entry in one)]
        found = max(whole, key=reports_error, default=None)
        if self._is_declared and reports_error(found):
            return found
        is_unexplained = _counts_failures(self._said) and not reports_error(found)
        return None if is_unexplained or self._reports_error_beside(found) else found

    @property
    def reports_error(self) -> bool:
        return _counts_failures(self._said) or self._reports_error_beside(None)

    @property
    def listed(self) -> int:
        """How many rows it accounts for. An answer without any list speaks for all."""
        return sum(map(len, self._of_rows)) if self._of_rows else self._count

    def _reports_error_beside(self, entries: list[Any] | None) -> bool:
        return reports_error(self._said) or any(
            one and one is not entries and (_OF_FAILURES.search(name) or reports_error(one))
            for name, one in self._lists
        )


def _counts_failures(value: Any) -> bool:
    """At any depth outside its lists, as in {"result": {"failed": 2}}."""
    return any(
        (type(member) in (int, dict) and member and _COUNT_OF_FAILURES.fullmatch(name))
        or (isinstance(member, dict) and (reports_error(member) or _counts_failures(member)))
        for name, member in (value.items() if isinstance(value, dict) else ())
    )


def _lists_in(value: Any, name: str) -> Iterator[tuple[str, list[Any]]]:
    """With their names; not those inside other lists."""
    if isinstance(value, list):
        yield name, value
    elif isinstance(value, dict):
        for own_name, member in value.items():
            yield from _lists_in(member, own_name)
