"""Sends signed webhooks, to this machine only."""

import base64
import hmac
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from urllib.parse import unquote, urlsplit

from waybill.sandbox.wire import encode

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
TIMEOUT_SECONDS = 20
RETRY_PAUSES = (0.05, 0.1, 0.2)  # far shorter than a shop's, so that tests need not wait
FAILURES_BEFORE_SWITCH_OFF = 10


@dataclass(slots=True)
class Delivery:
    event: str
    body: bytes = field(repr=False)
    statuses: list[int | None] = field(default_factory=list)  # one per attempt; None: no answer


class WebhookSender:
    def __init__(self, url: str, secret: str | None) -> None:
        parts = urlsplit(url)
        if parts.scheme != "http" or parts.hostname not in LOOPBACK_HOSTS:
            raise ValueError(f"A webhook URL must be http:// on {' or '.join(LOOPBACK_HOSTS)}, not {url!r}.")
        self.url = url
        self.secret = secret
        self._address = parts.hostname, parts.port or 80
        self._target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._headers = {"Content-Type": "application/json"}
        if parts.username is not None:  # the shop's HTTP client makes a login of the URL's user and password
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._deliveries: list[Delivery] = []
        self._failures = 0
        # Not on the server's thread, as the receiver may call the shop before it answers.
        self._worker = ThreadPoolExecutor(1, "sandbox-webhooks")

    def send(self, shop_url: str, event: str, payload: object) -> None:
        source = {"url": shop_url, "shopId": "practice-shop", "eventId": uuid.uuid4().hex}
        body = {"data": {"payload": payload, "event": event}, "source": source, "timestamp": int(time.time())}
        self._worker.submit(self._deliver, Delivery(event, encode(body)))

    def wait(self) -> list[Delivery]:
        return self._worker.submit(self._deliveries.copy).result()

    def _deliver(self, delivery: Delivery) -> None:
        if self._failures >= FAILURES_BEFORE_SWITCH_OFF:
            return
        self._deliveries.append(delivery)
        for pause in (0, *RETRY_PAUSES):
            time.sleep(pause)
            status = self._post(delivery.body)
            delivery.statuses.append(status)
            if status is not None and status < 300:
                self._failures = 0
                return
        self._failures += 1

    def _post(self, body: bytes) -> int | None:
        headers = self._headers.copy()
        if self.secret is not None:
            headers["shopware-shop-signature"] = hmac.new(self.secret.encode(), body, "sha256").hexdigest()
        try:
            with closing(HTTPConnection(*self._address, timeout=TIMEOUT_SECONDS)) as connection:
                connection.request("POST", self._target, body, headers)
                return connection.getresponse().status
        except (OSError, HTTPException):
            return None
