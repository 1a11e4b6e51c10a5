"""Checks a step's rows against the target's field structure. A shop drops an unknown field without a word."""

from collections.abc import Sequence
from typing import TypeVar

from waybill.config.findings import Place
from waybill.config.mappings import FixedRow, ListMapping, Mapping
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.mapping import parse_target

Block = TypeVar("Block", FixedRow, ListMapping)


def checked_against_target(
    mappings: Sequence[Mapping], record_type: RecordType | None, structure: Structure | None, place: Place
) -> list[Mapping]:
    """The rows, with `required: technical` added where the target says so."""
    if not (record_type and structure):
        return list(mappings)
    return [_checked(row, record_type, structure, place.at(index)) for index, row in enumerate(mappings)]


def _checked(row: Mapping, record_type: RecordType, structure: Structure, place: Place) -> Mapping:
    is_list = isinstance(row, ListMapping)
    text, at = (row.target, place.at("list")) if isinstance(row, ListMapping) else (row.to, place.at("to"))
    field = _field(parse_target(text, Place("")) or (), record_type, structure, at)
    if field is None:
        return row
    if is_list and not field.is_list and field.kind != "other":
        at.error(f'"{text}" is not a list in the target', "map it with `to`")
    if field.required and "technical" not in row.required:
        row = row.model_copy(update={"required": [*row.required, "technical"]})
    if not isinstance(row, ListMapping):
        return row
    inner = structure.types.get(field.type_name)

    def with_checked(block: Block, here: Place) -> Block:
        mappings = checked_against_target(block.mappings, inner, structure, here.at("mappings"))
        return block.model_copy(update={"mappings": mappings})

    rows = [with_checked(fixed, place.at("rows", index)) for index, fixed in enumerate(row.rows)]
    return with_checked(row, place).model_copy(update={"rows": rows})


def _field(
    names: Sequence[str], record_type: RecordType, structure: Structure, place: Place
) -> FieldInfo | None:
    """None where nothing is known about it."""
    if not names or names[0] == "$":
        return None
    field = record_type.fields.get(names[0])
    if field is None:
        place.unknown("target field", names[0], record_type.fields)
    elif len(names) > 1:
        inner = structure.types.get(field.type_name) if field.kind == "object" else None
        return _field(names[1:], inner, structure, place) if inner else None
    return field
