"""What the console needs of the service that carries it."""

from collections.abc import Callable
from typing import Any, Protocol

from waybill.state.rows import Rights


class Backend(Protocol):
    url: str
    owner_token: str
    prefect_url: str | None

    def rights(self, token: str) -> Rights | None: ...

    async def perform(
        self, rights: Rights, function: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any: ...
