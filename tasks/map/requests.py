"""Makes a request of a mapped document, in the light of what was sent for its record before."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from waybill.config import json_codec
from waybill.config.sizes import MAX_RECORD_BYTES, too_large
from waybill.delivery.decide import Intent
from waybill.delivery.states import Transmission
from waybill.mapping import Mapped, MappingFailed, Message, is_empty, to_text
from waybill.planning.step_plan import Call, StepPlan
from waybill.state.rows import Exchange
from waybill.tasks.job import DELETE, Batch, FindFirst, Job, Write
from waybill.tasks.map.updates import (
    Document,
    as_first_sent,
    with_emptied_fields,
    with_emptied_row_fields,
    without,
)
from waybill.tasks.tracker import Tracker
from waybill.tasks.unit_of_work import UnitOfWork

Exchanges = dict[int | None, Exchange]  # by request

_NO_HEADERS: Mapping[str, str] = {}


class Version(Struct):
    """A record's document for one step, or for one of its elements, as it is now."""

    job: Job
    message: Message
    mapped: Mapped
    intent: Intent
    position: int | None


async def earlier_exchanges(work: UnitOfWork, step: StepPlan, jobs: Batch) -> Exchanges:
    """They are wide rows, so they are read only where needed."""
    own = [(job, row) for job in jobs for row in job.known.values() if row.step == step.id]
    ids = {number for _, row in own for number in (row.confirmed, row.attempted, row.response)}
    ids |= {other.attempted for job, row in own for other in _other_steps(job, row)}
    unsure = {job.key: job for job, row in own if _is_unsure(row) and step.builds_on_earlier}
    writes = await work.read(work.state.writes_for, step.id, list(unsure)) if unsure else {}
    exchanges = await work.read(work.state.exchanges, {*ids, *writes}) if ids else {}
    for job in unsure.values():
        job.earlier_writes = ()
    for number in sorted(writes.keys() & exchanges.keys()):
        unsure[writes[number]].earlier_writes += (exchanges[number].request,)
    return exchanges


def _is_unsure(row: Transmission) -> bool:
    """The target may have another document than the confirmed one."""
    return row.is_rewound or row.attempted != row.confirmed


def document_of(exchange: Exchange | None) -> Any:
    return json_codec.decode_or_none(exchange.request.body) if exchange else None


def _other_steps(job: Job, row: Transmission) -> list[Transmission]:
    """Those that may have undone what this step wrote."""
    others = job.known.values() if row.target_key and row.state in ("outdated", "deleted") else ()
    return [other for other in others if other.step != row.step and other.target_key == row.target_key]


class RequestBuilder:
    def __init__(self, step: StepPlan, tracker: Tracker, earlier: Exchanges) -> None:
        self._step, self._tracker, self._earlier = step, tracker, earlier
        self._templates = [template for template in (step.path, *step.headers.values()) if template.names]
        self._form = step.path.text + step.target.rendering
        varies = any(template.has_data for template in self._templates)
        self._fixed_data = None if varies else [template.data({}) for template in self._templates]

    def hash_of(self, message: Message, mapped: Mapped) -> str:
        step = self._step
        data = self._fixed_data
        if data is None:
            data = [template.data(message) for template in self._templates]
        document = without(mapped.comparable, step.create_only) if step.create_only else mapped.comparable
        return json_codec.fingerprint([self._form, data, document])

    def key_of(self, mapped: Mapped) -> str:
        if mapped.key and type(mapped.key) is str:
            return mapped.key
        if is_empty(mapped.key):
            raise MappingFailed(f"{self._step.key_row and self._step.key_row.to}: the key is empty")
        return to_text(mapped.key)

    def stored_response(self, known: Transmission) -> Any:
        answer = exchange.answer if (exchange := self._earlier.get(known.response)) else None
        return json_codec.decode_or_none(answer.record or answer.body) if answer else None

    def write(self, version: Version, known: Transmission, creates: bool, found: Any = None) -> Write | None:
        """None for an update of which nothing is left."""
        step, message, job = self._step, version.message, version.job
        call = step.create if creates else step.update or step.create
        key = self.target_key(version, None if creates and known.confirmed_job else known.target_key)
        document = version.mapped.document
        earlier: Sequence[Any] = ()
        if not creates or known.state == "maybe_present":
            document, earlier = self._as_successor(version, call, known, found)
            if step.create_only and not (creates or document) and call.method == "PATCH":
                return None
        if call.key_to:
            document = call.with_key(document, key)
        write = Write(
            call.method,
            call.path(message, key),
            b"" if call.method in ("DELETE", "GET") and not document else json_codec.encode(document),
            self._headers(message, key) if step.headers else _NO_HEADERS,
            call.repeatable,
            earlier,
            step.target.key_fields,
            version.intent.force,
            step.target.own_lists,
            step.success,
            job=job,
            known=known,
            hash=version.intent.hash,
            target_key=key,
            creates=creates,
            deleting=version.intent.deleting,
            position=version.position,
            options=step.target.options,
            other_rows=step.other_rows,
        )
        write.bulk, write.graphql = call.bulk, call.graphql  # more arguments would double the call's time
        if len(write.body) > MAX_RECORD_BYTES:
            raise MappingFailed(too_large("its document", len(write.body)))
        if call.method == "PATCH":
            write.needs_record = step.has_fields_read
        if known.decided == "ours" or known.decided == "theirs":
            write.keep, write.conflicts = known.decided, json_codec.decode_or_none(known.conflicts)
        if step.finder and creates:
            lost = self._earlier.get(known.attempted) if known.in_doubt else None
            search = step.finder.search(message, document, key)
            # A miss proves something only if `find` would also recognise what was sent back then.
            if lost and not step.finder.would_find(search, document_of(lost)):
                search = search._replace(recognises_ours=False)
            write.find = FindFirst(search, version.intent, partial(self._as_update, version, known.element))
        return write

    def key_for(self, message: Message, mapped: Mapped, recorded: str | None) -> str | None:
        """Of the target's record."""
        step = self._step
        if step.key_in_answer or (recorded and (step.finder or message["EventType"] == DELETE)):
            return recorded
        if not step.key_row:  # a record that is addressed by its own fields is known by them
            parts = step.path.data(message) if step.create.method != "POST" else []
            return ",".join(to_text(part) for part in parts if part is not None) or recorded
        return self.key_of(mapped)

    def target_key(self, version: Version, recorded: str | None) -> str | None:
        key = self.key_for(version.message, version.mapped, recorded)
        if recorded and recorded != key and self._step.key_row:
            summary = "the target key changed, and the target may still hold a record under the old one"
            remark = f'the target may still hold a record under the old key "{recorded}"'
            self._tracker.remark(version.job, remark, summary=summary)
        return key

    def _as_successor(
        self, version: Version, call: Call, known: Transmission, found: Any
    ) -> tuple[Document, Sequence[Any]]:
        """The document for a record that the target may have, with those that were sent for it."""
        step, mapped = self._step, version.mapped
        earlier: list[Any] = []
        if known.attempted and step.builds_on_earlier:
            requests = dict.fromkeys((known.confirmed, known.attempted))
            earlier = [document_of(self._earlier.get(number)) for number in requests]
        if _is_unsure(known) and step.builds_on_earlier:  # also those whose place a later one has taken
            earlier = (earlier or [None]) + [
                json_codec.decode_or_none(one.body)
                for one in version.job.earlier_writes
                if (one.element, one.target_key) == (known.element, known.target_key)
                and one.id != known.attempted
            ]
        document, partial_update = mapped.document, call.method == "PATCH" or step.target.upserts
        for lost, before in enumerate(earlier if partial_update else ()):
            document = with_emptied_fields(document, mapped.clearable, before, confirmed=not lost)
            if pair := step.target.pair_rows:
                document = with_emptied_row_fields(
                    document, step.row_fields, pair, before, confirmed=not lost
                )
        if known.confirmed_job and step.create_only:
            first = (earlier and earlier[0]) or found or self.stored_response(known)  # or as it was adopted
            if partial_update or first:  # if a restore has lost them, today's values are better than none
                document = as_first_sent(document, step.create_only, None if partial_update else first)
        # What our other steps have written there is nobody else's change.
        for other in _other_steps(version.job, known) if earlier and isinstance(earlier[0], dict) else ():
            if isinstance(sent := document_of(self._earlier.get(other.attempted)), dict):
                earlier.append(
                    earlier[0] | {name: one for name, one in sent.items() if type(one) is not list}
                )
        return document, earlier

    def _headers(self, message: Message, key: str | None) -> dict[str, str]:
        return {name: template.render(message, key) for name, template in self._step.headers.items()}

    def _as_update(self, version: Version, element: str, found: Any) -> Write | None:
        return self.write(version, version.job.known[self._step.id, element], False, found)
