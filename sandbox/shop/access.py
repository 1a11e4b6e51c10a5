"""Who may use the shop: the four kinds of credentials, and the OAuth token endpoint."""

import secrets
import time
from base64 import b64decode
from typing import Literal
from urllib.parse import parse_qsl, unquote_plus

from waybill.sandbox.wire import Reply, Request, json_reply

Auth = Literal["basic", "bearer", "api_key", "oauth2"]
TOKEN_PATH = "/oauth/token"


class Access:
    def __init__(self) -> None:
        self.auth: Auth | None = "bearer"
        self.token = "practice-token"
        self.username = "shop"
        self.password = "practice-shop-password"
        self.api_key = "practice-api-key"
        self.client_id = "practice-client"
        self.client_secret = "practice-client-secret"
        self.token_lifetime: float = 3600  # seconds
        self._expiries: dict[str, float] = {}

    def expire_tokens(self) -> None:
        self._expiries = {}

    def _admits(self, request: Request, query: dict[str, str]) -> bool:
        match self.auth:
            case None:
                return True
            case "basic":
                return _basic_credentials(request) == (self.username, self.password)
            case "bearer":
                return _credentials(request, "bearer") == self.token
            case "api_key":
                return self.api_key in (request.headers.get("X-API-Key"), query.get("api_key"))
            case "oauth2":
                return time.monotonic() < self._expiries.get(_credentials(request, "bearer"), 0)

    def _issue_token(self, request: Request) -> Reply:
        """The client credentials grant, with the secret in the form or in a Basic header."""
        form = dict(parse_qsl(request.body.decode(errors="replace")))
        basic = _basic_credentials(request)
        sent = (
            tuple(map(unquote_plus, basic)) if basic else (form.get("client_id"), form.get("client_secret"))
        )
        if sent != (self.client_id, self.client_secret):
            return json_reply(401, {"error": "invalid_client"})
        if form.get("grant_type") != "client_credentials":
            return json_reply(400, {"error": "unsupported_grant_type"})
        token, now = secrets.token_urlsafe(18), time.monotonic()
        self._expiries = {each: expiry for each, expiry in self._expiries.items() if expiry > now}
        self._expiries[token] = now + self.token_lifetime
        return json_reply(
            200, {"access_token": token, "token_type": "Bearer", "expires_in": self.token_lifetime}
        )


def _credentials(request: Request, scheme: str) -> str:
    sent_scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    return credentials if sent_scheme.lower() == scheme else ""


def _basic_credentials(request: Request) -> tuple[str, str] | None:
    try:
        name, colon, password = b64decode(_credentials(request, "basic")).decode().partition(":")
    except ValueError:
        return None
    return (name, password) if colon else None
