"""What a path consists of, once it is parsed."""

from typing import Any, Literal

from msgspec import Struct


class Wildcard(Struct, frozen=True):
    pass


class Descendants(Struct, frozen=True):
    """The `..` before another segment: a value and everything inside it."""


class Several(Struct, frozen=True):
    keys: tuple[str | int, ...]


class Filter(Struct, frozen=True):
    test: "Test"


Segment = str | int | slice | Wildcard | Descendants | Several | Filter
Segments = tuple[Segment, ...]


class Path(Struct, frozen=True):
    start: Literal["$", "@", ""]
    segments: Segments


class Exists(Struct, frozen=True):
    path: Path
    negated: bool


class Compare(Struct, frozen=True):
    left: Path
    operator: str
    right: Any  # a Path or a literal


class Junction(Struct, frozen=True):
    needs_all: bool
    tests: "tuple[Test, ...]"


Test = Exists | Compare | Junction


def is_singular(segments: Segments) -> bool:
    return all(isinstance(segment, str | int) for segment in segments)
