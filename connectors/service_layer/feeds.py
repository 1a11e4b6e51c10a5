"""The two ways to hear of the ERP's changes: its notification procedure's outbox, and a subscription."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from xxhash import xxh32_hexdigest

from waybill.config import json_codec
from waybill.config.errors import RecordRejected
from waybill.connectors.notices import Malformed, outbox_notice
from waybill.connectors.protocols import Change, Connector, Query, Store, Topics
from waybill.connectors.service_layer.conventions import DOCUMENTS
from waybill.connectors.service_layer.odata import record_path
from waybill.connectors.service_layer.outbox_sql import TABLE
from waybill.connectors.service_layer.settings import ServiceLayerConnection
from waybill.delivery.outcomes import Applied

if TYPE_CHECKING:  # validation needs no HTTP library
    from waybill.connectors.service_layer.connector import ServiceLayerConnector

log = logging.getLogger("waybill")

_OUTBOX = f"U_{TABLE}"
_SUBSCRIPTIONS = "EventSubscriptions"
_CHECK_SECONDS = 30
_NEVER_CLOSED = {
    "IncomingPayments",
    "VendorPayments",
    "InventoryGenEntries",
    "InventoryGenExits",
    "StockTransfers",
}


class Outbox:
    async def take_turn(
        self, connector: Connector, connection: ServiceLayerConnection, topics: Topics, store: Store
    ) -> float:
        return 0 if await _empty_outbox(connector, store) else connection.outbox_interval


async def _empty_outbox(connector: Connector, store: Store) -> bool:
    """One page: stored first, and only then deleted. Returns whether there was any row."""
    try:  # always from the start: numbers commit out of order, so "greater than the last" would skip rows
        async with aclosing(connector.scan(Query(_OUTBOX, ["Code"]))) as pages:  # type: ignore[type-var]
            rows = (await anext(pages)).records
    except RecordRejected as error:
        raise RecordRejected(
            f"{_OUTBOX} cannot be read ({error}). `waybill events sql` says how to set the table up"
        ) from None
    notices = []
    for row in rows:
        try:
            notices.append(outbox_notice(row))
        except Malformed as error:
            log.warning("Row %r of the outbox is passed over: %s", row.get("Code"), error)
    await store(notices)
    # A few at a time, so that the reads for these very events find a free slot.
    size = max(connector.concurrency // 2, 1)
    for start in range(0, len(rows), size):
        await asyncio.gather(*(_remove(connector, row) for row in rows[start : start + size]))
    return bool(rows)


async def _remove(connector: Connector, row: dict[str, Any]) -> None:
    (reply,) = await connector.deliver([Change("DELETE", record_path(_OUTBOX, row["Code"]), b"")], None)
    if not isinstance(reply.outcome, Applied):
        raise reply.abort or RecordRejected(reply.outcome.reason)


class Subscription:
    """Found by its address, which is unique, so that other installations' subscriptions are left alone."""

    def __init__(self) -> None:
        self._sent: dict[str, Any] | None = None  # the server does not show the secret, so this must tell

    async def take_turn(
        self,
        connector: "ServiceLayerConnector",
        connection: ServiceLayerConnection,
        topics: Topics,
        store: Store,
    ) -> float:
        await self._maintain(connector, connection, topics)
        return _CHECK_SECONDS

    async def _maintain(
        self,
        connector: "ServiceLayerConnector",
        settings: ServiceLayerConnection,
        topics: Topics,
    ) -> None:
        wanted = _wanted(settings, topics)
        present = await _find(connector, wanted["WebhookURL"])
        if present is None:
            if topics:
                name = f"waybill_{xxh32_hexdigest(wanted['WebhookURL'].encode())}"
                await connector.overwrite("POST", _SUBSCRIPTIONS, {"WebhookID": name, **wanted})
                self._sent = wanted
            return
        path = record_path(_SUBSCRIPTIONS, present["WebhookID"])
        if not topics:
            await connector.overwrite("DELETE", path)
            return
        if self._sent != wanted or _events(present) != _events(wanted):
            await connector.overwrite("PATCH", path, wanted)
            self._sent = wanted
        # Replay comes first: after Resume, what was missed can no longer be had.
        for action in ("Replay", "Resume"):
            if present and present.get("State") == "Inactive":
                await connector.overwrite("POST", f"{path}/{action}")
                present = await _find(connector, wanted["WebhookURL"])


def _wanted(settings: ServiceLayerConnection, topics: Topics) -> dict[str, Any]:
    key = {"Key": settings.webhook_secret, "Algorithm": "HMACSha256"}
    return {
        "WebhookURL": settings.webhook_url,
        "AuthenticationType": "HMAC",
        "AuthenticationCred": json_codec.encode(key).decode(),
        "Handshake": "tYES",
        "VerifyCertificate": "tYES" if settings.webhook_verify_certificate else "tNO",
        "EventCollection": [
            {"BusinessObject": name, "TransactionType": kind}
            for name, operations in sorted(topics.items())
            for operation in sorted(operations)
            for kind in _transaction_types(name, operation)
        ],
    }


def _transaction_types(name: str, operation: str) -> list[str]:
    if operation == "created":
        return ["Created"]
    has_status = name in DOCUMENTS and name not in _NEVER_CLOSED
    return ["Updated", "Closed", "Cancelled", "Reopened"] if has_status else ["Updated"]


def _events(subscription: Mapping[str, Any]) -> set[tuple[str, str]]:
    events = subscription.get("EventCollection") or []
    return {(event["BusinessObject"], event["TransactionType"]) for event in events}


async def _find(connector: "ServiceLayerConnector", url: str) -> dict[str, Any] | None:
    try:
        found = [
            row async for page in connector.scan(Query(_SUBSCRIPTIONS, ["WebhookID"])) for row in page.records
        ]
    except RecordRejected as error:
        raise RecordRejected(
            f"{_SUBSCRIPTIONS} cannot be read ({error}). Webhooks need release 10.0 FP 2602 "
            "and must be enabled for the company; for an older one, use `outbox: true`"
        ) from None
    return next((row for row in found if row.get("WebhookURL") == url), None)
