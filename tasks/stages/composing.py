"""Makes a write of a mapped document, in the light of what was sent for its record before."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from waybill.config import json_codec
from waybill.mapping import Mapped, MappingFailed, Message, is_empty, to_text
from waybill.planning.step_plan import Call, StepPlan
from waybill.state.rows import Exchange, Transmission
from waybill.tasks.job import DELETE, Batch, Job, Write
from waybill.tasks.running.run import Run
from waybill.tasks.stages.updates import Document, as_first_sent, with_emptied_fields, without

Exchanges = dict[int | None, Exchange]  # by request

_NO_HEADERS: Mapping[str, str] = {}


class Version(Struct):
    """A record's document for one step, or for one of its elements, as it is now."""

    job: Job
    message: Message
    mapped: Mapped
    hash: str | None  # None for a step that reads
    position: int | None


async def earlier_exchanges(run: Run, step: StepPlan, jobs: Batch) -> Exchanges:
    """They are wide rows, so they are read only where needed."""
    known = [row for job in jobs for row in job.known.values() if row.step == step.id]
    ids = {number for row in known for number in (row.confirmed, row.attempted, row.response) if number}
    exchanges = await run.journal.read(run.journal.ledger.exchanges, sorted(ids)) if ids else []
    return {exchange.request.id: exchange for exchange in exchanges}


def document_of(exchange: Exchange | None) -> Any:
    return json_codec.decode_or_none(exchange.request.body) if exchange else None


def doubted_since(lost: Exchange, time_limit: float) -> float:
    latest = lost.request.stored_at + time_limit
    return min(lost.answer.ended_at, latest) if lost.answer else latest


class Composer:
    def __init__(self, run: Run, step: StepPlan, earlier: Exchanges) -> None:
        self._run, self._step, self._earlier = run, step, earlier
        self._templates = [template for template in (step.path, *step.headers.values()) if template.names]
        varies = any(template.has_data for template in self._templates)
        self._fixed_data = None if varies else [template.data({}) for template in self._templates]

    def hash_of(self, message: Message, mapped: Mapped) -> str:
        step = self._step
        data = self._fixed_data
        if data is None:
            data = [template.data(message) for template in self._templates]
        document = without(mapped.comparable, step.create_only) if step.create_only else mapped.comparable
        return json_codec.fingerprint([step.path.text, data, document])

    def key_of(self, mapped: Mapped) -> str:
        if mapped.key and type(mapped.key) is str:
            return mapped.key
        if is_empty(mapped.key):
            raise MappingFailed(f"{self._step.key_row and self._step.key_row.to}: the key is empty")
        return to_text(mapped.key)

    def stored_response(self, known: Transmission) -> Any:
        answer = exchange.answer if (exchange := self._earlier.get(known.response)) else None
        return json_codec.decode_or_none(answer.record or answer.body) if answer else None

    def write(self, version: Version, call: Call, known: Transmission, found: Any = None) -> Write:
        step, request, message = self._step, self._run.request, version.message
        key = self._target_key(version, known.target_key)
        document = version.mapped.document
        earlier: Sequence[Any] = ()
        if known.attempted or known.confirmed_job:
            document, earlier = self._as_successor(version.mapped, call, known, found)
        write = Write(
            call.method,
            call.path(message, key),
            b"" if call.method in ("DELETE", "GET") and not document else json_codec.encode(document),
            self._headers(message, key) if step.headers else _NO_HEADERS,
            call.repeatable,
            earlier,
            step.target.key_fields,
            request.force or version.job.forced,
            request.overwrite,
            step.target.own_lists,
            job=version.job,
            known=known,
            hash=version.hash,
            target_key=key,
            position=version.position,
            in_bulk=step.bulk is not None and call is step.create,
        )
        if step.finder and not known.confirmed_job:
            lost = self._earlier.get(known.attempted) if known.in_doubt else None
            # A miss proves something only if `find` would recognise the document that was sent back then.
            write.search = step.finder.search(message, document_of(lost) if lost else document, key)
            write.as_update = partial(self._as_update, version, known.element)
            if lost:
                write.doubted_since = doubted_since(lost, self._run.plan.route.time_limit)
        return write

    def _as_successor(
        self, mapped: Mapped, call: Call, known: Transmission, found: Any
    ) -> tuple[Document, Sequence[Any]]:
        """The document for a record that the target may have, with those that were sent for it."""
        step = self._step
        earlier: Sequence[Any] = ()
        if known.attempted and step.builds_on_earlier:
            requests = dict.fromkeys((known.confirmed, known.attempted))
            earlier = [document_of(self._earlier.get(number)) for number in requests]
        document, partial_update = mapped.document, call.method == "PATCH" or step.target.upserts
        for before in earlier if partial_update else ():
            document = with_emptied_fields(document, mapped.clearable, before)
        if known.confirmed_job and step.create_only:
            first = (earlier and earlier[0]) or found or self.stored_response(known)  # or as it was adopted
            if partial_update or first:  # if a restore has lost them, today's values are better than none
                document = as_first_sent(document, step.create_only, None if partial_update else first)
        return document, earlier

    def _headers(self, message: Message, key: str | None) -> dict[str, str]:
        return {name: template.render(message, key) for name, template in self._step.headers.items()}

    def _as_update(self, version: Version, element: str, found: Any) -> Write | None:
        """Once `find` has adopted a record: the write that brings it up to date, if the step can."""
        update, known = self._step.update, version.job.known[self._step.id, element]
        if update is None or (update.needs_key and not known.target_key):
            return None
        return self.write(version, update, known, found)

    def _target_key(self, version: Version, recorded: str | None) -> str | None:
        step = self._step
        if step.key_in_answer or (recorded and (step.finder or version.message["EventType"] == DELETE)):
            return recorded
        if not step.key_row:  # a record that is addressed by its own fields is known by them
            parts = step.path.data(version.message) if step.create.method != "POST" else []
            return ",".join(to_text(part) for part in parts if part is not None) or recorded
        key = self.key_of(version.mapped)
        if recorded and recorded != key:
            summary = "the target key changed, and the target may still hold a record under the old one"
            remark = f'the target may still hold a record under the old key "{recorded}"'
            self._run.remark(version.job, remark, summary=summary)
        return key
