"""Failures that a practice system produces on demand."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from waybill.sandbox.wire import Request


class Fault(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Which requests go wrong, and how."""

    method: str | None = None
    match: str = ""  # a regular expression, searched in the raw path and query
    skip: int = 0  # matching requests to let through first
    times: int | None = 1  # None: for good

    status: int | None = None
    headers: dict[str, str] = {}
    body: Any = None  # text and bytes go out as they are, anything else as JSON
    drop: bool = False
    hang: float = 0
    after_commit: bool = False
    call: Callable[[], object] | None = None

    seen: int = 0
    fired: int = 0

    def __post_init__(self) -> None:
        if self.status is not None and not 200 <= self.status <= 599:
            raise ValueError(f"status must be from 200 to 599, not {self.status}")
        try:
            re.compile(self.match)
        except re.error as error:
            raise ValueError(f"match is not a regular expression: {error}") from error

    def matches(self, request: Request) -> bool:
        if self.method is not None and self.method.upper() != request.method:
            return False
        return re.search(self.match, request.target) is not None

    @property
    def is_due(self) -> bool:
        return self.seen > self.skip and (self.times is None or self.fired < self.times)

    @property
    def replaces_answer(self) -> bool:
        return self.drop or self.status is not None or self.body is not None


def next_fault(faults: Iterable[Fault], request: Request) -> Fault | None:
    """Every matching fault counts the request; the first one that is due fires."""
    matching = [fault for fault in faults if fault.matches(request)]
    for fault in matching:
        fault.seen += 1
    due = next((fault for fault in matching if fault.is_due), None)
    if due is not None:
        due.fired += 1
    return due
