"""A step's map stage: builds each record's documents and decides whether, and how, they are written."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RecordRejected
from waybill.mapping import RECORDED_KEY, Mapped, MappingFailed, Message, is_empty, to_text
from waybill.state.backup_mark import Restored
from waybill.state.rows import JOBS_PER_RUN, Exchange, JobStatus, Transmission
from waybill.tasks.planning.step_plan import Call, StepPlan
from waybill.tasks.running.job import CHANGE, CREATE, DELETE, Batch, Job, Write
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Batches, in_breaths
from waybill.tasks.stages.updates import as_first_sent, with_emptied_fields, without

Exchanges = dict[int | None, Exchange]  # by request

ONLY_CREATES = "the record has changed, but this step can only create; the target keeps what it was sent"


class _Stop(Exception):
    def __init__(self, status: JobStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


async def map_step(run: Run, step: StepPlan, batches: AsyncIterator[Batch]) -> Batches:
    restored = await run.journal.read(run.journal.ledger.restore_mark.read)
    async for batch in batches:
        jobs = [job for job in batch if not job.status]
        mapper = _Mapper(
            run, step, await earlier_exchanges(run, step, jobs) if step.builds_on_earlier else {}, restored
        )
        async for some in in_breaths(jobs):
            for job in some:
                mapper.map_or_settle(job)
        yield batch


async def earlier_exchanges(run: Run, step: StepPlan, jobs: Batch) -> Exchanges:
    """They are wide rows, so they are read only where needed."""
    known = [row for job in jobs for row in job.known.values() if row.step == step.id]
    ids = sorted(
        {number for row in known for number in (row.confirmed, row.attempted, row.response) if number}
    )
    exchanges = await run.journal.read(run.journal.ledger.exchanges, ids) if ids else []
    return {exchange.request.id: exchange for exchange in exchanges}


def document_of(exchange: Exchange | None) -> Any:
    return json_codec.decode_or_none(exchange.request.body) if exchange else None


class _Mapper:
    def __init__(self, run: Run, step: StepPlan, earlier: Exchanges, restored: Restored | None) -> None:
        self._run, self._step, self._earlier, self._restored = run, step, earlier, restored

    def map_or_settle(self, job: Job) -> None:
        run, step = self._run, self._step
        try:
            self._map(job)
        except (_Stop, MappingFailed, RecordRejected) as error:
            job.writes.clear()
            if job.lacks_response:
                run.remark(job, f"the step {step.id} needs a response, which a dry run does not get")
            else:
                run.settle(
                    job, error.status if isinstance(error, _Stop) else "clarification", str(error), step.id
                )

    def _map(self, job: Job) -> None:
        step, message = self._step, job.message
        if step.role.primary and (known := job.known.get((step.id, ""))):
            job.target_key = known.target_key
        if step.applies and not step.applies(message):
            self._take_as_sent_if_due_later(job)
        elif step.elements:
            elements = step.elements.messages(message)
            message["Steps"][step.id] = [None] * len(elements)
            names: set[str] = set()
            for position, element in enumerate(elements):
                self._map_one(job, element, position, names)
        else:
            self._map_one(job, message, None, None)
        for row in job.known.values():
            if row.in_doubt and row.step == step.id and all(write.known is not row for write in job.writes):
                raise _doubt(row)

    def _map_one(self, job: Job, message: Message, position: int | None, names: set[str] | None) -> None:
        step, deleting = self._step, message["EventType"] == DELETE
        element = "" if position is None else str(position + 1)
        known = job.known.get((step.id, element))
        if deleting and not (
            step.asks_event_type or step.reads or any(row.step == step.id for row in job.known.values())
        ):
            return  # a Delete never creates, so the document need not even be complete
        message[RECORDED_KEY] = known.target_key if known else None
        mapped = _complete(step.document(message))
        if step.key_names_element and names is not None:
            element = self._key_of(mapped)
            if element in names:
                raise MappingFailed(f'two elements have the key "{element}"')
            names.add(element)
            known = job.known.get((step.id, element))
        # A step for Deletes alone is due again each time the record leaves.
        if known is None or (deleting and step.asks_event_type and known.state == "deleted"):
            known = Transmission(job.key, step.id, element, "unsure", None, None)
        if step.role.response_needed and known.confirmed_job:
            self._recall_response(job, known, position)
        digest = None if step.reads else self._digest(message, mapped)
        if call := self._call(known, digest, deleting):
            job.writes.append(self._write(job, message, mapped, digest, position, call, known))
            if self._restored and not (step.reads or call.repeatable or known.confirmed_job):
                self._doubt_if_created_since_backup(job.writes[-1], self._restored)

    def _doubt_if_created_since_backup(self, write: Write, restored: Restored) -> None:
        """Unless `find` can tell, or a person has decided on it since the restore."""
        decided = (write.known.attempted or 0) // JOBS_PER_RUN >= restored.first_run_id
        if not (decided or write.known.in_doubt or (write.search and write.search.recognises_ours)):
            lost = self._run.id * JOBS_PER_RUN  # no request has the number 0
            row = write.known._replace(
                state="unknown", hash=write.hash, target_key=write.target_key, attempted=lost
            )
            self._run.journal.pending.transmissions.append(row)
            raise _doubt(row)

    def _call(self, known: Transmission, digest: str | None, deleting: bool) -> Call | None:
        step, force = self._step, self._run.request.force
        if step.reads:
            return step.create
        if known.in_doubt and (known.confirmed_job or not step.finder):
            raise _doubt(known)
        if not known.confirmed_job:
            taken_as_sent = (
                known.state == "sent" and known.hash == digest and not (force and step.create.repeatable)
            )
            return None if taken_as_sent or (deleting and not step.asks_event_type) else step.create
        update = (
            step.update
            if step.update and (known.target_key or not step.update.needs_key or step.key_row)
            else None
        )
        if known.state == "deleted" and update is None and step.role.primary:
            raise _Stop(
                "review",
                "the record is back after its Delete, but this step can only create, and did so before",
            )
        if known.hash == digest and not (update and (force or deleting or known.state != "sent")):
            return None
        if update is None:
            raise _Stop("review", ONLY_CREATES)
        return update

    def _write(
        self,
        job: Job,
        message: Message,
        mapped: Mapped,
        digest: str | None,
        position: int | None,
        call: Call,
        known: Transmission,
        found: Any = None,
    ) -> Write:
        step, request, document = self._step, self._run.request, mapped.document
        key = self._target_key(job, message, mapped, known.target_key)
        earlier: Sequence[Any] = ()
        if known.attempted and step.builds_on_earlier:
            earlier = [
                document_of(self._earlier.get(number))
                for number in dict.fromkeys((known.confirmed, known.attempted))
            ]
        partial_update = call.method == "PATCH" or step.target.upserts
        for before in earlier if partial_update else ():
            document = with_emptied_fields(document, mapped.clearable, before)
        if known.confirmed_job and step.create_only:
            first = (earlier and earlier[0]) or found or self._stored_response(known)  # or as it was adopted
            document = as_first_sent(document, step.create_only, None if partial_update else first)
        write = Write(
            call.method,
            call.path(message, key),
            b"" if call.method in ("DELETE", "GET") and not document else json_codec.encode(document),
            {name: template.render(message, key) for name, template in step.headers.items()},
            call.repeatable,
            earlier,
            step.target.key_fields,
            request.force,
            request.overwrite,
            own_lists=step.target.own_lists,
            job=job,
            known=known,
            hash=digest,
            target_key=key,
            position=position,
            in_bulk=step.bulk is not None and call is step.create,
        )
        if step.finder and not known.confirmed_job:
            lost = self._earlier.get(known.attempted) if known.in_doubt else None
            # A miss proves something only if `find` would recognise the document that was sent back then.
            write.search = step.finder.search(message, document_of(lost) if lost else document, key)
            write.as_update = partial(self._as_update, job, message, mapped, digest, position, known.element)
            if lost:
                latest = lost.request.stored_at + self._run.plan.route.time_limit
                write.doubted_since = min(lost.answer.ended_at, latest) if lost.answer else latest
        return write

    def _as_update(
        self,
        job: Job,
        message: Message,
        mapped: Mapped,
        digest: str | None,
        position: int | None,
        element: str,
        found: Any,
    ) -> Write | None:
        """Once `find` has adopted a record: the write that brings it up to date, if the step can."""
        update, known = self._step.update, job.known[self._step.id, element]
        if update is None or (update.needs_key and not known.target_key):
            return None
        return self._write(job, message, mapped, digest, position, update, known, found)

    def _digest(self, message: Message, mapped: Mapped) -> str:
        step = self._step
        data = [template.data(message) for template in (step.path, *step.headers.values()) if template.names]
        return json_codec.fingerprint([step.path.text, data, without(mapped.comparable, step.create_only)])

    def _key_of(self, mapped: Mapped) -> str:
        if is_empty(mapped.key):
            raise MappingFailed(f"{self._step.key_row and self._step.key_row.to}: the key is empty")
        return to_text(mapped.key)

    def _target_key(self, job: Job, message: Message, mapped: Mapped, recorded: str | None) -> str | None:
        step = self._step
        if step.key_in_answer or (recorded and (step.finder or message["EventType"] == DELETE)):
            return recorded
        if not step.key_row:  # a record that is addressed by its own fields is known by them
            parts = step.path.data(message) if step.create.method != "POST" else []
            return ",".join(to_text(part) for part in parts if part is not None) or recorded
        key = self._key_of(mapped)
        if recorded and recorded != key:
            summary = "the target key changed, and the target may still hold a record under the old one"
            self._run.remark(
                job, f'the target may still hold a record under the old key "{recorded}"', summary=summary
            )
        return key

    def _stored_response(self, known: Transmission) -> Any:
        answer = exchange.answer if (exchange := self._earlier.get(known.response)) else None
        return json_codec.decode_or_none(answer.record or answer.body) if answer else None

    def _recall_response(self, job: Job, known: Transmission, position: int | None) -> None:
        response = self._stored_response(known)
        job.respond(
            self._step.id,
            position,
            self._step.response_for(known.target_key) if response is None else response,
        )

    def _take_as_sent_if_due_later(self, job: Job) -> None:
        """A step for changes alone must not fire just because Create turns into Change."""
        step, later = self._step, job.message | {"EventType": CHANGE}
        due_later = (
            step.asks_event_type
            and job.message["EventType"] == CREATE
            and step.applies
            and step.applies(later)
        )
        if (
            due_later
            and not step.elements
            and (step.id, "") not in job.known
            and not (mapped := step.document(later)).errors
        ):
            baseline = Transmission(job.key, step.id, "", "sent", self._digest(later, mapped), None)
            self._run.journal.pending.transmissions.append(baseline)


def _complete(mapped: Mapped) -> Mapped:
    if not mapped.errors:
        return mapped
    categories = {error.category for error in mapped.errors}
    status = next(one for one in ("clarification", "review", "blocked") if one in categories)
    raise _Stop(status, "; ".join(f"{error.target}: {error.message}" for error in mapped.errors[:10]))


def _doubt(known: Transmission) -> _Stop:
    if known.state == "drafted":
        return _Stop("review", "the ERP keeps it as a draft until it is approved, so it is not sent again")
    run_id, request = divmod(known.attempted or 0, JOBS_PER_RUN)
    if run_id and not request:
        return _Stop("clarification", "in doubt: it may have been created after the backup that was restored")
    return _Stop(
        "clarification",
        f"it is unknown whether the target received it in run {run_id}, so it is not sent again",
    )
