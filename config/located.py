"""Dicts and lists that remember where in their file each entry stands."""

from typing import Any, NamedTuple

Trail = tuple[str | int, ...]


class Position(NamedTuple):
    line: int
    column: int


class Origin(NamedTuple):
    """An entry's key or index as the file has it, even after its neighbours were cut out."""

    written: str | int
    position: Position


class Located:
    pruned = False


class LocatedDict(dict[str, Any], Located):
    def __init__(self) -> None:
        self.origins: dict[str, Origin] = {}


class LocatedList(list[Any], Located):
    def __init__(self) -> None:
        self.origins: list[Origin] = []


class Found(NamedTuple):
    value: Any
    position: Position
    written: Trail
    entries: list[tuple[Any, Any]]  # (container, key), from the top down


def walk(document: Any, trail: Trail) -> Found:
    """Follow a trail as far as the file has it. Parts that it lacks, such as union tags, are passed over."""
    value, position, entries = document, Position(1, 1), []
    written: list[str | int] = []
    for part in trail:
        in_dict = isinstance(value, LocatedDict) and part in value
        in_list = isinstance(value, LocatedList) and isinstance(part, int) and part < len(value)
        if in_dict or in_list:
            entries.append((value, part))
            written.append(value.origins[part].written)
            value, position = value[part], value.origins[part].position
    return Found(value, position, tuple(written), entries)
