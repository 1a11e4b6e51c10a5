"""Reads what the ERP says about a change, by webhook or in the outbox."""

import re
from collections.abc import Iterator
from typing import Any

from waybill.connectors.notices import (
    OPERATIONS,
    Notice,
    event_key,
    event_text,
    is_key_part,
    object_named,
)

_EVENT_TYPE = re.compile(r"sap\.b1\.(?P<object>.+)\.(?P<operation>\w+)\.v\d+")


def webhook_notices(entry: dict[str, Any]) -> list[Notice] | None:
    is_ours = "specversion" in entry or "sap.b1." in str(entry.get("type"))
    return list(_notices(entry)) if is_ours else None


def outbox_notice(row: dict[str, Any]) -> Notice:
    """It has no id: a row that is read twice costs one more read, and a reused Code must not hide one."""
    names, values = (str(row.get(column) or "").split("\t") for column in ("U_KeyNames", "U_KeyValues"))
    named = all(names) and len(names) == len(values)
    return Notice(
        None,
        object_named(row.get("U_Object") or ""),
        OPERATIONS.get(str(row.get("U_Operation")).lower()),
        event_key(dict(zip(names, values, strict=True)) if named else values),
        route=row.get("U_Route") or None,
    )


def _notices(entry: dict[str, Any]) -> Iterator[Notice]:
    """An event of an unknown type is passed over, because a refusal would end the whole subscription."""
    kind, event_id = (
        _EVENT_TYPE.fullmatch(event_text(entry.get("type"), "type")),
        event_text(entry.get("id"), "id"),
    )
    if kind:
        data = entry.get("data")
        fields = (
            {name: value for name, value in data.items() if is_key_part(value)}
            if isinstance(data, dict)
            else {}
        )
        company = event_text(entry["source"], "source").rpartition("/")[2] if "source" in entry else None
        operation = OPERATIONS.get(kind["operation"].lower())
        yield Notice(event_id, kind["object"], operation, event_key(fields or entry.get("subject")), company)
