"""Errors, named by what happens next.

WaybillError
├── ConfigError          nothing starts: the files or the call are wrong
├── RunAborted           the run ends; what it sent stays recorded
│   └── LoginRefused     the same, and no second login is tried
├── TryLater             the request may work when repeated
└── RecordRejected       this record waits for a person; the others go on
    ├── RecordNotFound   the system itself says that there is no such record
    ├── NeedsReview      nothing is wrong technically, but a person must decide
    │   └── AwaitingApproval   the ERP keeps it as a draft; it must not be sent again
    ├── RecordConflict   someone else changed it meanwhile
    └── OutcomeUnknown   it may have been written, and repeating could write it twice
"""

from collections.abc import Mapping, Sequence

from waybill.config.findings import Finding


class WaybillError(Exception):
    """The root of every error that Waybill raises on purpose."""

    maybe_applied = False  # whether the failed write may have reached the target all the same
    answer: tuple[int, str] | None = None  # the status and body that it stands for, without secrets


class ConfigError(WaybillError):
    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__("\n".join([*map(str, findings), message]))
        self.summary = message
        self.findings = list(findings)


class RunAborted(WaybillError):
    pass


class LoginRefused(RunAborted):
    connection = ""
    by_the_system = True  # and not by something in front of it; only that blocks the connection


class TryLater(WaybillError):
    def __init__(self, message: str, *, maybe_applied: bool, outage: bool, wait: float = 0) -> None:
        super().__init__(message)
        self.maybe_applied = maybe_applied
        self.outage = outage  # the system is away, rather than failing on this one request
        self.wait = wait


class RecordRejected(WaybillError):
    rows: Mapping[int, str] = {}  # of a bulk request: the rows that the answer blames, each with its reason


class RecordNotFound(RecordRejected):
    pass


class NeedsReview(RecordRejected):
    pass


class AwaitingApproval(NeedsReview):
    pass


class RecordConflict(RecordRejected):
    pass


class OutcomeUnknown(RecordRejected):
    maybe_applied = True
