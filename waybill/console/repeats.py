"""A form that is sent twice, as by a double click, acts once. Both get the same answer."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from fastapi.datastructures import QueryParams

T = TypeVar("T")

_KEPT_SECONDS = 30


class Repeats(Generic[T]):
    def __init__(self) -> None:
        self._answers: dict[bytes, asyncio.Future[T]] = {}

    async def once(self, path: str, fields: QueryParams, act: Callable[[], Awaitable[T]]) -> T:
        """The field `once` tells a repeat from the same action on a later page."""
        if not fields.get("once"):
            return await act()
        form = hashlib.sha256(f"{path}?{fields}".encode()).digest()
        if form not in self._answers:
            self._answers[form] = answer = asyncio.ensure_future(act())
            later = asyncio.get_running_loop().call_later
            answer.add_done_callback(lambda _: later(_KEPT_SECONDS, self._answers.pop, form))
        return await asyncio.shield(self._answers[form])
