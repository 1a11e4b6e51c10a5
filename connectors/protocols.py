"""What planning and the stages ask of a system, whichever kind it is."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from waybill.config import json_codec
from waybill.config.conditions import Condition
from waybill.config.errors import RunAborted, WaybillError
from waybill.config.structure import RecordType, Structure
from waybill.connectors.listings import Listing, Part
from waybill.connectors.notices import Notice
from waybill.delivery.outcomes import Outcome

if TYPE_CHECKING:
    import httpx


@dataclass(frozen=True)
class Query:
    """What to read. A connector may return more fields and records than asked for, never fewer."""

    endpoint: str
    key: Sequence[str] = ()
    fields: frozenset[str] | None = None  # None: all
    record_type: RecordType | None = None
    records: Callable[[Any], Any] | None = None  # finds the list in an answer
    # These compare the record's own fields with constants of the field's type. Some have `ignore_case`.
    conditions: Sequence[Condition] = ()  # all of them
    alternatives: Sequence[Condition] = ()  # and one of these, however many; a record may then come twice
    delta_token: str | None = None
    graphql: str | None = None  # the query that is posted to the endpoint
    partial: bool = False  # the first page may be all that is wanted, as of a queue
    thorough: bool = False  # a record that is passed over would be taken for absent, or never be read
    trails: frozenset[tuple[str, ...]] = frozenset()  # the names along each path that is read
    sparse: bool = False  # nothing but the `trails` is read or stored, so other fields may be left out
    # With these, a page's records may hold just them, if the page has each whole record's text.
    first_fields: frozenset[str] | None = None
    listing: Listing | None = None  # for a source whose kind gives one
    with_archived: bool = False  # also the parts that have left the list, behind the others
    options: Any = None  # to read back what a step has written: as in its Conventions


class Page(NamedTuple):
    records: list[Any]
    delta_token: str | None = None
    texts: Sequence[bytes] = ()  # where the records are abridged: the JSON of each, as it came
    total: int | None = None  # how many records the whole list has just now, if the system says
    shifted: bool = False  # unread records may have moved onto a page that has been read
    part: Part | None = None


class Ticket(NamedTuple):
    """Under which a request was put aside. See `Staging`."""

    area: str
    requests: range


class Change(Struct):
    """A document on its way to a target."""

    method: str
    path: str
    body: bytes
    headers: Mapping[str, str] = {}
    repeatable: bool = True
    earlier: Sequence[Any] = ()  # the confirmed document or None, then those that may have arrived since
    key_fields: Sequence[str] = ()
    force: bool = False  # send it although the target has these values
    own_lists: frozenset[tuple[str, ...]] = frozenset()  # as in Conventions
    success: Callable[[Any], bool] | None = None  # whether this answer confirms it
    keep: Literal["ours", "theirs"] | None = None  # a person's decision on `conflicts`
    conflicts: Mapping[str, Any] | None = None  # as the person saw them
    graphql: str | None = None  # the mutation whose variables the body holds
    options: Any = None  # as in Conventions
    ticket: Ticket | None = None
    other_rows: Mapping[str, str] = {}  # by list: "review" or "remove", for rows that the document lacks
    needs_record: bool = False  # later steps read more of the updated record than its key

    @property
    def is_update(self) -> bool:
        """As far as `earlier` shows."""
        return bool(self.earlier and self.earlier[0])


class Bulk(NamedTuple):
    path: str
    atomic: bool  # the target takes all rows or none
    wrap: Sequence[str] = ()  # the names that lead to the rows in the request
    results: Callable[[Any], Any] | None = None  # finds their entries in the answer
    size: int = 100  # rows in a request, at most
    whole_run: bool = False  # the request waits for the run's last row


class Answer(NamedTuple):
    status: int
    raw_headers: Mapping[str, str] | Sequence[tuple[bytes, bytes]]
    body: bytes
    sent: bytes | None = None  # what went out, where the connector made something else of the document
    record: Any = None  # the target's record, where the connector knows it and the body does not hold it
    earlier_failure: WaybillError | None = None  # of the try before the one that got this answer

    @property
    def headers(self) -> "httpx.Headers":
        import httpx  # validation needs no HTTP library

        return httpx.Headers(self.raw_headers)

    def json(self) -> Any:
        """None where the body is empty or not JSON."""
        return json_codec.decode_or_none(self.body)


class Reply(Struct, frozen=True):
    outcome: Outcome
    answer: Answer | None  # for Applied always; otherwise the status and body without secrets, if one came
    abort: RunAborted | None = None  # the failure concerns the whole run


class Connector(Protocol):
    concurrency: int

    @property
    def refused(self) -> bool:
        """Whether a login was refused, after which this connector tries no other."""

    async def structure(self) -> Structure | None:
        """The field structure, or None where the system does not give one."""

    def scan(self, query: Query) -> AsyncIterator[Page]:
        """One walk through the list, or an error. Callers use `complete_scan`, which judges the pages."""

    async def fetch_one(self, query: Query, path: str) -> Any:
        """The record at this path. RecordNotFound stands only for the system's own word that it is gone."""

    async def highest(self, query: Query, field: str) -> Any:
        """The highest value of a number field just now, or None where the system cannot say."""

    async def deliver(self, changes: Sequence[Change], bulk: Bulk | None) -> list[Reply]:
        """One reply for each change, in order. Raises no WaybillError."""

    async def preview(self, change: Change) -> Reply:
        """What `deliver` would come to, as far as reading can tell."""

    def redact(self, text: str, *, shortest: int = 1) -> str:
        """The text without this connection's secrets."""

    async def aclose(self) -> None: ...


# From a list's name and two versions of it: the place of each row of the first in the second.
PairRows = Callable[[str, list[Any], list[Any]], Mapping[int, int]]


@dataclass(frozen=True)
class Conventions:
    """What a kind of system implies for a step; by default, a plain REST API. The step's own options win."""

    entity: str = ""  # where `find` looks; empty: at the step's path
    record_type: RecordType | None = None  # of the document, where the field structure knows it
    key_fields: tuple[str, ...] = ()  # of the target's records
    create_method: str | None = None  # None: PUT where the path has {{key}}, else POST
    update_method: str = "PUT"
    address: Callable[[str], str] | None = None  # a record's path by its key; None: the step's path/key
    key_in_answer: Callable[[Answer], Any] | None = None
    created_once: bool = False  # never updated unless the step says how
    drafts: str = ""  # where a created record waits for approval, if it can
    upserts: bool = False  # a create is safe to repeat, and updates the record if it is there
    atomic_bulk: bool = False  # a bulk request is taken whole or not at all
    needs_earlier: bool = False  # the connector wants the documents that were sent before
    own_lists: frozenset[tuple[str, ...]] = frozenset()  # the lists whose rows the step itself creates
    pair_rows: PairRows | None = None  # where an update merges a list's rows, and does not replace them
    sees_other_rows: bool = False  # the connector follows a list's `other_rows`
    is_void: Callable[[Any], bool] = lambda _: False  # a record that `find` passes over
    is_pending: Callable[[Any], bool] = lambda _: True  # one of the `drafts` that is not decided yet
    key_hint: str = ""  # for a person who must look a record's key up in the target
    number_field: str = ""  # in a create's answer: what people call the record, if not by its key
    action: bool = False  # the step calls an action, such as cancelling an order, and creates no record
    updates_in_place: bool = False  # a record that a POST has created is updated at the same path
    stages: bool = False  # the connector follows `Staging` for a create that is not safe to repeat
    keeps_list: bool = False  # a write replaces some rows of the list at the step's path; needs `stages`
    rendering: str = ""  # how documents are written out; if it changes, each is due again
    bulk: Bulk | None = None  # for a step that names none
    options: Any = None  # comes back to the connector with each of the step's changes
    problem: str | None = None  # why the step cannot work, then "; " and a fix


Topics = Mapping[str, Collection[str]]  # the objects that routes listen to, each with its operations
Store = Callable[[list[Notice]], Awaitable[object]]  # returns once they are committed


class Feed(Protocol):
    """Something that the service keeps doing, so that a system's events arrive."""

    async def take_turn(self, connector: Any, connection: Any, topics: Topics, store: Store) -> float:
        """With a connector and a connection of its own kind. Returns the seconds until the next turn."""


class Procedures(Protocol):
    """The SQL by which a system's database fills the outbox."""

    def notification(self, topics: Topics, procedures: Sequence[str]) -> str: ...

    def skeleton(self, procedure: str, route_id: str, name: str) -> str: ...

    def field_change(self, procedure: str, route_id: str, name: str, columns: Sequence[str]) -> str: ...


@dataclass(frozen=True)
class Problem:
    code: str  # for scripts; the wording may change
    message: str
    fix: str
