"""What came of a write. A connector names one of the three; there is no default."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

Cause = Literal[
    "rejected",  # the target refuses this record
    "away",  # the target cannot be reached, or the run has ended; a later run tries again
    "gone",  # the target itself says that it has no such record
    "conflict",  # someone else has changed what we change
    "review",  # nothing is wrong technically, but a person must decide
    "approval",  # the ERP keeps it until someone approves it
]


class Applied(Struct, frozen=True):
    """The target has confirmed it."""

    may_land_late: bool  # an earlier try of the same request may still be carried out


class NotApplied(Struct, frozen=True):
    """The target is provably as it was."""

    cause: Cause
    reason: str
    # Their value for each field in conflict. None if the target does not compare field by field.
    conflicts: Mapping[str, Any] | None = None


class Unknown(Struct, frozen=True):
    """It may have been carried out."""

    reason: str  # with the server's words
    away: bool  # the system is away, rather than failing on this one request
    may_land_late: bool  # nothing shows that the target has finished with the request


Outcome = Applied | NotApplied | Unknown
