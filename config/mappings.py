"""Mapping rows and lists. A transformation is only a name and options here; `mapping` checks it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from waybill.config.conditions import Aggregate, Conditions, Operand
from waybill.config.model import Model, Text, as_list

Need = Literal["technical", "business"]
Required = Annotated[list[Need], BeforeValidator(as_list, json_schema_input_type=list[Need] | Need)]


class Fallback(Model):
    fallback: Operand


Empty = Annotated[
    Annotated[Literal["omit", "write_null"], Tag("<word>")] | Annotated[Fallback, Tag("<block>")],
    Discriminator(lambda value: "<block>" if isinstance(value, dict) else "<word>"),
]


class Row(Model):
    to: Text
    source: Text | None = Field(None, alias="from")
    aggregate: Aggregate | None = None
    value: Any = None
    transform: Annotated[list[Any], BeforeValidator(as_list)] = []
    when: Conditions = Field([], alias="if")
    key: bool = False
    required: Required = []
    detect_changes: bool = True
    create_only: bool = False
    empty: Empty | None = None


class TextSource(Model):
    source: Text = Field(alias="from")
    separator: Text


class FixedRow(Model):
    id: Text | None = None
    when: Conditions = Field([], alias="if")
    mappings: "list[Mapping]"


class ListMapping(Model):
    target: Text = Field(alias="list")
    source: Text | None = Field(None, alias="from")
    text: TextSource | None = None
    filter: Conditions = []
    when: Conditions = Field([], alias="if")
    required: Required = []
    detect_changes: bool = True
    create_only: bool = False
    empty: Literal["omit", "write_null", "empty_list"] | None = None
    other_rows: Literal["keep", "review", "remove"] | None = None  # those that only the target has
    values: "list[Mapping]" = []  # of each element
    mappings: "list[Mapping]" = []
    rows: list[FixedRow] = []


def _mapping_kind(value: Any) -> str:
    """A block with `mappings` or `rows` and no `to` is a list too, so that a misspelt `list` is named."""
    if not isinstance(value, dict):
        return "<list>" if isinstance(value, ListMapping) else "<row>"
    nested = "to" not in value and ("mappings" in value or "rows" in value)
    return "<list>" if "list" in value or nested else "<row>"


Mapping = Annotated[
    Annotated[Row, Tag("<row>")] | Annotated[ListMapping, Tag("<list>")],
    Discriminator(_mapping_kind),
]
