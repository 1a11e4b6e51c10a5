"""What lets a connection's requests in: a fixed grant or a token, with one login at a time."""

import asyncio
import math
import time
from base64 import b64encode
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote, quote_plus, urlencode

import httpx

from waybill.config.connections import ApiKeyAuth, Auth, BasicAuth, BearerAuth, OAuth2
from waybill.config.errors import LoginRefused, TryLater, WaybillError
from waybill.connectors.answers import member
from waybill.connectors.protocols import Answer

Exchange = Callable[[str, str, bytes, Mapping[str, str]], Awaitable[Answer]]
Failure = Callable[[Answer], WaybillError]
Login = Callable[[], Awaitable["Grant"]]

_MOST_RENEWALS = 5  # for one request


@dataclass(frozen=True, repr=False)
class Grant:
    """What a request carries to be let in."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    expires: float = math.inf  # on the monotonic clock
    secrets: tuple[str, ...] = ()
    cookies: dict[str, str] | None = None  # of a session; they follow its answers, as a balancer needs

    @property
    def all_headers(self) -> Mapping[str, str]:
        if not self.cookies:
            return self.headers
        return {**self.headers, "cookie": "; ".join(map("=".join, self.cookies.items()))}


def cookies_in(headers: httpx.Headers) -> dict[str, str]:
    """Whatever their path and domain: behind a proxy, those often name another server."""
    pairs = (cookie.partition(";")[0].partition("=") for cookie in headers.get_list("set-cookie"))
    return {name.strip(): value.strip() for name, _, value in pairs if (name + value).isascii()}


class Credentials(httpx.Auth):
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
        self._accepted = 0  # requests that were let in

    async def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        own = list(map(str.lower, request.extensions.get("own_headers", ())))  # a step's, which win
        renewals: list[int] = []  # at each, how many requests had been let in
        while True:
            grant = await self.current()
            for name, value in grant.all_headers.items():
                if name.lower() not in own:
                    request.headers[name] = value
            if grant.query:  # only a fixed grant has one, and that is offered once
                request.url = httpx.URL(with_query(str(request.url), grant.query))
            response = yield request
            if grant.cookies is not None:
                grant.cookies.update(cookies_in(response.headers))
            if response.status_code != 401:
                self._accepted += response.status_code < 500
                return
            # A session can end twice in a row. Only logins that get nothing through are a refusal.
            in_vain = len(renewals) >= 2 and renewals[-2] == self._accepted
            if in_vain or len(renewals) == _MOST_RENEWALS or not self.discard(grant):
                return
            renewals.append(self._accepted)

    async def current(self) -> Grant:
        if self.grant and self.grant.expires > time.monotonic():
            return self.grant
        async with self._lock:
            if self.refusal or not self._login:
                raise self.refused_again()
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

    def refused_again(self) -> LoginRefused:
        return self.refuse(self.refusal or "", by_the_system=self._by_the_system)


def with_query(url: str, query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def grant_for(name: str, auth: Auth | None, exchange: Exchange, failure: Failure) -> Grant | Login | None:
    """For each of the ways into a REST API."""
    match auth:
        case OAuth2():
            return partial(_request_token, name, auth, exchange, failure)
        case None:
            return None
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
        raise LoginRefused(
            f'"{name}" gives no token: {error}; {advice}', by_the_system=is_own_refusal(answer)
        )
    body = answer.json()
    token = member(body, "access_token")
    if not isinstance(token, str) or not (token.isascii() and token.isprintable()):
        raise LoginRefused(
            f'the {url_option} of "{name}" answers without an access_token; check it', by_the_system=False
        )
    try:
        life = float(body["expires_in"])
    except (KeyError, TypeError, ValueError):
        life = math.inf
    expires = asked_at + (life - min(30, life / 10) if life > 0 else math.inf)
    return Grant({"authorization": f"Bearer {token}"}, expires=expires, secrets=(token,))


def is_own_refusal(answer: Answer) -> bool:
    """A page or a redirect comes from something in front of the API, and may be gone in a moment."""
    if isinstance(body := answer.json(), dict) and answer.status in (400, 403):
        return bool(body.get("error") or body.get("errors"))
    return answer.status == 401 and not answer.body.lstrip().startswith(b"<")


def _basic(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()
