"""A step's map stage: builds each record's document and decides whether, and how, it is written."""

from collections.abc import AsyncIterator

from waybill.config import json_codec
from waybill.mapping import RECORDED_KEY, Mapped, MappingFailed, is_empty, to_text
from waybill.state.rows import Exchange, Transmission, job_label
from waybill.tasks.planning.step_plan import Call, StepPlan
from waybill.tasks.running.job import DELETE, Batch, Job, Write
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Batches
from waybill.tasks.stages.updates import as_first_sent, with_emptied_fields, without

Exchanges = dict[tuple[int | None, str], Exchange]  # by job and element


async def map_step(run: Run, step: StepPlan, batches: AsyncIterator[Batch]) -> Batches:
    async for batch in batches:
        jobs = [job for job in batch if not job.status]
        earlier = await earlier_exchanges(run, step, jobs) if step.builds_on_earlier else {}
        for job in jobs:
            try:
                _map(run, step, job, earlier)
            except MappingFailed as error:
                job.writes.clear()
                if job.lacks_response:
                    run.remark(job, f"the step {step.id} needs a response, which a dry run does not get")
                else:
                    run.settle(job, "clarification", str(error), step.id)
        yield batch


async def earlier_exchanges(run: Run, step: StepPlan, jobs: Batch) -> Exchanges:
    """They are wide rows, so they are read only where needed."""
    known = [row for job in jobs for row in job.known.values() if row.step == step.id]
    ids = sorted({number for row in known for number in (row.confirmed_job, row.attempted_job) if number})
    exchanges = await run.journal.read(run.journal.ledger.exchanges, ids) if ids else []
    return {(row.job_id, row.element): row for row in exchanges if row.step == step.id}


def _map(run: Run, step: StepPlan, job: Job, earlier: Exchanges) -> None:
    message, known = job.message, job.known.get((step.id, ""))
    if known and step.primary:
        job.target_key = known.target_key
    if known and known.state == "unknown":
        reason = f"it is unknown whether the target received job {job_label(known.attempted_job)}"
        return run.settle(job, "clarification", f"{reason}, so it is not sent again", step.id)
    if step.applies and not step.applies(message):
        return None
    if known and step.response_needed and (before := earlier.get((known.confirmed_job, ""))):
        message["Steps"][step.id] = json_codec.decode_or_none(before.response)
    deleting = message["EventType"] == DELETE
    if deleting and step.asks_event_type and known and known.state == "deleted":
        known = None  # a step for Deletes alone is due again each time the record leaves
    if deleting and not (known and known.confirmed_job) and not step.asks_event_type:
        return None  # a Delete never creates

    message[RECORDED_KEY] = known.target_key if known else None
    mapped = step.document(message)
    if mapped.errors and job.lacks_response:
        raise MappingFailed
    if mapped.errors:
        technical = any(error.category == "clarification" for error in mapped.errors)
        reason = "; ".join(f"{error.target}: {error.message}" for error in mapped.errors[:10])
        return run.settle(job, "clarification" if technical else "review", reason, step.id)

    path = step.create.path
    data = [template.data(message) for template in (path, *step.headers.values()) if template.names]
    digest = json_codec.fingerprint([path.text, data, without(mapped.comparable, step.create_only)])
    call = step.create
    if known and known.confirmed_job:
        updatable = step.update and (known.target_key or not step.key_in_answer)
        resend = run.request.force or deleting or known.state != "sent"
        if known.hash == digest and not (resend and updatable):
            return None
        if not (step.update and updatable):
            reason = (
                "the record has changed, but this step can only create; the target keeps what it was sent"
            )
            return run.settle(job, "review", reason, step.id)
        call = step.update
    job.writes.append(_write(run, step, job, call, mapped, digest, known, earlier))
    return None


def _write(
    run: Run,
    step: StepPlan,
    job: Job,
    call: Call,
    mapped: Mapped,
    digest: str,
    known: Transmission | None,
    earlier: Exchanges,
) -> Write:
    document, key = mapped.document, _target_key(run, step, job, mapped, known.target_key if known else None)
    if known and call.method == "PATCH":
        for number in {known.confirmed_job, known.attempted_job}:
            if before := earlier.get((number, "")):
                document = with_emptied_fields(
                    document, mapped.clearable, json_codec.decode_or_none(before.request)
                )
    if known and (confirmed := earlier.get((known.confirmed_job, ""))):
        first = None if call.method == "PATCH" else json_codec.decode_or_none(confirmed.request)
        document = as_first_sent(document, step.create_only, first)
    headers = {name: template.render(job.message, key) for name, template in step.headers.items()}
    body = b"" if call.method == "DELETE" and not document else json_codec.encode(document)
    return Write(
        job,
        "",
        call.method,
        call.path.render(job.message, key),
        headers,
        body,
        call.repeatable,
        digest,
        key,
        known,
    )


def _target_key(run: Run, step: StepPlan, job: Job, mapped: Mapped, recorded: str | None) -> str | None:
    if step.key_in_answer or (recorded and job.message["EventType"] == DELETE):
        return recorded
    if not step.key_row:  # a record that is addressed by its own fields is known by them
        parts = step.create.path.data(job.message) if step.create.method != "POST" else []
        return ",".join(to_text(part) for part in parts if part is not None) or None
    if is_empty(mapped.key):
        raise MappingFailed(f"{step.key_row.to}: the key is empty")
    key = to_text(mapped.key)
    if recorded and recorded != key:
        summary = "the target key changed, and the target may still hold a record under the old one"
        run.remark(job, f'the target may still hold a record under the old key "{recorded}"', summary=summary)
    return key
