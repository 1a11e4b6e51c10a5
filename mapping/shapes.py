"""What is known about a value before there is a record: from a field structure or from a sample."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from waybill.config.findings import Place, suggestion
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.mapping.values import is_annotation


class Shape:
    """A value that nothing is known about. The subclasses report a path that cannot lead anywhere."""

    field: FieldInfo | None = None

    def member(self, name: str, place: Place) -> "Shape":
        return UNKNOWN

    def element(self, place: Place, *, by_index: bool = False) -> "Shape":
        return UNKNOWN


UNKNOWN = Shape()


class ValueShape(Shape):
    def __init__(self, field: FieldInfo | None) -> None:
        self.field = field

    def member(self, name: str, place: Place) -> Shape:
        place.error(f'no field "{name}": what stands before it is a single value', "shorten the path")
        return UNKNOWN

    def element(self, place: Place, *, by_index: bool = False) -> Shape:
        place.error("this is a single value, not a list", "remove the square brackets")
        return UNKNOWN


class ListShape(Shape):
    def __init__(self, elements: Shape) -> None:
        self.elements = elements

    def member(self, name: str, place: Place) -> Shape:
        place.error(f'"{name}" is asked of a list', f"write [0].{name} for one element or [*].{name} for all")
        return UNKNOWN

    def element(self, place: Place, *, by_index: bool = False) -> Shape:
        return self.elements


class RecordShape(Shape):
    def __init__(self, noun: str, names: Collection[str], shape_of: Callable[[str], Shape]) -> None:
        self.noun, self.names, self.shape_of = noun, names, shape_of

    def member(self, name: str, place: Place) -> Shape:
        if name in self.names:
            return self.shape_of(name)
        if not is_annotation(name):
            place.unknown(self.noun, name, self.names)
        return UNKNOWN

    def element(self, place: Place, *, by_index: bool = False) -> Shape:
        if by_index:
            place.error("this is one record, not a list", "remove the square brackets")
        return UNKNOWN


class DeclaredShapes:
    """Shapes from a field structure. Without `typed`, names are checked but every operator is open."""

    def __init__(
        self, structure: Structure | None, row_data: Mapping[str, RecordType | None], typed: bool
    ) -> None:
        self._structure, self._row_data, self._typed = structure, row_data, typed

    def record(self, record_type: RecordType | None, *, is_row: bool = False) -> Shape:
        if record_type is None:
            return UNKNOWN
        fields = record_type.fields
        names = [*fields, "Enrichments"] if is_row else fields
        return RecordShape(
            "field", names, lambda name: self._field(fields[name]) if name in fields else self.row_data()
        )

    def lists(self, noun: str, record_types: Mapping[str, RecordType | None]) -> Shape:
        return RecordShape(
            noun, record_types, lambda name: ListShape(self.record(record_types[name], is_row=True))
        )

    def row_data(self) -> Shape:
        untyped = DeclaredShapes(self._structure, self._row_data, typed=False)
        return RecordShape(
            "row-level additional data", self._row_data, lambda name: untyped.record(self._row_data[name])
        )

    def _field(self, field: FieldInfo) -> Shape:
        if field.kind == "object":
            record_type = self._structure.types.get(field.type_name) if self._structure else None
            shape = self.record(record_type, is_row=field.is_list)
        else:
            shape = UNKNOWN if field.kind == "other" else ValueShape(field if self._typed else None)
        return ListShape(shape) if field.is_list else shape


class SampledRecord(RecordShape):
    """A sample may lack a field that other records have, so a finding says where to add it."""

    def __init__(self, samples: list[dict[str, Any]], noun: str, file: str | None) -> None:
        names = {name for sample in samples for name in sample}
        super().__init__(noun, names, lambda name: sampled([one.get(name) for one in samples], noun, file))
        self._file = file

    def member(self, name: str, place: Place) -> Shape:
        if name in self.names or is_annotation(name) or not self._file:
            return super().member(name, place)
        fix = f"{suggestion(name, self.names)} (if only some records have it, add it to {self._file})"
        place.error(f'no {self.noun} "{name}" in the sample', fix)
        return UNKNOWN


def sampled(samples: list[Any], noun: str, file: str | None = None) -> Shape:
    """The shape that sample values share. What they leave empty is unknown, and false may stand for empty."""
    filled = [one for one in samples if one is not None and one is not False and one not in ({}, "")]
    if not filled:
        return UNKNOWN
    if all(isinstance(sample, dict) for sample in filled):
        return SampledRecord(filled, noun, file)
    if all(isinstance(sample, list) for sample in filled):
        return ListShape(sampled([element for sample in filled for element in sample], noun, file))
    return UNKNOWN if any(isinstance(sample, list | dict) for sample in filled) else ValueShape(None)
