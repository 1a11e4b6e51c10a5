"""Keeps runs that go on side by side out of each other's way."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Traffic:
    """One for all runs of a project, in one event loop."""

    def __init__(self) -> None:
        self._search_locks: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._searchers: Counter[bytes] = Counter()

    @asynccontextmanager
    async def searching(self, name: bytes) -> AsyncIterator[None]:
        """One job at a time may look for this record and create it."""
        self._searchers[name] += 1
        try:
            async with self._search_locks[name]:
                yield
        finally:
            self._searchers[name] -= 1
            if not self._searchers[name]:
                del self._searchers[name], self._search_locks[name]
