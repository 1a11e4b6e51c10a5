"""Errors, named by what happens next.

WaybillError
├── ConfigError          nothing starts: the files or the call are wrong
├── RunAborted           the run ends; what it sent stays recorded
│   ├── SystemAway       the same, and later runs probe the system with single records
│   ├── LoginRefused     the same, and no second login is tried
│   └── StateDamaged     the same, and it stays so until a person restores or recovers
├── TryLater             the request may work when repeated
└── RecordRejected       this record waits for a person; the others go on
    ├── RecordNotFound   the system itself says that there is no such record
    ├── NeedsReview      nothing is wrong technically, but a person must decide
    │   └── AwaitingApproval   the ERP keeps it as a draft; it must not be sent again
    └── RecordConflict   someone else changed it meanwhile
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from waybill.config.findings import Finding

T = TypeVar("T")


class WaybillError(Exception):
    """The root of every error that Waybill raises on purpose."""

    maybe_applied = False  # whether the failed write may have reached the target all the same
    may_land_late = False  # and whether the target may still be working on it
    outage = False  # the system is away, rather than failing on this one request
    answer: tuple[int, str] | None = None  # the status and body that it stands for, without secrets
    sent: bytes | None = None  # what went out, if not the document as it was; empty if the write never did

    def after(self, earlier: "WaybillError | None") -> Self:
        """An earlier try's doubt remains, and so does its answer for a rejection that has none."""
        if earlier:
            self.maybe_applied |= earlier.maybe_applied
            self.may_land_late |= earlier.may_land_late
            if isinstance(self, RecordRejected):
                self.answer = self.answer or earlier.answer
        return self

    def before_sending(self) -> Self:
        """For the failure of a login or a read that a write needed first."""
        self.maybe_applied = self.may_land_late = False
        self.sent = b""
        return self


class ConfigError(WaybillError):
    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__("\n".join([*map(str, findings), message]))
        self.summary = message
        self.findings = list(findings)


class RunAborted(WaybillError):
    pass


class StateDamaged(RunAborted):
    def __init__(self, damage: str) -> None:
        super().__init__(
            f"{damage.rstrip('. ')}. Stop the service. Then go back to a backup with "
            "`waybill restore FILE --force`, or go on with what is left with `waybill recover`"
        )
        self.damage = damage


class SystemAway(RunAborted):
    outage = True


class LoginRefused(RunAborted):
    def __init__(self, message: str, *, by_the_system: bool = True, connection: str = "") -> None:
        super().__init__(message)
        self.by_the_system = by_the_system  # and not by something in front of it; only that blocks
        self.connection = connection


class TryLater(WaybillError):
    def __init__(
        self, message: str, *, maybe_applied: bool, outage: bool, may_land_late: bool = False, wait: float = 0
    ) -> None:
        super().__init__(message)
        self.maybe_applied, self.may_land_late, self.outage = maybe_applied, may_land_late, outage
        self.wait = wait


class RecordRejected(WaybillError):
    rows: Mapping[int, WaybillError] = {}  # of a bulk request: the rows that the answer blames


class RecordNotFound(RecordRejected):
    pass


class NeedsReview(RecordRejected):
    pass


class AwaitingApproval(NeedsReview):
    pass


class RecordConflict(RecordRejected):
    def __init__(self, message: str, conflicts: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.conflicts = conflicts  # their value at each place; None if fields are not compared


def each_alone(names: Iterable[str], work: Callable[[str], T]) -> tuple[dict[str, T], dict[str, str]]:
    """One's failure does not stop the others. Gives the results, and the reasons of those that failed."""
    results, failures = {}, {}
    for name in names:
        try:
            results[name] = work(name)
        except WaybillError as error:
            failures[name] = str(error)
    return results, failures
