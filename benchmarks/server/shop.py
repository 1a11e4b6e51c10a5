"""Takes every write unread. They are checked afterwards, outside the timing."""

import asyncio
import time
import zlib
from collections.abc import Iterator

from benchmarks.server.wire import Reply, Request, response
from benchmarks.workload import IN_FLIGHT

_TAKEN = response(b'{"ok":true}')


class Shop:
    def __init__(self, delay_seconds: float, *, lean: bool) -> None:
        self._writes: list[Request] = []
        self._lean = lean
        self.peak_in_flight = 0  # seen only with a delay; without one, each write is answered at once
        self._delay_seconds = delay_seconds
        self._answered_at: list[float] = []
        self._held_seconds = 0.0

    def take(self, request: Request, reply: Reply) -> None:
        self._writes.append(request._replace(body=zlib.compress(request.body, 1)) if self._lean else request)
        if not self._delay_seconds:
            self._answered_at.append(time.perf_counter())
            reply(_TAKEN)
            return
        self.peak_in_flight = max(self.peak_in_flight, len(self._writes) - len(self._answered_at))
        asyncio.get_running_loop().call_later(self._delay_seconds, self._answer, reply, time.perf_counter())

    @property
    def write_requests(self) -> int:
        return len(self._writes)

    def writes(self) -> Iterator[Request]:
        for write in self._writes:
            yield write._replace(body=zlib.decompress(write.body)) if self._lean else write

    def steady_rate(self) -> float | None:
        """Requests a second, without the first and the last tenth."""
        margin = len(self._answered_at) // 10
        middle = self._answered_at[margin : len(self._answered_at) - margin]
        return (len(middle) - 1) / (middle[-1] - middle[0]) if len(middle) > IN_FLIGHT else None

    def rate_limit(self) -> float | None:
        """The most that the delay allows. Timers fire late, so this goes by the delay that was measured."""
        return IN_FLIGHT * len(self._answered_at) / self._held_seconds if self._held_seconds else None

    def _answer(self, reply: Reply, arrived_at: float) -> None:
        now = time.perf_counter()
        self._answered_at.append(now)
        self._held_seconds += now - arrived_at
        reply(_TAKEN)
