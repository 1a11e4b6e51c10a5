"""The boundary for a target that takes a create in two moves, so that a lost one can be settled."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from waybill.connectors.protocols import Change, Reply


class Staging(Protocol):
    """A create is put aside, announced in the state, and only then published by `deliver`, in one move.

    So whatever is announced and no longer aside has arrived, even if the partner has taken it away since.
    An area holds what one run has put aside. Its name has letters, digits and dashes.
    """

    async def stage(self, changes: Sequence[Change]) -> list[Reply | None]:
        """Puts one request aside under its `ticket`, for good. A reply refuses that change."""

    async def has_list(self, path: str, options: Any, keys: Sequence[str]) -> bool:
        """Whether it is there, with rows under all these keys. Asked only for a step that keeps one."""

    async def areas(self) -> list[str]: ...

    async def withdraw(self, area: str) -> Collection[range] | None:
        """The requests that are still aside, and can now never be published. None if the area is damaged."""

    async def clear(self, area: str) -> None: ...
