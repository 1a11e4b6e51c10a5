"""Adds the rows that a step lacks for a target document, or a sample response, to its route file.

A row gets a source where the names leave no doubt. Validation reports any other until someone fills it in.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, Place, Trail, suggestion
from waybill.config.mappings import ListMapping, Mapping
from waybill.config.model import parse_model
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.config.yaml_file import MAX_DEPTH, parse_yaml
from waybill.engine.reports import JobReport
from waybill.mapping import Message
from waybill.mapping.paths import ROOTS, parse_or_report
from waybill.mapping.targets import ITSELF, Target, by_target, element_mappings
from waybill.mapping.values import is_annotation, is_number
from waybill.planning.samples import read_sample
from waybill.planning.structures import known_structure
from waybill.workbench.yaml_editing import YamlText

Kind = Literal["text", "number", "boolean", "unknown", "object", "list"]

_KINDS: dict[str, Kind] = {"integer": "number", "decimal": "number", "boolean": "boolean", "other": "unknown"}
_PLAIN_NAME = re.compile(r"[^\W\d][\w-]*")
_CONVERSIONS = {
    ("text", "boolean"): "to_boolean",
    ("number", "boolean"): "to_boolean",
    ("text", "number"): "to_decimal",
    ("number", "text"): "to_text",
}
_MAX_SAMPLE_DEPTH = MAX_DEPTH - 10  # the route file around it takes some levels too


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


def _no_rows() -> dict[str, int]:
    return dict.fromkeys(("fields", "lists", "list_fields"), 0)


class _Level(NamedTuple):
    """The step, or an element of one of its lists."""

    label: str  # "" for the step
    source: Outline  # the nearest record
    trail: Trail  # of the block whose `mappings` take new rows
    own: Sequence[Mapping] = ()  # those mappings
    beside: Sequence[Mapping] = ()  # and all others that write at this level

    def counts_as(self, outline: Outline) -> str:
        return "lists" if outline.kind == "list" else "list_fields" if self.label else "fields"


@dataclass
class Proposal:
    message: Outline  # what is known of the internal message
    additions: dict[Trail, list[dict[str, Any]]] = field(default_factory=dict)
    rows: list[dict[str, str | None]] = field(default_factory=list)  # each with its target and source
    new: dict[str, int] = field(default_factory=_no_rows)
    existing: dict[str, int] = field(default_factory=_no_rows)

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
            self.existing[level.counts_as(outline)] += 1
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
        self.new[level.counts_as(wanted)] += 1
        self.rows.append({"target": level.label + _written(target), "source": source})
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
            self.existing["list_fields"] += len(list(_leaves(wanted)))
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


class StepEditor:
    """Nothing reaches the file before `save`. The step's rows need not be complete."""

    def __init__(self, root: Path, route_id: str, step_id: str | None) -> None:
        self._project = Project.read(root)
        self._project.route(route_id, [])  # refuses an unknown id
        self.file, text = self._project.route_files[route_id]
        self._route = _parse_unfinished(self.file, text)
        index = _step_index(self._route, step_id)
        self.step, self._trail = self._route.steps[index], ("steps", index)
        self.is_last_step = index + 1 == len(self._route.steps)
        self._original = (self._project.folder / self.file).read_bytes()  # with its line ends as they are
        self._text = YamlText(self.file, self._original.decode())

    def add_rows(self, samples: Sequence[Any] | None, message: Message | None) -> Proposal:
        """From sample target documents, or without them from the target's field structure."""
        if self.step.mode != "write":
            raise ConfigError(f'the step "{self.step.id}" only reads, so it has no target document')
        _check_depth([samples, message])
        wanted = self._declared_target() if samples is None else outline_of_samples(samples)
        proposal = Proposal(self._known_message(message or {}))
        proposal.complete(self.step.mappings, self._trail, wanted)
        for trail, rows in proposal.additions.items():
            self._text.append(trail, "mappings", rows)
        return proposal

    def target_sample(self) -> list[Any]:
        if not (messages := read_sample(self._project, self.step.sample, Place(""))):
            raise ConfigError("the step has no sample that can be read; give one of --sample and --structure")
        return [message["OriginalPayload"] for message in messages]

    def set_response(self, response: Any) -> None:
        _check_depth(response)
        self._text.set(self._trail, "sample_response", response)

    def last_response(self, succeeded: Sequence[JobReport]) -> Any:
        """The step's newest JSON answer among these jobs, which come newest first."""
        for exchange in (exchange for job in succeeded for exchange in job.exchanges):
            if exchange.step == self.step.id and isinstance(exchange.response, dict | list):
                return exchange.response
        raise ConfigError(
            f'no recent successful job has a JSON response for the step "{self.step.id}"; '
            "paste one with --response FILE"
        )

    def save(self) -> bool:
        """Whether there was anything to change."""
        path, content = self._project.folder / self.file, str(self._text).encode()
        if content == self._original:
            return False
        try:
            if path.read_bytes() != self._original:
                raise ConfigError(f"{self.file} was edited meanwhile; run the command again")
            path.write_bytes(content)
        except OSError as error:
            raise ConfigError(f"{self.file} cannot be written: {error.strerror}") from None
        return True

    def _declared_target(self) -> Outline:
        target = self._route.target or ""
        if not (structure := known_structure(self._project, target)):
            raise ConfigError(
                f'no field structure of "{target}" is known; fetch it with `waybill fields`, '
                "or give a target document with --sample FILE"
            )
        entity_set = _entity_set(self.step.path)
        if not (record_type := structure.record_type(entity_set)):
            raise ConfigError(f'"{target}" has no "{entity_set}"; {suggestion(entity_set, structure.sets)}')
        return outline_of_type(record_type, structure)

    def _known_message(self, pasted: Message) -> Outline:
        messages = [pasted] if pasted else read_sample(self._project, self._route.source.sample, Place(""))
        parts, source = dict(outline_of_samples(messages).fields), self._route.source
        structure = known_structure(self._project, source.connection)
        if structure and (record_type := structure.record_type(_entity_set(source.endpoint or ""))):
            parts["OriginalPayload"] = outline_of_type(record_type, structure)
        return Outline("object", parts)


def _entity_set(path: str) -> str:
    return re.split(r"[(/?]", path.lstrip("/"))[0]


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > _MAX_SAMPLE_DEPTH:
        raise ConfigError(f"the sample is nested deeper than {_MAX_SAMPLE_DEPTH} levels")
    for member in _members(value):
        _check_depth(member, depth + 1)


def _members(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _parse_unfinished(file: str, text: str) -> Route:
    findings: list[Finding] = []
    route = None
    if place := parse_yaml(text, Place(file, findings)):
        _fill_bare_mappings(place.document)
        route = parse_model(Route, place.document, place)
    if route is None or findings:
        raise ConfigError(f"{file} is not changed until that is corrected", sorted(findings))
    return route


def _fill_bare_mappings(value: Any) -> None:
    """A line that says only `mappings:` is where someone wants the rows."""
    if isinstance(value, dict) and value.get("mappings", []) is None:
        value["mappings"] = []
    for member in _members(value):
        _fill_bare_mappings(member)


def _step_index(route: Route, step_id: str | None) -> int:
    ids = [step.id for step in route.steps]
    if step_id is None and len(ids) > 1:
        raise ConfigError(f"the route has several steps; name one with --step: {', '.join(ids)}")
    if step_id is not None and step_id not in ids:
        raise ConfigError(f'no step "{step_id}"; {suggestion(step_id, ids)}')
    return ids.index(step_id) if step_id else 0
