"""What lets a connection's requests in: a fixed grant or a token, with one login at a time."""

import asyncio
import math
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote, quote_plus, urlencode

from waybill.config.connections import ApiKeyAuth, Auth, BasicAuth, BearerAuth, OAuth2
from waybill.config.errors import LoginRefused, TryLater, WaybillError
from waybill.connectors.answers import member
from waybill.connectors.protocols import Answer

Exchange = Callable[[str, str, bytes, Mapping[str, str]], Awaitable[Answer]]
Failure = Callable[[Answer], WaybillError]
Login = Callable[[], Awaitable["Grant"]]


@dataclass(frozen=True, repr=False)
class Grant:
    """What a request carries to be let in."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    expires: float = math.inf  # on the monotonic clock
    secrets: tuple[str, ...] = ()


class Credentials:
    """A fixed grant, or one from `login`. Once refused, they are never offered again.

    Repeated bad logins lock a user out.
    """

    def __init__(self, connection: str, source: Grant | Login) -> None:
        self._connection = connection
        self.grant = source if isinstance(source, Grant) else None
        self.secrets = set(self.grant.secrets if self.grant else ())
        self._login = None if isinstance(source, Grant) else source
        self._by_the_system = True
        self._lock = asyncio.Lock()
        self.refusal: str | None = None

    async def current(self) -> Grant:
        if self.grant and self.grant.expires > time.monotonic():
            return self.grant
        async with self._lock:
            if self.refusal or not self._login:
                raise self.refuse(self.refusal or "", by_the_system=self._by_the_system)
            if not self.grant or self.grant.expires <= time.monotonic():
                try:
                    self.grant = await self._login()
                except LoginRefused as error:
                    raise self.refuse(str(error), by_the_system=error.by_the_system) from None
                except TryLater as error:
                    raise error.before_sending() from None
                self.secrets.update(self.grant.secrets)
            return self.grant

    def discard(self, stale: Grant) -> bool:
        """Whether there may be a fresh one. Many requests can discard the same grant; one logs in."""
        if self._login and self.grant is stale:
            self.grant = None
        return self._login is not None

    def refuse(self, reason: str, *, by_the_system: bool = True) -> LoginRefused:
        self.grant, self.refusal, self._by_the_system = None, reason, by_the_system
        return LoginRefused(reason, by_the_system=by_the_system, connection=self._connection)


def grant_for(name: str, auth: Auth | None, exchange: Exchange, failure: Failure) -> Grant | Login:
    """For each of the ways into a REST API."""
    match auth:
        case OAuth2():
            return partial(_request_token, name, auth, exchange, failure)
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


async def _request_token(name: str, auth: OAuth2, exchange: Exchange, failure: Failure) -> Grant:
    form = {"grant_type": "client_credentials"} | ({"scope": auth.scope} if auth.scope else {})
    headers = {"content-type": "application/x-www-form-urlencoded"}
    if auth.send_as == "basic":
        encoded = _basic(quote_plus(auth.client_id), quote_plus(auth.client_secret))
        headers["authorization"] = f"Basic {encoded}"
    else:
        form |= {"client_id": auth.client_id, "client_secret": auth.client_secret}
    asked_at = time.monotonic()
    answer = await exchange("POST", auth.token_url, urlencode(form).encode(), headers)
    return token_grant(name, answer, asked_at, failure, "token_url")


def token_grant(name: str, answer: Answer, asked_at: float, failure: Failure, url_option: str) -> Grant:
    if answer.status >= 300:
        error = failure(answer)
        if isinstance(error, TryLater):
            raise error
        advice = f"check client_id, client_secret and {url_option}"
        raise LoginRefused(f'"{name}" gives no token: {error}; {advice}')
    body = answer.json()
    token = member(body, "access_token")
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
