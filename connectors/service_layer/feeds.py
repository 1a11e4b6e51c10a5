"""The two ways to hear of the ERP's changes: its notification procedure's outbox, and a subscription."""

import asyncio
import logging
import re
from collections.abc import Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from xxhash import xxh32_hexdigest

from waybill.config import json_codec
from waybill.config.conditions import Comparison
from waybill.config.errors import RecordRejected
from waybill.connectors.answers import member
from waybill.connectors.notices import Malformed
from waybill.connectors.protocols import Change, Connector, Query, Store, Topics
from waybill.connectors.service_layer.events import outbox_notice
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
_CATALOGUE = "EventSubscriptionsService_GetEventCatalog"
_LOG = "EventNotifications"
_TRANSACTION_TYPES = {"created": ["Created"], "changed": ["Updated", "Closed", "Cancelled", "Reopened"]}
_UNDELIVERED = ["Failed", "PartiallyDelivered"]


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
        self._catalogue: dict[str, list[str]] = {}

    async def take_turn(
        self,
        connector: "ServiceLayerConnector",
        connection: ServiceLayerConnection,
        topics: Topics,
        store: Store,
    ) -> float:
        try:
            await self._maintain(connector, connection, topics)
        except RecordRejected as error:
            if error.answer and error.answer[0] == 403:
                fix = 'give the user the general authorization "Webhook Manipulation"'
                raise RecordRejected(f"the ERP refuses ({error}); {fix}") from None
            raise
        return _CHECK_SECONDS

    async def _maintain(
        self, connector: "ServiceLayerConnector", settings: ServiceLayerConnection, topics: Topics
    ) -> None:
        present = await _find(connector, url := settings.webhook_url or "")
        if not self._catalogue.keys() >= topics.keys():
            self._catalogue = await _catalogue(connector)
        wanted = _wanted(settings, topics, self._catalogue)
        if present is None and wanted["EventCollection"]:
            name = f"waybill_{xxh32_hexdigest(url.encode())}"
            await connector.overwrite("POST", _SUBSCRIPTIONS, {"WebhookID": name, **wanted})
        elif present and not wanted["EventCollection"]:
            await connector.overwrite("DELETE", _path_of(present))
        elif present and (self._sent != wanted or _events(present) != _events(wanted)):
            await connector.overwrite("PATCH", _path_of(present), wanted)
        self._sent = wanted
        if present and wanted["EventCollection"] and present.get("State") == "Inactive":
            await _revive(connector, present)
        if silent := sorted(topics.keys() - {name for name, _ in _events(wanted)}):
            raise RecordRejected(
                f"the ERP's catalogue has no such events for {', '.join(silent)}; use a schedule"
            )


async def _revive(connector: "ServiceLayerConnector", subscription: dict[str, Any]) -> None:
    """The state is the same after failed deliveries and after an administrator's Pause, which must hold."""
    path = _path_of(subscription)
    if not await _has_failures(connector, {name for name, _ in _events(subscription)}):
        raise RecordRejected(
            "it is inactive although no delivery has failed, so somebody has paused it in the ERP; "
            f"to go on, and get the missed events: POST {path}/Replay"
        )
    # Replay comes first: after Resume, what was missed can no longer be had.
    await connector.overwrite("POST", f"{path}/Replay")
    if (await _find(connector, subscription["WebhookURL"]) or {}).get("State") == "Inactive":
        await connector.overwrite("POST", f"{path}/Resume")


async def _has_failures(connector: Connector, objects: set[str]) -> bool:
    conditions = [
        Comparison(field="Status", op="one_of", value=_UNDELIVERED),
        Comparison(field="ReplayState", op="equals", value="None"),
        Comparison(field="BusinessObject", op="one_of", value=sorted(objects)),
    ]
    try:
        page = await anext(aiter(connector.scan(Query(_LOG, ["EventID"], conditions=conditions))))
    except RecordRejected:
        return True  # to undo a pause does less harm than to leave events undelivered
    return bool(page.records)


async def _catalogue(connector: "ServiceLayerConnector") -> dict[str, list[str]]:
    return {
        str(member(row, "BusinessObject")): re.findall(r"\w+", str(member(row, "TransactionTypes")))
        async for page in connector.linked_pages(Query(_CATALOGUE))
        for row in page.records
    }


def _wanted(settings: ServiceLayerConnection, topics: Topics, catalogue: Topics) -> dict[str, Any]:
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
            for kind in _TRANSACTION_TYPES[operation]
            if kind in catalogue.get(name, ())
        ],
    }


def _events(subscription: Mapping[str, Any]) -> set[tuple[str, str]]:
    events = subscription.get("EventCollection") or []
    return {(event["BusinessObject"], event["TransactionType"]) for event in events}


def _path_of(subscription: Mapping[str, Any]) -> str:
    return record_path(_SUBSCRIPTIONS, subscription["WebhookID"])


async def _find(connector: Connector, url: str) -> dict[str, Any] | None:
    try:
        found = [
            row async for page in connector.scan(Query(_SUBSCRIPTIONS, ["WebhookID"])) for row in page.records
        ]
    except RecordRejected as error:
        if error.answer and error.answer[0] == 403:
            raise
        raise RecordRejected(
            f"{_SUBSCRIPTIONS} cannot be read ({error}). Webhooks need release 10.0 FP 2602 "
            "and must be enabled for the company; for an older one, use `outbox: true`"
        ) from None
    return next((row for row in found if row.get("WebhookURL") == url), None)
