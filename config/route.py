"""A route file: where records come from, and the steps that write them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from waybill.config.conditions import Conditions
from waybill.config.mappings import Mapping
from waybill.config.model import AnyText, Model, Text, as_list
from waybill.config.triggers import Trigger

Names = Annotated[list[Text], BeforeValidator(as_list)]
Method = Annotated[
    Literal["PUT", "POST", "PATCH", "DELETE", "GET"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]


class Acknowledge(Model):
    endpoint: Text
    method: Method = "POST"
    mappings: list[Mapping] = []


class ConfiguredLink(Model):
    """A link that the field structure does not know: `field` here equals `target_field` in `object`."""

    name: Text
    collection: Text | None = Field(None, alias="from")
    field: Text
    object: Text
    target_field: Text


class Source(Model):
    connection: Text
    origin: Literal["dataset", "queue", "dispatch"] = "dataset"
    endpoint: Text | None = None
    graphql: Text | None = None
    key: Names = []
    label: Text | None = None
    records: Text | None = None
    fetch_one: Text | None = None
    record: Text | None = None
    sample: Text | None = Field(None, exclude=True)  # a file; no run reads it
    links: list[ConfiguredLink] = []
    filter: Conditions = []
    change_filter: Conditions = []
    wait_until: Conditions = []
    on_exit: Literal["nothing", "deactivate", "review"] = "nothing"
    options: Any = None  # its kind of connection says which
    message_id: Text | None = None
    acknowledge: Acknowledge | None = None


class AdditionalData(Model):
    name: Text
    object: Text
    fields: Names = []
    where: Conditions = []
    rows: Text | None = None
    sub_object: Text | None = None
    column: Text | None = None
    limit: int | None = Field(None, ge=1, le=1000)
    key: Names = []


class KeyFromMapping(Model):
    source: Literal["mapping"]


class KeyFromResponse(Model):
    source: Literal["response"]
    path: Text


class KeyFromHeader(Model):
    source: Literal["header"]
    name: Text
    use: Literal["complete", "last_segment"] = "complete"


class NoKey(Model):
    source: Literal["none"]


KeySource = Annotated[KeyFromMapping | KeyFromResponse | KeyFromHeader | NoKey, Field(discriminator="source")]


class Bulk(Model):
    path: Text
    size: int = Field(100, ge=1, le=10_000)
    atomic: bool = False  # the target takes all rows of a request or none
    wrap: Text | None = None  # the field of an object that holds the rows; None: they go as a bare list
    results: Text | None = None  # where the answer has an entry for each row


class Update(Model):
    method: Method | None = None
    path: Text | None = None
    key_to: Text | None = None  # the field of the document that takes the recorded key
    bulk: Bulk | None = None
    graphql: Text | None = None


class ReadingBack(Model):
    """For `reconcile`, where the path of the step's update does not simply give the record."""

    list: Text | None = None  # the endpoint that lists all records
    records: Text | None = None  # where its answer has them
    key: Text | None = None  # the field of a listed record that holds its key
    record: Text | None = None  # where the answer for one record has it


class Review(Model):
    """A record that meets the conditions is not sent, and goes to review."""

    when: Conditions = Field(alias="if", min_length=1)
    reason: Text


class Step(Model):
    id: Text
    name: Text | None = None
    path: Text
    values: list[Mapping] = []
    review: list[Review] = []
    mappings: list[Mapping] = []
    when: Conditions = Field([], alias="if")
    primary: bool = False
    mode: Literal["write", "read"] = "write"
    method: Method | None = None
    graphql: Text | None = None
    headers: dict[str, AnyText] = {}
    update: Update | None = None
    key: KeySource | None = None
    find: Conditions = []
    find_at: Text | None = None
    bulk: Bulk | None = None
    for_each: Text | None = None
    idempotent: bool = False
    resend_if: Conditions = []
    in_order: bool = False
    success: Conditions = []
    verify: Conditions = []
    read_back: ReadingBack | bool = True
    sample: Text | None = Field(None, exclude=True)  # a file with a document as the target takes it
    sample_response: Any = None
    options: Any = None  # its kind of connection says which


class Rule(Model):
    to: Text
    when: Conditions = Field([], alias="if")


class Dispatch(Model):
    match: Literal["first", "all"] = "first"
    rules: list[Rule] = Field(min_length=1)


class Route(Model):
    """It has a target and steps, or else it dispatches its records to other routes."""

    name: Text | None = None
    source: Source
    additional_data: list[AdditionalData] = []
    values: list[Mapping] = []
    target: Text | None = None
    steps: list[Step] = []
    dispatch: Dispatch | None = None
    time_limit: float = Field(600, gt=0, le=86_400)  # seconds for all requests of one record
    triggers: list[Trigger] = []

    @property
    def connections(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.source.connection, self.target])))

    @property
    def supplied_routes(self) -> list[str]:
        """Those that its dispatch rules hand messages to."""
        return list(dict.fromkeys(rule.to for rule in self.dispatch.rules)) if self.dispatch else []
