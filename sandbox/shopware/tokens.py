"""The token endpoint, with its throttle."""

import math
import secrets
import time
from urllib.parse import parse_qsl

from waybill.sandbox.shopware.api import json_body
from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.formats import PLAIN, media_type
from waybill.sandbox.wire import Record, Reply, Request, json_reply

TOKEN_PATH = "/api/oauth/token"
FAILURES_BEFORE_THROTTLE = 10


class Tokens:
    def __init__(self) -> None:
        self.client_id = "SWIAPRACTICECLIENT"
        self.client_secret = "practice-shopware-secret"
        self.token_lifetime: float = 600  # seconds
        self.throttle_seconds: float = 10
        self._valid_until: dict[str, float] = {}
        self._failures = 0
        self._last_failure = 0.0

    def expire_tokens(self) -> None:
        self._valid_until = {}

    def _check_token(self, request: Request) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if time.monotonic() >= self._valid_until.get(token, 0):
            raise ShopwareError(401, "9", "The access token is missing, invalid or expired.")

    def _grant(self, request: Request) -> Reply:
        now = time.monotonic()
        wait = self._last_failure + self.throttle_seconds - now
        if self._failures >= FAILURES_BEFORE_THROTTLE and wait > 0:
            detail = f"Authentication is throttled for {math.ceil(wait)} seconds."
            raise ShopwareError(429, "FRAMEWORK__AUTH_THROTTLED", detail, seconds=math.ceil(wait))
        self._failures, self._last_failure = self._failures + 1, now
        sent = _parameters(request)
        if sent.get("grant_type") != "client_credentials":
            raise ShopwareError(400, "2", "The grant type is not supported.")
        if (sent.get("client_id"), sent.get("client_secret")) != (self.client_id, self.client_secret):
            raise ShopwareError(401, "4", None).titled("Client authentication failed")
        self._failures = 0
        token = secrets.token_urlsafe(24)
        self._valid_until[token] = now + self.token_lifetime
        return json_reply(
            200, {"token_type": "Bearer", "expires_in": self.token_lifetime, "access_token": token}
        )


def _parameters(request: Request) -> Record:
    if media_type(request.headers.get("Content-Type", "")) != PLAIN:
        return dict(parse_qsl(request.body.decode(errors="replace")))
    sent = json_body(request)
    return sent if isinstance(sent, dict) else {}
