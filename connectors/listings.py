"""The boundary for a source whose list comes in parts of untyped text, as a folder's files do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from waybill.config.settings import Separators

# A connector may put these into a record.
ORIGIN = "#origin"  # where it stands, for people: its part's name, then ", " and a place without a comma
FLAW = "#flaw"  # why it cannot be trusted; it gets a case, whatever the filter says

# What a route does with a field. "." and "," are numbers whose decimal separator the route states.
Use = Literal["as_it_is", "text", "date", "number", ".", ","]


@dataclass(frozen=True)
class Listing:
    """The kind gives the first two, and planning adds what the route tells of the fields, by their names."""

    options: Any = None  # the source's, as the kind has read them
    archives: bool = False  # a part leaves the list once its records are sent or have a case
    uses: Mapping[str, Use] = field(default_factory=dict)
    lists: frozenset[str] = frozenset()
    separators: Separators | None = None  # the company's, if they are known


class Part(NamedTuple):
    """Comes with the last page of a part that was read whole."""

    name: str
    shows_end: bool  # a cut would have been noticed
    flawed: bool  # it may hold a record under a garbled key
    superseded: bool  # a part that came earlier in the scan has a newer version of one of its records
    receipt: Any = None  # for `archive`


def origin_of(record: Any) -> str:
    return str(record.get(ORIGIN, "")) if type(record) is dict else ""


def part_of(record: Any) -> str:
    """The name of the part that it stands in; empty if it has no origin."""
    return origin_of(record).rpartition(", ")[0]


def without_origin(record: Any) -> Any:
    return {name: record[name] for name in record if name != ORIGIN} if origin_of(record) else record


def is_flawed(record: Any) -> bool:
    return type(record) is dict and FLAW in record


class Archiving(Protocol):
    async def archive(self, listing: Listing, parts: Sequence[Part]) -> None:
        """Takes them out of the list, in this order. It leaves one that has changed since it was read."""
