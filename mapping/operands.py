"""Operands: a constant, or a path with an optional aggregate and value table."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any
from unicodedata import normalize

from waybill.config.conditions import Aggregate, Reference, Today
from waybill.config.findings import Place, suggestion
from waybill.mapping.numbers import extreme, read_numeral, total
from waybill.mapping.path_syntax import Wildcard, is_singular
from waybill.mapping.paths import MessagePath, resolve, value_reader
from waybill.mapping.scope import Scope
from waybill.mapping.selection import Shortcut, getter, selector, shortcut_of, with_shortcut
from waybill.mapping.typed_input import as_number, column_reading
from waybill.mapping.values import (
    Getter,
    MappingFailed,
    Message,
    describe,
    exact_copy,
    is_empty,
    is_number,
    nothing,
    to_text,
    without_z,
)

Convert = Callable[[Any, Message], Any]

_AGGREGATES: dict[Aggregate, Callable[[list[Any]], Any]] = {
    "sum": total,
    "count": len,
    "min": partial(extreme, min),
    "max": partial(extreme, max),
}


class Argument(Reference):
    """An operand that the caller works out and hands in, under "Arguments". No path leads there."""

    number: int


def compile_operand(operand: Any, scope: Scope, place: Place) -> Getter:
    if isinstance(operand, Argument):
        return lambda message: message["Arguments"][operand.number]
    if isinstance(operand, Today):
        place.error("today stands only in a condition", "use the transformation utc_now")
        return nothing
    if not isinstance(operand, Reference):
        return compile_constant(operand)
    read = compile_source(operand.path, operand.aggregate, scope, place)
    return then(read, compile_table(operand.table, scope, place.at("table"))) if operand.table else read


def has_false_utc(operand: Reference, scope: Scope) -> bool:
    path = resolve(operand.path, scope, Place(""))
    return path is not None and scope.has_false_utc(path.segments)


def compile_constant(value: Any) -> Getter:
    constant = exact_copy(value)
    if isinstance(constant, list | dict):
        return lambda _: exact_copy(constant)  # documents must not share it
    return lambda _: constant


def compile_source(text: str, aggregate: Aggregate | None, scope: Scope, place: Place) -> Getter:
    """`from` with its `aggregate`. The place is that of the block which holds both."""
    path = resolve(text, scope, place.at("from"))
    if path is None:
        return nothing
    if aggregate is None and scope.formats_date and scope.has_false_utc(path.segments):
        return then(value_reader(path), remembering(lambda value, _: without_z(value, false_utc=True)))
    if aggregate is None:
        return value_reader(path)
    select, combine = _all_elements(path), _AGGREGATES[aggregate]
    return lambda message: combine(select(message, message))


def _all_elements(path: MessagePath) -> Callable[[Message, Message], list[Any]]:
    segments = path.segments
    if is_singular(segments):
        segments = tuple(Wildcard() if segment == 0 else segment for segment in segments)
    if not is_singular(segments):
        return selector(segments)
    get = getter(segments)
    return lambda message, _: as_elements(get(message))


def as_elements(value: Any) -> list[Any]:
    """What a path without [*] holds, as a list."""
    if isinstance(value, list):
        return value
    return [] if is_empty(value) else [value]


def compile_table(name: str, scope: Scope, place: Place) -> Convert:
    if name not in scope.tables:
        fix = suggestion(name, scope.tables) if scope.tables else f"save it as tables/{name}.csv"
        place.error(f'no table "{name}"', fix)
        return nothing
    entries, default = scope.tables[name].entries, scope.tables[name].default
    if scope.wants_number:
        try:
            reading = column_reading([*entries.values(), default], scope.settings.separators)
        except MappingFailed as failure:
            problem, _, fix = str(failure).partition("; ")
            place.error(f'in the table "{name}", {problem}', fix)
            return nothing
        entries = {source: as_number(target, reading) for source, target in entries.items()}
        default = as_number(default, reading)

    # An umlaut may be one character or two, as a Mac saves it, and looks the same.
    composed = {
        normalize("NFC", source): target for source, target in entries.items() if not source.isascii()
    }

    @cache
    def by_number() -> dict[Any, Any]:
        """A system may give 19 as 19.0."""
        return {read_numeral(source): target for source, target in entries.items()}

    def look_up(value: Any, _: Message) -> Any:
        if (found := entries.get(text := to_text(value))) is None:
            if is_number(value):
                found = by_number().get(value, default)
            else:
                found = composed.get(normalize("NFC", text), default)
        if found is None:
            raise MappingFailed(f'{describe(value)} is not in the table "{name}"')
        return found

    return remembering(look_up)


def remembering(convert: Convert) -> Convert:
    """For a converter that depends on the value alone. The records of a run share few codes and dates."""
    remembered = lru_cache(maxsize=4096)(lambda value: convert(value, {}))

    def convert_once(value: Any, message: Message) -> Any:
        is_code = type(value) is int or type(value) is str  # not decimals: 1.0 and 1.00 differ as text
        return remembered(value) if is_code else convert(value, message)

    return with_shortcut(convert_once, Shortcut(change=remembered, remembers=True))


def then(read: Getter, convert: Convert) -> Getter:
    """Convert what is read, unless it is empty."""

    def read_and_convert(message: Message) -> Any:
        value = read(message)
        return convert(value, message) if value or not is_empty(value) else None

    shortcut = shortcut_of(read)
    if shortcut.only_reads:
        return with_shortcut(read_and_convert, shortcut._replace(convert=convert))
    if shortcut.convert and shortcut_of(shortcut.convert).remembers and shortcut_of(convert).remembers:
        return with_shortcut(read_and_convert, shortcut._replace(convert=_both(shortcut.convert, convert)))
    return read_and_convert


def _both(first: Convert, second: Convert) -> Convert:
    return remembering(
        lambda value, message: None if is_empty(value := first(value, message)) else second(value, message)
    )
