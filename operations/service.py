"""The running service as its API, its console and its duties see it: who may call what."""

import asyncio
import inspect
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from waybill.config.errors import WaybillError
from waybill.engine.engine import Engine
from waybill.engine.people import acting
from waybill.operations.access import OPERATIONS
from waybill.operations.tokens import OWNER, allows, rights_of
from waybill.state.rows import Rights


class Forbidden(WaybillError):
    pass


class Service:
    """Made inside the event loop."""

    def __init__(self, engine: Engine, url: str) -> None:
        self.engine, self.url = engine, url
        self.owner_token = f"wb_{secrets.token_urlsafe(24)}"  # for whoever can read the state folder
        self.prefect_url: str | None = None  # of its UI
        self.block_secrets: dict[str, str | None] = {}  # read ahead, so that no run waits for Prefect
        engine.more_secrets, engine.served = self.block_secrets.get, True
        self._loop = asyncio.get_running_loop()

    def changes(self) -> asyncio.Event:
        """An event of the caller's own, set after each activation, switch or decision."""
        event = asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has ended
                self._loop.call_soon_threadsafe(event.set)

        self.engine.when_changed.append(wake)
        return event

    def rights(self, token: str) -> Rights | None:
        if secrets.compare_digest(token.encode(errors="replace"), self.owner_token.encode()):
            return OWNER
        return rights_of(self.engine, token)

    def authorize(self, rights: Rights, function: Callable[..., Any]) -> None:
        known = OPERATIONS[function.__name__]
        if not allows(rights, known.area, known.level):
            raise Forbidden(
                f'the token "{rights.name}" lacks {known.level.capitalize()} rights on {known.area}'
            )

    async def perform(
        self, rights: Rights, function: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any:
        """Every call from outside comes through here, whether from the API or from the console."""
        self.authorize(rights, function)
        acting.set(rights.name)  # each request has a context of its own, which its runs inherit
        if inspect.iscoroutinefunction(function):
            return await function(self.engine, *arguments, **options)
        try:
            return await asyncio.to_thread(function, self.engine, *arguments, **options)
        finally:
            if OPERATIONS[function.__name__].level == "full":
                self.engine.changed()
