"""Credentials that all requests of a connection share, with one login at a time."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from waybill.config.errors import LoginRefused, TryLater


@dataclass(frozen=True, repr=False)
class Grant:
    """What a request carries to be let in."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    expires: float = math.inf  # on the monotonic clock
    secrets: tuple[str, ...] = ()


class Credentials:
    """A fixed grant, or one from `login`. Once refused, they are never offered again.

    Repeated bad logins lock a Business One user out.
    """

    def __init__(self, connection: str, source: Grant | Callable[[], Awaitable[Grant]]) -> None:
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
        error = LoginRefused(reason)
        error.connection, error.by_the_system = self._connection, by_the_system
        return error
