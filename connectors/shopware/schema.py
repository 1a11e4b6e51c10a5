"""Reads the shop's entity schema, and turns it into a field structure."""

from typing import Any

import msgspec

from waybill.config.structure import FieldInfo, FieldKind, RecordType, Structure

_KINDS: dict[str, FieldKind] = {
    "uuid": "text",
    "string": "text",
    "text": "text",
    "password": "text",
    "int": "integer",
    "float": "decimal",
    "boolean": "boolean",
    "date": "date",
}
_UNDECLARED = dict.fromkeys(("translated", "extensions"), FieldInfo("other"))  # yet part of each record
_SUPPLIED_BY_THE_SHOP = ("primary_key", "inherited", "write_protected", "computed")


class Property(msgspec.Struct, frozen=True, rename="camel"):
    type: str
    flags: dict[str, Any] | list[Any] = []  # PHP writes an empty object as a list
    relation: str | None = None
    entity: str | None = None
    reference_field: str | None = None
    # Of a many-to-many association: the entity of its links, and their two fields.
    mapping: str | None = None
    local: str | None = None
    reference: str | None = None

    @property
    def is_column(self) -> bool:
        """Whether it is a single value in the entity's own table."""
        return self.type in _KINDS and not {"translatable", "runtime"} & set(self.flags)

    @property
    def to_many(self) -> bool:
        return self.relation in ("one_to_many", "many_to_many")


class Entity(msgspec.Struct, frozen=True):
    properties: dict[str, Property]


Schema = dict[str, Entity]  # by the name with underscores; empty where the shop gives none


def url_name(entity: str) -> str:
    return entity.replace("_", "-")


def entity_name(name: str) -> str:
    return name.strip("/").replace("-", "_")


def properties_of(schema: Schema, entity: str | None) -> dict[str, Property]:
    return schema[entity].properties if entity in schema else {}


def parse_schema(body: bytes) -> Schema:
    try:
        return msgspec.json.decode(body, type=Schema)
    except msgspec.DecodeError:
        return {}


def structure_of(schema: Schema) -> Structure:
    # A row that is written inside its parent gets the parent's id from the shop.
    parent_ids = {
        (one.entity, one.reference_field)
        for entity in schema.values()
        for one in entity.properties.values()
        if one.relation == "one_to_many" and "cascade_delete" in one.flags
    }
    types = {}
    for entity, declared in schema.items():
        fields = {
            name: _field(one, _must_be_mapped(name, one) and (entity, name) not in parent_ids)
            for name, one in declared.properties.items()
        }
        key = tuple(
            name
            for name, one in declared.properties.items()
            if "primary_key" in one.flags and not _is_version(name)
        )
        fetch_one = url_name(entity) + "/{{id}}"
        types[entity] = RecordType(_UNDECLARED | fields, key if key == ("id",) else (), fetch_one=fetch_one)
    sets = {spelling: entity for entity in schema for spelling in (url_name(entity), entity)}
    return Structure(sets, types, {}, searches_nested=True)


def _field(declared: Property, required: bool) -> FieldInfo:
    if declared.relation:
        return FieldInfo("object", declared.entity or "", declared.to_many)
    return FieldInfo(_KINDS.get(declared.type, "other"), required=required)


def _must_be_mapped(name: str, declared: Property) -> bool:
    """The schema also calls required what has a default, or what a variant takes from its parent."""
    supplied = any(flag in declared.flags for flag in _SUPPLIED_BY_THE_SHOP)
    has_default = declared.type == "boolean" or name == "createdAt" or _is_version(name)
    return "required" in declared.flags and not supplied and not has_default


def _is_version(name: str) -> bool:
    return name == "versionId" or name.endswith("VersionId")
