"""What the target has of a record at one step."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

State = Literal[
    "absent",  # the target does not have it
    "waived",  # it was never sent, and is not due: with this hash, or without one, ever
    "maybe_present",  # a create that is safe to repeat may have arrived
    "present",  # the target has confirmed the document with this hash
    "unverified",  # it had this document when a backup was made
    "outdated",  # it has the record, and a write is due whatever the hash
    "missing",  # it had the record, and now says that it has none
    "disputed",  # a reconcile has found it wrong in the target, and a person must decide
    "vanished",  # the same, where the target lacks it or has cancelled it
    "in_doubt",  # a create that is not safe to repeat may have arrived
    "update_in_doubt",  # the same for an update
    "awaiting_approval",  # the ERP keeps it until someone approves it
    "deleted",  # the target has been told that the record left
]
Resolution = Literal["there", "not_there", "ours", "theirs"]

# The target has, or may have, a record that must be told when it leaves.
TRANSMITTED: tuple[State, ...] = (
    "maybe_present",
    "present",
    "unverified",
    "outdated",
    "missing",
    "disputed",
    "vanished",
    "update_in_doubt",
)


class Moment(NamedTuple):
    """By the wall clock and by the machine's monotonic one."""

    wall: float
    tick: float

    def since(self, earlier: "Moment") -> float:
        """The least that has passed, whether the clock was set or the machine was started again."""
        ticks = self.tick - earlier.tick if self.tick >= earlier.tick else self.tick
        return ticks if self.wall < earlier.wall else min(ticks, self.wall - earlier.wall)


class Transmission(Struct, frozen=True, gc=False):
    """Made new for a record that was never sent, and changed by `apply` alone."""

    record_key: str
    step: str
    element: str
    state: State = "absent"
    hash: str | None = None
    target_key: str | None = None
    confirmed_job: int | None = None  # its source is the record as last sent
    confirmed: int | None = None  # the request whose document the target has
    attempted: int | None = None  # the latest request that may have arrived
    response: int | None = None  # the request whose answer later steps read
    on_wire: bool = False  # `attempted` has no outcome yet
    lost_at: float | None = None  # with `lost_tick`: when we stopped waiting for a write that may still land
    lost_tick: float | None = None
    decided: Resolution | None = None  # by a person, since the last confirmed write
    conflicts: str | None = None  # JSON: their value for each field that both sides have changed
    # In a dispute, `conflicts` holds what was found, as plain text.

    @property
    def lost(self) -> Moment | None:
        return None if self.lost_at is None else Moment(self.lost_at, self.lost_tick or 0)

    def may_land_for(self, settle: float, at: Moment) -> float:
        """For how many seconds after `at` a lost write may still land; 0 if none can."""
        return max(settle - at.since(lost), 0) if (lost := self.lost) else 0

    @property
    def in_doubt(self) -> bool:
        return self.state in ("in_doubt", "update_in_doubt", "awaiting_approval")

    @property
    def update_in_doubt(self) -> bool:
        """The target has the record, whatever has become of the write."""
        return self.in_doubt and (self.state == "update_in_doubt" or self.confirmed_job is not None)

    @property
    def is_rewound(self) -> bool:
        """The target may have any of the documents that were sent."""
        return self.state == "outdated" and not (self.hash or self.attempted)

    @property
    def in_dispute(self) -> bool:
        return self.state in ("disputed", "vanished")

    def named(self, reason: str) -> str:
        return f"element {self.element}: {reason}" if self.element else reason


def other_holder(holders: Iterable[Transmission], ours: Transmission) -> str | None:
    """The key of another record among them, or of ours if it is another of its elements."""
    others = (row for row in holders if (row.record_key, row.element) != (ours.record_key, ours.element))
    return next((row.record_key for row in others), None)
