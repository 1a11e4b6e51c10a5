"""The four ways to be let into a REST API."""

import math
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import quote, quote_plus, urlencode

from waybill.config.connections import ApiKeyAuth, BasicAuth, BearerAuth, OAuth2
from waybill.config.errors import LoginRefused, TryLater, WaybillError
from waybill.connectors.credentials import Grant
from waybill.connectors.protocols import Answer

Exchange = Callable[[str, str, bytes, Mapping[str, str]], Awaitable[Answer]]


def fixed_grant(auth: BasicAuth | BearerAuth | ApiKeyAuth | None) -> Grant:
    match auth:
        case None:
            return Grant()
        case BasicAuth():
            encoded = _basic(auth.username, auth.password)
            return Grant({"authorization": f"Basic {encoded}"}, secrets=(encoded,))
        case BearerAuth():
            return Grant({"authorization": f"Bearer {auth.token}"})
        case ApiKeyAuth(location="query"):
            encoded = quote(auth.key, safe="")
            return Grant(query=f"{quote(auth.name, safe='')}={encoded}", secrets=(encoded,))
        case _:
            return Grant({auth.name: auth.key})


async def request_token(
    name: str, auth: OAuth2, exchange: Exchange, failure: Callable[[Answer], WaybillError]
) -> Grant:
    form = {"grant_type": "client_credentials"} | ({"scope": auth.scope} if auth.scope else {})
    headers = {"content-type": "application/x-www-form-urlencoded"}
    if auth.send_as == "basic":
        headers["authorization"] = (
            f"Basic {_basic(quote_plus(auth.client_id), quote_plus(auth.client_secret))}"
        )
    else:
        form |= {"client_id": auth.client_id, "client_secret": auth.client_secret}
    asked_at = time.monotonic()
    answer = await exchange("POST", auth.token_url, urlencode(form).encode(), headers)
    return token_grant(name, answer, asked_at, failure, "token_url")


def token_grant(
    name: str, answer: Answer, asked_at: float, failure: Callable[[Answer], WaybillError], url_option: str
) -> Grant:
    if answer.status >= 300:
        error = failure(answer)
        if isinstance(error, TryLater):
            raise error
        advice = f"check client_id, client_secret and {url_option}"
        raise LoginRefused(f'"{name}" gives no token: {error}; {advice}')
    body = answer.json()
    token = body.get("access_token") if isinstance(body, dict) else None
    if not isinstance(token, str) or not (token.isascii() and token.isprintable()):
        raise LoginRefused(f'the {url_option} of "{name}" answers without an access_token; check it')
    try:
        life = float(body["expires_in"])
    except (KeyError, TypeError, ValueError):
        life = math.inf
    expires = asked_at + (life - min(30, life / 10) if life > 0 else math.inf)
    return Grant({"authorization": f"Bearer {token}"}, expires=expires, secrets=(token,))


def _basic(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()
