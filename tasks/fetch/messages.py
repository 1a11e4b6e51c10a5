"""Fetches messages, from a queue or a dispatch route. A message is acknowledged only once it is stored."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RunAborted
from waybill.connectors.scans import complete_scan
from waybill.delivery.outcomes import Applied
from waybill.mapping import MappingFailed
from waybill.planning.source_plan import QueuePlan
from waybill.planning.step_plan import StepPlan
from waybill.state.rows import WAITING_STATUSES
from waybill.tasks.fetch.source import Source
from waybill.tasks.job import Batches, Job
from waybill.tasks.tracker import Tracker

NO_ID = "(no id "


async def drain(
    source: Source, tracker: Tracker, steps: Sequence[StepPlan], *, again: bool = False
) -> Batches:
    """What is stored comes first, then what the queue delivers. `again`: only what this run left blocked."""
    work, queue = tracker.work, source.plan.queue
    polls = tracker.request.type == "queue" and source.query.endpoint and not again
    poller = _Poller(source, tracker, queue) if polls and queue else None
    earlier = {row.record_key: row for row in await work.read(work.state.unfinished)}
    # Besides what was cut short, a case that `find` may settle by now, as when a draft has been approved.
    finding = {step.id for step in steps if step.finder and not again}
    doubts = {
        row.record_key
        for row in await work.read(work.state.unsettled)
        if row.in_doubt and row.step in finding
    }
    due = {
        key: row.job_id
        for key, row in earlier.items()
        if row.status in WAITING_STATUSES or (key in doubts and row.status != "dismissed")
    }
    # A case that holds a message up gets another try too.
    retried = {
        key for key, row in earlier.items() if key in due or (row.status == "clarification" and not again)
    }
    after, more = 0, True
    while more and not tracker.failure:
        while (messages := await work.read(work.state.inbox.waiting, after)) and not tracker.failure:
            jobs = [_job(source, json_codec.decode(one.body), one.number, one.id) for one in messages]
            after = messages[-1].number
            firsts = {row.job_id: job for job in jobs if (row := earlier.pop(job.key, None))}
            for stored in await work.read(work.state.jobs, list(firsts)):
                if firsts[stored.id].has_record(stored.source):  # the very message, still in the inbox
                    firsts.pop(stored.id).resumes = stored.id
            async for batch in source.stored_jobs(
                work, [one for one, job in firsts.items() if job.key in retried]
            ):
                yield batch
            yield jobs
        async for batch in source.stored_jobs(
            work, [one for key, one in due.items() if earlier.pop(key, None)]
        ):
            yield batch
        fresh = await poller.poll() if poller else None
        if fresh and tracker.request.dry:
            yield [_job(source, record, 0, name) for name, record in fresh.items()]
        more = fresh is not None
    if poller and poller.refusal:
        raise poller.refusal


def _job(source: Source, record: Any, number: int, name: str) -> Job:
    job = source.job_of(record)
    job.inbox_entry = (number, name)
    if name.startswith(NO_ID):
        job.flaw = job.flaw or ("clarification", "the message has no id, so a repeat of it could not be told")
    return job


class _Poller:
    def __init__(self, source: Source, tracker: Tracker, queue: QueuePlan) -> None:
        self.refusal: RunAborted | None = None
        self._source, self._work, self._queue = source, tracker.work, queue
        self._room, self._acknowledges = tracker.request.max, queue.acknowledges and not tracker.request.dry
        self._met: set[str] = set()

    async def poll(self) -> dict[str, Any] | None:
        """Stores the new messages of one delivery and returns them; None when nothing more is to be had."""
        source, work, inbox = self._source, self._work, self._work.state.inbox
        if self._room == 0 or self.refusal:
            return None
        query = replace(source.query, key=self._queue.message_id.fields, partial=self._queue.acknowledges)
        with source.reading():
            async with aclosing(complete_scan(source.connector, query, unique=False)) as pages:
                async for page in pages:
                    delivered: dict[str, Any] = {}
                    for record in page.records:  # a repeat does not move its message behind later ones
                        delivered.setdefault(self._name(record), record)
                    known = set(await work.read(inbox.known, list(delivered)))
                    unmet = delivered.keys() - self._met
                    fresh = [name for name in delivered if name in unmet and name not in known][: self._room]
                    self._met |= unmet
                    if self._room is not None:
                        self._room -= len(fresh)
                    bodies = {name: json_codec.encode(delivered[name]).decode() for name in fresh}
                    await work.write(inbox.receive, bodies)
                    if known:
                        await work.write(inbox.met_again, list(known))
                    await self._acknowledge(
                        [record for name, record in delivered.items() if name in known or name in bodies]
                    )
                    if unmet:  # acknowledging shifts the pages, so the next poll starts at the first again
                        return {name: delivered[name] for name in fresh}
        return None

    def _name(self, record: Any) -> str:
        try:
            return self._queue.message_id.of({"OriginalPayload": record})
        except MappingFailed:
            return f"{NO_ID}{json_codec.fingerprint(record)})"

    async def _acknowledge(self, records: list[Any]) -> None:
        make, may_be_slow = self._queue.acknowledgment, self._queue.reads.user_functions
        mapping = asyncio.Lock()

        async def one(record: Any) -> None:
            try:
                async with mapping:  # one at a time, so that a slow function takes one thread only
                    change = await asyncio.to_thread(make, record) if may_be_slow else make(record)
                (reply,) = await self._source.connector.deliver([change], None)
                if isinstance(reply.outcome, Applied):
                    return
                reason, self.refusal = reply.outcome.reason, self.refusal or reply.abort
            except MappingFailed as error:
                reason = str(error)
            text = f"message {self._name(record)} is stored, but acknowledging it failed: {reason}"
            self.refusal = self.refusal or RunAborted(text)

        if self._acknowledges:
            await asyncio.gather(
                *(one(record) for record in records if not self._name(record).startswith(NO_ID))
            )
