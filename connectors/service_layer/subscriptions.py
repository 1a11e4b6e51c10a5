"""Keeps the Service Layer's webhook subscription for one address as the routes need it."""

from collections.abc import Collection, Mapping
from typing import Any

from xxhash import xxh32_hexdigest

from waybill.config import json_codec
from waybill.config.connections import ServiceLayerConnection
from waybill.config.errors import RecordRejected
from waybill.connectors.protocols import Query
from waybill.connectors.service_layer.connector import ServiceLayerConnector
from waybill.connectors.service_layer.conventions import DOCUMENTS
from waybill.connectors.service_layer.odata import record_path

_SET = "EventSubscriptions"
_NEVER_CLOSED = {
    "IncomingPayments",
    "VendorPayments",
    "InventoryGenEntries",
    "InventoryGenExits",
    "StockTransfers",
}


class Subscription:
    """Found by its address, which is unique, so that other installations' subscriptions are left alone."""

    def __init__(self) -> None:
        self._sent: dict[str, Any] | None = None  # the server does not show the secret, so this must tell

    async def maintain(
        self,
        connector: ServiceLayerConnector,
        settings: ServiceLayerConnection,
        topics: Mapping[str, Collection[str]],
    ) -> None:
        wanted = _wanted(settings, topics)
        present = await _find(connector, wanted["WebhookURL"])
        if present is None:
            if topics:
                name = f"waybill_{xxh32_hexdigest(wanted['WebhookURL'].encode())}"
                await connector.overwrite("POST", _SET, {"WebhookID": name, **wanted})
                self._sent = wanted
            return
        path = record_path(_SET, present["WebhookID"])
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


def _wanted(settings: ServiceLayerConnection, topics: Mapping[str, Collection[str]]) -> dict[str, Any]:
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


async def _find(connector: ServiceLayerConnector, url: str) -> dict[str, Any] | None:
    try:
        found = [row async for page in connector.scan(Query(_SET, ["WebhookID"])) for row in page.records]
    except RecordRejected as error:
        raise RecordRejected(
            f"{_SET} cannot be read ({error}). Webhooks need release 10.0 FP 2602 and must be enabled "
            "for the company; for an older one, use `outbox: true`"
        ) from None
    return next((row for row in found if row.get("WebhookURL") == url), None)
