"""Where the elements of a list come from, and the scope in which each is mapped."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from waybill.config.findings import Place
from waybill.config.mappings import TextSource
from waybill.mapping.operands import as_elements, compile_source
from waybill.mapping.path_syntax import Descendants, Segments
from waybill.mapping.paths import resolve
from waybill.mapping.scope import Scope
from waybill.mapping.selection import selector
from waybill.mapping.shapes import UNKNOWN, ListShape, ValueShape
from waybill.mapping.values import Message, to_text
from waybill.mapping.walking import Selector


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
    trails = {
        "Element": scope.trail(path.segments),
        "Parent": scope.trail(path.segments[:cut] or ["Element"]),
    }
    inner, select = (
        replace(scope, element=shape, parent=parent, nearest_record="Element", trails=trails),
        _spreading(path.segments[cut:]),
    )
    if not cut:
        return Elements(inner, lambda message: [(message.get("Element"), select(message, message))])
    parents = selector(path.segments[:cut])
    return Elements(inner, lambda message: [(row, select(row, message)) for row in parents(message, message)])


def compile_parts(source: TextSource, scope: Scope, place: Place) -> Elements:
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
