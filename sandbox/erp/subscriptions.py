"""Writes to EventSubscriptions, which may have to wait for a handshake."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from waybill.sandbox.erp.errors import ErpError, invalid_data, unsupported_action
from waybill.sandbox.erp.events import BUSINESS_OBJECTS, Operation
from waybill.sandbox.erp.keys import parse_key
from waybill.sandbox.erp.messenger import Messenger
from waybill.sandbox.erp.resource import Resource, json_object
from waybill.sandbox.erp.schema import DOCUMENT, ENTITY_SETS, SUBSCRIPTION, SUBSCRIPTIONS
from waybill.sandbox.erp.values import completed
from waybill.sandbox.wire import Record, Reply


@dataclass
class SubscriptionRequest:
    resource: Resource
    messenger: Messenger
    lock: AbstractContextManager[object]

    async def answer(self, key_text: str | None, path: list[str]) -> Reply:
        try:
            match self.resource.request.method, key_text, path:
                case "POST", None, []:
                    return await self._create()
                case "POST", str(key), ["Resume" | "Replay" | "Pause" | "Handshake" as action]:
                    await self._act(self._existing(key), action)
                    return Reply(204)
                case "PATCH" | "DELETE", str(key), []:
                    return self._change(key)
            raise unsupported_action()
        except ErpError as error:
            return self.resource.dialect.refusal(error)

    def _existing(self, key_text: str) -> Record:
        with self.lock:
            return self.resource.database.existing(SUBSCRIPTIONS, parse_key(key_text, SUBSCRIPTION))

    async def _create(self) -> Reply:
        with self.lock:
            subscription = self._checked({})
        if subscription["Handshake"] == "tYES":
            await self.messenger.receiver(subscription).shake_hands()
        with self.lock:
            self._checked({})  # another request may have taken the URL meanwhile
            reply = self.resource.answer(None, counting=False)
            self.messenger.forget_undelivered(subscription["WebhookID"])  # of a deleted namesake
            return reply

    def _change(self, key_text: str) -> Reply:
        with self.lock:
            if self.resource.request.method == "PATCH":
                self._checked(self._existing(key_text))
            return self.resource.answer(key_text, counting=False)

    async def _act(self, subscription: Record, action: str) -> None:
        webhook, is_active = subscription["WebhookID"], subscription["State"] == "Active"
        if action == "Replay" and is_active:
            raise invalid_data("Only an inactive webhook can be replayed")
        if action == "Handshake" or (action != "Pause" and subscription["Handshake"] == "tYES"):
            await self.messenger.receiver(subscription).shake_hands()
        with self.lock:
            if action == "Resume" and not is_active:
                self.messenger.forget_undelivered(webhook)
            if action != "Handshake":
                self.messenger.set_state(webhook, "Inactive" if action == "Pause" else "Active")

    def _checked(self, old: Record) -> Record:
        """The subscription as the request would leave it."""
        sent, replace = json_object(self.resource.request), self.resource.replaces_collections
        subscription = completed(
            SUBSCRIPTION, self.resource.writer.applied(SUBSCRIPTIONS, old, sent, replace=replace)
        )
        self.messenger.receiver(subscription)
        if not subscription["EventCollection"]:
            raise invalid_data("EventCollection needs at least one event")
        for topic in subscription["EventCollection"]:
            if topic["TransactionType"] not in _transaction_types(topic["BusinessObject"]):
                raise invalid_data(f"There is no event {topic['BusinessObject']}.{topic['TransactionType']}")
        for other in self.messenger.subscriptions():
            if (
                other["WebhookID"] != old.get("WebhookID")
                and other["WebhookURL"] == subscription["WebhookURL"]
            ):
                raise ErpError(400, -2035, "Another webhook has this WebhookURL (ODBC -2035)")
        return subscription


def event_catalogue() -> list[Record]:
    return [
        {
            "BusinessObject": name,
            "ObjectType": str(one.number),
            "TransactionTypes": ",".join(sorted(_transaction_types(name))),
        }
        for name, one in BUSINESS_OBJECTS.items()
    ]


def _transaction_types(entity_set: str) -> set[str]:
    if entity_set not in BUSINESS_OBJECTS:
        return set()
    if ENTITY_SETS[entity_set] is DOCUMENT:
        return {*Operation.__members__, "Reopened"}
    return {"Created", "Updated", "Deleted"}
