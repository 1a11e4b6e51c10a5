"""`values`: rows that are worked out first, so that other rows can read them as Values.NAME."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from waybill.config.conditions import Reference
from waybill.config.findings import Place
from waybill.config.mappings import Fallback, ListMapping, Mapping, Row
from waybill.mapping.paths import resolve
from waybill.mapping.scope import VALUES, NamedValue, Scope, WorkOut
from waybill.mapping.shapes import UNKNOWN, ListShape, RecordShape, Shape
from waybill.mapping.slots import Clearable, Fill
from waybill.mapping.targets import ITSELF, Placed, by_target, element_mappings, written_target
from waybill.mapping.transformations.catalogue import differs_every_time
from waybill.mapping.values import Message, RowError

CompileRow = Callable[[Placed, Scope], Fill]


def compile_named_values(
    mappings: Sequence[Mapping], scope: Scope, place: Place, compile_row: CompileRow
) -> tuple[Scope, WorkOut]:
    """The scope that knows them, and what puts them into a message beside those of the outer scope.

    Each may read the earlier ones. A later row replaces the value of its name, and a later list adds to it.
    """
    outer, fills = list(scope.values), []
    for index, mapping in enumerate(mappings):
        row = Placed(mapping, (name := written_target(mapping),), place.at(index))
        namesakes = [one for one in mappings[: index + 1] if written_target(one) == name]
        if not name.isidentifier():
            row.target_place.error(f'"{name}" cannot name a value', "use letters, digits and underscores")
        elif name in outer or len(set(map(type, namesakes))) > 1:
            row.target_place.error(f'another value is called "{name}"', "rename one of them")
        reads_before = scope.reads.create_or_change
        fills.append((name, isinstance(mapping, ListMapping), compile_row(row, scope)))
        if scope.reads.create_or_change > reads_before or not _is_steady(mapping):
            row.place.error(
                "a value depends on the record alone, and is neither a key nor left out of change detection",
                "put this row among the mappings",
            )
        scope = replace(scope, values={**scope.values, name: _described(namesakes, scope)})

    def work_out(message: Message) -> list[RowError]:
        values = {name: message[VALUES].get(name) for name in outer}
        own, errors = {**message, VALUES: values}, list[RowError]()
        for name, is_list, fill in fills:
            emptied: list[Clearable] = []
            result = fill(own, errors, emptied)
            if errors:  # what follows would only fail for lack of it
                return [RowError(f"{VALUES}.{one.target}", one.message, one.category) for one in errors]
            if is_list:
                values[name] = [*values.get(name, ()), *(result.get(name) or ())]
            elif result or emptied:
                values[name] = result.get(name)
        message[VALUES] = values
        return errors

    return scope, work_out


def _is_steady(mapping: Mapping) -> bool:
    if isinstance(mapping, Row) and (mapping.key or differs_every_time(mapping.transform)):
        return False
    inner = element_mappings([mapping])
    return mapping.detect_changes and not mapping.create_only and all(map(_is_steady, inner))


def _described(mappings: Sequence[Mapping], scope: Scope) -> NamedValue:
    """So that a misspelt field is a finding, and a source is asked for what is read through a copy."""
    texts = [text for mapping in mappings for text in _copied_paths(mapping)]
    paths = [path for text in texts if (path := resolve(text, scope, Place("")))]
    origins = tuple(trail for path in paths for trail in scope.origins(scope.trail(path.segments)))
    shape: Shape = UNKNOWN
    if isinstance(mappings[0], ListMapping):
        names = {target[0] for target in by_target(element_mappings(mappings))}
        if not (origins or ITSELF in names or any(getattr(one, "text", None) for one in mappings)):
            shape = RecordShape("field", names, lambda _: UNKNOWN)
        shape = ListShape(shape)
    elif len(mappings) == 1 and paths and paths[0].picks_one:
        shape = paths[0].shape
    return NamedValue(shape, origins)


def _copied_paths(mapping: Mapping) -> list[str]:
    """Those whose values it holds as they are."""
    if isinstance(mapping, ListMapping):
        return [mapping.source] if mapping.source and not mapping.mappings else []
    paths = [mapping.source] if mapping.source and not (mapping.transform or mapping.aggregate) else []
    fallback = mapping.empty.fallback if isinstance(mapping.empty, Fallback) else None
    if isinstance(fallback, Reference) and not (fallback.table or fallback.aggregate):
        paths.append(fallback.path)
    return paths
