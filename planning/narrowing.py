"""Walks conditions, and prepares those that a server may use to narrow its answer."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from waybill.config.conditions import AllOf, AnyOf, Comparison, Condition, Reference
from waybill.config.findings import Place
from waybill.config.structure import FieldInfo, RecordType
from waybill.mapping import Argument, MappingFailed, Scope, is_empty, typed_constant

EVERYTHING = AllOf.model_construct(all=[])


def comparison(field: str, op: str, value: Any = None) -> Comparison:
    return Comparison.model_construct(field=field, op=op, value=value)  # type: ignore[arg-type]


def changed(test: Comparison, **parts: Any) -> Comparison:
    """With its other options kept."""
    return test.model_copy(update=parts)


def both(*parts: Condition) -> AllOf:
    return AllOf.model_construct(all=list(parts))


def either(*parts: Condition) -> AnyOf:
    return AnyOf.model_construct(any=list(parts))


def argument(path: str, number: int) -> Argument:
    return Argument.model_validate({"from": path, "number": number})


def own_name(path: str) -> str:
    return path.removeprefix("OriginalPayload.").removeprefix("$.")


def searched_field(name: str, record_type: RecordType | None, scope: Scope) -> FieldInfo | None:
    own = record_type.fields.get(name) if record_type else None
    return own or (scope.structure.nested_field(record_type, name) if scope.structure else None)


def rewritten(
    conditions: Sequence[Condition], place: Place, rewrite: Callable[[Comparison, Place], Condition]
) -> list[Condition]:
    """The same tree with each comparison replaced, so that findings still point at the right line."""
    result: list[Condition] = []
    for index, condition in enumerate(conditions):
        if isinstance(condition, AllOf):
            result.append(both(*rewritten(condition.all, place.at(index, "all"), rewrite)))
        elif isinstance(condition, AnyOf):
            result.append(either(*rewritten(condition.any, place.at(index, "any"), rewrite)))
        else:
            result.append(rewrite(condition, place.at(index)))
    return result


def comparisons(conditions: Sequence[Condition]) -> Iterator[Comparison]:
    for condition in conditions:
        if isinstance(condition, Comparison):
            yield condition
        else:
            yield from comparisons(condition.all if isinstance(condition, AllOf) else condition.any)


def narrowing(
    conditions: Sequence[Condition],
    record_type: RecordType | None,
    scope: Scope,
    *,
    typed_by_value: bool = False,
) -> list[Condition]:
    """Comparisons of own fields with typed constants; any other lets everything through.

    Without a field structure nothing is typed, unless the values come from records and carry their own type.
    """

    def prepared(test: Comparison, _: Place) -> Condition:
        name = own_name(test.field)
        field = searched_field(name, record_type, scope)
        known = not field.is_list if field else typed_by_value and not record_type and name.isidentifier()
        if not known or isinstance(test.value, Reference):
            return EVERYTHING
        if test.op in ("is_empty", "is_not_empty"):
            return comparison(name, test.op)
        try:
            value = None if is_empty(test.value) else typed_constant(test.value, field, scope)
        except MappingFailed:
            return EVERYTHING
        return EVERYTHING if value is None else changed(test, field=name, value=value)

    return rewritten(conditions, Place(""), prepared)
