"""The one evaluator of `filter`, `where` and `if`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from waybill.config.conditions import AllOf, Comparison, Condition, Reference, Today
from waybill.config.findings import Place
from waybill.config.structure import FieldInfo
from waybill.mapping.operands import Argument, compile_operand, has_false_utc
from waybill.mapping.operators import (
    NEGATIONS,
    ORDER,
    ValueTest,
    compares_days,
    compares_numbers,
    compares_text,
    fitting_operators,
    value_test,
)
from waybill.mapping.path_syntax import is_singular
from waybill.mapping.paths import MessagePath, element_reader, resolve, value_reader
from waybill.mapping.scope import Scope
from waybill.mapping.selection import reader, shortcut_of, with_shortcut
from waybill.mapping.shapes import ListShape, Shape
from waybill.mapping.typed_input import refuse_thousands
from waybill.mapping.values import Getter, MappingFailed, Message, is_empty, without_z

Predicate = Callable[[Message], bool]

_SOURCE_ONLY = {"since_last_run": "source.change_filter", "is_present": "source.filter, on a linked object"}


def compile_conditions(
    conditions: Sequence[Condition], scope: Scope, place: Place, *, any_element: bool = False
) -> Predicate:
    """Whether all of the conditions hold; raises MappingFailed for a value that cannot be compared.

    With `any_element`, a path through a list takes the operators of its last field, and the
    condition holds when one element satisfies it.
    """
    return _junction(conditions, True, replace(scope, formats_date=False), place, any_element)


def _junction(
    conditions: Sequence[Condition], needs_all: bool, scope: Scope, place: Place, any_element: bool
) -> Predicate:
    parts = []
    for index, condition in enumerate(conditions):
        here = place.at(index)
        if isinstance(condition, Comparison):
            parts.append(_comparison(condition, scope, here, any_element))
        elif isinstance(condition, AllOf):
            parts.append(_junction(condition.all, True, scope, here.at("all"), any_element))
        else:
            parts.append(_junction(condition.any, False, scope, here.at("any"), any_element))
    if len(parts) == 1:
        return parts[0]

    def holds(message: Message) -> bool:
        for part in parts:
            if part(message) is not needs_all:
                return not needs_all
        return needs_all

    return holds


def _never(_: Message) -> bool:
    return False


def _comparison(comparison: Comparison, scope: Scope, place: Place, any_element: bool) -> Predicate:
    if comparison.op == "is_present" and isinstance(comparison.value, Argument):
        return compile_operand(comparison.value, scope, place)  # the caller has followed the link
    if comparison.op in _SOURCE_ONLY:
        place.at("op").error(
            f"{comparison.op} cannot stand here", f"it belongs in {_SOURCE_ONLY[comparison.op]}"
        )
        return _never
    path = resolve(comparison.field, scope, place.at("field"))
    if path is None:
        return _never
    name = NEGATIONS.get(comparison.op, comparison.op)
    each = any_element and not is_singular(path.segments) and name != "contains_value"
    shape, read = (path.shape, element_reader(path)) if each else _subject(path, name)
    if not (_operator_fits(comparison, shape, place) and _operand_fits(comparison, name, shape, place)):
        return _never
    if comparison.ignore_case and not compares_text(name, _field_of(shape)):
        place.at("ignore_case").error(f"{comparison.op} on {comparison.field} compares no text", "remove it")
        return _never
    try:
        holds = _predicate(comparison, path, read, _field_of(shape), each, scope, place)
    except MappingFailed as failure:
        message, _, fix = str(failure).partition("; ")
        place.at("value").error(message, fix)
        return _never
    if path.segments == ("EventType",) and _same_on_create_and_change(comparison, holds):
        scope.reads.create_or_change -= 1
    return holds


def _subject(path: MessagePath, operator: str) -> tuple[Shape, Getter]:
    """What the operator is applied to: the one value that a path picks, or the list of its matches."""
    if is_singular(path.segments) or (path.picks_one and operator not in ("contains_value", "is_empty")):
        return path.shape, value_reader(path)
    matches = reader(path.segments)
    if path.picks_one:
        return ListShape(path.shape), lambda message: [one for one in matches(message) if not is_empty(one)]
    return ListShape(path.shape), matches


def _predicate(
    comparison: Comparison,
    path: MessagePath,
    read: Getter,
    field: FieldInfo | None,
    each: bool,
    scope: Scope,
    place: Place,
) -> Predicate:
    name, negated = NEGATIONS.get(comparison.op, comparison.op), comparison.op in NEGATIONS
    operand, comparing = comparison.value, scope.comparing(path.segments)
    typed = not isinstance(operand, Reference) or operand.table is not None

    def test_against(value: Any) -> ValueTest:
        test = value_test(
            name, value, field, comparing, typed=typed, ignore_case=bool(comparison.ignore_case)
        )
        one = (lambda found: not test(found)) if negated else test
        if each and scope.every_element:
            return lambda elements: all(map(one, elements or [None]))
        return (lambda elements: any(map(one, elements))) if each else one

    if not isinstance(operand, Reference | Today):
        if compares_numbers(name, field):
            refuse_thousands(operand, scope.settings.separators)
        return _tested(read, test_against(operand))
    is_numeric = compares_numbers(name, field) and (field is not None or name in ORDER)
    scope = replace(scope, wants_number=is_numeric)
    read_operand = (
        _today(scope) if isinstance(operand, Today) else compile_operand(operand, scope, place.at("value"))
    )
    if isinstance(operand, Reference) and not isinstance(operand, Argument) and compares_days(name, field):
        false_utc = has_false_utc(operand, scope)
        if false_utc != scope.has_false_utc(path.segments):
            read_operand = _from_another_system(read_operand, false_utc, read)
    remembered = lru_cache(maxsize=256)(test_against)

    last: tuple[Any, ValueTest] | None = None  # each element of a list may be compared with one long list

    def holds(message: Message) -> bool:
        nonlocal last
        value = read_operand(message)
        if type(value) in (str, int):  # not decimals: 1.0 and 1.00 are one key, but differ as text
            return remembered(value)(read(message))
        if not (known := last) or known[0] is not value:
            last = known = value, test_against(value)
        return known[1](read(message))

    return holds


def _from_another_system(read_operand: Getter, false_utc: bool, read_field: Getter) -> Getter:
    """Its Z means something else than the field's, unless the field holds a copy of the very value."""

    def read(message: Message) -> Any:
        value = read_operand(message)
        return value if value == read_field(message) else without_z(value, false_utc)

    return read


def _field_of(shape: Shape) -> FieldInfo | None:
    return shape.elements.field if isinstance(shape, ListShape) else shape.field


def _tested(read: Getter, test: ValueTest) -> Predicate:
    def holds(message: Message) -> bool:
        return test(read(message))

    shortcut = shortcut_of(read)
    return with_shortcut(holds, shortcut._replace(test=test)) if shortcut.only_reads else holds


def _today(scope: Scope) -> Getter:
    return lambda _: scope.today().isoformat()  # asked each time, because a service runs past midnight


def _operator_fits(comparison: Comparison, shape: Shape, place: Place) -> bool:
    fitting = fitting_operators(shape)
    if comparison.op not in fitting:
        whole = "a list" if isinstance(shape, ListShape) else "a record"
        kind = f"of type {shape.field.kind}" if shape.field else whole
        message = f"{comparison.op} does not apply to {comparison.field}, which is {kind}"
        place.at("op").error(message, f"choose from {', '.join(fitting)}")
    return comparison.op in fitting


def _operand_fits(comparison: Comparison, operator: str, shape: Shape, place: Place) -> bool:
    operand, here = comparison.value, place.at("value")
    if operator == "is_empty":
        if operand is None:
            return True
        here.error(f"{comparison.op} takes no value", "remove it")
    elif is_empty(operand):
        here.error(f"{comparison.op} needs a value", "add one, or use is_empty or is_not_empty")
    elif isinstance(operand, Today) and operator not in ("equals", *ORDER):
        here.error(f"{comparison.op} cannot compare with today", "use equals, at_least or the like")
    elif isinstance(operand, Today) and shape.field and shape.field.kind != "date":
        here.error(f"{comparison.field} is not a date, so it cannot be compared with today")
    elif isinstance(operand, list) and any(isinstance(one, list | dict) or is_empty(one) for one in operand):
        here.error("the list takes constants that are not empty", "join several conditions with `any`")
    else:
        return True
    return False


def _same_on_create_and_change(comparison: Comparison, holds: Predicate) -> bool:
    if isinstance(comparison.value, Reference):
        return False
    return holds({"EventType": "Create"}) == holds({"EventType": "Change"})
