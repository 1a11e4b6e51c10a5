"""What goes into a route's state and comes out of it. Row classes list their table's columns in order."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct

from waybill.config import json_codec

RunType = Literal["full", "incremental", "queue", "dispatch", "event", "targeted", "cleanup", "reconcile"]
RunStatus = Literal[
    "running",
    "succeeded",
    "partially_succeeded",
    "failed",
    "cancelled",
    "configuration_not_runnable",
    "conflict",
    "skipped",
    "not_started",
    "cleanup_suspended",
    "cleanup_declined",
]
# In the order in which they are shown: what needs a decision comes first.
JobStatus = Literal[
    "clarification", "conflict", "blocked", "review", "succeeded", "skipped", "cancelled", "dismissed"
]
JOB_STATUSES: tuple[JobStatus, ...] = get_args(JobStatus)
CASE_STATUSES: tuple[JobStatus, ...] = ("clarification", "conflict", "review")
WAITING_STATUSES: tuple[JobStatus, ...] = ("blocked", "cancelled")  # a later run takes them up

RUN_STOPPED = "the run was stopped"  # the reason of a run that a person or a stop of the service ended
NO_SUCH_RECORD = "the source has no such record"
ERASED = "(erased)"
STAND_IN = f'"{ERASED} '.encode()  # begins the JSON text that has taken the place of a dismissed record
JOBS_PER_RUN = 10**9  # requests are numbered alike; run 0 holds what a restore has taken over


class Row(Struct, frozen=True, gc=False):
    """For tables with a row for each record: it takes a third of the time of a named tuple to make."""


class JobRow(Row, frozen=True):
    id: int
    record_key: str
    event_type: str
    started_at: float
    source: bytes  # JSON; as text it would be decoded only to be encoded again
    label: str | None = None

    @property
    def record(self) -> Any:
        """None if it could not be read, or has been erased."""
        return None if self.source.startswith(STAND_IN) else json_codec.decode(self.source)


class RequestRow(Row, frozen=True):
    id: int
    job_id: int
    step: str
    element: str
    repeatable: bool
    hash: str | None
    target_key: str | None
    method: str
    path: str
    body: bytes
    stored_at: float


class AnswerRow(Row, frozen=True):
    request_id: int
    ended_at: float
    status: int | None = None
    body: str | None = None
    sent: str | None = None
    record: str | None = None


class OutcomeRow(Row, frozen=True):
    job_id: int
    record_key: str
    event_type: str
    status: JobStatus
    finished_at: float
    target_key: str | None
    step: str | None
    reason: str | None
    is_repeat: bool = False  # the record's job before it had failed in the same way


class DecisionRow(NamedTuple):
    record_key: str
    decided_at: float
    decision: str  # "dismiss", or a resolution
    person: str
    target_key: str | None = None
    fields: str | None = None  # of a conflict, as JSON: each with its step and element


class StoredMessage(NamedTuple):
    number: int
    id: str
    body: str


class Unfinished(NamedTuple):
    record_key: str
    job_id: int
    event_type: str
    status: JobStatus
    since: float  # its last failure
    tries: int
    opened_at: float  # its first
    failure: str  # a hash of the status and the reason


class RestoreMark(NamedTuple):
    """A restored route's mark: its target may hold records that were created after the backup."""

    backup_at: float
    first_run_id: int
    last_message: int  # the number of the last that was taken before the restore


class Position(NamedTuple):
    scope: str
    stored_at: float
    value: Any


@dataclass(frozen=True)
class RunRow:
    id: int
    type: RunType
    snapshot_id: int
    started_at: float
    status: RunStatus = "running"
    finished_at: float | None = None
    jobs: dict[JobStatus, int] = field(default_factory=dict)
    reason: str | None = None  # why it ended early
    parent_id: int | None = None  # a cleanup's full run
    flow_run_id: str | None = None
    notes: list[str] = field(default_factory=list)
    trouble: str | None = None  # the reason that most of its failed jobs give
    started_by: str | None = None  # None for a trigger
    cancelled_by: str | None = None  # also who discarded a cleanup


class Suspension(NamedTuple):
    run_id: int
    full_run_id: int
    dropped: int
    transmitted: int


class Exchange(NamedTuple):
    """A request with its answer, if one came."""

    request: RequestRow
    answer: AnswerRow | None


class ConnectionHold(NamedTuple):
    connection: str
    kind: Literal["paused", "blocked"]
    reason: str
    since: float
    settings_digest: str


@dataclass(frozen=True)
class Rights:
    name: str
    configuration: Literal["read", "full"] | None
    execution: Literal["read", "full"] | None
    created_at: float
