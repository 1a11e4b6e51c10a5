"""A system's field structure: which records it has, their keys, and the type of each field."""

from typing import Literal

from msgspec import Struct

FieldKind = Literal["text", "integer", "decimal", "boolean", "date", "time", "enum", "object", "other"]


class FieldInfo(Struct, frozen=True, array_like=True):
    kind: FieldKind
    type_name: str = ""  # for an enum or an object: its entry in the structure
    is_list: bool = False
    required: bool = False


class Link(Struct, frozen=True, array_like=True):
    """`field` of this record holds `target_field` of a record in `target_set`."""

    field: str
    target_set: str
    target_field: str


class RecordType(Struct, frozen=True, array_like=True):
    fields: dict[str, FieldInfo]
    key: tuple[str, ...] = ()
    links: dict[str, Link] = {}
    fetch_one: str = ""  # a record's path, where its kind cannot derive it


class Structure(Struct, frozen=True):
    sets: dict[str, str]  # endpoint -> name of its record type
    types: dict[str, RecordType]
    enums: dict[str, tuple[str, ...]]
    separators: tuple[str, str] | None = None  # the company's: decimal, thousands
    searches_nested: bool = False  # a query can compare the fields of nested records too

    def record_type(self, endpoint: str) -> RecordType | None:
        return self.types.get(self.sets.get(endpoint, ""))

    def nested_field(self, record_type: RecordType | None, path: str) -> FieldInfo | None:
        """The field at a path such as transactions[*].updatedAt, if a query can compare it."""
        field = None
        for name in path.replace("[*]", "").split(".") if self.searches_nested else ():
            field = record_type.fields.get(name) if record_type else None
            record_type = self.types.get(field.type_name) if field else None
        return field
