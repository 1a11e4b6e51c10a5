"""A run's line to its state: off the event loop, in order, and with commits grouped."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from waybill.state.commits import Commit
from waybill.state.route_state import RouteState
from waybill.state.rows import Changes

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Journal:
    """A dry one reads as usual and drops whatever is written."""

    def __init__(self, ledger: RouteState, *, dry: bool) -> None:
        self._dry = dry
        self.ledger = ledger
        self.pending = Changes()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="waybill-state")
        self._turn = asyncio.Lock()
        self._failure: Exception | None = None

    async def read(self, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
        # Shielded: rows that were handed over are stored even if their caller is cancelled.
        return await asyncio.shield(
            asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
        )

    async def write(self, function: Callable[[*Ts], object], *arguments: *Ts) -> None:
        if not self._dry:
            await self.read(function, *arguments)

    async def commit(self) -> None:
        """Returns once all that is pending now is durable. Callers that wait together share a commit."""
        mine = self.pending
        async with self._turn:
            if self._failure:
                raise self._failure
            if self.pending is mine and mine != Changes():
                self.pending = Changes()
                try:
                    if not self._dry:  # packing the rows would be wasted
                        await self.write(self.ledger.commit, Commit(mine))
                except Exception as error:
                    self._failure = error
                    raise

    def close(self) -> None:
        self._thread.shutdown()
