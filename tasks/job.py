"""One record on its way through a run."""

from collections.abc import AsyncGenerator, Callable, Collection
from typing import Any, Protocol

from msgspec import Struct

from waybill.config import json_codec
from waybill.config.sizes import MAX_RECORD_BYTES
from waybill.connectors.listings import ORIGIN
from waybill.connectors.protocols import Bulk, Change
from waybill.delivery.apply import Announced
from waybill.delivery.decide import Intent
from waybill.delivery.states import Transmission
from waybill.mapping import Message
from waybill.planning.finder import Search
from waybill.planning.labels import Label
from waybill.state.rows import CASE_STATUSES, STAND_IN, JobStatus, RequestRow, Unfinished

CREATE, CHANGE, DELETE = "Create", "Change", "Delete"

Failure = tuple[JobStatus, str]


def new_message(record: Any) -> Message:
    return {"OriginalPayload": record, "Enrichments": {}, "SubObjects": {}, "EventType": None, "Steps": {}}


def bare_message(record: Any) -> Message:
    """For a route that reads no other part. Three empty dicts for each record cost a fiftieth of a run."""
    return {"OriginalPayload": record, "EventType": None}


class Owner(Protocol):
    """The run that a record is claimed for."""

    halted: bool

    def gives_way(self, job: "Job") -> bool: ...


class Job(Struct, eq=False):
    # From the fetch stage.
    key: str
    message: Message
    _text: bytes | None = None  # the record's JSON as a scan read it
    _abridged: bool = False  # until `decode`, the message has only what the key and the filters read
    size: int = 0  # of the record as it was read, in bytes of JSON
    flaw: Failure | None = None  # why it cannot be processed at all
    gone: bool = False  # from the source, by its own word
    inbox_entry: tuple[int, str] | None = None  # the number and id of the stored message that it stands for
    resumes: int | None = None  # the unfinished job whose record this is
    taken_up: bool = False  # a scan brings it because it is unfinished
    read_at: float = 0  # for a scan: when its page was asked for, on the monotonic clock
    # From the filter stage.
    owner: "Owner | None" = None  # of its claim on the record
    known: dict[tuple[str, str], Transmission] = {}  # by step and element
    unfinished: Unfinished | None = None  # the record's earlier job, which this one's outcome replaces
    forced: bool = False
    may_be_stale: bool = False  # it waited at a restore
    # From the steps.
    writes: list["Write"] = []  # of the present step, until each is done
    earlier_writes: tuple[RequestRow, ...] = ()  # of the present step, where the target may have any of them
    to_verify: dict[str, Message] | None = None  # by element; until then it stays with the present step
    setback: Failure | None = None  # the first of those that failed
    on_wire: bool = False  # from its first request on, it cannot be overtaken
    spent: float = 0  # seconds of the route's time limit
    wrote: bool = False
    lacks_response: bool = False  # in a dry run
    target_key: str | None = None
    label: str | None = None  # made early where its record is dropped before it is stored
    remark: str | None = None
    tells_of_exit: bool | None = None  # of a Delete: whether the target can tell it from what it has
    left_by: Collection[str] = ()  # the fields that have taken it out of the filter, where that is known
    dropped: tuple[str, ...] = ()  # what the target has of elements that have left their list
    id: int = 0  # given when it is stored; a record that needs nothing never is
    status: JobStatus | None = None  # once set, the remaining stages let it pass

    @property
    def has_case(self) -> bool:
        return self.unfinished is not None and self.unfinished.status in CASE_STATUSES

    @property
    def was_dismissed(self) -> bool:
        return self.unfinished is not None and self.unfinished.status == "dismissed"

    @property
    def is_too_large(self) -> bool:
        return self.size > MAX_RECORD_BYTES

    def decode(self) -> Any:
        """The whole record. Decoding it this late keeps batches small, and saves a tenth of a run."""
        if self._abridged and self._text:
            self._abridged = False
            try:
                self.message["OriginalPayload"] = json_codec.decode(self._text)
            except ValueError as error:
                self.replace_record(None)
                self.flaw = "clarification", f"the source sent it as broken JSON: {error}"
        return self.message["OriginalPayload"]

    def encode(self) -> bytes:
        record = self.decode()  # so that nothing is stored that cannot be read again
        return self._text or json_codec.encode(record)

    def drop_decoded(self) -> None:
        """After its last use. The text is what gets stored, and a sixth of the size."""
        if self._text:
            self.message["OriginalPayload"] = None

    def replace_record(self, record: Any) -> None:
        self.message["OriginalPayload"], self._text, self._abridged = record, None, False

    def label_by(self, label: Label) -> str | None:
        record = self.message["OriginalPayload"]
        if self._text and (self._abridged or record is None):
            record = json_codec.decode_or_none(self._text)
        return label.of(self.key, record)

    def has_record(self, stored: bytes, but_for: Collection[str] = ()) -> bool:
        """Whether it is the stored version, leaving these fields aside."""
        ours = _without(self.decode(), but_for)
        if stored.startswith(STAND_IN) and stored in map(stand_in_for, (self.decode(), ours)):
            return True
        return bool(_bare(_without(json_codec.decode(stored), but_for)) == _bare(ours))

    @property
    def responses(self) -> dict[str, Any]:
        """By step; a list for one with `for_each`."""
        responses: dict[str, Any] = self.message.setdefault("Steps", {})
        return responses

    def response(self, step: str, position: int | None) -> Any:
        return self.responses.get(step) if position is None else self.responses[step][position]

    def respond(self, step: str, position: int | None, response: Any) -> None:
        if position is None:
            self.responses[step] = response
        else:
            self.responses[step][position] = response


class FindFirst(Struct):
    """What a write needs whose record is looked for first."""

    search: Search
    intent: Intent
    as_update: "Callable[[Any], Write | None]"  # the same document for a record that is found
    lost: str = ""  # why the last create has no outcome, in the server's words


class Write(Change, kw_only=True, eq=False):
    job: Job
    known: Transmission  # before this write
    hash: str | None  # None for a read
    target_key: str | None
    creates: bool
    deleting: bool
    position: int | None = None  # among the responses of a step with `for_each`
    bulk: Bulk | None = None
    find: FindFirst | None = None
    announced: Announced | None = None  # until it is answered


Batch = list[Job]
Batches = AsyncGenerator[Batch]


def stand_in_for(record: Any) -> bytes:
    """By which `has_record` knows a record whose content has been erased."""
    return STAND_IN + f'{json_codec.fingerprint(_bare(record))}"'.encode()


def _without(record: Any, fields: Collection[str]) -> Any:
    if fields and isinstance(record, dict):
        return {name: value for name, value in record.items() if name not in fields}
    return record


def _bare(value: Any) -> Any:
    """Without row-level additional data, and without OData's annotations or its place in a file."""
    if isinstance(value, dict):
        return {
            name: _bare(part)
            for name, part in value.items()
            if name not in ("Enrichments", ORIGIN) and "odata." not in name
        }
    return [_bare(part) for part in value] if isinstance(value, list) else value
