"""What can happen to a record at a step, and the state that follows."""

from typing import Literal, assert_never, final

from msgspec import Struct
from msgspec.structs import replace

from waybill.config import json_codec
from waybill.delivery.outcomes import Applied, NotApplied, Outcome, Unknown
from waybill.delivery.states import TRANSMITTED, Moment, State, Transmission


@final
class Announced(Struct, gc=False):
    """A write is about to go out. It is stored as if its answer were lost, so a crash changes nothing."""

    request: int
    hash: str | None
    target_key: str | None
    repeatable: bool
    creates: bool
    deleting: bool = False


@final
class Answered(Struct, gc=False):
    """Takes the announcement's place, so it applies to the state before that."""

    write: Announced
    outcome: Outcome
    job: int
    at: Moment
    responds: bool = False  # later steps read this answer from now on


class Interrupted(Struct):
    """Nobody waits for the answer any more."""

    at: Moment


class Found(Struct):
    """`find` has led to the record."""

    request: int
    job: int
    hash: str | None
    target_key: str | None
    as_it_is: bool  # the step cannot update it


class Missed(Struct):
    """`find` has proven that the write did not arrive."""


class Suspected(Struct):
    """A write that this state holds no answer to has, or may have, reached the target."""

    write: Announced
    awaits_approval: bool = False


class Superseded(Struct):
    """What was sent no longer stands: the step has stopped applying, or a forced write did not arrive."""


class Waived(Struct):
    hash: str | None


class Left(Struct):
    """The record's Delete is through all steps."""


class Restored(Struct):
    later: Transmission | None  # as the state that the backup replaces has it


class Rewound(Struct):
    """The target or the source was set back to a time before the last write."""

    made_since: bool  # its key on either side may be given to another record


class Erased(Struct):
    """The record's content is taken out of the state, and its case is dismissed."""


class Observed(Struct):
    """A reconcile has read the target's record. `request` holds their values, as if we had sent them."""

    request: int
    job: int
    hash: str | None
    target_key: str | None
    is_right: bool


class Lacking(Struct):
    """A reconcile has proven that the target lacks it, and it is safe to create it again."""

    keeps_key: bool


class Disputed(Struct):
    """A reconcile has found what no write may mend unasked."""

    finding: str
    is_absent: bool
    dismissed: str | None = None  # the hash of a dismissed version, which must not go out as a new one


class There(Struct):
    """A person has found it in the target."""

    job: int
    hash: str | None
    target_key: str | None
    as_sent: bool  # in the version that was in doubt
    response: int | None = None  # the request that has read it for later steps


class NotThere(Struct):
    """A person has checked that the target lacks it."""


class Kept(Struct):
    """A person has settled a conflict."""

    side: Literal["ours", "theirs"]
    job: int
    request: int
    hash: str | None


Decided = There | NotThere | Kept
Maintained = Restored | Rewound | Erased | Observed | Lacking | Disputed
Event = (
    Announced | Answered | Interrupted | Found | Missed | Suspected | Superseded | Waived | Left | Maintained
)

# By whether the write creates, and whether it is safe to repeat.
_UNANSWERED: tuple[tuple[State, State], ...] = (
    ("update_in_doubt", "outdated"),
    ("in_doubt", "maybe_present"),
)


def apply(row: Transmission, event: Event | Decided) -> Transmission:
    if type(event) is Announced:  # these two come for each write, and `match` is six times as slow
        return _unanswered(row, event, None, on_wire=True)
    if type(event) is Answered:
        return _answered(row, event)
    match event:
        case Interrupted():
            return replace(row, on_wire=False, lost_at=event.at.wall, lost_tick=event.at.tick)
        case Found():
            return _found(row, event)
        case Missed():
            return replace(_never_sent(row), decided=row.decided)
        case Suspected():
            doubted = _unanswered(row, event.write, None, on_wire=False)
            return replace(doubted, state="awaiting_approval") if event.awaits_approval else doubted
        case Superseded():
            return replace(row, state="outdated") if row.state in ("present", "unverified") else row
        case Waived():
            return replace(row, state="waived", hash=event.hash) if row.state == "absent" else row
        case Left():
            return replace(row, state="deleted") if row.state in TRANSMITTED else row
        case Restored() | Rewound() | Erased() | Observed() | Lacking() | Disputed():
            return _maintained(row, event)
        case There() | NotThere() | Kept():
            return _decided(row, event)
        case _:
            assert_never(event)


def _unanswered(row: Transmission, write: Announced, lost: Moment | None, *, on_wire: bool) -> Transmission:
    lost_at, lost_tick = lost or _still_lost(row, write)
    return Transmission(
        row.record_key,
        row.step,
        row.element,
        _UNANSWERED[write.creates][write.repeatable],
        write.hash,
        write.target_key or row.target_key,
        None if write.creates else row.confirmed_job,
        None if write.creates else row.confirmed,
        write.request,
        row.response,
        on_wire,
        lost_at,
        lost_tick,
        row.decided,
        None if row.conflicts and row.in_dispute else row.conflicts,
    )


def _still_lost(row: Transmission, write: Announced) -> tuple[float | None, float | None]:
    """Another document goes out only after a lost one has settled; the same may go at once."""
    return (row.lost_at, row.lost_tick) if row.hash == write.hash else (None, None)


def _answered(row: Transmission, event: Answered) -> Transmission:
    write, outcome = event.write, event.outcome
    match outcome:
        case Applied():
            lost_at, lost_tick = event.at if outcome.may_land_late else _still_lost(row, write)
            return Transmission(
                row.record_key,
                row.step,
                row.element,
                "outdated" if write.deleting else "present",  # until `Left`, or the record comes back
                write.hash,
                write.target_key,
                event.job,
                write.request,
                write.request,
                write.request if event.responds or write.creates or not row.response else row.response,
                False,
                lost_at,
                lost_tick,
            )
        case Unknown():
            late = outcome.may_land_late or not write.repeatable
            return _unanswered(row, write, event.at if late else None, on_wire=False)
        case NotApplied(cause="approval"):
            return apply(row, Suspected(write, awaits_approval=True))
        case NotApplied(cause="gone") if not write.creates:
            return replace(row, state="missing", conflicts=None)
        case NotApplied(cause="conflict"):
            fields = None if outcome.conflicts is None else json_codec.encode(outcome.conflicts).decode()
            return replace(
                row, state="outdated" if row.in_dispute else row.state, conflicts=fields, decided=None
            )
        case NotApplied():
            return row
        case _:
            assert_never(outcome)


def _found(row: Transmission, event: Found) -> Transmission:
    """After a lost answer it is the document that we sent then; otherwise somebody else's."""
    ours = row.in_doubt
    sent = row.attempted if ours else event.request if event.as_it_is else None
    return Transmission(
        row.record_key,
        row.step,
        row.element,
        "present" if ours or event.as_it_is else "outdated",
        row.hash if ours else event.hash,
        event.target_key,
        event.job,
        sent,
        sent,
        event.request,
    )


def _never_sent(row: Transmission) -> Transmission:
    return Transmission(row.record_key, row.step, row.element, attempted=row.attempted)


def _maintained(row: Transmission, event: Maintained) -> Transmission:
    match event:
        case Restored():
            return _restored(row, event.later)
        case Rewound():
            return _rewound(row, event)
        case Erased():
            return replace(row, conflicts=None)
        case Observed():
            return _observed(row, event)
        case Lacking():  # a lost write may still land, and is known by its hash and key
            key = row.target_key if event.keeps_key else None
            return replace(
                _never_sent(row), hash=row.hash, target_key=key, lost_at=row.lost_at, lost_tick=row.lost_tick
            )
        case Disputed():
            state: State = "vanished" if event.is_absent else "disputed"
            if event.dismissed not in (None, row.hash):
                row = replace(row, hash=event.dismissed, lost_at=None, lost_tick=None)
            return replace(row, state=state, conflicts=event.finding, decided=None)
        case _:
            assert_never(event)


def _observed(row: Transmission, event: Observed) -> Transmission:
    """A lost write may still land, and is known by its hash. So that stays."""
    digest = row.hash if row.lost else event.hash
    return replace(
        row,
        state="present" if event.is_right and digest == event.hash else "outdated",
        hash=digest,
        target_key=event.target_key,
        confirmed_job=event.job,
        confirmed=event.request,
        attempted=event.request,
        response=row.response if row.confirmed_job and row.response else event.request,
        decided=None,
        conflicts=None,
    )


def _restored(row: Transmission, later: Transmission | None) -> Transmission:
    """The target may have been written since, so no hash is trusted."""
    if later and not (later.state in ("absent", "waived") and row.confirmed_job):
        row = later
    elif row.decided == "not_there":  # it may have been sent since
        row = replace(row, decided=None)
    return replace(row, state="unverified") if row.state == "present" else row


def _rewound(row: Transmission, event: Rewound) -> Transmission:
    """It needs a restore's mark, under which a record that is absent is looked for before it is created."""
    name = row.record_key, row.step, row.element
    if event.made_since:
        return Transmission(*name)
    if not row.confirmed_job:
        return row
    # Which of our documents the target has is unknown, so none may be taken for somebody else's change.
    return Transmission(*name, "outdated", None, row.target_key, row.confirmed_job, response=row.response)


def _decided(row: Transmission, event: Decided) -> Transmission:
    match event:
        case There():
            return replace(
                row,
                state=("present" if event.as_sent else "unverified") if row.in_doubt else "outdated",
                hash=row.hash if row.in_doubt else event.hash,
                target_key=event.target_key or row.target_key,
                confirmed_job=event.job,
                response=event.response
                or (row.response if event.target_key in (None, row.target_key) else None),
                confirmed=row.attempted if row.in_doubt else row.confirmed,
                conflicts=None if row.in_dispute else row.conflicts,
                # Only a create can be taken back: the target has the record of an update either way.
                decided=None if row.update_in_doubt else "there",
            )
        case NotThere() if row.update_in_doubt:
            return replace(row, state="outdated", decided="not_there")
        case NotThere():
            return replace(_never_sent(row), decided="not_there")
        case Kept(side="theirs") if row.conflicts is None:
            # Without fields to tell apart, our version counts as sent.
            sent = Announced(event.request, event.hash, row.target_key, True, False)
            return _answered(row, Answered(sent, Applied(False), event.job, Moment(0, 0)))
        case Kept():
            return replace(row, decided=event.side)
        case _:
            assert_never(event)
