"""The ways in which a target departs from the source, and what a repair does about each."""

from typing import Literal, NamedTuple, assert_never

from waybill.delivery.decide import Policy, can_update
from waybill.delivery.states import Transmission

# In the order in which they are shown: the gravest comes first.
DriftKind = Literal[
    "duplicate",  # the target has it more than once
    "missing",  # it was sent, and the target does not have it
    "cancelled",  # the target has it only as a cancelled document
    "never_sent",
    "differs",
    "orphaned",  # the target still has what has left the source
    "unrecorded",  # the target has it, and the state does not know that
    "not_checked",  # one side could not be read
]
Remedy = Literal[
    "run",  # the state leads a run to the right thing as it is
    "update",
    "create",
    "record",  # only the state changes
    "case",
    "cleanup",
    "none",
]


class Risks(NamedTuple):
    is_unique: bool  # the record is no document, and its key or `find` keeps it from being there twice
    may_be_stale: bool  # our version is a stored one from before a restore, so theirs may be the newer
    may_be_there: bool  # the state is new, and the route makes records that a search can miss


def remedy(kind: DriftKind, row: Transmission, policy: Policy, risks: Risks) -> Remedy:
    if (row.in_doubt or row.state == "maybe_present") and kind not in ("orphaned", "not_checked"):
        return "run"  # which looks for it, repeats it, or keeps its case open
    match kind:
        case "never_sent":
            return "none" if risks.may_be_there else "run"
        case "unrecorded":
            return "record"
        case "differs" if row.is_rewound and policy.update_repeatable and not risks.may_be_stale:
            return "run"  # which also takes back what earlier documents held
        case "differs":
            updates = policy.update_repeatable and (can_update(row, policy) or not row.confirmed_job)
            return "update" if updates and not risks.may_be_stale else "case"
        case "missing":
            creates = policy.create_repeatable or risks.is_unique
            return "create" if creates and not risks.may_be_stale else "case"
        case "duplicate" if not row.confirmed_job and policy.finds:
            return "run"  # whose `find` opens the case
        case "duplicate" | "cancelled":
            return "case"
        case "orphaned":
            return "cleanup"
        case "not_checked":
            return "none"
        case _:
            assert_never(kind)
