"""What compilation may know, and what it reports back about the fields that are read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from waybill.config.settings import Settings
from waybill.config.structure import RecordType, Structure
from waybill.config.tables import Table
from waybill.mapping.shapes import Shape
from waybill.mapping.values import Message, RowError, read_moment, without_z

KeyDirection = Literal["target_key", "source_key"]
Trail = tuple[str, ...]  # the names along a path, without its brackets
WorkOut = Callable[[Message], list[RowError]]  # puts named values into the message
VALUES = "Values"
_PAYLOAD = ("OriginalPayload",)


class NamedValue(NamedTuple):
    shape: Shape
    origins: tuple[Trail, ...]  # of what it is a copy of


@dataclass
class Reads:
    fields: set[str] = field(default_factory=set)  # top-level fields of the payload
    whole_payload: bool = False
    event_type: bool = False
    user_functions: bool = False
    create_or_change: int = 0  # how many of the reads of EventType can tell these two apart
    trails: set[Trail] = field(default_factory=set, compare=False)  # of each path, from the message's top

    def below(self, *start: str) -> frozenset[Trail]:
        return frozenset(trail[len(start) :] for trail in self.trails if trail[: len(start)] == start)


@dataclass(frozen=True)
class Scope:
    settings: Settings = field(default_factory=Settings)
    tables: Mapping[str, Table] = field(default_factory=dict)
    structure: Structure | None = None
    record_type: RecordType | None = None
    enrichments: Mapping[str, RecordType | None] = field(default_factory=dict)
    row_enrichments: Mapping[str, RecordType | None] = field(default_factory=dict)
    sub_objects: Mapping[str, RecordType | None] = field(default_factory=dict)
    steps: Mapping[str, Any] = field(default_factory=dict)  # earlier step -> its sample response, if any
    routes: Collection[str] = ()
    find_key: Callable[[KeyDirection, str, str], str | None] | None = None
    import_function: Callable[[str], Callable[[Any], Any]] | None = None
    now: Callable[[], datetime] = field(default_factory=lambda: partial(datetime.now, UTC))
    reads: Reads = field(default_factory=Reads)
    false_utc: frozenset[str] = frozenset()  # the roots whose system puts a Z behind its local time
    formats_date: bool = False  # what a row reads goes on to format_date
    wants_number: bool = False  # what a table gives is calculated with, or compared with a number
    sample: Shape | None = None  # of the payload, where there is no field structure
    values: Mapping[str, NamedValue] = field(default_factory=dict)
    route_values: WorkOut | None = None
    every_element: bool = False  # a condition through a list must hold for all its elements

    # Set inside a list.
    element: Shape | None = None
    parent: Shape | None = None
    nearest_record: str = "OriginalPayload"  # what a bare name is a field of
    trails: Mapping[str, Trail] = field(default_factory=dict)  # where Element and Parent lie in the message

    def trail(self, segments: Sequence[object]) -> Trail:
        root, *names = (segment for segment in segments if isinstance(segment, str))
        return (*self.trails.get(root, (root,)), *names)

    def origins(self, trail: Trail) -> list[Trail]:
        """The trail itself; or for a named value that is a copy, those that lead to the original."""
        named = self.values.get(trail[1]) if trail[0] == VALUES and len(trail) > 1 else None
        return [(*origin, *trail[2:]) for origin in named.origins] if named and named.origins else [trail]

    def has_false_utc(self, segments: Sequence[object]) -> bool:
        trail = self.origins(self.trail(segments))[0]
        trail = _PAYLOAD if trail[0] == VALUES else trail
        return ("Enrichments" if "Enrichments" in trail else trail[0]) in self.false_utc

    def comparing(self, segments: Sequence[object]) -> "Scope":
        """In which `day_of` reads a Z as the system at this path means it."""
        return replace(self, false_utc=frozenset(_PAYLOAD if self.has_false_utc(segments) else ()))

    def day_of(self, value: Any) -> date | None:
        """The company's day of a date or time in the payload, or of what one is compared with."""
        moment = read_moment(without_z(value, _PAYLOAD[0] in self.false_utc), self.zone)
        return moment.date() if moment else None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.settings.timezone)

    def today(self) -> date:
        return self.now().astimezone(self.zone).date()
