"""One connection's requests: credentials, limits and the only layer that retries."""

import asyncio
import re
import time
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import httpx

from waybill.config.connections import HttpConnection
from waybill.config.errors import ConfigError, RunAborted, SystemAway, TryLater, WaybillError
from waybill.config.redaction import redact
from waybill.config.secrets import secret_options
from waybill.connectors.answers import Unauthorized, as_utf8, is_understood, plain_failure
from waybill.connectors.credentials import Credentials, Failure, Grant, Login
from waybill.connectors.network import fault_of, transport_for
from waybill.connectors.page_size import TooMuch
from waybill.connectors.protocols import Answer
from waybill.connectors.transport import Body, QuickRequest, Transport

T = TypeVar("T")

JSON_HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": "waybill"}
_FRAMING = ("host", "content-length", "transfer-encoding")
MAX_PAUSE_SECONDS = 300


class HttpConnector:
    """The part that the connectors over HTTP share. `connection` has its secrets filled in."""

    def __init__(
        self,
        name: str,
        connection: HttpConnection,
        root: Path,
        *,
        grant: Grant | Login | None = None,
        auth: httpx.Auth | None = None,  # in place of a grant
        failure: Failure = plain_failure,  # judges an answer that is no 2xx
    ) -> None:
        self.transport = transport_for(name, connection, root)  # a test may put httpx.MockTransport here
        self.name = name
        self.concurrency = connection.concurrency
        self._base = str(httpx.URL(connection.url)).rstrip("/") + "/"
        self._retries = connection.retries
        self._secrets = {block[option] for _, block, option in secret_options(connection.model_dump())}
        # Of a header such as "Bearer TOKEN", a server may quote the token alone.
        self._secrets |= {word for secret in self._secrets for word in re.findall(r"[^\s=;]{8,}", secret)}
        self._last_token = ""
        self._failure = failure
        self._credentials = Credentials(name, grant or Grant())
        if connection.proxy and (proxy_login := httpx.Proxy(connection.proxy).auth):
            self._credentials.secrets.update(filter(None, proxy_login[1:]))
        self._auth = auth or (self._credentials if grant else None)
        self._check_headers(connection.headers)
        self._headers = _merged(JSON_HEADERS, connection.headers)
        self._pace = Pace(connection.rate_limit)
        self._health = Health(connection.concurrency)
        # One request goes ahead alone, so that a wrong password is offered once.
        self._slots = asyncio.Semaphore(1)
        self._closed_slots = connection.concurrency - 1

    @cached_property
    def client(self) -> httpx.AsyncClient:
        """For ordinary httpx calls below the connection's url, with its login, limits and retries.

        An answer that is no 2xx raises what `failure` makes of it. POST and PATCH are not sent twice,
        unless the request has the extension `repeatable`.
        """
        client = httpx.AsyncClient(base_url=self._base, transport=_Through(self._handle), trust_env=False)
        client.headers.clear()
        return client

    @property
    def refused(self) -> bool:
        return self._credentials.refusal is not None

    def redact(self, text: str, *, shortest: int = 1) -> str:
        return redact(text, (*self._credentials.secrets, *self._secrets, self._last_token), shortest)

    async def aclose(self) -> None:
        await self.transport.aclose()

    async def _handle(self, request: httpx.Request) -> httpx.Response:
        repeatable = request.extensions.get("repeatable", request.method not in ("POST", "PATCH"))
        headers = {name: value for name, value in request.headers.items() if name not in _FRAMING}
        url, body = str(request.url), await request.aread()
        if not url.startswith(self._base[: self._base.index("/", len("https://")) + 1]):
            raise RunAborted(
                f"credentials go to the connection's own address only, not to {request.url.host}"
            )
        answer = await self._request(request.method, url, body, headers, repeatable=repeatable)
        plain = [pair for pair in answer.headers.multi_items() if pair[0] != "content-encoding"]
        return httpx.Response(answer.status, headers=plain, content=answer.body)

    async def _get(
        self, url: str, headers: Mapping[str, str] | None = None, most_bytes: int | None = None
    ) -> Answer:
        return await self._request("GET", url, b"", headers or {}, repeatable=True, most_bytes=most_bytes)

    async def _request(
        self,
        method: str,
        url: str,
        body: bytes,
        headers: Mapping[str, str],
        *,
        repeatable: bool,
        strict: bool = False,  # a 2xx that cannot be understood, such as a maintenance page, is an outage
        most_bytes: int | None = None,  # for a page that can shrink: `TooMuch` is raised at once
    ) -> Answer:
        self._health.check(self.name)
        try:
            return await self._attempt(method, url, body, headers, strict, most_bytes)
        except TryLater as error:
            if most_bytes and isinstance(error, TooMuch):
                raise
            failure = error
        try:
            attempt = partial(self._attempt, method, url, body, headers, strict, most_bytes)
            answer, failure = await self._retry(attempt, failure, repeatable)
        except TryLater as error:
            self._health.gave_up(error)
            if error.outage:
                error.args = (f'"{self.name}" is not available: {error}',)
            raise
        return answer._replace(earlier_failure=failure)

    async def _retry(
        self, attempt: Callable[[], Awaitable[T]], failure: TryLater, repeatable: bool
    ) -> tuple[T, TryLater]:
        """Goes on after a failure, where that is safe and may help. Also returns the last failure."""
        import tenacity  # most runs need none, and can start sooner

        def may_repeat(error: BaseException) -> bool:
            safe = isinstance(error, TryLater) and (repeatable or not error.maybe_applied)
            too_large = isinstance(error, TooMuch) and not error.timed_out  # and would be again
            return safe and not too_large and self._health.worth_retrying

        def back_off(state: tenacity.RetryCallState) -> float:
            growing = tenacity.wait_exponential(0.25, max=30) + tenacity.wait_random(0, 0.25)
            return 0 if failure.wait else growing(state)  # the pace keeps a Retry-After

        async for turn in tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(may_repeat),
            wait=back_off,
            stop=tenacity.stop_after_attempt(self._retries + 1),
            reraise=True,
        ):
            with turn:
                if turn.retry_state.attempt_number == 1:
                    raise failure
                try:
                    result = await attempt()
                except WaybillError as error:
                    error.after(failure)
                    failure = error if isinstance(error, TryLater) else failure
                    raise
        return result, failure

    async def _attempt(
        self,
        method: str,
        url: str,
        body: bytes,
        headers: Mapping[str, str],
        strict: bool,
        most_bytes: int | None,
    ) -> Answer:
        async with self._slots:
            await self._pace.wait()
            if self.refused:
                raise self._credentials.refused_again()
            answer = await self._exchange(method, url, body, headers, most_bytes, self._auth)
            error = None if 200 <= answer.status < 300 else self._error(answer)
            if isinstance(error, Unauthorized):
                raise self._credentials.refuse(f'"{self.name}" refuses the credentials: {error}')
        if strict and answer.body and not error:
            answer = answer if answer.body.isascii() else answer._replace(body=as_utf8(answer.body))
            if not is_understood(answer.body):
                error = self._unclear(answer, "the answer is not the API's", outage=True)
        if not isinstance(error, TryLater):
            self._health.answered()
        self._open_slots()
        if error:
            raise error
        return answer

    async def _exchange(
        self,
        method: str,
        url: str,
        body: bytes,
        headers: Mapping[str, str],
        most_bytes: int | None = None,
        auth: httpx.Auth | None = None,
    ) -> Answer:
        """One request and its answer, whatever the status. Logins use it too."""
        all_headers = _merged(self._headers, headers) if headers else self._headers
        try:
            # Without an auth flow to read them, httpx's request and response would be made for nobody.
            if not auth and isinstance(self.transport, Transport):
                status, raw, content = await self.transport.send(method, url, all_headers, body, most_bytes)
                return Answer(status, raw, content.removeprefix(BOM_UTF8))
            extensions = {"most_bytes": most_bytes, "own_headers": headers}
            request = QuickRequest(method, url, all_headers, body, extensions)
            response = await (
                self._follow(auth, request) if auth else self.transport.handle_async_request(request)
            )
            content = response.stream.whole if isinstance(response.stream, Body) else await response.aread()
        except (httpx.RequestError, httpx.InvalidURL) as error:
            raise fault_of(self.name, error) from None
        return Answer(response.status_code, response.headers, content.removeprefix(BOM_UTF8))

    async def _follow(self, auth: httpx.Auth, own: httpx.Request) -> httpx.Response:
        """As httpx's client does, which would also log each URL and double the cost of a request."""
        flow, let_in = auth.async_auth_flow(own), False
        try:
            request = await anext(flow)
            while True:
                response = await self.transport.handle_async_request(request)
                response.request = request
                let_in |= request is own and response.status_code not in (401, 403)
                if response.status_code >= 300:  # the error may quote it
                    self._last_token = request.headers.get("authorization", "").rpartition(" ")[2]
                try:
                    request = await flow.asend(response)
                except StopAsyncIteration:
                    return response
                await self._pace.wait()
        except httpx.TransportError as error:
            if let_in:  # whatever became of the flow's later request, ours has gone out
                raise httpx.ReadError(str(error)) from None
            raise
        finally:
            await flow.aclose()

    def _error(self, answer: Answer) -> WaybillError:
        # Servers like to quote the request in their errors.
        body = self.redact(answer.body.decode(errors="replace"), shortest=8).encode()
        error = self._failure(answer._replace(body=body))
        error.args = (self.redact(str(error)),)
        error.answer = (answer.status, self.redact(body.decode()))
        if isinstance(error, TryLater) and error.wait:
            self._pace.pause(error.wait)
        return error

    def _unclear(self, answer: Answer, why: str, *, outage: bool) -> TryLater:
        words = self._error(answer)
        error = TryLater(f"{why}: {words}", maybe_applied=True, outage=outage)
        error.answer = words.answer
        return error

    def _open_slots(self) -> None:
        while self._closed_slots:
            self._closed_slots -= 1
            self._slots.release()

    def _check_headers(self, own: Mapping[str, str]) -> None:
        fixed = self._credentials.grant.headers if self._credentials.grant else {}
        for header, value in {**own, **fixed}.items():
            if not (value.isascii() and value.isprintable()):
                raise ConfigError(
                    f'connections.{self.name}: the header "{header}" would hold a line break or a letter '
                    "outside ASCII; check its value"
                )


def _merged(headers: dict[str, str], more: Mapping[str, str]) -> dict[str, str]:
    return headers | {name.lower(): value for name, value in more.items()}


class _Through(httpx.AsyncBaseTransport):
    def __init__(self, handle: Callable[[httpx.Request], Awaitable[httpx.Response]]) -> None:
        self._handle = handle

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await self._handle(request)


class Pace:
    """Spaces requests evenly under a rate limit, and holds all of them back after a Retry-After."""

    def __init__(self, per_second: float | None) -> None:
        self._interval = 1 / per_second if per_second else 0
        self._next = 0.0
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def wait(self) -> None:
        while self._interval or self._paused_until:
            now = time.monotonic()
            if self._paused_until - now > MAX_PAUSE_SECONDS:
                raise RunAborted(
                    f"the system asks for a pause of {self._paused_until - now:.0f} s; run again later"
                )
            turn = max(now, self._next, self._paused_until)
            self._next = turn + self._interval
            if turn > now:
                await asyncio.sleep(turn - now)
            if self._paused_until <= turn:
                return


class Health:
    """Tells a system that is down from a few records that fail, so an outage ends a run quickly."""

    def __init__(self, concurrency: int) -> None:
        self._patience = max(16, 2 * concurrency)
        self._failures = 0
        self._outages = 0
        self._last = ""

    @property
    def worth_retrying(self) -> bool:
        return self._failures < self._patience

    def answered(self) -> None:
        self._failures = self._outages = 0

    def gave_up(self, error: TryLater) -> None:
        self._failures += 1
        self._outages = self._outages + 1 if error.outage else 0
        self._last = str(error)

    def check(self, name: str) -> None:
        if self._outages >= self._patience:
            self.answered()  # this ends the run; the next one, in a process that stays up, starts afresh
            raise SystemAway(f'"{name}" is not available: {self._last}')
