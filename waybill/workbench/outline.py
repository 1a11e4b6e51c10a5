"""The fields of a document, as samples or a field structure show them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.mapping.shapes import is_annotation
from waybill.mapping.values import is_number

Kind = Literal["text", "number", "boolean", "unknown", "object", "list"]

_KINDS: dict[str, Kind] = {"integer": "number", "decimal": "number", "boolean": "boolean", "other": "unknown"}


@dataclass(frozen=True)
class Outline:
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
