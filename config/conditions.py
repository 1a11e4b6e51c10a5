"""The one condition model, used by `filter`, `where` and `if`, and the operands that it shares."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema

from waybill.config.model import Model, Text, as_list

Aggregate = Literal["sum", "count", "min", "max"]
Operator = Literal[
    "equals",
    "not_equals",
    "one_of",
    "none_of",
    "greater_than",
    "at_least",
    "less_than",
    "at_most",
    "contains",
    "not_contains",
    "starts_with",
    "not_starts_with",
    "ends_with",
    "is_empty",
    "is_not_empty",
    "contains_value",
    "is_present",
    "since_last_run",
]


class Reference(Model):
    """An operand that is read from the message."""

    path: Text = Field(alias="from")
    aggregate: Aggregate | None = None
    table: Text | None = None


class Today(Model):
    today: Literal[True]


def _operand_kind(value: Any) -> str:
    if not isinstance(value, dict):
        return "<constant>"
    return "<today>" if "today" in value else "<from>"


Operand = Annotated[
    Annotated[Reference, Tag("<from>")]
    | Annotated[Today, Tag("<today>")]
    | Annotated[Any, Tag("<constant>"), WithJsonSchema({"not": {"type": "object"}})],
    Discriminator(_operand_kind),
]


class Comparison(Model):
    field: Text
    op: Operator
    value: Operand = None
    ignore_case: bool | None = None  # unset, a `find` opens a case for a hit in other letter case


class AllOf(Model):
    all: "Conditions" = Field(min_length=1)


class AnyOf(Model):
    any: "Conditions" = Field(min_length=1)


def _condition_kind(value: Any) -> str:
    """A model's fields serve as a block's keys, so that code can nest groups as well."""
    block = vars(value) if isinstance(value, Model) else value
    return next((f"<{key}>" for key in ("all", "any") if isinstance(block, dict) and key in block), "<field>")


Condition = Annotated[
    Annotated[Comparison, Tag("<field>")] | Annotated[AllOf, Tag("<all>")] | Annotated[AnyOf, Tag("<any>")],
    Discriminator(_condition_kind),
]
Conditions = Annotated[
    list[Condition], BeforeValidator(as_list, json_schema_input_type=list[Condition] | Condition)
]
