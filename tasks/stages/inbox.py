"""The first stage of routes that are handed messages. A message is acknowledged only once it is stored."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RunAborted, WaybillError
from waybill.mapping import MappingFailed
from waybill.planning.queue import QueuePlan
from waybill.tasks.job import Batch, Job
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import BATCH_SIZE, Batches
from waybill.tasks.stages.fetch import job_of, reading, stored_jobs

NO_ID = "(no id "


async def work_off_inbox(run: Run, _: AsyncIterator[Batch]) -> Batches:
    """What is stored comes first, then what the queue delivers until nothing new comes."""
    ledger, queue = run.journal.ledger, run.plan.source.queue
    poller = _Poller(run, queue) if queue and run.request.type == "queue" and run.query.endpoint else None
    left_over = await _left_over(run)
    after, more = 0, True
    while more and not run.failure:
        while (
            messages := await run.journal.read(ledger.inbox.waiting, after, BATCH_SIZE)
        ) and not run.failure:
            jobs = [
                _job(run, json_codec.decode(message.body), message.number, message.id) for message in messages
            ]
            for job in jobs:
                left_over.pop(job.key, None)
            after = messages[-1].number
            yield jobs
        async for batch in stored_jobs(run, [left_over.pop(key) for key in list(left_over)]):
            yield batch
        fresh = await poller.poll() if poller else None
        if fresh and run.request.dry:
            yield [_job(run, record, 0, name) for name, record in fresh.items()]
        more = fresh is not None
    if poller and poller.refusal:
        raise poller.refusal


async def _left_over(run: Run) -> dict[str, int]:
    """Jobs whose message is through, but not their record: a retry that was cut short, or a case that
    `find` may settle by now, as when a draft has been approved."""
    ledger, finding = run.journal.ledger, {step.id for step in run.plan.steps if step.finder}
    keys = {key for key, step in await run.journal.read(ledger.in_doubt) if step in finding}
    return {
        row.record_key: row.job_id
        for row in await run.journal.read(ledger.unfinished)
        if row.status in ("blocked", "cancelled") or (row.record_key in keys and row.status != "dismissed")
    }


def _job(run: Run, record: Any, number: int, name: str) -> Job:
    job = job_of(run, record)
    job.inbox_entry = (number, name)
    if name.startswith(NO_ID):
        job.flaw = job.flaw or "the message has no id, so a repeat of it could not be told"
    return job


class _Poller:
    def __init__(self, run: Run, queue: QueuePlan) -> None:
        self.refusal: RunAborted | None = None
        self._run, self._queue = run, queue
        self._room = run.request.max
        self._met: set[str] = set()

    async def poll(self) -> dict[str, Any] | None:
        """Stores the new messages of one delivery and returns them; None when nothing more is to be had."""
        run, inbox = self._run, self._run.journal.ledger.inbox
        if self._room == 0 or self.refusal:
            return None
        with reading(run):
            async with aclosing(
                run.source.scan(replace(run.query, partial=self._queue.acknowledges))
            ) as pages:  # type: ignore[type-var]
                async for page in pages:
                    delivered = {self._name(record): record for record in reversed(page.records)}
                    delivered = dict(reversed(delivered.items()))
                    known = set(await run.journal.read(inbox.known, list(delivered)))
                    unmet = delivered.keys() - self._met
                    fresh = [name for name in delivered if name in unmet and name not in known][: self._room]
                    self._met |= unmet
                    if self._room is not None:
                        self._room -= len(fresh)
                    bodies = {name: json_codec.encode(delivered[name]).decode() for name in fresh}
                    await run.journal.write(inbox.receive, bodies)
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
        async def one(record: Any) -> None:
            try:
                await self._run.source.write([self._queue.acknowledgment(record)], None)
            except (WaybillError, MappingFailed) as error:
                text = f"message {self._name(record)} is stored, but acknowledging it failed: {error}"
                self.refusal = self.refusal or (error if isinstance(error, RunAborted) else RunAborted(text))

        if self._queue.acknowledges and not self._run.request.dry:
            await asyncio.gather(
                *(one(record) for record in records if not self._name(record).startswith(NO_ID))
            )
