"""One connection's requests: credentials, limits and the only layer that retries."""

import asyncio
import re
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx

from waybill.config.connections import HttpConnection
from waybill.config.errors import ConfigError, RunAborted, TryLater, WaybillError
from waybill.config.secrets import secret_options
from waybill.config.systems import url_problem
from waybill.connectors.answers import Unauthorized, as_utf8, is_understood
from waybill.connectors.credentials import Credentials, Failure, Grant, Login
from waybill.connectors.page_size import TooMuch
from waybill.connectors.protocols import Answer
from waybill.connectors.transport import Transport

T = TypeVar("T")

JSON_HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": "waybill"}
_MOST_RENEWALS = 5  # for one request
MAX_PAUSE_SECONDS = 300


class HttpConnector:
    """The part that every connector shares. `connection` has its secrets filled in."""

    def __init__(
        self, name: str, connection: HttpConnection, root: Path, *, grant: Grant | Login, failure: Failure
    ) -> None:
        if problem := url_problem(connection.url):
            raise ConfigError(f"connections.{name}.url: {problem}")
        self.name = name
        self.concurrency = connection.concurrency
        self._base = str(httpx.URL(connection.url)).rstrip("/") + "/"
        self._retries = connection.retries
        self._headers = JSON_HEADERS | _lowered(connection.headers)
        self._secrets = {block[option] for _, block, option in secret_options(connection.model_dump())}
        # Of a header such as "Bearer TOKEN", a server may quote the token alone.
        self._secrets |= {word for secret in self._secrets for word in re.findall(r"[^\s=;]{8,}", secret)}
        self._failure = failure
        self._accepted = 0  # requests that were let in
        self._credentials = Credentials(name, grant)
        self._check_headers()
        trust = _trust(name, connection, root)
        self._transport = Transport(name, self._base, self._headers, connection.timeout, trust)
        self._pace = Pace(connection.rate_limit)
        self._health = Health(connection.concurrency)
        # One request goes ahead alone, so that a wrong password is offered once.
        self._slots = asyncio.Semaphore(1)
        self._closed_slots = connection.concurrency - 1

    @property
    def refused(self) -> bool:
        return self._credentials.refusal is not None

    def redact(self, text: str, *, shortest: int = 1) -> str:
        for secret in (*self._credentials.secrets, *self._secrets):
            if len(secret) >= shortest and secret in text:
                # A short secret is hidden as a whole word only, or it would riddle every message.
                pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
                text = re.sub(pattern, "***", text)
        return text

    async def aclose(self) -> None:
        await self._transport.aclose()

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
            raise
        return answer._replace(earlier_failure=failure)

    async def _retry(
        self, attempt: Callable[[], Awaitable[T]], failure: TryLater, repeatable: bool
    ) -> tuple[T, TryLater]:
        """Goes on after a failure, where that is safe and may help. Also returns the last failure."""
        import tenacity  # most runs need none, and can start sooner

        def may_repeat(error: BaseException) -> bool:
            safe = isinstance(error, TryLater) and (repeatable or not error.maybe_applied)
            return safe and self._health.worth_retrying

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
            renewals: list[int] = []  # at each, how many requests had been let in
            while True:
                await self._pace.wait()
                grant = await self._credentials.current()
                address = with_query(url, grant.query)
                answer = await self._exchange(method, address, body, {**grant.headers, **headers}, most_bytes)
                error = None if 200 <= answer.status < 300 else self._error(answer)
                if not isinstance(error, Unauthorized):
                    break
                # A session can end twice in a row. Only logins that get nothing through are a refusal.
                in_vain = len(renewals) >= 2 and renewals[-2] == self._accepted
                if in_vain or len(renewals) == _MOST_RENEWALS or not self._credentials.discard(grant):
                    raise self._credentials.refuse(f'"{self.name}" refuses the credentials: {error}')
                renewals.append(self._accepted)
        if strict and answer.body and not error:
            answer = answer if answer.body.isascii() else answer._replace(body=as_utf8(answer.body))
            if not is_understood(answer.body):
                error = self._unclear(answer, "the answer is not the API's", outage=True)
        if not isinstance(error, TryLater):
            self._accepted += 1
            self._health.answered()
        self._open_slots()
        if error:
            raise error
        return answer

    def _exchange(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str], most_bytes: int | None = None
    ) -> Awaitable[Answer]:
        """One request and its answer, whatever the status. Logins use it too."""
        return self._transport.exchange(method, url, body, headers and _lowered(headers), most_bytes)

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

    def _check_headers(self) -> None:
        fixed = self._credentials.grant.headers if self._credentials.grant else {}
        for header, value in {**self._headers, **fixed}.items():
            if not (value.isascii() and value.isprintable()):
                raise ConfigError(
                    f'connections.{self.name}: the header "{header}" would hold a line break or a letter '
                    "outside ASCII; check its value"
                )


def with_query(url: str, query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _trust(name: str, connection: HttpConnection, root: Path) -> ssl.SSLContext | None:
    if not connection.ca_file:
        return None
    try:
        context = ssl.create_default_context(cafile=root / connection.ca_file)
    except OSError as error:
        raise ConfigError(
            f"connections.{name}.ca_file: no PEM certificate can be read from it ({error.strerror})"
        ) from None
    # Python 3.13 turns strict checks on, which a server's own self-signed certificate rarely passes.
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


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
            raise RunAborted(f'"{name}" is not available: {self._last}')
