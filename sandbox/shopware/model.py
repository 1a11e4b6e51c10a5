"""The building blocks of entity definitions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from waybill.sandbox.shopware.ids import LIVE_VERSION
from waybill.sandbox.wire import Record

Kind = Literal[
    "uuid", "string", "text", "password", "int", "float", "boolean", "date", "list", "object", "price"
]
Relation = Literal["many_to_one", "one_to_one", "one_to_many", "many_to_many"]
OnDelete = Literal["cascade", "restrict", "set_null"]


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    kind: Kind
    required: bool = False
    protected: bool = False
    translated: bool = False
    inherited: bool = False  # a variant without a value shows its parent's
    html: bool = False
    max_length: int = 255  # of the kind "string" only
    column_length: int | None = None  # a lower limit, which only the database knows
    places: int | None = None  # to which the database rounds
    default: Any = None
    references: str | None = None  # the entity that a foreign key constraint points to
    on_delete: OnDelete = "restrict"
    keys: tuple["Field", ...] = ()  # what the schema says is inside an object


@dataclass(frozen=True, slots=True)
class Association:
    name: str
    relation: Relation
    entity: str
    local_field: str
    reference_field: str
    mapping: "Entity | None" = None  # of many_to_many: the entity that holds the links

    @property
    def to_many(self) -> bool:
        return self.relation in ("one_to_many", "many_to_many")


Part = Field | Association


class Entity:
    def __init__(
        self,
        name: str,
        *groups: Iterable[Part],
        versioned: bool = False,
        unique: tuple[str, ...] = (),
        derive: Callable[[Record], Record] | None = None,
        pair: tuple[str, ...] = (),
    ) -> None:
        self.pair = pair  # the two foreign keys of a link, which stand in for its id
        self.name = name
        self.unique = unique
        self.derive = derive  # the fields that the shop computes from the others
        parts = [
            Field("id", "uuid", required=True),
            *([Field("versionId", "uuid", required=True, default=LIVE_VERSION)] if versioned else []),
            *(part for group in groups for part in group),
            Field("createdAt", "date", required=True),
            Field("updatedAt", "date"),
        ]
        self.fields = {part.name: part for part in parts if isinstance(part, Field)}
        self.associations = {part.name: part for part in parts if isinstance(part, Association)}
        self.foreign_keys = {
            name: field.references for name, field in self.fields.items() if field.references
        }
        self.translated = [name for name, field in self.fields.items() if field.translated]

    @property
    def path(self) -> str:
        return self.name.replace("_", "-")


def fields(kind: Kind, names: str, **traits: Any) -> list[Field]:
    """Fields of one kind, from names separated by spaces."""
    return [Field(name, kind, **traits) for name in names.split()]


def link(name: str, entity: str, key: str | None = None, **traits: Any) -> list[Part]:
    """A foreign key, by default `<name>Id`, and the association that follows it."""
    key = key or f"{name}Id"
    association = Association(name, "many_to_one", entity, key, "id")
    return [Field(key, "uuid", references=entity, **traits), association]


def owner(name: str) -> list[Part]:
    """The link to the record that a row belongs to and is deleted with."""
    return link(name, name, required=True, on_delete="cascade")


def pick(name: str, entity: str, required: bool = False) -> list[Part]:
    """The link to one of a record's own rows. It closes a circle, so no constraint checks it."""
    key = f"{name}Id"
    return [Field(key, "uuid", required=required), Association(name, "many_to_one", entity, key, "id")]


def rows(name: str, entity: str, key: str) -> list[Part]:
    return [Association(name, "one_to_many", entity, "id", key)]


def links(owner_name: str, other: str, entity: str) -> Entity:
    """The entity that joins two others, many to many."""
    sides = owner(owner_name), link(other, entity, required=True, on_delete="cascade")
    return Entity(f"{owner_name}_{other}", *sides, pair=(f"{owner_name}Id", f"{other}Id"))


def linked(name: str, mapping: Entity) -> list[Part]:
    return [Association(name, "many_to_many", mapping.foreign_keys[mapping.pair[1]], "id", "id", mapping)]
