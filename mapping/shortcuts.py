"""Most rows and conditions read one field. Loops over many of them read it themselves, and save the calls."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Shortcut(NamedTuple):
    """What a function of the message comes down to."""

    record: str | None = None
    field: str | None = None
    convert: Callable[[Any, Any], Any] | None = None  # applied to the field, unless that is empty
    test: Callable[[Any], bool] | None = None  # or this, to whatever it holds

    @property
    def only_reads(self) -> bool:
        return self.field is not None and not (self.convert or self.test)


def with_shortcut(function: Function, shortcut: Shortcut) -> Function:
    vars(function)["shortcut"] = shortcut
    return function


def shortcut_of(function: Callable[..., Any] | None) -> Shortcut:
    """An empty one for a function that has none."""
    return getattr(function, "shortcut", Shortcut())
