"""The parts of a document: each slot computes one value, and knows what to do when it is empty or fails."""

from collections.abc import Callable, Collection
from typing import Any, Literal

from msgspec import Struct

from waybill.mapping.targets import Target, write
from waybill.mapping.values import Getter, KeyAwaited, MappingFailed, Message, is_empty

Clearable = tuple[Target, list[Any] | None]
Fill = Callable[[Message, list["RowError"], list[Clearable]], dict[str, Any]]

# Two values that no JSON can be. Both are falsy, to keep them off the short way through `fill`.
SKIPPED: Any = frozenset()  # the row's `if` does not hold
LEFT_OUT: Any = b""  # nothing stands in for an empty value


class RowError(Struct, frozen=True):
    target: str
    message: str
    category: Literal["clarification", "review", "blocked"] = "clarification"


class Incomplete(Exception):
    """A list with errors, and the elements that could be mapped."""

    def __init__(self, elements: list[Any], errors: list[RowError]) -> None:
        self.elements, self.errors = elements, errors


def missing_value(label: str, required: Collection[str]) -> RowError:
    if "technical" in required:
        return RowError(label, "a technically required value is missing")
    return RowError(label, "a value that the business requires is missing", "review")


class Slot(Struct, frozen=True):
    label: str
    target: Target
    compute: Getter
    stand_in: Getter | None  # for an empty value; None is the default behaviour
    required: Collection[str] = ()
    is_list: bool = False

    def settle(
        self,
        value: Any,
        message: Message,
        document: dict[str, Any],
        errors: list[RowError],
        clearable: list[Clearable],
    ) -> None:
        if value is SKIPPED:
            return
        if is_empty(value):
            value = self.stand_in(message) if self.stand_in else LEFT_OUT
            if self.required and (value is LEFT_OUT or value is SKIPPED or is_empty(value)):
                errors.append(missing_value(self.label, self.required))
                return
        if value is LEFT_OUT:
            clearable.append((self.target, [] if self.is_list else None))
        elif value is not SKIPPED:
            write(document, self.target, value)

    def fail(
        self, failure: MappingFailed | Incomplete, document: dict[str, Any], errors: list[RowError]
    ) -> None:
        if isinstance(failure, Incomplete):
            errors += failure.errors
            if failure.elements:
                write(document, self.target, failure.elements)
        else:
            errors.append(
                RowError(
                    self.label,
                    str(failure),
                    "blocked" if isinstance(failure, KeyAwaited) else "clarification",
                )
            )


def stand_in_for(word: str | None) -> Getter | None:
    return {"omit": lambda _: SKIPPED, "write_null": lambda _: None, "empty_list": lambda _: []}.get(
        word or ""
    )
