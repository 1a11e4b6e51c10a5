"""How hard one connection may be pressed."""

import asyncio
import time

from waybill.config.errors import RunAborted, TryLater

MAX_PAUSE_SECONDS = 300


class Pace:
    """Spaces requests evenly under a rate limit, and holds all of them back after a Retry-After."""

    def __init__(self, per_second: float | None) -> None:
        self._interval = 1 / per_second if per_second else 0
        self._next = 0.0
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def wait(self) -> None:
        while True:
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
