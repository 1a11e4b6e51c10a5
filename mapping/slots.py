"""The parts of a document: each slot computes one value, and knows what to do when it is empty or fails."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from msgspec import Struct

from waybill.mapping.selection import shortcut_of
from waybill.mapping.targets import Target, write
from waybill.mapping.values import Category, Getter, KeyAwaited, MappingFailed, Message, RowError, is_empty

Clearable = tuple[Target, list[Any] | None]
Fill = Callable[[Message, list[RowError], list[Clearable]], dict[str, Any]]

# Two values that no JSON can be. Both are falsy, to keep them off the short way through `fill`.
SKIPPED: Any = frozenset()  # the row's `if` does not hold
LEFT_OUT: Any = b""  # nothing stands in for an empty value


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
            category: Category = "blocked" if isinstance(failure, KeyAwaited) else "clarification"
            errors.append(RowError(self.label, str(failure), category))


def stand_in_for(word: str | None) -> Getter | None:
    return {"omit": lambda _: SKIPPED, "write_null": lambda _: None, "empty_list": lambda _: []}.get(
        word or ""
    )


_START = """
def fill(message, errors, clearable):
    document = {}"""
_RECORD = """
    record_{n} = message.get(root_{n})
    if not isinstance(record_{n}, dict):
        record_{n} = {{}}"""
_COMPUTE = """
    try:
        value = compute_{n}(message)"""
_READ = """
    try:
        value = record_{record}.get(field_{n})"""
_CONVERT = """
        if value or not is_empty(value):
            value = convert_{n}(value, message)"""
_CONVERT_TEXT = """
        if type(value) is str and value:
            value = change_{n}(value)
        elif value or not is_empty(value):
            value = convert_{n}(value, message)"""
_WRITE = """
        if value or value is False:
            document[name_{n}] = value
        else:
            slot_{n}.settle(value, message, document, errors, clearable)"""
_WRITE_NESTED = """
        slot_{n}.settle(value, message, document, errors, clearable)"""
_RECOVER = """
    except FAILURES as failure:
        slot_{n}.fail(failure, document, errors)"""
_END = """
    return document"""


def filler(slots: Sequence[Slot]) -> Fill:
    """Writes the function that fills a document, with a stretch of code for each slot.

    One loop for all slots takes half as long again, as Python tunes each call in the code to one callee.
    The code holds numbered names only, and never anything from a route or a record.
    """
    names: dict[str, Any] = {"is_empty": is_empty, "FAILURES": (MappingFailed, Incomplete)}
    code = _START
    records: dict[str, int] = {}
    for n, slot in enumerate(slots):
        root, field, convert, *_ = shortcut_of(slot.compute)
        parts, change = [_COMPUTE], shortcut_of(convert).change
        if root is not None:
            parts = [_READ, _CONVERT_TEXT if change else _CONVERT] if convert else [_READ]
            if records.setdefault(root, n) == n:
                parts.insert(0, _RECORD)
        parts += [_WRITE if len(slot.target) == 1 else _WRITE_NESTED, _RECOVER]
        code += "".join(parts).format(n=n, record=records.get(root or ""))
        names |= {f"root_{n}": root, f"field_{n}": field, f"convert_{n}": convert, f"change_{n}": change}
        names |= {f"compute_{n}": slot.compute, f"name_{n}": slot.target[0], f"slot_{n}": slot}
    exec(code + _END, names)
    fill: Fill = names["fill"]
    return fill
