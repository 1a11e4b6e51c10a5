"""A step's mappings, compiled to one function from message to document."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import Struct

from waybill.config.conditions import Reference
from waybill.config.findings import Place
from waybill.config.mappings import Fallback, ListMapping, Mapping, Row
from waybill.mapping.conditions import compile_conditions
from waybill.mapping.lists import Block, compile_list
from waybill.mapping.named_values import compile_named_values
from waybill.mapping.operands import compile_constant, compile_operand, compile_source
from waybill.mapping.scope import Scope, WorkOut
from waybill.mapping.selection import getter
from waybill.mapping.slots import LEFT_OUT, SKIPPED, Clearable, Fill, Slot, filler, stand_in_for
from waybill.mapping.targets import ITSELF, Placed, Target, by_target, element_mappings, place_rows
from waybill.mapping.transformations.catalogue import (
    compile_chain,
    differs_every_time,
    formats_date,
    generates,
)
from waybill.mapping.values import Getter, Message, RowError, is_empty, nothing

RECORDED_KEY = "RecordedKey"  # in the message: a generated key that the record already has


class Mapped(Struct):
    document: dict[str, Any]  # partial where a row failed
    errors: Sequence[RowError]
    key: Any
    comparable: dict[str, Any]  # what change detection hashes
    clearable: Sequence[Clearable]  # left out as empty by default, each with the value that clears it


class RowFields(Struct):
    """Of one list: the fields that its rows leave out only when they are empty, and the lists inside them."""

    clearable: Sequence[Clearable]
    lists: "dict[Target, RowFields]"


def compile_document(mappings: Sequence[Mapping], scope: Scope, place: Place) -> Callable[[Message], Mapped]:
    rows = place_rows(mappings, place)
    _check_top_level(rows, place)
    slots, unsteady = [], set()
    for group in _merged(rows):
        reads_before = scope.reads.create_or_change
        slots.append(_slot(group, scope, tracked_only=False))
        is_tracked = all(_wholly_tracked(row.mapping) for row in group)
        if scope.reads.create_or_change > reads_before or not is_tracked:
            unsteady.add(group[0].target[0])
    fill = filler(slots)
    compare = _comparer(rows, unsteady, scope) if unsteady else None
    key_of = next((getter(row.target) for row in rows if _is_key(row.mapping)), nothing)
    has_alternatives = len({slot.target for slot in slots}) < len(slots)

    def map_message(message: Message) -> Mapped:
        errors: list[RowError] = []
        clearable: list[Clearable] = []
        document = fill(message, errors, clearable)
        if has_alternatives and clearable:
            unwritten = {
                target: empty for target, empty in clearable if getter(target, LEFT_OUT)(document) is LEFT_OUT
            }
            clearable = list(unwritten.items())
        comparable = compare(message, document) if compare else document
        return Mapped(document, errors, key_of(document), comparable, clearable)

    return map_message


def compile_values(mappings: Sequence[Mapping], scope: Scope, place: Place) -> tuple[Scope, WorkOut]:
    return compile_named_values(
        mappings, scope, place, lambda row, scope: filler([_slot([row], scope, tracked_only=False)])
    )


def create_only_targets(mappings: Sequence[Mapping]) -> list[Target]:
    return [row.target for row in place_rows(mappings, Place("")) if row.mapping.create_only]


def row_fields(mappings: Sequence[Mapping]) -> dict[Target, RowFields]:
    lists = {}
    for target, group in by_target(mappings).items():
        rows = element_mappings(group)
        clearable: list[Clearable] = [
            (field, [] if isinstance(own[0], ListMapping) else None)
            for field, own in by_target(rows).items()
            if any(not one.when for one in own) and all(one.empty != "omit" and _tracked(one) for one in own)
        ]
        if rows:
            lists[target] = RowFields(clearable, row_fields(rows))
    return lists


def key_is_generated(mappings: Sequence[Mapping]) -> bool:
    """Whether a record keeps its key only if the message carries it as RECORDED_KEY."""
    return any(isinstance(row, Row) and row.key and differs_every_time(row.transform) for row in mappings)


def _comparer(
    rows: list[Placed], unsteady: set[str], scope: Scope
) -> Callable[[Message, dict[str, Any]], dict[str, Any]]:
    """Maps the unsteady top-level fields again: without the untracked rows, and a Create as a Change."""
    again = [row for row in rows if row.target[0] in unsteady and _tracked(row.mapping)]
    fill = filler([_slot(group, scope, tracked_only=True) for group in _merged(again)])

    def compare(message: Message, document: dict[str, Any]) -> dict[str, Any]:
        steady = {name: value for name, value in document.items() if name not in unsteady}
        if message.get("EventType") == "Create":
            message = {**message, "EventType": "Change"}
        return steady | fill(message, [], [])

    return compare


def _merged(rows: list[Placed]) -> list[list[Placed]]:
    """Each row alone; the lists of one target together, where the first of them stands."""
    groups: dict[Target | int, list[Placed]] = {}
    for index, row in enumerate(rows):
        groups.setdefault(row.target if isinstance(row.mapping, ListMapping) else index, []).append(row)
    return list(groups.values())


def _slot(group: list[Placed], scope: Scope, *, tracked_only: bool) -> Slot:
    mapping, target, place = group[0]
    if isinstance(mapping, Row):
        return _compile_row(mapping, target, scope, place)
    parts = [(row.mapping, row.place) for row in group if isinstance(row.mapping, ListMapping)]
    return compile_list(parts, target, scope, partial(_compile_element, tracked_only=tracked_only))


def _compile_element(block: Block, scope: Scope, place: Place, *, tracked_only: bool) -> Fill:
    values = block.values if isinstance(block, ListMapping) else []
    scope, work_out = compile_values(values, scope, place.at("values"))
    rows = place_rows(block.mappings, place.at("mappings"))
    for row in rows:
        for option in ("key", "create_only", "other_rows"):
            if getattr(row.mapping, option, False):
                row.place.at(option).error(
                    f"`{option}` cannot stand inside a list", "put it on a row of the step"
                )
    kept = [row for row in rows if not tracked_only or _tracked(row.mapping)]
    fill = filler([_slot(group, scope, tracked_only=tracked_only) for group in _merged(kept)])

    def fill_with_values(message: Message, errors: list[RowError], clearable: list[Clearable]) -> Any:
        errors += (failed := work_out(message))
        return {} if failed else fill(message, errors, clearable)

    return fill_with_values if values else fill


def _check_top_level(rows: list[Placed], place: Place) -> None:
    for row in [row for row in rows if _is_key(row.mapping)][1:]:
        row.place.at("key").error("an earlier row is the key already", "mark one row only")
    for row in rows:
        if row.target == (ITSELF,):
            row.target_place.error(f"{ITSELF} is a target only inside a list", "name a field")
    if not any(_tracked(row.mapping) for row in rows) and not all(row.mapping.detect_changes for row in rows):
        fix = "remove a detect_changes: false"
        place.warn("no row takes part in change detection, so a change is never sent", fix)


def _is_key(mapping: Mapping) -> bool:
    return isinstance(mapping, Row) and mapping.key


def _tracked(mapping: Mapping) -> bool:
    return mapping.detect_changes and not (isinstance(mapping, Row) and differs_every_time(mapping.transform))


def _wholly_tracked(mapping: Mapping) -> bool:
    return _tracked(mapping) and all(map(_wholly_tracked, element_mappings([mapping])))


def _compile_row(row: Row, target: Target, scope: Scope, place: Place) -> Slot:
    own = replace(scope, formats_date=formats_date(row.transform))
    compute = compile_chain(_source(row, own, place), row.transform, own, place.at("transform"))
    if row.key and differs_every_time(row.transform):
        compute = _generated_once(compute)
    if row.when:
        compute = _only_if(compile_conditions(row.when, scope, place.at("if")), compute)
    return Slot(row.to, target, compute, _stand_in(row, scope, place.at("empty")), row.required)


def _source(row: Row, scope: Scope, place: Place) -> Getter:
    has_value = "value" in row.model_fields_set and (row.value is not None or row.source is None)
    generated = generates(row.transform)
    if row.aggregate and row.source is None:
        place.at("aggregate").error(f"{row.aggregate} needs a path", "add `from`")
    if row.source is not None and has_value:
        place.at("value").error(
            "the row has both `from` and `value`", "for a default, write empty: {fallback: ...}"
        )
    elif generated and (row.source is not None or row.value is not None):
        place.at("transform", 0).error(
            "this transformation produces its own value", "remove `from` or `value`"
        )
    if row.source is not None:
        return compile_source(row.source, row.aggregate, scope, place)
    if has_value and not generated:
        _check_constant(row, place.at("value"))
        return compile_constant(row.value)
    if generated is False:
        place.error(
            f'the row for "{row.to}" has no source', "add `from`, `value` or a generating transformation"
        )
    return nothing


def _check_constant(row: Row, place: Place) -> None:
    if is_empty(row.value) and row.empty is None:
        place.warn(
            "an empty constant is left out", 'to send it, add empty: write_null or empty: {fallback: ""}'
        )
    elif isinstance(row.value, dict) and "from" in row.value:
        place.warn("this object is sent as it stands", "to read a field, put `from` in place of `value`")


def _generated_once(generate: Getter) -> Getter:
    return lambda message: message.get(RECORDED_KEY) or generate(message)


def _only_if(holds: Getter, compute: Getter) -> Getter:
    return lambda message: compute(message) if holds(message) else SKIPPED


def _stand_in(row: Row, scope: Scope, place: Place) -> Getter | None:
    if not isinstance(row.empty, Fallback):
        return stand_in_for(row.empty)
    read = compile_operand(row.empty.fallback, scope, place.at("fallback"))
    if not isinstance(row.empty.fallback, Reference):
        return read
    return lambda message: LEFT_OUT if is_empty(value := read(message)) else value
