"""Reads what a system says about a change, in our own shape, and what the kinds' shapes share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from waybill.config import json_codec
from waybill.config.composite_keys import MAX_KEY_LENGTH, join_key
from waybill.config.errors import WaybillError
from waybill.config.model import as_list
from waybill.config.triggers import Operation
from waybill.mapping import to_text
from waybill.mapping.transformations.object_types import OBJECT_TYPES

MAX_DEPTH = 64
MAX_EVENTS = 5000

EventKey = str | dict[str, str]

# The letters are those of the ERP's notification procedure. A deletion starts no route: that is for cleanup.
OPERATIONS: dict[str, Operation | None] = {
    **dict.fromkeys(["created", "create", "add", "insert", "a"], "created"),
    **dict.fromkeys(["changed", "change", "updated", "update", "u"], "changed"),
    **dict.fromkeys(["cancelled", "c", "closed", "l", "reopened"], "changed"),
    **dict.fromkeys(["deleted", "delete", "d"], None),
}
_OBJECTS_BY_NUMBER = {str(number): name for name, number in OBJECT_TYPES.items()}


class Malformed(WaybillError):
    """Its text never quotes the body."""


class Notice(NamedTuple):
    id: str | None
    object: str
    operation: Operation | None
    key: EventKey
    company: str | None = None
    route: str | None = None  # named by a custom procedure
    record: Mapping[str, Any] = {}  # where the hook holds all of it

    def key_by(self, fields: Sequence[str]) -> EventKey:
        """In a route's own key fields, if the record is at hand."""
        parts = {name: self.record.get(name) for name in fields}
        return event_key(parts) if parts and all(map(is_key_part, parts.values())) else self.key


def decoded(body: bytes) -> Any:
    try:
        content = json_codec.decode(body)
    except ValueError:
        raise Malformed(f"the body is not JSON, or is nested deeper than {MAX_DEPTH} levels") from None
    level = [content]
    for _ in range(MAX_DEPTH):
        parts = (block.values() if isinstance(block, dict) else as_list(block) for block in level)
        level = [part for some in parts for part in some if isinstance(part, dict | list)]
    if level:
        raise Malformed(f"the body is nested deeper than {MAX_DEPTH} levels")
    return content


def entries(content: Any) -> list[dict[str, Any]]:
    listed: list[Any] = as_list(content)
    if len(listed) > MAX_EVENTS:
        raise Malformed(f"a hook takes up to {MAX_EVENTS:,} events")
    if not all(isinstance(entry, dict) for entry in listed):
        raise Malformed("expected a JSON object or a list of them")
    return listed


def same_object(one: str, other: str) -> bool:
    """A shop may write order_delivery in an event and order-delivery or order_delivery.json in a path."""
    first, second = (name.strip("/").removesuffix(".json").replace("-", "_") for name in (one, other))
    return first.casefold() == second.casefold()


def plain_notice(entry: dict[str, Any]) -> Notice:
    if missing := [name for name in ("id", "object", "operation", "key") if name not in entry]:
        raise Malformed(f'an event has no "{missing[0]}"; it needs id, object, operation and key')
    if (operation := str(entry["operation"]).lower()) not in OPERATIONS:
        raise Malformed('an event\'s "operation" is none of created, changed and deleted')
    name, company = object_named(event_text(entry["object"], "object")), entry.get("company")
    company = None if company is None else event_text(company, "company")
    return Notice(
        event_text(entry["id"], "id"), name, OPERATIONS[operation], event_key(entry["key"]), company
    )


def object_named(name: str) -> str:
    return _OBJECTS_BY_NUMBER.get(name, name)


def event_key(value: Any) -> EventKey:
    if value and isinstance(value, dict):
        return {name: event_text(part, "key") for name, part in value.items()}
    parts = value if value and isinstance(value, list) else [value]
    return event_text(join_key([event_text(part, "key") for part in parts]), "key")


def event_text(value: Any, name: str) -> str:
    if not is_key_part(value):
        raise Malformed(f'an event\'s "{name}" is a number or a text of 1 to {MAX_KEY_LENGTH:,} characters')
    return to_text(value)


def is_key_part(value: Any) -> bool:
    return type(value) in (str, int) and bool(str(value).strip()) and len(str(value)) <= MAX_KEY_LENGTH
