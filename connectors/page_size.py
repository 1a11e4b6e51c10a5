"""How many records to ask for at a time: fewer while pages are too large or too slow."""

import time
from collections.abc import Awaitable, Callable

from waybill.config.errors import TryLater
from waybill.connectors.protocols import Answer

MAX_PAGE_BYTES = 16_000_000
_MOST_TIME_OUTS = 3  # for one page; after them it is retried like any request
_EASY_PAGES = 10  # in a row, before the size doubles again

Ask = Callable[[int, int | None], Awaitable[Answer]]  # for so many records, in at most so many bytes


class TooMuch(TryLater):
    """An answer was too long, or too slow. A smaller page may do."""

    def __init__(self, message: str, *, timed_out: bool, wait: float = 0) -> None:
        super().__init__(message, maybe_applied=True, outage=timed_out, may_land_late=timed_out, wait=wait)
        self.timed_out = timed_out


class PageSize:
    """For one scan. `option` is where the user has set `most`."""

    def __init__(self, most: int, timeout: float, option: str = "the connection's page_size") -> None:
        self.current = self.most = most
        self._timeout, self._option = timeout, option
        self._easy_pages = 0

    async def read(self, ask: Ask) -> Answer:
        """Afterwards, `current` is the size that the answer was asked for."""
        if self._easy_pages == _EASY_PAGES:
            self.current, self._easy_pages = min(2 * self.current, self.most), 0
        time_outs = 0
        while True:
            began, may_shrink = time.monotonic(), self.current > 1 and time_outs < _MOST_TIME_OUTS
            try:
                answer = await ask(self.current, MAX_PAGE_BYTES if may_shrink else None)
                break
            except TooMuch as error:
                if not may_shrink:
                    advice = f"; lower {self._option}, or raise the timeout"
                    error.args = (f"{error}, even for a page of {self.current}{advice * error.timed_out}",)
                    raise
                time_outs += error.timed_out
                self.current, self._easy_pages = max(self.current // 4, 1), 0
        is_easy = len(answer.body) < MAX_PAGE_BYTES / 4 and time.monotonic() - began < self._timeout / 4
        self._easy_pages = self._easy_pages + 1 if is_easy else 0
        return answer
