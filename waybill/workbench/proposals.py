"""The rows that a step lacks for a target document, each with a source where the names leave no doubt.

Any other row has no source, which validation reports until someone fills it in.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from waybill.config.findings import Place, Trail
from waybill.config.mappings import ListMapping, Mapping
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.mapping.paths import ROOTS, parse_or_report
from waybill.mapping.shapes import is_annotation
from waybill.mapping.targets import ITSELF, Target, by_target, element_mappings
from waybill.mapping.values import is_number

Kind = Literal["text", "number", "boolean", "unknown", "object", "list"]

_KINDS: dict[str, Kind] = {"integer": "number", "decimal": "number", "boolean": "boolean", "other": "unknown"}
_PLAIN_NAME = re.compile(r"[^\W\d][\w-]*")
_CONVERSIONS = {
    ("text", "boolean"): "to_boolean",
    ("number", "boolean"): "to_boolean",
    ("text", "number"): "to_decimal",
    ("number", "text"): "to_text",
}


@dataclass(frozen=True)
class Outline:
    """The fields of a document, as samples or a field structure show them."""

    kind: Kind = "unknown"
    fields: "dict[str, Outline]" = field(default_factory=dict)  # of an object, or of a list's elements


def outline_of_samples(samples: Sequence[Any]) -> Outline:
    """Whatever one of the samples has."""
    if lists := [sample for sample in samples if isinstance(sample, list)]:
        return Outline("list", outline_of_samples([element for one in lists for element in one]).fields)
    objects = [sample for sample in samples if isinstance(sample, dict)]
    names = dict.fromkeys(name for one in objects for name in one if name.strip() and not is_annotation(name))
    if names:
        fields = {name: outline_of_samples([one.get(name) for one in objects]) for name in names}
        return Outline("object", fields)
    kinds = {_kind(sample) for sample in samples if sample is not None}
    return Outline(kinds.pop() if len(kinds) == 1 else "unknown")


def outline_of_type(record_type: RecordType, structure: Structure, within: tuple[str, ...] = ()) -> Outline:
    fields = {name: _declared(info, structure, within) for name, info in record_type.fields.items()}
    return Outline("object", fields)


def _kind(value: Any) -> Kind:
    if isinstance(value, bool):
        return "boolean"
    return "number" if is_number(value) else "text" if isinstance(value, str) else "unknown"


def _declared(info: FieldInfo, structure: Structure, within: tuple[str, ...]) -> Outline:
    if info.kind != "object":
        outline = Outline(_KINDS.get(info.kind, "text"))
    elif info.type_name in structure.types and info.type_name not in within:  # a type may hold itself
        outline = outline_of_type(structure.types[info.type_name], structure, (*within, info.type_name))
    else:
        outline = Outline()
    return Outline("list", outline.fields) if info.is_list else outline


@dataclass
class Counts:
    fields: int = 0
    lists: int = 0
    list_fields: int = 0

    @property
    def total(self) -> int:
        return self.fields + self.lists + self.list_fields

    def count(self, outline: Outline, *, in_list: bool) -> None:
        if outline.kind == "list":
            self.lists += 1
        elif in_list:
            self.list_fields += 1
        else:
            self.fields += 1


class NewRow(NamedTuple):
    target: str
    source: str | None


class _Level(NamedTuple):
    """The step, or an element of one of its lists."""

    label: str  # "" for the step
    source: Outline  # the nearest record
    trail: Trail  # of the block whose `mappings` take new rows
    own: Sequence[Mapping] = ()  # those mappings
    beside: Sequence[Mapping] = ()  # and all others that write at this level


@dataclass
class Proposal:
    message: Outline  # what is known of the internal message
    additions: dict[Trail, list[dict[str, Any]]] = field(default_factory=dict)
    rows: list[NewRow] = field(default_factory=list)
    new: Counts = field(default_factory=Counts)
    existing: Counts = field(default_factory=Counts)

    def complete(self, mappings: Sequence[Mapping], trail: Trail, wanted: Outline) -> None:
        payload = self.message.fields.get("OriginalPayload", Outline())
        self._complete(_Level("", payload, trail, mappings, mappings), wanted)

    def _complete(self, level: _Level, wanted: Outline) -> None:
        if rows := self._missing_rows(level, wanted):
            self.additions[level.trail] = rows

    def _missing_rows(self, level: _Level, wanted: Outline) -> list[dict[str, Any]]:
        mapped, rows, envelope = by_target(level.beside), [], _envelope_depth(wanted, level)
        sources = _by_plain_name(level.source)
        for target, outline in _leaves(wanted):
            if not any(_overlap(target, other) for other in mapped):
                matches = sources.get(_plain(target)) or sources.get(_plain(target[envelope:]), [])
                rows.append(self._new_row(level, target, outline, matches))
                continue
            self.existing.count(outline, in_list=bool(level.label))
            if outline.kind == "list":
                self._complete_list(level, target, outline, mapped.get(target, []))
        return rows

    def _new_row(
        self, level: _Level, target: Target, wanted: Outline, matches: list[tuple[Target, Outline]]
    ) -> dict[str, Any]:
        is_list = wanted.kind == "list"
        fitting = [match for match in matches if _fits(match[1], wanted)]
        path, found = fitting[0] if len(fitting) == 1 else ((), Outline())
        if path and path[0] in ROOTS:
            path = ("Element" if level.label else "OriginalPayload", *path)
        source = _written(path) + "[*]" * is_list if path else None
        self.new.count(wanted, in_list=bool(level.label))
        self.rows.append(NewRow(level.label + _written(target), source))
        conversion = _CONVERSIONS.get((found.kind, wanted.kind))
        inner = _Level(f"{level.label}{_written(target)}[].", found, ())
        row = {
            "list" if is_list else "to": _written(target),
            "from": source,
            "transform": [conversion] if conversion else None,
            "mappings": self._missing_rows(inner, wanted) if is_list else None,
        }
        return {option: value for option, value in row.items() if value}

    def _complete_list(self, level: _Level, target: Target, wanted: Outline, group: list[Mapping]) -> None:
        """New fields go to the first of the merged lists that has a source, or else to a fixed row."""
        own = [
            (index, mapping)
            for index, mapping in enumerate(level.own)
            if isinstance(mapping, ListMapping) and target in by_target([mapping])
        ]
        if not own:  # a plain row writes the list as a whole, or it stands in another of the merged lists
            self.existing.list_fields += len(list(_leaves(wanted)))
            return
        index, mapping = min(own, key=lambda entry: not (entry[1].source or entry[1].text))
        trail, rows = (*level.trail, "mappings", index), mapping.mappings
        if mapping.rows and not (mapping.source or mapping.text):
            trail, rows = (*trail, "rows", 0), mapping.rows[0].mappings
        source = self._elements(mapping.source, level) if mapping.source else Outline()
        label = f"{level.label}{_written(target)}[]."
        self._complete(_Level(label, source, trail, rows, element_mappings(group)), wanted)

    def _elements(self, text: str, level: _Level) -> Outline:
        if not (path := parse_or_report(text, Place(""))):
            return Outline()
        names = [segment for segment in path.segments if isinstance(segment, str)]
        if path.start == "$" and names[:1] != ["OriginalPayload"]:
            names.insert(0, "OriginalPayload")
        roots = {**self.message.fields, "Element": level.source}
        outline = Outline("object", roots) if names and names[0] in ROOTS else level.source
        for name in names:
            outline = outline.fields.get(name, Outline())
        return outline


def _leaves(outline: Outline) -> Iterator[tuple[Target, Outline]]:
    """The single values and lists, through nested objects."""
    for name, member in outline.fields.items():
        if member.kind == "object":
            yield from (((name, *inner), leaf) for inner, leaf in _leaves(member))
        else:
            yield (name,), member


def _envelope_depth(outline: Outline, level: _Level) -> int:
    """How many objects, such as `data`, merely wrap the whole document. Their names tell nothing."""
    members = list(outline.fields.values())
    is_envelope = not level.label and len(members) == 1 and members[0].kind == "object"
    return 1 + _envelope_depth(members[0], level) if is_envelope else 0


def _plain(path: Target) -> str:
    """The same for item_code, itemCode and item.code."""
    return re.sub(r"[\W_]", "", "".join(path)).casefold()


def _by_plain_name(source: Outline) -> dict[str, list[tuple[Target, Outline]]]:
    found: dict[str, list[tuple[Target, Outline]]] = {}
    for path, outline in _leaves(source):
        found.setdefault(_plain(path), []).append((path, outline))
    return found


def _fits(source: Outline, wanted: Outline) -> bool:
    kinds = (source.kind, wanted.kind)
    if "list" in kinds:  # records copied into a list of plain values would be wrong
        return source.kind == wanted.kind and bool(wanted.fields or not source.fields)
    return source.kind == wanted.kind or "unknown" in kinds or kinds in _CONVERSIONS


def _overlap(target: Target, other: Target) -> bool:
    return other == (ITSELF,) or target[: len(other)] == other[: len(target)]


def _written(path: Target) -> str:
    parts = [
        f".{name}" if _PLAIN_NAME.fullmatch(name) else f"[{json.dumps(name, ensure_ascii=False)}]"
        for name in path
    ]
    return "".join(parts).removeprefix(".")
