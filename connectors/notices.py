"""Reads what a system says about a change, in each of the shapes in which it may come."""

import re
from collections.abc import Iterator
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
_OPERATIONS: dict[str, Operation | None] = {
    **dict.fromkeys(["created", "create", "add", "insert", "a"], "created"),
    **dict.fromkeys(["changed", "change", "updated", "update", "u"], "changed"),
    **dict.fromkeys(["cancelled", "c", "closed", "l", "reopened"], "changed"),
    **dict.fromkeys(["deleted", "delete", "d"], None),
}
_OBJECTS_BY_NUMBER = {str(number): name for name, number in OBJECT_TYPES.items()}
_ERP_EVENT_TYPE = re.compile(r"sap\.b1\.(?P<object>.+)\.(?P<operation>\w+)\.v\d+")
_SHOPWARE_LIVE_VERSION = "0fa91ce3e96a4bc2be4bd9ce752c3425"


class Malformed(WaybillError):
    """Its text never quotes the body."""


class Notice(NamedTuple):
    id: str | None
    object: str
    operation: Operation | None
    key: EventKey
    company: str | None = None
    route: str | None = None  # named by a custom procedure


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


def notices_in(entry: dict[str, Any]) -> list[Notice]:
    if "specversion" in entry or "sap.b1." in str(entry.get("type")):
        return list(_from_erp(entry))
    if isinstance(entry.get("data"), dict) and isinstance(entry["data"].get("event"), str):
        return list(_from_shopware(entry))
    return [_from_plain(entry)]


def outbox_notice(row: dict[str, Any]) -> Notice:
    """It has no id: a row that is read twice costs one more read, and a reused Code must not hide one."""
    names, values = (str(row.get(column) or "").split("\t") for column in ("U_KeyNames", "U_KeyValues"))
    named = all(names) and len(names) == len(values)
    return Notice(
        None,
        _object(row.get("U_Object") or ""),
        _OPERATIONS.get(str(row.get("U_Operation")).lower()),
        _key(dict(zip(names, values, strict=True)) if named else values),
        route=row.get("U_Route") or None,
    )


def same_object(one: str, other: str) -> bool:
    """Shopware writes order_delivery in an event and order-delivery in a path."""
    return one.strip("/").replace("-", "_").casefold() == other.strip("/").replace("-", "_").casefold()


def _from_plain(entry: dict[str, Any]) -> Notice:
    if missing := [name for name in ("id", "object", "operation", "key") if name not in entry]:
        raise Malformed(f'an event has no "{missing[0]}"; it needs id, object, operation and key')
    if (operation := str(entry["operation"]).lower()) not in _OPERATIONS:
        raise Malformed('an event\'s "operation" is none of created, changed and deleted')
    name, company = _object(_text(entry["object"], "object")), entry.get("company")
    company = None if company is None else _text(company, "company")
    return Notice(_text(entry["id"], "id"), name, _OPERATIONS[operation], _key(entry["key"]), company)


def _from_erp(entry: dict[str, Any]) -> Iterator[Notice]:
    """An event of an unknown type is passed over, because a refusal would end the whole subscription."""
    kind, event_id = _ERP_EVENT_TYPE.fullmatch(_text(entry.get("type"), "type")), _text(entry.get("id"), "id")
    if kind:
        data = entry.get("data")
        fields = (
            {name: value for name, value in data.items() if _is_part(value)} if isinstance(data, dict) else {}
        )
        company = _text(entry["source"], "source").rpartition("/")[2] if "source" in entry else None
        operation = _OPERATIONS.get(kind["operation"].lower())
        yield Notice(event_id, kind["object"], operation, _key(fields or entry.get("subject")), company)


def _from_shopware(entry: dict[str, Any]) -> Iterator[Notice]:
    source, event, payload = entry.get("source"), entry["data"]["event"], entry["data"].get("payload")
    event_id = source.get("eventId") if isinstance(source, dict) else None
    if isinstance(payload, dict):  # a business event, such as checkout.order.placed, holds whole records
        operation = "insert" if event.endswith((".placed", ".register")) else "update"
        payload = [
            {"entity": re.sub("(?=[A-Z])", "_", name), "operation": operation, "primaryKey": record["id"]}
            for name, record in payload.items()
            if isinstance(record, dict) and "id" in record
        ]
    for index, row in enumerate(entries(payload or [])):
        if (row.get("versionId") or _SHOPWARE_LIVE_VERSION) == _SHOPWARE_LIVE_VERSION:
            key = row.get("primaryKey")
            yield Notice(
                f"{event_id}/{index}" if event_id else None,
                _text(row.get("entity"), "entity"),
                _OPERATIONS.get(str(row.get("operation"))),
                _key(key if isinstance(key, dict) else {"id": key}),
            )


def _object(name: str) -> str:
    return _OBJECTS_BY_NUMBER.get(name, name)


def _key(value: Any) -> EventKey:
    if value and isinstance(value, dict):
        return {name: _text(part, "key") for name, part in value.items()}
    parts = value if value and isinstance(value, list) else [value]
    return _text(join_key([_text(part, "key") for part in parts]), "key")


def _text(value: Any, name: str) -> str:
    if not _is_part(value):
        raise Malformed(f'an event\'s "{name}" is a number or a text of 1 to {MAX_KEY_LENGTH:,} characters')
    return to_text(value)


def _is_part(value: Any) -> bool:
    return type(value) in (str, int) and bool(str(value).strip()) and len(str(value)) <= MAX_KEY_LENGTH
