"""One record on its way through a run."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from waybill.config import json_codec
from waybill.connectors.protocols import Change
from waybill.mapping import Message
from waybill.state.rows import JobStatus, Transmission

if TYPE_CHECKING:
    from waybill.planning.finder import Search

CREATE, CHANGE, DELETE = "Create", "Change", "Delete"


def new_message(record: Any) -> Message:
    return {"OriginalPayload": record, "Enrichments": {}, "SubObjects": {}, "EventType": None, "Steps": {}}


class Job(Struct, eq=False):
    key: str
    message: Message
    text: bytes | None = None  # the record's JSON as a scan read it
    abridged: bool = False  # until `unfold`, the message has only what the key and the filters read
    flaw: str | None = None  # why it cannot be processed at all
    flaw_passes: bool = False  # it is the source that is away for now
    gone: bool = False  # from the source, by its own word
    inbox_entry: tuple[int, str] | None = None  # the number and id of the stored message that it stands for
    resumes: int | None = None  # the unfinished job whose stored record this is
    size: int = 6000  # roughly, in bytes; a scan knows better
    read_at: float = 0  # for a scan: when its page was asked for, on the monotonic clock
    forced: bool = False  # it stands in for a forced scan's job, which an event overtook
    on_wire: bool = False  # from its first request on, it cannot be overtaken
    id: int = 0  # given when it is stored; a record that needs nothing never is
    status: JobStatus | None = None  # once set, the remaining stages let it pass
    known: dict[tuple[str, str], Transmission] = {}  # by step and element
    was_unfinished: bool = False
    taken_up: JobStatus | None = None  # how the job ended that a scan takes up again
    wrote: bool = False
    lacks_response: bool = False  # in a dry run
    rehearsed: str | None = None  # what a dry run would do with it
    target_key: str | None = None
    remark: str | None = None
    writes: list["Write"] = []  # from a step's map stage to its write stage
    open_writes: int = 0
    setback: tuple[JobStatus, str] | None = None  # the first of this step's writes that failed

    def unfold(self) -> None:
        """Decoding a record only when it is mapped keeps batches small, and saves a tenth of a run."""
        if self.abridged and self.text:
            self.abridged = False
            try:
                self.message["OriginalPayload"] = json_codec.decode(self.text)
            except ValueError as error:
                self.replace_record(None)
                self.flaw = f"the source sent it as broken JSON: {error}"

    def replace_record(self, record: Any) -> None:
        self.message["OriginalPayload"], self.text, self.abridged = record, None, False

    def response(self, step: str, position: int | None) -> Any:
        responses = self.message["Steps"].get(step)
        return responses if position is None else responses[position]

    def respond(self, step: str, position: int | None, response: Any) -> None:
        if position is None:
            self.message["Steps"][step] = response
        else:
            self.message["Steps"][step][position] = response


class Write(Change, kw_only=True):
    job: Job
    known: Transmission  # as it stands; a blank one for a record that was never sent
    hash: str | None  # None for a read
    target_key: str | None
    position: int | None = None  # among the responses of a step with `for_each`
    in_bulk: bool = False
    request_id: int = 0
    search: "Search | None" = None
    as_update: "Callable[[Any], Write | None] | None" = None  # the same document for a record that is found
    since_backup: bool = False  # after a restore: it may have been created, then drafted or cancelled
    may_be_overtaken: bool = False  # after a restore: a record that is found must not be updated to it
    doubted_since: float | None = None  # when an earlier create ended without an answer


Batch = list[Job]
