"""Failures that a practice system produces on demand."""

import re
from collections.abc import Callable, Iterable
from random import Random
from typing import Any

import msgspec

from waybill.sandbox.wire import Request


class Fault(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Which requests go wrong, and how."""

    method: str | None = None
    match: str = ""  # a regular expression, searched in the raw path and query
    skip: int = 0  # matching requests to let through first
    times: int | None = 1  # None: for good
    chance: float = 1  # the share of matching requests that it fires on
    seed: int = 0

    status: int | None = None
    headers: dict[str, str] = {}
    body: Any = None  # text and bytes go out as they are, anything else as JSON
    drop: bool = False
    hang: float = 0
    after_commit: bool = False
    commit_after: float | None = None  # seconds from the failure to performing the request all the same
    call: Callable[[], object] | None = None

    seen: int = 0
    fired: int = 0

    def __post_init__(self) -> None:
        if self.status is not None and not 200 <= self.status <= 599:
            raise ValueError(f"status must be from 200 to 599, not {self.status}")
        if not 0 <= self.chance <= 1:
            raise ValueError(f"chance must be from 0 to 1, not {self.chance}")
        if self.commit_after is not None and (self.after_commit or not self.replaces_answer):
            raise ValueError("commit_after needs status, body or drop, and excludes after_commit")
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
        has_turns_left = self.times is None or self.fired < self.times
        return self.seen > self.skip and has_turns_left and self._draw() < self.chance

    def _draw(self) -> float:
        # The effect is part of the seed, or of two faults with one seed the first would hide the second.
        effect = self.status, self.drop, float(self.hang), self.after_commit, self.commit_after is None
        return Random(f"{self.seed} {self.seen} {effect}").random()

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
