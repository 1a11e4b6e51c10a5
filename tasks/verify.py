"""Reads back what a step has written or adopted, and holds it to the step's `verify`."""

from typing import NamedTuple

from waybill.config.errors import RecordRejected, RunAborted, TryLater, WaybillError
from waybill.delivery.decide import awaits_verify
from waybill.delivery.states import Transmission
from waybill.mapping import MappingFailed, Message
from waybill.planning.read_back import ReadBackPlan
from waybill.tasks.job import DELETE, Batch, Failure, Job
from waybill.tasks.reconcile.reader import Held, TargetReader
from waybill.tasks.write.sender import Sender

_UNVERIFIED = "it was sent, but could not be verified"


class _Due(NamedTuple):
    job: Job
    message: Message
    row: Transmission


async def verify(sender: Sender, plan: ReadBackPlan, batch: Batch) -> None:
    """Passes the jobs on that were held back for it. A crash leaves them unfinished, and so still due."""
    jobs = [job for job in batch if job.to_verify and not job.status]
    due = [one for job in jobs for one in _due(job, sender.step.id)]
    for one in due:
        one.job.on_wire = True
    for one, held in zip(due, await _read(sender, plan, due) if due else (), strict=True):
        if not one.job.setback and (failure := _failure(sender, one.message, held)):
            one.job.setback = failure[0], one.row.named(failure[1])
    for job in jobs:
        job.to_verify = None
        sender.pass_on(job)


def _due(job: Job, step: str) -> list[_Due]:
    before = job.unfinished  # a dismissal accepts the record as it is, unless it was about its exit
    again = job.forced or (
        before is not None and (before.status != "dismissed" or before.event_type == DELETE)
    )
    rows = ((message, job.known.get((step, element))) for element, message in (job.to_verify or {}).items())
    return [
        _Due(job, message, row) for message, row in rows if row and awaits_verify(row, job.id, again=again)
    ]


async def _read(sender: Sender, plan: ReadBackPlan, due: list[_Due]) -> list[Held]:
    reader = TargetReader(sender.step, plan, sender.target.connector)
    keyless = RecordRejected(plan.why_not or "its address in the target is not known")
    readable = due if plan.is_keyed and not plan.why_not else []
    wanted = [(one.row.target_key, one.message) for one in readable if one.row.target_key]
    try:
        if sender.tracker.halted:
            raise TryLater(sender.tracker.unsent[1], maybe_applied=False, outage=True)
        found = iter(await reader.by_key(wanted, fresh=True))
    except WaybillError as error:
        if isinstance(error, RunAborted):
            sender.abort(error)
        return [error] * len(due)
    finally:
        reader.forget_lists()
    return [next(found, keyless) if one.row.target_key else keyless for one in due]


def _failure(sender: Sender, message: Message, held: Held) -> Failure | None:
    assert sender.step.verifier
    if isinstance(held, WaybillError):
        away = isinstance(held, RunAborted) or held.outage
        return sender.tracker.unsent[0] if away else "clarification", f"{_UNVERIFIED}: {held}"
    if not held:
        return "review", "verify: the target confirmed it, but does not show it"
    try:
        failures = sender.step.verifier.failures(message, held[0])
    except MappingFailed as error:
        return "clarification", f"{_UNVERIFIED}: {error}"
    text = sender.target.connector.redact("; ".join(map(str, failures)), shortest=8)
    return ("review", f"verify: {text}") if failures else None
