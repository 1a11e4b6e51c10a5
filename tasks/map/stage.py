"""Maps each record for a step, and asks `decide` whether and how it is written."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import assert_never

from waybill.config.errors import RecordRejected
from waybill.delivery.apply import Announced, Event, Left, Superseded, Suspected, Waived
from waybill.delivery.decide import Find, Intent, OpenCase, Policy, Send, Skip, Wait, decide, doubt_case
from waybill.delivery.states import TRANSMITTED, Transmission
from waybill.mapping import RECORDED_KEY, Mapped, MappingFailed, Message
from waybill.planning.step_plan import StepPlan
from waybill.state.rows import JobStatus
from waybill.tasks.job import CHANGE, CREATE, DELETE, Batch, Batches, Job
from waybill.tasks.map.requests import Exchanges, RequestBuilder, Version, earlier_exchanges
from waybill.tasks.tracker import Tracker

_RECORDS_AT_A_TIME = 25  # then the event loop gets a turn: answers must not wait for a whole batch


class _Stop(Exception):
    def __init__(self, status: JobStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class _NeedsEarlier(Exception):
    """The job has a write due that builds on earlier requests, which have not been read."""


async def map_step(
    steps: Sequence[StepPlan], policy: Policy, tracker: Tracker, batches: AsyncIterator[Batch]
) -> Batches:
    """For the first of the steps; the others are those that follow it."""
    # A user's function may take any time, so it gets neither the event loop nor a shared thread.
    thread = ThreadPoolExecutor(1, "waybill-map") if steps[0].scope.reads.user_functions else None
    try:
        async for batch in batches:
            jobs = [job for job in batch if not job.status]
            known = (row for job in jobs if job.unfinished for row in job.known.values())
            await tracker.recall_answers(row for row in known if row.step == steps[0].id)
            # Earlier requests lie all over a large state, so they are not read for what is unchanged.
            if not steps[0].role.response_needed:
                jobs = await _Mapper(steps, policy, tracker, None).map_all(jobs, thread)
            if jobs:
                earlier = await earlier_exchanges(tracker.work, steps[0], jobs)
                await _Mapper(steps, policy, tracker, earlier).map_all(jobs, thread)
            yield batch
    finally:
        if thread:
            thread.shutdown(wait=False)


class _Mapper:
    """What is to be stored is put off until it is back in the event loop."""

    def __init__(
        self, steps: Sequence[StepPlan], policy: Policy, tracker: Tracker, earlier: Exchanges | None
    ) -> None:
        self._step, self._policy, self._tracker = steps[0], policy, tracker
        self._later = [step for step in steps[1:] if step.applies and not step.asks_responses]
        self._builder = RequestBuilder(self._step, tracker, earlier or {})
        self._lacks_earlier = earlier is None and self._step.builds_on_earlier
        self._to_store: list[tuple[Job, Callable[[], object]]] = []

    async def map_all(self, jobs: Batch, thread: Executor | None) -> Batch:
        """Returns those that must be mapped again with their earlier requests."""
        put_off = []
        for start in range(0, len(jobs), _RECORDS_AT_A_TIME):
            some = jobs[start : start + _RECORDS_AT_A_TIME]
            if thread:
                put_off += await asyncio.get_running_loop().run_in_executor(thread, self._map_some, some)
            else:
                put_off += self._map_some(some)
            for job, store in self._to_store:
                if not job.status:  # an event may have overtaken it
                    store()
            self._to_store.clear()
            await asyncio.sleep(0)
        return put_off

    def _map_some(self, jobs: Batch) -> Batch:
        last_use, put_off = self._step.role.last and not (self._step.finder or self._step.verifier), []
        label = self._tracker.label
        for job in jobs:
            job.decode()
            try:
                if job.flaw:
                    self._to_store.append((job, partial(self._tracker.settle, job, *job.flaw)))
                elif not job.status:
                    self._map(job)
            except _NeedsEarlier:
                put_off.append(job)
                continue
            except (_Stop, MappingFailed, RecordRejected) as error:
                self._fail(job, error.status if isinstance(error, _Stop) else "clarification", str(error))
            if last_use:
                if label and job.writes:
                    job.label = label.of(job.key, job.message["OriginalPayload"])
                job.drop_decoded()
        return put_off

    def _fail(self, job: Job, status: JobStatus, reason: str) -> None:
        tracker, step = self._tracker, self._step
        job.writes.clear()
        if job.lacks_response:
            tracker.remark(job, f"the step {step.id} needs a response, which a dry run does not get")
        else:
            self._to_store.append((job, partial(tracker.settle, job, status, reason, step.id)))

    def _apply(self, job: Job, row: Transmission, event: Event) -> None:
        self._to_store.append((job, partial(self._tracker.apply, job, row, event)))

    def _map(self, job: Job) -> None:
        step, message, whole = self._step, job.message, job.known.get((self._step.id, ""))
        if step.role.primary and whole:
            job.target_key = whole.target_key
        if whole and whole.state == "waived" and whole.hash is None:
            return  # nor need its document be complete
        if step.applies and not step.applies(message):
            self._supersede(job, step)
            self._waive_if_due_later(job)
        elif step.elements:
            elements = step.elements.messages(message)
            job.responses[step.id] = [None] * len(elements)
            names: set[str] = set()
            for position, element in enumerate(elements):
                self._map_one(job, element, position, names)
            if job.known and step.create.method in ("POST", "PUT") and not step.target.action:
                self._note_dropped(job, names or {str(at + 1) for at in range(len(elements))})
        else:
            self._map_one(job, message, None, None)
        for row in job.known.values():
            if row.in_doubt and row.step == step.id and not any(write.known is row for write in job.writes):
                case = doubt_case(row)
                raise _Stop(case.status, case.reason)
        # Now, as this write may be the last that the job gets to.
        for later in self._later if job.writes else ():
            with suppress(MappingFailed):  # that step reports it
                if later.applies and not later.applies(message):
                    self._supersede(job, later)

    def _map_one(self, job: Job, message: Message, position: int | None, names: set[str] | None) -> None:
        step, deleting = self._step, message["EventType"] == DELETE
        element = "" if position is None else str(position + 1)
        known = job.known.get((step.id, element))
        if deleting and not (step.asks_event_type or step.reads or _has_sent(job, step.id)):
            return  # a Delete never creates, so the document need not even be complete
        if step.generates_key:
            message[RECORDED_KEY] = known.target_key if known else None
        mapped = step.document(message)
        if mapped.errors:
            raise _incomplete(mapped)
        if step.key_names_element and names is not None:
            element = _unique(self._builder.key_of(mapped), names)
            known = job.known.get((step.id, element))
        known = known or Transmission(job.key, step.id, element)
        if step.role.response_needed and known.confirmed_job:
            response = self._builder.stored_response(known)
            job.respond(
                step.id, position, step.response_for(known.target_key) if response is None else response
            )
        if step.verifier and not (deleting or self._tracker.request.dry):
            job.to_verify = job.to_verify or {}
            job.to_verify[element] = message
        digest = None if step.reads else self._builder.hash_of(message, mapped)
        force = job.forced or (step.resends is not None and step.resends(message))
        intent = Intent(digest, deleting, force, job.may_be_stale and step.one_record_each)
        intent = self._as_delete(job, known, intent) if deleting else intent
        decision = Find() if step.reads else decide(known, intent, self._policy)
        if type(decision) is Skip:  # `match` takes six times as long
            self._note_skip(job, known)
        elif type(decision) is Send or type(decision) is Find or type(decision) is Wait:
            if self._lacks_earlier and _has_sent(job, step.id):
                raise _NeedsEarlier  # at the job's first write, so there is nothing to undo
            creates = type(decision) is not Send or decision.creates
            if write := self._builder.write(Version(job, message, mapped, intent, position), known, creates):
                job.writes.append(write)
        elif type(decision) is OpenCase:
            raise self._case(decision, Version(job, message, mapped, intent, position), known)
        else:
            assert_never(decision)

    def _note_dropped(self, job: Job, elements: set[str]) -> None:
        """No write reaches an element that has left the list, so a person must, and then dismiss the case."""
        for row in job.known.values():
            if row.step != self._step.id or row.element in elements or row.state not in TRANSMITTED:
                continue
            if job.was_dismissed and row.state not in ("present", "unverified"):
                self._apply(job, row, Left())
            elif not row.in_doubt:
                self._apply(job, row, Superseded())  # by which the job after a dismissal knows it
                job.dropped += (f'{row.step} "{row.target_key or row.element}"',)

    def _note_skip(self, job: Job, known: Transmission) -> None:
        """Whoever transfers a record expects it to go."""
        if job.forced and known.confirmed_job and self._tracker.request.is_transfer:
            why = f"the step {self._step.id} creates a record only once, so it was not sent again"
            self._to_store.append((job, partial(self._tracker.remark, job, why)))

    def _as_delete(self, job: Job, known: Transmission, intent: Intent) -> Intent:
        """A Delete that the target cannot tell from what it has goes as an update, and so stays due."""
        step = self._step
        if step.reads:
            return intent
        is_plain = step.scope.reads.event_type or (step.update or step.create).method == "DELETE"
        tells = is_plain or known.state in ("absent", "deleted")
        if not (tells or job.gone or known.hash == intent.hash):
            tells = not job.left_by or step.may_show(job.left_by)  # or else something unrelated has changed
        job.tells_of_exit = job.tells_of_exit or tells
        return intent if tells else Intent(intent.hash, False, not job.unfinished, intent.may_be_stale)

    def _case(self, case: OpenCase, version: Version, known: Transmission) -> _Stop:
        if case.suspects_write:
            key, request = (
                self._builder.target_key(version, known.target_key),
                next(self._tracker.request_ids),
            )
            suspected = Announced(request, version.intent.hash, key, False, creates=not known.confirmed_job)
            self._apply(version.job, known, Suspected(suspected))
        return _Stop(case.status, case.reason)

    def _supersede(self, job: Job, step: StepPlan) -> None:
        """Another step may undo what this one wrote, so it is sent when it applies again."""
        for row in [row for row in job.known.values() if row.step == step.id]:
            if step.update and step.update.repeatable and row.state in ("present", "unverified"):
                self._apply(job, row, Superseded())
            elif step.asks_event_type and not step.update and row.state == "outdated":
                self._apply(job, row, Left())  # it sent a Delete, but the record is back

    def _waive_if_due_later(self, job: Job) -> None:
        """A step for changes alone must not fire just because Create turns into Change."""
        step, later = self._step, job.message | {"EventType": CHANGE}
        if job.message["EventType"] != CREATE or step.elements or (step.id, "") in job.known:
            return
        if (
            step.asks_event_type
            and step.applies
            and step.applies(later)
            and not (mapped := step.document(later)).errors
        ):
            waived = Waived(self._builder.hash_of(later, mapped))
            self._apply(job, Transmission(job.key, step.id, ""), waived)


def _unique(element: str, names: set[str]) -> str:
    if element in names:
        raise MappingFailed(f'two elements have the key "{element}"')
    names.add(element)
    return element


def _has_sent(job: Job, step_id: str) -> bool:
    return any(row.step == step_id and row.state != "absent" for row in job.known.values())


def _incomplete(mapped: Mapped) -> _Stop:
    categories = {error.category for error in mapped.errors}
    status = next(one for one in ("clarification", "review", "blocked") if one in categories)
    return _Stop(status, "; ".join(f"{error.target}: {error.message}" for error in mapped.errors[:10]))
