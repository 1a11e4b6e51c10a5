"""One timer for all waits that have the same limit. A timer for each would cost a run a tenth of its time."""

import asyncio
import time
from types import TracebackType


class TimeLimit:
    """`with limit.start():` behaves as `async with asyncio.timeout(seconds):` does."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadlines: dict[_Wait, float] = {}  # the earliest first
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> "_Wait":
        wait = _Wait(self._deadlines)
        self._deadlines[wait] = time.monotonic() + self.seconds
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self.seconds, self._expire)
        return wait

    def _expire(self) -> None:
        self._timer, now = None, time.monotonic()
        for wait, deadline in list(self._deadlines.items()):
            if deadline > now:
                self._timer = asyncio.get_running_loop().call_later(deadline - now, self._expire)
                return
            wait.interrupt()


class _Wait:
    __slots__ = ("_cancellations", "_deadlines", "_task")

    def __init__(self, deadlines: dict["_Wait", float]) -> None:
        task = asyncio.current_task()
        assert task
        self._deadlines, self._task, self._cancellations = deadlines, task, task.cancelling()

    def interrupt(self) -> None:
        del self._deadlines[self]
        self._task.cancel()

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        interrupted = self._deadlines.pop(self, None) is None
        # A cancellation from elsewhere counts for more than ours.
        if interrupted and self._task.uncancel() <= self._cancellations and kind is asyncio.CancelledError:
            raise TimeoutError from error
