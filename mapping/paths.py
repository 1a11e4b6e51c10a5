"""Paths into the message: where they start, whether they can lead anywhere, and what they read."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NamedTuple

from waybill.config.findings import Mistake, Place
from waybill.config.structure import FieldInfo
from waybill.mapping import path_syntax as syntax
from waybill.mapping.path_syntax import Path, Segment, Segments, is_singular
from waybill.mapping.scope import VALUES, Reads, Scope, Trail
from waybill.mapping.selection import getter, reader, selector
from waybill.mapping.shapes import (
    UNKNOWN,
    DeclaredShapes,
    RecordShape,
    SampledRecord,
    Shape,
    ValueShape,
    sampled,
)
from waybill.mapping.values import Getter, MappingFailed, Message, is_annotation, nothing

EVENT_TYPE = FieldInfo("enum", "EventType")
ROOTS = ("OriginalPayload", "Enrichments", "SubObjects", "EventType", "Steps", "Element", "Parent")
_DOTTED_NAMES = re.compile(r"(\$\.)?([^\W\d]\w*(?:\.[^\W\d]\w*)*)")


class MessagePath(NamedTuple):
    text: str
    segments: Segments  # from the top of the message
    shapes: tuple[Shape, ...]  # of what each segment leads to

    @property
    def shape(self) -> Shape:
        return self.shapes[-1]

    @property
    def picks_one(self) -> bool:
        """Whether the path means one value: it is singular, or only filters make it plural."""
        return all(isinstance(segment, str | int | syntax.Filter) for segment in self.segments)


def compile_path(text: str, scope: Scope, place: Place) -> Getter:
    path = resolve(text, scope, place)
    return reader(path.segments) if path else nothing


def compile_plain_path(text: str, place: Place) -> Callable[[Any], Any]:
    path = parse_or_report(text, place)
    return reader(path.segments) if path else nothing


def value_reader(path: MessagePath) -> Getter:
    """Like `compile_path`, but a filter such as ItemPrices[?@.PriceList==1].Price gives its one match."""
    if is_singular(path.segments) or not path.picks_one:
        return reader(path.segments)
    select = selector(path.segments)

    def only_match(message: Message) -> Any:
        matches = select(message, message)
        if len(matches) > 1:
            raise MappingFailed(f"{path.text} matches {len(matches)} elements, where one value is needed")
        return matches[0] if matches else None

    return only_match


def element_reader(path: MessagePath) -> Callable[[Message], list[Any]]:
    """One value for each element of the path's last list, None where the element lacks the field."""
    cut = max(count for count in range(len(path.segments)) if not is_singular(path.segments[count:])) + 1
    if isinstance(path.segments[cut - 1], syntax.Descendants):
        return reader(path.segments)
    select, get = selector(path.segments[:cut]), getter(path.segments[cut:])
    return lambda message: [get(element) for element in select(message, message)]


def parse_path(text: str) -> Path:
    """Raises Mistake."""
    if dotted := _DOTTED_NAMES.fullmatch(text):
        return Path("$" if dotted[1] else "", tuple(dotted[2].split(".")))
    # Importing jsonpath-ng takes about 50 ms, which routes of plain names are spared.
    from waybill.mapping.path_parser import parse

    return parse(text)


def parse_or_report(text: str, place: Place) -> Path | None:
    try:
        return parse_path(text)
    except Mistake as problem:
        place.error(f'"{text}" cannot be used: {problem}', problem.fix)
        return None


def resolve(text: str, scope: Scope, place: Place) -> MessagePath | None:
    """Parse and check a path, and note what it reads. None after a finding about its syntax."""
    path = parse_or_report(text, place)
    return MessagePath(text, *_from_top(path, scope, place)) if path else None


def _from_top(path: Path, scope: Scope, place: Place) -> tuple[Segments, tuple[Shape, ...]]:
    segments = path.segments
    # Where no value is named, a record's own field may be called Values.
    if not segments or not (segments[0] in ROOTS or (scope.values and segments[0] == VALUES)):
        segments = ("OriginalPayload" if path.start == "$" else scope.nearest_record, *segments)
    root, rest = str(segments[0]), segments[1:]
    shape = _root_shape(root, scope, place)
    if segments is not path.segments and rest and _is_misspelt_root(rest, shape, place):
        shape = UNKNOWN
    _note_read(root, rest, scope.reads)
    rest, shapes = _follow(shape, rest, scope.trail([root]), scope, place)
    return (root, *rest), (shape, *shapes)


def _is_misspelt_root(segments: Segments, record: Shape, place: Place) -> bool:
    """Reports a bare name that looks like the start of a path and is no known field."""
    name = str(segments[0])
    if isinstance(record, RecordShape):
        meant = [] if name in record.names else get_close_matches(name, ROOTS, n=1, cutoff=0.85)
        for root in meant:
            place.unknown("field", name, [root])
    else:  # "parent" and "steps" are likely fields; only the long names are beyond doubt
        meant = get_close_matches(name, ROOTS[:3], n=1, cutoff=0.85) if len(segments) > 1 else []
        for root in meant:
            place.warn(f'"{name}" is read as a field of the record', f'did you mean "{root}"?')
    return bool(meant)


def _root_shape(root: str, scope: Scope, place: Place) -> Shape:
    declared = DeclaredShapes(scope.structure, scope.row_enrichments, typed=root == "OriginalPayload")
    match root:
        case "OriginalPayload":
            return declared.record(scope.record_type) if scope.record_type else scope.sample or UNKNOWN
        case "Enrichments":
            return declared.lists("additional data", scope.enrichments)
        case "SubObjects":
            return declared.lists("sub-object", scope.sub_objects)
        case "EventType":
            return ValueShape(EVENT_TYPE)
        case "Values":
            return RecordShape("value", scope.values, lambda name: scope.values[name].shape)
        case "Steps":
            return RecordShape(
                "earlier step", scope.steps, lambda step: sampled([scope.steps[step]], "response field")
            )
    shape = scope.element if root == "Element" else scope.parent
    if shape is None:
        where = "in a list" if root == "Element" else "in a list that sits in another list"
        place.error(f"{root} exists only {where}", "the main record is OriginalPayload")
    return shape or UNKNOWN


def _note_read(root: str, rest: Segments, reads: Reads) -> None:
    if root == "EventType":
        reads.event_type = True
        reads.create_or_change += 1
    elif root == "OriginalPayload":
        if not rest or not isinstance(rest[0], str):
            reads.whole_payload = True
        elif not is_annotation(rest[0]):
            reads.fields.add(rest[0])


def _follow(
    shape: Shape, segments: Segments, trail: Trail, scope: Scope, place: Place
) -> tuple[Segments, list[Shape]]:
    """The segments, with the paths in their filters resolved, and the shape after each."""
    resolved: list[Segment] = []
    shapes = []
    for segment in segments:
        if (
            segment == "Enrichments"
            and scope.row_enrichments
            and (shape is UNKNOWN or isinstance(shape, SampledRecord))
        ):
            shape = DeclaredShapes(scope.structure, scope.row_enrichments, typed=False).row_data()
        elif isinstance(segment, str):
            shape, trail = shape.member(segment, place), (*trail, segment)
        elif isinstance(segment, syntax.Descendants | syntax.Several):
            shape = UNKNOWN
        else:
            shape = shape.element(place, by_index=isinstance(segment, int | slice))
        shapes.append(shape)
        if isinstance(segment, syntax.Filter):
            segment = syntax.Filter(_resolve_test(segment.test, shape, trail, scope, place))
        resolved.append(segment)
    scope.reads.trails.update([trail, *scope.origins(trail)])
    return tuple(resolved), shapes


def _resolve_test(test: syntax.Test, element: Shape, trail: Trail, scope: Scope, place: Place) -> syntax.Test:
    def inner(path: Path) -> Path:
        if path.start == "@":
            return Path("@", _follow(element, path.segments, trail, scope, place)[0])
        return Path("$", _from_top(path, scope, place)[0])

    if isinstance(test, syntax.Junction):
        parts = tuple(_resolve_test(part, element, trail, scope, place) for part in test.tests)
        return syntax.Junction(test.needs_all, parts)
    if isinstance(test, syntax.Exists):
        return syntax.Exists(inner(test.path), test.negated)
    left, right = inner(test.left), inner(test.right) if isinstance(test.right, Path) else test.right
    return syntax.Compare(left, test.operator, right)
