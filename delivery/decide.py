"""What is to be done for a record at a step, and what a person may say about it."""

from typing import Literal, assert_never, final

from msgspec import Struct

from waybill.delivery.states import Moment, Resolution, Transmission


class Policy(Struct, frozen=True):
    """What a step can do."""

    create_repeatable: bool
    update_repeatable: bool | None  # None: it cannot update
    update_needs_key: bool = False  # one that the target gave
    finds: bool = False
    asks_event_type: bool = False  # its `if` does, so it may be meant for Deletes
    primary: bool = True
    settle: float = 0  # how late a write may still land, in seconds
    first_request: int = 0  # under a restore's mark: the first after the restore


class Miss(Struct, frozen=True):
    """A `find` without a hit."""

    asked_at: Moment
    conclusive: bool  # it would recognise what was sent


class Intent(Struct, gc=False):
    hash: str | None
    deleting: bool = False
    force: bool = False
    may_be_stale: bool = False  # it waited at a restore, so the target may have a newer version
    miss: Miss | None = None


@final
class Skip(Struct, frozen=True):
    pass


@final
class Send(Struct, frozen=True):
    creates: bool
    after_doubt: bool = False  # so look first where `find` does not: among drafts and near matches


@final
class Find(Struct, frozen=True):
    pass


@final
class Wait(Struct, frozen=True):
    seconds: float


@final
class OpenCase(Struct, frozen=True):
    status: Literal["clarification", "review"]
    reason: str
    suspects_write: bool = False  # the write that was due is in doubt from now on


Decision = Skip | Send | Find | Wait | OpenCase

_SKIP, _CREATE, _UPDATE = Skip(), Send(creates=True), Send(creates=False)
_UNKNOWN = "it is unknown whether the target has the record, so it is not sent again"
_AWAITS_APPROVAL = "the ERP keeps it as a draft until it is approved, so it is not sent again"
_AFTER_BACKUP = "in doubt: it may have been sent after the backup that was restored"
_STALE = OpenCase(
    "review",
    "it waited when the state was restored, and the target may have a newer version by now; "
    "retry it if not, or else dismiss it",
)


def decide(row: Transmission, intent: Intent, policy: Policy) -> Decision:
    match row.state:
        case "present":
            return _update(row, intent, policy, due=intent.force or intent.deleting)
        case "absent":
            unwanted = intent.deleting and not policy.asks_event_type  # a Delete never creates
            return _SKIP if unwanted else _create(row, intent, policy)
        case "maybe_present":
            return _SKIP if intent.deleting and intent.miss else _create(row, intent, policy)
        case "waived":
            return _after_waiver(row, intent, policy)
        case "unverified":
            due = intent.force or intent.deleting or bool(policy.update_repeatable)
            return _update(row, intent, policy, due=due)
        case "outdated" | "missing":
            return _update(row, intent, policy, due=True)
        case "disputed" | "vanished":
            return _in_dispute(row, intent, policy)
        case "deleted":
            return _after_delete(row, intent, policy)
        case "in_doubt" if policy.finds:
            return _after_lost_create(row, intent, policy)
        case "awaiting_approval" if policy.finds and not (intent.miss or row.confirmed_job):
            return Find()
        case "in_doubt" | "update_in_doubt" | "awaiting_approval":
            return doubt_case(row)
        case _:
            assert_never(row.state)


def awaits_verify(row: Transmission, job: int, *, again: bool) -> bool:
    """What this job has written or adopted; `again`, also what an earlier one has."""
    return row.confirmed_job is not None and (again or row.confirmed_job == job)


def doubt_case(row: Transmission) -> OpenCase:
    if row.state == "awaiting_approval":
        return OpenCase("review", row.named(_AWAITS_APPROVAL))
    return OpenCase("clarification", row.named(_UNKNOWN if row.lost or row.on_wire else _AFTER_BACKUP))


def dispute_case(row: Transmission) -> OpenCase:
    advice = (
        'resolve it as "there" with the key that it has now, or as "not there" to create it again'
        if row.state == "vanished"
        else 'put it right in the target, and resolve it as "there"'
    )
    return OpenCase(
        "review", row.named(f"reconcile: {row.conflicts or 'it is not right'}; {advice}, or dismiss it")
    )


def resolutions(row: Transmission, *, in_conflict: bool, refused: bool) -> list[Resolution]:
    """What a person may say. `refused`: someone may have entered by hand what the target did not take."""
    if in_conflict:
        return ["ours", "theirs"]
    if row.in_doubt or row.state in ("missing", "vanished") or row.decided == "there":
        return ["there", "not_there"]
    return ["there"] if refused or row.in_dispute else []


def _create(row: Transmission, intent: Intent, policy: Policy) -> Decision:
    if policy.finds and not intent.miss:
        return Find()
    if policy.create_repeatable:
        return _STALE if intent.may_be_stale and not policy.finds else _CREATE
    if not _may_have_gone_out(row, policy):
        return _CREATE
    if intent.miss and intent.miss.conclusive:
        return Send(creates=True, after_doubt=True)
    return OpenCase("clarification", _AFTER_BACKUP, suspects_write=True)


def _update(row: Transmission, intent: Intent, policy: Policy, *, due: bool) -> Decision:
    if row.hash == intent.hash and not (due and can_update(row, policy)):
        return _SKIP
    if not can_update(row, policy):
        return OpenCase(
            "review",
            "the record has changed, but this step can only create; the target keeps what it was sent",
        )
    if policy.update_repeatable:
        return _STALE if intent.may_be_stale else _UPDATE
    if _may_have_gone_out(row, policy):
        return OpenCase("clarification", _AFTER_BACKUP, suspects_write=True)
    return _UPDATE


def _after_waiver(row: Transmission, intent: Intent, policy: Policy) -> Decision:
    if row.hash is None or (intent.deleting and not policy.asks_event_type):
        return _SKIP
    due = row.hash != intent.hash or (intent.force and policy.create_repeatable)
    return _create(row, intent, policy) if due else _SKIP


def _in_dispute(row: Transmission, intent: Intent, policy: Policy) -> Decision:
    """A Delete, and a new version that is safe to send, do not wait for the person."""
    goes_on = intent.deleting or (policy.update_repeatable and row.hash != intent.hash)
    return _update(row, intent, policy, due=True) if goes_on else dispute_case(row)


def _after_delete(row: Transmission, intent: Intent, policy: Policy) -> Decision:
    if intent.deleting:  # a step for Deletes alone is due each time the record leaves
        return _create(row, intent, policy) if policy.asks_event_type else _SKIP
    if not row.confirmed_job:
        return _create(row, intent, policy)
    if policy.primary and not can_update(row, policy):
        return OpenCase(
            "review", "the record is back after its Delete, but this step can only create, and did so before"
        )
    return _update(row, intent, policy, due=True)


def _after_lost_create(row: Transmission, intent: Intent, policy: Policy) -> Decision:
    """A miss proves that it did not arrive only once it can no longer land."""
    if not intent.miss:
        return Find()
    if not intent.miss.conclusive:
        why = "`find` would not recognise it, because the step does not write the value that it asks for"
        return OpenCase("clarification", f"{doubt_case(row).reason}: {why}")
    if remaining := row.may_land_for(policy.settle, intent.miss.asked_at):
        return Wait(remaining)
    return Send(creates=True, after_doubt=True)


def can_update(row: Transmission, policy: Policy) -> bool:
    return policy.update_repeatable is not None and bool(row.target_key or not policy.update_needs_key)


def _may_have_gone_out(row: Transmission, policy: Policy) -> bool:
    """After the backup. What was tried, or ruled out by a person, since the restore is known."""
    return (row.attempted or 0) < policy.first_request and row.decided != "not_there"
