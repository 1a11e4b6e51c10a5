"""One record on its way through a run."""

from dataclasses import dataclass, field
from typing import Any

from waybill.mapping import Message
from waybill.state.rows import JobStatus, Transmission

CREATE, CHANGE, DELETE = "Create", "Change", "Delete"


def new_message(record: Any) -> Message:
    return {"OriginalPayload": record, "Enrichments": {}, "SubObjects": {}, "EventType": None, "Steps": {}}


@dataclass(slots=True)
class Job:
    key: str
    message: Message
    flaw: str | None = None  # why it cannot be processed at all
    gone: bool = False  # from the source, by its own word
    id: int = 0  # given when it is stored; a record that needs nothing never is
    status: JobStatus | None = None  # once set, the remaining stages let it pass
    known: dict[tuple[str, str], Transmission] = field(default_factory=dict)  # by step and element
    was_unfinished: bool = False
    wrote: bool = False
    lacks_response: bool = False  # in a dry run
    target_key: str | None = None
    remark: str | None = None
    writes: list["Write"] = field(default_factory=list)  # from a step's map stage to its write stage


@dataclass(slots=True)
class Write:
    job: Job
    element: str
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    repeatable: bool
    hash: str
    target_key: str | None
    known: Transmission | None


Batch = list[Job]
