"""Who is signed in. The browser holds a random name for its session, and never the token."""

import hmac
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from waybill.console.addresses import address
from waybill.state.rows import Rights

_IDLE_SECONDS = 12 * 3600
_MOST_PER_TOKEN = 100
_LINK_SECONDS = 3600

Tone = Literal["good", "bad"]


class Backend(Protocol):
    """What the console needs of the service that carries it."""

    url: str
    owner_token: str
    prefect_url: str | None

    def rights(self, token: str) -> Rights | None: ...

    async def perform(
        self, rights: Rights, function: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any: ...


@dataclass
class Session:
    token: str  # checked on every request, so that revoking it ends the session
    used_at: float = field(default_factory=time.monotonic)
    message: tuple[Tone, str] | None = None  # for the next page


def first_link(service: Backend) -> str:
    """Signs the owner in, once and within an hour of the start, so it is soon worthless in a log."""
    return service.url + address("sign-in", code=_link_code(service))


def _link_code(service: Backend) -> str:
    return hmac.new(service.owner_token.encode(), b"console", "sha256").hexdigest()[:32]


class Sessions:
    def __init__(self, service: Backend) -> None:
        self._service = service
        self._open: dict[str, Session] = {}
        self._link_ends = time.monotonic() + _LINK_SECONDS

    def redeem(self, code: str) -> str | None:
        """The owner's token, for the code of the first link."""
        right = secrets.compare_digest(code.encode(errors="replace"), _link_code(self._service).encode())
        if not right or time.monotonic() >= self._link_ends:
            return None
        self._link_ends = float("-inf")
        return self._service.owner_token

    def begin(self, token: str) -> str:
        same = [name for name, session in self._open.items() if session.token == token]
        if len(same) >= _MOST_PER_TOKEN:
            self.end(min(same, key=lambda name: self._open[name].used_at))
        name = secrets.token_urlsafe(32)
        self._open[name] = Session(token)
        return name

    def find(self, name: str) -> Session | None:
        session, now = self._open.get(name), time.monotonic()
        if session is None or now - session.used_at > _IDLE_SECONDS:
            self.end(name)
            return None
        session.used_at = now
        return session

    def end(self, name: str) -> None:
        self._open.pop(name, None)
