"""Looks a record up in the target: before a create, after a lost answer, and for steps that only read."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, assert_never

from msgspec import structs

from waybill.config import json_codec
from waybill.config.errors import RecordNotFound, RecordRejected, RunAborted, TryLater, WaybillError
from waybill.connectors.protocols import Answer, Query
from waybill.delivery.apply import Announced, Found, Missed, Suspected
from waybill.delivery.decide import (
    Decision,
    Find,
    Miss,
    OpenCase,
    Policy,
    Send,
    Skip,
    Wait,
    decide,
    doubt_case,
)
from waybill.mapping import MappingFailed, in_lower_case
from waybill.tasks.job import Write
from waybill.tasks.locks import now
from waybill.tasks.write.sender import UNKNOWN, Sender, key_text

_MOST_CREATES = 4  # each but the first after a lost answer, and a miss once that has settled


class FindAndWrite:
    """Carries one write to its end. It holds a lane only for its requests, so that other records go on."""

    def __init__(
        self, sender: Sender, write: Write, lanes: asyncio.Semaphore, before_wait: Callable[[], None]
    ) -> None:
        self._sender, self._write, self._lanes, self._before_wait = sender, write, lanes, before_wait
        self._step, self._tracker, self._target = sender.step, sender.tracker, sender.target

    async def read(self) -> None:
        """A record that the target does not have is an empty response, for later steps to test."""
        step, write = self._step, self._write
        try:
            async with self._request():
                if write.find:
                    response = await self._one_hit()
                else:
                    query = Query(write.path, trails=step.scope.reads.below("Steps", step.id))
                    if (response := await self._target.connector.fetch_one(query, write.path)) is None:
                        raise RecordRejected(f"the answer to {write.path} is not JSON")
        except RecordNotFound:
            response = None
        except WaybillError as error:
            return self._give_up(error)
        write.job.respond(step.id, write.position, response)
        return self._sender.done(write)

    async def find_or_create(self, policy: Policy) -> Write | None:
        """Returns the update that an adopted record still needs; otherwise the write is done."""
        write, finder, target = self._write, self._step.finder, self._target
        assert finder and write.find
        search = write.find.search
        # Two orders of one new buyer: the second looks only when the first has created the customer.
        async with target.locks.lock(search.path, json_codec.encode(in_lower_case(search.arguments))):
            if any(
                finder.would_find(search, lost) for lost in target.locks.lost_creates(target.at, write.known)
            ):
                reason = "another record may have created the same one; that is settled first"
                self._sender.set_back(write, "blocked", reason)
                return None
            try:
                return await self._follow(policy)
            except WaybillError as error:
                self._give_up(error)
                return None

    async def _follow(self, policy: Policy) -> Write | None:
        sender, write, creates = self._sender, self._write, 0
        assert write.find
        while True:
            decision, hit = await self._look_and_decide(policy)
            match decision:
                case Send(creates=False) if update := write.find.as_update(hit):
                    write.job.writes[write.job.writes.index(write)] = update
                    return update
                case Send(creates=True):
                    if (creates := creates + 1) > _MOST_CREATES:
                        raise RecordRejected(f"{_MOST_CREATES} requests were not confirmed")
                    async with self._lanes:
                        await sender.send(iter([[write]]))
                    if write not in write.job.writes:
                        return None
                case Wait():
                    if write.job.spent + decision.seconds > self._target.time_limit:
                        raise RecordRejected(
                            f"waiting longer would pass the time limit of {self._target.time_limit:g} s"
                        )
                    write.job.spent += decision.seconds
                    self._before_wait()
                    await sender.wait(decision.seconds)
                case OpenCase():
                    if decision.suspects_write:
                        self._suspect()
                    sender.set_back(write, decision.status, decision.reason + write.find.lost)
                    return None
                case Skip() | Find() | Send():
                    sender.done(write)
                    return None
                case _:
                    assert_never(decision)

    async def _look_and_decide(self, policy: Policy) -> tuple[Decision, Any]:
        write = self._write
        assert write.find
        async with self._request():
            intent, asked_at = write.find.intent, now()
            if (hit := await self._one_hit()) is not None:
                await self._adopt(hit)
                return decide(write.known, intent, policy), hit
            intent = structs.replace(intent, miss=Miss(asked_at, write.find.search.recognises_ours))
            decision = decide(write.known, intent, policy)
            if isinstance(decision, Send) and decision.after_doubt:
                if await self._is_among_drafts():
                    self._suspect(awaits_approval=True)
                elif write.known.in_doubt:
                    self._sender.apply(write, Missed())
                    decision = decide(write.known, intent, policy)
            return doubt_case(write.known) if write.known.state == "awaiting_approval" else decision, None

    async def _is_among_drafts(self) -> bool:
        """Where `find` does not look. After a restore, a cancelled record may be ours too."""
        finder, write, connector = self._step.finder, self._write, self._target.connector
        assert finder and write.find
        if await finder.drafts(connector, write.find.search):
            return True
        if await finder.lookalikes(connector, write.find.search, cancelled_too=not write.known.in_doubt):
            raise RecordRejected(
                "the target has a record with its values, which fails a constant of `find`"
                if write.known.in_doubt
                else "the target has a cancelled or changed record with its values, which may have been sent "
                "after the backup; dismiss it, or retry it once the restore's mark is lifted"
            )
        return False

    def _suspect(self, *, awaits_approval: bool = False) -> None:
        write, row = self._write, self._write.known
        request, digest = (row.attempted, row.hash) if row.in_doubt else (None, write.hash)
        request = request or next(self._tracker.request_ids)
        suspected = Announced(request, digest, write.target_key, False, not row.confirmed_job)
        self._sender.apply(write, Suspected(suspected, awaits_approval))

    async def _adopt(self, hit: Any) -> None:
        write, step, work = self._write, self._step, self._tracker.work
        key, request = key_text(step.key_in_record(hit)) or write.target_key, self._note_find(hit)
        # Different searches may lead to the same record.
        async with self._target.locks.lock(self._target.at.route, step.id, key):
            if key and step.one_record_each:
                await work.commit()
                if holder := await work.read(work.state.other_holder, write.known, key):
                    raise RecordRejected(f'find leads to "{key}", which is already recorded for "{holder}"')
            if step.role.primary and not write.known.in_doubt:
                summary = "adopted a record that the target already had"
                self._tracker.remark(
                    write.job, f'adopted "{key}", which the target already had', summary=summary
                )
            write.job.wrote = True
            write.job.respond(step.id, write.position, hit)
            self._sender.apply(write, Found(request, write.job.id, write.hash, key, step.update is None))
            self._sender.adopted(write, hit)

    async def _one_hit(self) -> Any:
        finder, find = self._step.finder, self._write.find
        assert finder and find
        found = await finder.hits(self._target.connector, find.search)
        hits = [hit for hit in found if finder.is_exact(find.search, hit)]
        if len(hits) == 1 or not found:
            return hits[0] if hits else None
        self._note_find(hits or found)
        keys = ", ".join(str(self._step.key_in_record(hit)) for hit in (hits or found)[:10])
        if hits:
            raise RecordRejected(f"find leads to several records: {keys}")
        raise RecordRejected(
            f"find leads to {keys}, but only in other letter case; on the condition, write "
            "`ignore_case: true` if that is the same record, or `ignore_case: false` if it is another"
        )

    def _note_find(self, found: Any) -> int:
        write = self._write
        request = self._sender.note(write, "FIND", write.find.search.path if write.find else "")
        self._sender.store_answer(request, Answer(200, {}, json_codec.encode(found)), time.time())
        return request

    @asynccontextmanager
    async def _request(self) -> AsyncIterator[None]:
        job = self._write.job
        async with self._lanes:
            if self._tracker.halted:
                raise TryLater(self._tracker.unsent[1], maybe_applied=False, outage=True)
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._target.time_limit - job.spent):
                    yield
            except TimeoutError:
                raise RecordRejected(self._sender.past_limit) from None
            except MappingFailed as error:
                raise RecordRejected(f"find failed: {error}") from None
            finally:
                job.spent += time.monotonic() - began

    def _give_up(self, error: WaybillError) -> None:
        sender, write = self._sender, self._write
        if isinstance(error, RunAborted):
            sender.abort(error)
        lost = write.find.lost if write.find else ""
        if write.known.state == "in_doubt":
            sender.set_back(write, "clarification", f"{UNKNOWN}, so it is not sent again: {error}{lost}")
        elif isinstance(error, RunAborted) or (isinstance(error, TryLater) and error.outage):
            sender.set_back(write, self._tracker.unsent[0], str(error))
        else:
            sender.set_back(write, "clarification", f"{error}{lost}")
