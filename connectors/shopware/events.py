"""Reads the shop's webhooks."""

import re
from collections.abc import Iterator
from typing import Any

from waybill.connectors.notices import (
    OPERATIONS,
    Notice,
    entries,
    event_key,
    event_text,
)

_LIVE_VERSION = "0fa91ce3e96a4bc2be4bd9ce752c3425"


def webhook_notices(entry: dict[str, Any]) -> list[Notice] | None:
    is_ours = isinstance(entry.get("data"), dict) and isinstance(entry["data"].get("event"), str)
    return list(_notices(entry)) if is_ours else None


def _notices(entry: dict[str, Any]) -> Iterator[Notice]:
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
        if (row.get("versionId") or _LIVE_VERSION) == _LIVE_VERSION:
            key = row.get("primaryKey")
            yield Notice(
                f"{event_id}/{index}" if event_id else None,
                event_text(row.get("entity"), "entity"),
                OPERATIONS.get(str(row.get("operation"))),
                event_key(key if isinstance(key, dict) else {"id": key}),
            )
