"""One connection's requests: credentials, limits and the only layer that retries."""

import asyncio
import re
import ssl
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx

from waybill.config.connections import HttpConnection
from waybill.config.errors import ConfigError, TryLater, WaybillError
from waybill.config.secrets import secret_options
from waybill.config.urls import url_problem
from waybill.connectors.confirmation import as_utf8, is_understood
from waybill.connectors.credentials import Credentials, Grant
from waybill.connectors.failures import Unauthorized
from waybill.connectors.limits import Health, Pace
from waybill.connectors.protocols import Answer
from waybill.connectors.transport import Transport

T = TypeVar("T")

JSON_HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": "waybill"}
_MOST_RENEWALS = 5  # for one request


class HttpConnector:
    """The part that every connector shares. `connection` has its secrets filled in."""

    def __init__(
        self,
        name: str,
        connection: HttpConnection,
        root: Path,
        *,
        grant: Grant | Callable[[], Awaitable[Grant]],
        failure: Callable[[Answer], WaybillError],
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
        self._transport = Transport(name, self._base, connection.timeout, _trust(name, connection, root))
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

    async def _get(self, url: str, headers: Mapping[str, str] | None = None) -> Answer:
        return await self._request("GET", url, b"", headers or {}, repeatable=True)

    async def _request(
        self,
        method: str,
        url: str,
        body: bytes,
        headers: Mapping[str, str],
        *,
        repeatable: bool,
        strict: bool = False,  # a 2xx that cannot be understood, such as a maintenance page, is an outage
    ) -> Answer:
        self._health.check(self.name)
        try:
            # The first attempt stays clear of the retry machinery, which costs as much as a request.
            return await self._attempt(method, url, body, headers, strict)
        except TryLater as error:
            failures = [error]
        try:
            attempt = partial(self._attempt, method, url, body, headers, strict)
            return (await self._retry(attempt, failures, repeatable))._replace(earlier_failure=failures[-1])
        except TryLater as error:
            self._health.gave_up(error)
            raise
        except WaybillError as error:
            raise error.after(failures[-1]) from None

    async def _retry(
        self, attempt: Callable[[], Awaitable[T]], failures: list[TryLater], repeatable: bool
    ) -> T:
        from waybill.connectors.retrying import retry  # most runs need none, and can start sooner

        return await retry(attempt, failures, self._health, most=self._retries, repeatable=repeatable)

    async def _attempt(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str], strict: bool
    ) -> Answer:
        async with self._slots:
            renewals: list[int] = []  # at each, how many requests had been let in
            while True:
                await self._pace.wait()
                grant = await self._credentials.current()
                address = with_query(url, grant.query)
                answer = await self._exchange(method, address, body, {**grant.headers, **headers})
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

    def _exchange(self, method: str, url: str, body: bytes, headers: Mapping[str, str]) -> Awaitable[Answer]:
        """One request and its answer, whatever the status. Logins use it too."""
        return self._transport.exchange(
            method, url, body, self._headers | _lowered(headers) if headers else self._headers
        )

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
