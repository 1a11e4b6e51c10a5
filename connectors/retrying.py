"""Repeats a request that failed, where that is safe and may help."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from waybill.config.errors import TryLater
from waybill.connectors.limits import Health

T = TypeVar("T")

_BACK_OFF = wait_exponential(0.25, max=30) + wait_random(0, 0.25)


async def retry(
    attempt: Callable[[], Awaitable[T]],
    failures: list[TryLater],
    health: Health,
    *,
    most: int,
    repeatable: bool,
) -> T:
    """Go on after the failure in `failures`, to which later ones are added."""

    def may_repeat(error: BaseException) -> bool:
        safe = isinstance(error, TryLater) and (repeatable or not error.maybe_applied)
        return safe and health.worth_retrying

    def back_off(state: RetryCallState) -> float:
        return 0 if failures[-1].wait else _BACK_OFF(state)  # the pace keeps a Retry-After

    stop = stop_after_attempt(most + 1)
    async for turn in AsyncRetrying(
        retry=retry_if_exception(may_repeat), wait=back_off, stop=stop, reraise=True
    ):
        with turn:
            if turn.retry_state.attempt_number == 1:
                raise failures[0]
            try:
                answer = await attempt()
            except TryLater as error:
                failures.append(error.after(failures[-1]))
                raise
    return answer
