"""A step's map stage: builds each record's documents and decides whether, and how, they are written."""

from collections.abc import AsyncIterator, Sequence

from waybill.config.errors import RecordRejected
from waybill.mapping import RECORDED_KEY, Mapped, MappingFailed, Message
from waybill.planning.step_plan import Call, StepPlan
from waybill.state.rows import JobStatus, Transmission
from waybill.tasks.job import CHANGE, CREATE, DELETE, Batch, Job, Write
from waybill.tasks.running.run import Run
from waybill.tasks.stages.after_restore import OVERTAKEN, AfterRestore
from waybill.tasks.stages.chain import Batches, in_breaths
from waybill.tasks.stages.composing import Composer, Exchanges, Version, earlier_exchanges

ONLY_CREATES = "the record has changed, but this step can only create; the target keeps what it was sent"


class _Stop(Exception):
    def __init__(self, status: JobStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class _NeedsEarlier(Exception):
    """The job has a write due that builds on earlier requests, which have not been read."""


async def map_step(run: Run, step: StepPlan, batches: AsyncIterator[Batch]) -> Batches:
    restored = await AfterRestore.of(run)
    async for batch in batches:
        jobs = [job for job in batch if not job.status]
        # Earlier requests lie all over a large state, so they are not read for what is unchanged.
        if not step.role.response_needed:
            jobs = await _Mapper(run, step, None, restored).map_all(jobs)
        if jobs:
            await _Mapper(run, step, await earlier_exchanges(run, step, jobs), restored).map_all(jobs)
        yield batch


class _Mapper:
    def __init__(
        self, run: Run, step: StepPlan, earlier: Exchanges | None, restored: AfterRestore | None
    ) -> None:
        self._run, self._step, self._restored = run, step, restored
        self._composer = Composer(run, step, earlier or {})
        self._lacks_earlier = earlier is None and step.builds_on_earlier

    async def map_all(self, jobs: Batch) -> Batch:
        """Returns those that must be mapped again with their earlier requests."""
        last_use, put_off = self._step.role.last and not self._step.finder, []
        async for some in in_breaths(jobs):
            for job in some:
                try:
                    self._map_or_settle(job)
                except _NeedsEarlier:
                    put_off.append(job)
                else:
                    if job.text and last_use:  # its text is what gets stored, and a sixth of the size
                        job.message["OriginalPayload"] = None
        return put_off

    def _map_or_settle(self, job: Job) -> None:
        run, step = self._run, self._step
        job.unfold()
        if job.flaw:
            run.settle(job, "clarification", job.flaw)
        try:
            if not job.status:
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
            if row.in_doubt and row.step == step.id and not _settles(job.writes, row):
                raise _doubt(row)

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
            element = self._composer.key_of(mapped)
            if element in names:
                raise MappingFailed(f'two elements have the key "{element}"')
            names.add(element)
            known = job.known.get((step.id, element))
        # A step for Deletes alone is due again each time the record leaves.
        if known is None or (deleting and step.asks_event_type and known.state == "deleted"):
            known = Transmission(job.key, step.id, element, "unsure", None, None)
        if step.role.response_needed and known.confirmed_job:
            response = self._composer.stored_response(known)
            job.respond(
                step.id, position, step.response_for(known.target_key) if response is None else response
            )
        digest = None if step.reads else self._composer.hash_of(message, mapped)
        if call := self._call(job, known, digest, deleting):
            if self._lacks_earlier and _has_sent(job, step.id):
                raise _NeedsEarlier  # at the job's first write, so there is nothing to undo
            job.writes.append(
                self._composer.write(Version(job, message, mapped, digest, position), call, known)
            )
            if self._restored and not step.reads:
                self._guard(job.writes[-1], self._restored)

    def _guard(self, write: Write, restored: AfterRestore) -> None:
        write.may_be_overtaken = self._step.one_record_each and restored.may_be_overtaken(write)
        write.since_backup = restored.may_have_gone_out(write)
        if write.since_backup and not (write.search and write.search.recognises_ours):
            raise _doubt(restored.put_in_doubt(write))
        if write.may_be_overtaken and write.repeatable and not write.search:
            raise _Stop("review", OVERTAKEN)

    def _call(self, job: Job, known: Transmission, digest: str | None, deleting: bool) -> Call | None:
        step, force = self._step, self._run.request.force or job.forced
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

    def _take_as_sent_if_due_later(self, job: Job) -> None:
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
            baseline = Transmission(job.key, step.id, "", "sent", self._composer.hash_of(later, mapped), None)
            self._run.journal.pending.transmissions.append(baseline)


def _has_sent(job: Job, step_id: str) -> bool:
    return any(row.step == step_id for row in job.known.values())


def _settles(writes: Sequence[Write], doubtful: Transmission) -> bool:
    return any(write.known is doubtful for write in writes)


def _incomplete(mapped: Mapped) -> _Stop:
    categories = {error.category for error in mapped.errors}
    status = next(one for one in ("clarification", "review", "blocked") if one in categories)
    return _Stop(status, "; ".join(f"{error.target}: {error.message}" for error in mapped.errors[:10]))


def _doubt(known: Transmission) -> _Stop:
    if known.state == "drafted":
        return _Stop("review", "the ERP keeps it as a draft until it is approved, so it is not sent again")
    if known.lost_by_restore:
        return _Stop("clarification", "in doubt: it may have been sent after the backup that was restored")
    return _Stop(
        "clarification",
        f"it is unknown whether the target received it in run {known.attempted_in_run}, "
        "so it is not sent again",
    )
