"""The kinds of things a schema is made of."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

Key = tuple[Any, ...]


class Scalar(Enum):
    TEXT = "text"
    INTEGER = "whole number"
    AMOUNT = "number"
    DATE = "date"  # stored as YYYY-MM-DD
    TIME = "time"  # stored as HH:MM:SS


@dataclass(frozen=True, eq=False)
class Enumeration:
    name: str
    letters: dict[str, str]  # member name to what the database stores


@dataclass(frozen=True, eq=False)
class Structure:
    """An entity type, or, as the type of a property, a complex type."""

    name: str
    properties: "dict[str, Scalar | Enumeration | Structure]"
    key: tuple[str, ...] = ()  # of a complex type: what identifies a member in a PATCH
    defaults: dict[str, Any] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)  # of text columns; $metadata does not tell them
    single: bool = False  # of a complex type: the property holds one object, not a collection


Kind = Scalar | Enumeration | Structure


@dataclass(frozen=True)
class ForeignKey:
    source: str  # entity set
    property: str
    target: str  # entity set
    name: str  # of the navigation property; the way back is named after the source set


@dataclass(frozen=True)
class Navigation:
    target: str
    own_property: str
    target_property: str
    many: bool
    foreign_key: ForeignKey
