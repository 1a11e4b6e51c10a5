"""Lists: where their elements come from, and how the list mappings of one target are merged."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from waybill.config.findings import Place
from waybill.config.mappings import FixedRow, ListMapping, TextSource
from waybill.mapping.conditions import Predicate, compile_conditions
from waybill.mapping.operands import as_elements, compile_source
from waybill.mapping.path_syntax import Descendants, Segments
from waybill.mapping.paths import resolve
from waybill.mapping.scope import Scope
from waybill.mapping.selection import Selector, selector, shortcut_of
from waybill.mapping.shapes import UNKNOWN, ListShape, ValueShape
from waybill.mapping.slots import SKIPPED, Fill, Incomplete, Slot, missing_value, stand_in_for
from waybill.mapping.targets import ITSELF, Target, written_target
from waybill.mapping.values import MappingFailed, Message, RowError, to_text

Block = ListMapping | FixedRow  # its mappings build one element
CompileBlock = Callable[[Block, Scope, Place], Fill]
_Append = Callable[[Message, list[Any], list[RowError]], None]  # adds to the elements and the errors
# These take a copy of the message, which they change, and the source's elements.
_Keep = Callable[[Message, list[Any], list[RowError]], list[Any]]
_AppendEach = Callable[[Message, list[Any], list[Any], list[RowError]], None]


class Elements(NamedTuple):
    scope: Scope
    groups: Callable[[Message], list[tuple[Any, list[Any]]]]  # each parent row with its elements

    def messages(self, message: Message) -> list[Message]:
        """One message for each element, for whatever is compiled with `scope`."""
        groups = self.groups(message)
        return [
            {**message, "Parent": parent, "Element": one} for parent, elements in groups for one in elements
        ]


def compile_elements(text: str, scope: Scope, place: Place) -> Elements:
    """The elements that a path selects. The place is the path's own."""
    path = resolve(text, scope, place)
    if path is None:
        return Elements(
            replace(scope, element=UNKNOWN, parent=UNKNOWN, nearest_record="Element"), lambda _: []
        )
    shape, cut = path.shape, _parent_length(path.segments)
    if isinstance(path.segments[-1], str) and isinstance(shape, ListShape):
        shape = shape.elements
    parent = path.shapes[cut - 1] if cut else scope.element
    above = path.segments[:cut] or ["Element"]
    trails = {"Element": scope.trail(path.segments), "Parent": scope.trail(above)}
    inner = replace(scope, element=shape, parent=parent, nearest_record="Element", trails=trails)
    select = _spreading(path.segments[cut:])
    if not cut:
        return Elements(inner, lambda message: [(message.get("Element"), select(message, message))])
    parents = selector(path.segments[:cut])
    return Elements(inner, lambda message: [(row, select(row, message)) for row in parents(message, message)])


def _compile_parts(source: TextSource, scope: Scope, place: Place) -> Elements:
    """The parts of a text. A part has no fields, so bare names keep meaning the record around it."""
    read = compile_source(source.source, None, scope, place)

    def groups(message: Message) -> list[tuple[Any, list[Any]]]:
        value = read(message)
        parts = [] if value == [] else to_text(value).split(source.separator)
        return [(message.get("Element"), [part for part in map(str.strip, parts) if part])]

    nearest = "Parent" if scope.nearest_record == "Element" else "OriginalPayload"
    inner = replace(scope, element=ValueShape(None), parent=scope.element, nearest_record=nearest)
    return Elements(replace(inner, trails={"Parent": scope.trail(["Element"])}), groups)


def _parent_length(segments: Segments) -> int:
    """How many segments lead to the row that the list sits in; 0 if it sits in no other list."""
    last_name = max(index for index, segment in enumerate(segments) if isinstance(segment, str))
    before = [index for index in range(last_name) if not isinstance(segments[index], str | Descendants)]
    return before[-1] + 1 if before else 0


def _spreading(segments: Segments) -> Selector:
    """A path that ends in a list's name means its elements, as if [*] followed."""
    select = selector(segments)
    if not isinstance(segments[-1], str):
        return select
    return lambda node, root: [element for found in select(node, root) for element in as_elements(found)]


def compile_list(
    parts: Sequence[tuple[ListMapping, Place]], target: Target, scope: Scope, compile_block: CompileBlock
) -> Slot:
    label = parts[0][0].target
    plan = [
        (
            compile_conditions(mapping.when, scope, place.at("if")) if mapping.when else None,
            _ListCompiler(label, compile_block).appenders(mapping, scope, place),
            mapping.required,
        )
        for mapping, place in parts
    ]

    def compute(message: Message) -> Any:
        elements: list[Any] = []
        errors: list[RowError] = []
        required: Sequence[str] | None = None
        for holds, appenders, needs in plan:
            if holds is None or holds(message):
                required = [*required, *needs] if required else needs
                for append in appenders:
                    append(message, elements, errors)
        if required and not elements and not errors:
            errors.append(missing_value(label, required))
        if errors:
            raise Incomplete(elements, errors)
        return SKIPPED if required is None else elements

    return Slot(label, target, compute, stand_in_for(_empty_behaviour(parts)), is_list=True)


def _empty_behaviour(parts: Sequence[tuple[ListMapping, Place]]) -> str | None:
    chosen = [(mapping.empty, place) for mapping, place in parts if mapping.empty]
    for word, place in chosen:
        if word != chosen[0][0]:
            message = f"an earlier list with this target says {chosen[0][0]}"
            place.at("empty").error(message, "merged lists share one empty behaviour")
    return chosen[0][0] if chosen else None


class _ListCompiler:
    def __init__(self, label: str, compile_block: CompileBlock) -> None:
        self._label, self._compile_block = label, compile_block

    def appenders(self, mapping: ListMapping, scope: Scope, place: Place) -> list[_Append]:
        _check_fill_mode(mapping, place)
        appenders = []
        if mapping.source is not None:
            elements = compile_elements(mapping.source, scope, place.at("from"))
            appenders.append(self._from_elements(mapping, elements, place))
        elif mapping.text is not None:
            elements = _compile_parts(mapping.text, scope, place.at("text"))
            appenders.append(self._from_elements(mapping, elements, place))
        for index, row in enumerate(mapping.rows):
            here = place.at("rows", index)
            if row.id and row.id in [earlier.id for earlier in mapping.rows[:index]]:
                here.at("id").error(f'the list already has a row "{row.id}"', "rename one of them")
            holds = compile_conditions(row.when, scope, here.at("if"))
            appenders.append(self._guarded(holds, self._each(row, scope, here)))
        return appenders

    def _from_elements(self, mapping: ListMapping, source: Elements, place: Place) -> _Append:
        scope, groups, conditions = source.scope, source.groups, mapping.filter
        keep = self._filter(compile_conditions(conditions, scope, place.at("filter"))) if conditions else None
        append_each = self._each(mapping, scope, place) if mapping.mappings else _as_they_are

        def append(outer: Message, elements: list[Any], errors: list[RowError]) -> None:
            message = outer.copy()  # one for all elements: nothing keeps hold of it
            for message["Parent"], group in groups(outer):
                append_each(message, keep(message, group, errors) if keep else group, elements, errors)

        return append

    def _filter(self, holds: Predicate) -> _Keep:
        def keep(message: Message, group: list[Any], errors: list[RowError]) -> list[Any]:
            kept = []
            for message["Element"] in group:
                try:
                    if holds(message):
                        kept.append(message["Element"])
                except MappingFailed as failure:
                    errors.append(RowError(self._label, f"the filter fails: {failure}"))
            return kept

        record, field, _, test, *_ = shortcut_of(holds)
        if not (test and record == "Element"):
            return keep

        def keep_by_field(message: Message, group: list[Any], errors: list[RowError]) -> list[Any]:
            try:
                return [element for element in group if test(element.get(field))]
            except (AttributeError, MappingFailed):  # one is no record, or has to be named
                return keep(message, group, errors)

        return keep_by_field

    def _guarded(self, holds: Predicate, append_each: _AppendEach) -> _Append:
        def append(message: Message, elements: list[Any], errors: list[RowError]) -> None:
            try:
                if holds(message):
                    append_each(message.copy(), [message.get("Element")], elements, errors)
            except MappingFailed as failure:
                errors.append(RowError(self._label, f"a row's condition fails: {failure}"))

        return append

    def _each(self, block: Block, scope: Scope, place: Place) -> _AppendEach:
        fill, label = self._compile_block(block, scope, place), self._label
        is_value = any(written_target(mapping) == ITSELF for mapping in block.mappings)

        def append(message: Message, group: list[Any], elements: list[Any], errors: list[RowError]) -> None:
            found: list[RowError] = []
            for message["Element"] in group:
                element = fill(message, found, [])
                while found:
                    error = found.pop(0)
                    inner = error.target.removeprefix(ITSELF) if is_value else f".{error.target}"
                    errors.append(RowError(f"{label}[{len(elements)}]{inner}", error.message, error.category))
                if is_value:
                    elements += element.values()
                else:
                    elements.append(element)

        return append


def _as_they_are(_: Message, group: list[Any], elements: list[Any], errors: list[RowError]) -> None:
    elements += group


def _check_fill_mode(mapping: ListMapping, place: Place) -> None:
    if mapping.values and not mapping.mappings:
        place.at("values").error("only the list's `mappings` can read these values", "remove them")
    if mapping.source is not None and mapping.text is not None:
        place.at("text").error("the list has both `from` and `text`", "write two lists with the same target")
    elif mapping.source is None and mapping.text is None:
        if mapping.mappings or not mapping.rows:
            place.error(f'the list "{mapping.target}" has no source', "add `from` or `text`, or only `rows`")
        if mapping.filter:
            place.at("filter").error("fixed rows have no filter", "give each row an `if`")
