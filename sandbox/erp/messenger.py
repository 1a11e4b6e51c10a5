"""Delivers events to the subscribed webhooks, in order and with retries."""

import asyncio
from collections import defaultdict
from contextlib import AbstractContextManager, suppress
from itertools import islice

from waybill.sandbox.erp.conditions import EVERYTHING
from waybill.sandbox.erp.database import Database
from waybill.sandbox.erp.errors import ErpError
from waybill.sandbox.erp.events import Change
from waybill.sandbox.erp.receiver import NETWORK_FAULTS, Receiver
from waybill.sandbox.erp.schema import NOTIFICATIONS, SUBSCRIPTIONS
from waybill.sandbox.wire import Record

LARGEST_BATCH = 1024


class WebhookSettings:
    def __init__(self) -> None:
        self.webhooks = True  # False is a release before FP 2602
        self.allow_http_webhooks = False
        self.webhook_timeout = 10.0
        self.webhook_retries = 3
        self.webhook_retry_interval = 2.0


class Messenger:
    def __init__(
        self, database: Database, lock: AbstractContextManager[object], settings: WebhookSettings
    ) -> None:
        self._database = database
        self._lock = lock
        self._settings = settings
        self._undelivered: defaultdict[str, dict[str, Record]] = defaultdict(dict)  # by webhook and event id
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None

    def start(self) -> None:
        """Delivers from the running loop, beginning with what came up while there was none."""
        self._loop, self._senders = asyncio.get_running_loop(), {}
        self._start_senders()

    def subscriptions(self) -> list[Record]:
        return list(self._database.tables[SUBSCRIPTIONS].find(EVERYTHING, (), True))

    def receiver(self, subscription: Record) -> Receiver:
        settings = self._settings
        return Receiver(
            subscription, allow_http=settings.allow_http_webhooks, timeout=settings.webhook_timeout
        )

    def publish(self, change: Change, company: str) -> None:
        """May be called from any thread that holds the lock."""
        topic = {"BusinessObject": change.entity_set, "TransactionType": change.operation.name}
        subscribed = [each["WebhookID"] for each in self.subscriptions() if topic in each["EventCollection"]]
        if subscribed:
            event = change.cloud_event(company)
            for webhook in subscribed:
                self._undelivered[webhook][event["id"]] = event
            self._wake()

    def forget_undelivered(self, webhook: str) -> None:
        self._undelivered.pop(webhook, None)

    def set_state(self, webhook: str, state: str) -> None:
        self._database.update(SUBSCRIPTIONS, (webhook,), {"State": state})
        self._wake()

    def _wake(self) -> None:
        if self._loop is not None:
            with suppress(RuntimeError):  # the sandbox is stopped; the events wait for its next start
                self._loop.call_soon_threadsafe(self._start_senders)

    def _start_senders(self) -> None:
        with self._lock:
            for webhook, events in self._undelivered.items():
                if events and (webhook not in self._senders or self._senders[webhook].done()):
                    self._senders[webhook] = asyncio.create_task(self._send_all(webhook))

    async def _send_all(self, webhook: str) -> None:
        failures = 0
        while True:
            with self._lock:
                subscription = self._active(webhook)
                batch = list(islice(self._undelivered[webhook].values(), LARGEST_BATCH))
            if subscription is None or not batch:
                return
            status = await self._post(subscription, batch)
            failures = 0 if 200 <= status < 300 else failures + 1
            may_retry = (status >= 500 or status in (408, 429)) and failures <= self._settings.webhook_retries
            with self._lock:
                if not failures:
                    for event in batch:
                        self._undelivered[webhook].pop(event["id"], None)
                        if self._database.find(NOTIFICATIONS, event["id"]):
                            self._log(event, "Delivered", "Completed")
                elif not may_retry and self._active(webhook):
                    for event in batch:
                        self._log(event, "Failed", "None")
                    self.set_state(webhook, "Inactive")
            if failures and may_retry:
                await asyncio.sleep(self._settings.webhook_retry_interval)

    def _log(self, event: Record, status: str, replay_state: str) -> None:
        """Unlike the real log, this one holds only the events whose delivery has failed once."""
        name, operation = event["type"].split(".")[2:4]
        row = {"EventID": event["id"], "BusinessObject": name, "Operation": operation}
        self._database.tables[NOTIFICATIONS].put(row | {"Status": status, "ReplayState": replay_state})

    def _active(self, webhook: str) -> Record | None:
        subscription = self._database.find(SUBSCRIPTIONS, webhook)
        return subscription if subscription and subscription["State"] == "Active" else None

    async def _post(self, subscription: Record, batch: list[Record]) -> int:
        """The receiver's status, or one that is treated as its failure to answer would be."""
        try:
            return await self.receiver(subscription).post(batch)
        except ErpError as error:  # the Python API stores subscriptions unchecked
            return error.status
        except NETWORK_FAULTS:
            return 503
