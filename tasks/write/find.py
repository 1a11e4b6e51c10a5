"""Looks a record up in the target: before a create, after a lost answer, and for steps that only read."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple, assert_never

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
from waybill.delivery.states import Transmission, other_holder
from waybill.mapping import MappingFailed, in_lower_case
from waybill.planning.finder import Search
from waybill.planning.lookup import Found as Hits
from waybill.tasks.job import Job, Write
from waybill.tasks.locks import now
from waybill.tasks.write.sender import UNKNOWN, Sender, key_text

_MOST_CREATES = 4  # each but the first after a lost answer, and a miss once that has settled


class Hit(NamedTuple):
    write: Write
    record: Any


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
            async with searching(self._sender, [write.job], self._lanes):
                if write.find:
                    response = await self._one_hit()
                else:
                    query = Query(write.path, trails=step.scope.reads.below("Steps", step.id))
                    if (response := await self._target.connector.fetch_one(query, write.path)) is None:
                        raise RecordRejected(f"the answer to {write.path} is not JSON")
        except RecordNotFound:
            response = None
        except WaybillError as error:
            return self.give_up(error)
        write.job.respond(step.id, write.position, response)
        return self._sender.done(write)

    async def find_or_create(self, policy: Policy) -> Write | None:
        """Returns the update that an adopted record still needs; otherwise the write is done."""
        write = self._write
        assert write.find
        # Two orders of one new buyer: the second looks only when the first has created the customer.
        async with self._target.locks.lock(*search_name(write.find.search)):
            if self.may_be_created_by_another():
                reason = "another record may have created the same one; that is settled first"
                self._sender.set_back(write, "blocked", reason)
                return None
            try:
                return await self._follow(policy)
            except WaybillError as error:
                self.give_up(error)
                return None

    def may_be_created_by_another(self) -> bool:
        write, finder, target = self._write, self._step.finder, self._target
        assert finder and write.find
        lost = target.locks.lost_creates(target.at, write.known)
        return any(finder.would_find(write.find.search, document) for document in lost)

    def after_adoption(self, hit: Any, policy: Policy) -> Write | None:
        """The update that the record still needs; otherwise the write is done."""
        assert self._write.find
        return self._conclude(decide(self._write.known, self._write.find.intent, policy), hit)

    def _conclude(self, decision: Decision, hit: Any) -> Write | None:
        write = self._write
        assert write.find
        if isinstance(decision, OpenCase):
            if decision.suspects_write:
                self._suspect()
            self._sender.set_back(write, decision.status, decision.reason + write.find.lost)
        elif isinstance(decision, Send) and (update := write.find.as_update(hit)):
            write.job.writes[write.job.writes.index(write)] = update
            return update
        else:
            self._sender.done(write)
        return None

    async def _follow(self, policy: Policy) -> Write | None:
        sender, write, creates = self._sender, self._write, 0
        assert write.find
        while True:
            decision, hit = await self._look_and_decide(policy)
            match decision:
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
                case Send() | OpenCase() | Skip() | Find():
                    return self._conclude(decision, hit)
                case _:
                    assert_never(decision)

    async def _look_and_decide(self, policy: Policy) -> tuple[Decision, Any]:
        write = self._write
        assert write.find
        async with searching(self._sender, [write.job], self._lanes):
            intent, asked_at = write.find.intent, now()
            if (hit := await self._one_hit()) is not None:
                if refusals := await adopt(self._sender, [Hit(write, hit)]):
                    raise refusals[write]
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

    async def _one_hit(self) -> Any:
        finder, find = self._step.finder, self._write.find
        assert finder and find
        return self.only_hit(await finder.hits(self._target.connector, find.search))

    def only_hit(self, found: Hits) -> Any:
        """None for a miss. Raises where the hits leave a doubt."""
        finder, find = self._step.finder, self._write.find
        assert finder and find
        try:
            if isinstance(found, MappingFailed):
                raise found
            hits = [hit for hit in found if finder.is_exact(find.search, hit)]
        except MappingFailed as error:
            raise RecordRejected(f"find failed: {error}") from None
        if len(hits) == 1 or not found:
            return hits[0] if hits else None
        _note_find(self._sender, self._write, hits or found)
        keys = ", ".join(str(self._step.key_in_record(hit)) for hit in (hits or found)[:10])
        if hits:
            raise RecordRejected(f"find leads to several records: {keys}")
        raise RecordRejected(
            f"find leads to {keys}, but only in other letter case; on the condition, write "
            "`ignore_case: true` if that is the same record, or `ignore_case: false` if it is another"
        )

    def give_up(self, error: WaybillError) -> None:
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


def search_name(search: Search) -> tuple[str, bytes]:
    """The same for searches that may lead to the same record."""
    return search.path, json_codec.encode(in_lower_case(search.arguments))


@asynccontextmanager
async def searching(sender: Sender, jobs: Collection[Job], lanes: asyncio.Semaphore) -> AsyncIterator[None]:
    """Holds a lane for requests that count towards the time limit of these jobs."""
    async with lanes:
        if sender.tracker.halted:
            raise TryLater(sender.tracker.unsent[1], maybe_applied=False, outage=True)
        began = time.monotonic()
        try:
            async with asyncio.timeout(sender.target.time_limit - max(job.spent for job in jobs)):
                yield
        except TimeoutError:
            raise RecordRejected(sender.past_limit) from None
        except MappingFailed as error:
            raise RecordRejected(f"find failed: {error}") from None
        finally:
            seconds = time.monotonic() - began
            for job in jobs:
                job.spent += seconds


async def adopt(sender: Sender, hits: Sequence[Hit]) -> dict[Write, RecordRejected]:
    """Records each hit as the target's record, but for those that another record holds."""
    step, target, work = sender.step, sender.target, sender.tracker.work
    keys = [key_text(step.key_in_record(record)) or write.target_key for write, record in hits]
    named, refusals = sorted(set(filter(None, keys))), {}
    async with AsyncExitStack() as locks:
        for name in named:  # different searches may lead to the same record
            await locks.enter_async_context(target.locks.lock(target.at.route, step.id, name))
        holders: dict[str | None, list[Transmission]] = {}
        if named and step.one_record_each:
            await work.commit()
            holders = await work.read(work.state.holders, step.id, named)
        for (write, record), key in zip(hits, keys, strict=True):
            request = _note_find(sender, write, record)
            if holder := other_holder(holders.get(key, ()), write.known):
                refusals[write] = RecordRejected(
                    f'find leads to "{key}", which is already recorded for "{holder}"'
                )
                continue
            if step.role.primary and not write.known.in_doubt:
                summary = "adopted a record that the target already had"
                sender.tracker.remark(
                    write.job, f'adopted "{key}", which the target already had', summary=summary
                )
            write.job.wrote = True
            write.job.respond(step.id, write.position, record)
            sender.apply(write, Found(request, write.job.id, write.hash, key, step.update is None))
            sender.adopted(write, record)
            if key and step.one_record_each:
                holders[key] = [write.known]
    return refusals


def _note_find(sender: Sender, write: Write, found: Any) -> int:
    request = sender.note(write, "FIND", write.find.search.path if write.find else "", at := time.time())
    sender.store_answer(request, Answer(200, {}, json_codec.encode(found)), at)
    return request
