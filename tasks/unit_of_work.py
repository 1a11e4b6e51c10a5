"""The one writer of a route's rows: off the event loop, in order, and with commits grouped."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from waybill.state.changes import Changes, Commit
from waybill.state.route_state import RouteState

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class UnitOfWork:
    """All that works on a route at one time shares it. A dry one drops whatever is written."""

    def __init__(self, state: RouteState, *, dry: bool = False) -> None:
        self.state = state
        self.pending = Changes()
        self.failure: Exception | None = None  # from then on it commits nothing, so nothing new is sent
        self._dry = dry
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="waybill-state")
        self._turn = asyncio.Lock()

    async def read(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        # Shielded: rows that were handed over are stored even if their caller is cancelled.
        return await asyncio.shield(
            asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
        )

    async def write(self, function: Callable[[*Ts], object], *arguments: *Ts) -> None:
        try:
            if not self._dry:
                await self.read(function, *arguments)
        except Exception as error:
            self.failure = self.failure or error
            raise

    async def commit(self) -> None:
        """Returns once all that is pending now is durable. Callers that wait together share a commit."""
        await asyncio.shield(self._commit(self.pending))  # others wait for it too

    def close(self) -> None:
        self._thread.shutdown()

    async def _commit(self, mine: Changes) -> None:
        async with self._turn:
            if self.failure:
                raise self.failure
            if self.pending is mine and mine != Changes():
                self.pending = Changes()
                if not self._dry:  # packing the rows would be wasted
                    try:
                        await self.read(self.state.commit, Commit(mine))
                    except Exception as error:
                        self.failure = error
                        raise
