"""Looks a record up in the target: before a create, after a lost answer, and for steps that only read."""

import asyncio
import time
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import OutcomeUnknown, RecordNotFound, RecordRejected, TryLater, WaybillError
from waybill.connectors.protocols import Answer, Query
from waybill.mapping import MappingFailed
from waybill.tasks.job import Write
from waybill.tasks.stages.after_restore import OVERTAKEN
from waybill.tasks.stages.doubts import doubts_in_target, may_yet_appear, note_outcome
from waybill.tasks.stages.map import ONLY_CREATES
from waybill.tasks.stages.sending import PastTimeLimit, Sender, key_text

_MOST_CREATES = 4  # each but the first after a lost answer and two misses
_HALT_CHECK_SECONDS = 0.2


async def read(sender: Sender, write: Write) -> None:
    """A record that the target does not have is an empty response, for later steps to test."""
    try:
        if write.search:
            response = await _one_hit(sender, write)
        else:
            query = Query(write.path, trails=sender.step.scope.reads.below("Steps", sender.step.id))
            response = await sender.run.target.fetch_one(query, write.path)
            if response is None:
                raise RecordRejected(f"the answer to {write.path} is not JSON")
    except RecordNotFound:
        response = None
    except WaybillError as error:
        return sender.set_back(write, sender.status_of(error), str(error))
    write.job.respond(sender.step.id, write.position, response)
    return sender.done(write)


async def find_or_create(sender: Sender, write: Write, lanes: asyncio.Semaphore) -> Write | None:
    """Returns the update that an adopted record still needs; otherwise the write is done."""
    run, step, before = sender.run, sender.step, write.known
    doubts = await doubts_in_target(run)
    name = json_codec.encode([run.plan.route.target, write.search and write.search[:2]])
    # Two orders of one new buyer: the second looks only when the first has created the customer.
    async with run.traffic.searching(name):
        if name in run.unsettled_searches or may_yet_appear(doubts, run, step, write):
            sender.set_back(
                write, "blocked", "another record may have created the same one; that is settled first"
            )
            return None
        try:
            async with asyncio.timeout(None) as limit:
                return await _Creation(sender, write, lanes, limit).carry_out()
        except TimeoutError:
            _give_up(
                sender, write, PastTimeLimit(f"the time limit of {run.plan.route.time_limit:g} s has passed")
            )
        except WaybillError as error:
            _give_up(sender, write, error)
        finally:
            note_outcome(doubts, run, step, write, before)
            if write.known.in_doubt:
                run.unsettled_searches.add(name)
    return None


def _give_up(sender: Sender, write: Write, error: WaybillError) -> None:
    status = sender.status_of(error)
    if write.known.state == "unknown":
        sender.set_back(
            write,
            "clarification",
            f"it is unknown whether the target has the record, so it is not sent again: {error}",
        )
    else:
        sender.set_back(write, status, str(error))


class _Creation:
    def __init__(
        self, sender: Sender, write: Write, lanes: asyncio.Semaphore, limit: asyncio.Timeout
    ) -> None:
        self._sender, self._run, self._write, self._lanes, self._limit = (
            sender,
            sender.run,
            write,
            lanes,
            limit,
        )

    async def carry_out(self) -> Write | None:
        sender, write = self._sender, self._write
        for _ in range(_MOST_CREATES):
            if write.known.state == "unknown":
                async with self._lanes:
                    hit = await self._look()
                if hit is not None:
                    return await self._adopt(hit)
                await self._let_it_settle()  # without a lane, so that the other records go on
            async with self._lanes:
                if (hit := await self._look()) is not None:
                    return await self._adopt(hit)
                if write.known.state == "unknown":
                    await self._rule_out_hiding_places()
                elif write.since_backup:
                    await self._rule_out_traces()
                if write.known.state == "drafted":
                    sender.set_back(write, "review", "the ERP still keeps it as a draft until it is approved")
                    return None
                if await self._create():
                    return None
        raise OutcomeUnknown(f"{_MOST_CREATES} requests went unanswered")

    async def _look(self) -> Any:
        if self._run.halted:
            raise _halted(self._sender)
        if self._limit.when() is None:  # waiting for a first turn does not count
            self._limit.reschedule(asyncio.get_running_loop().time() + self._run.plan.route.time_limit)
        return await _one_hit(self._sender, self._write)

    async def _rule_out_hiding_places(self) -> None:
        finder, write = self._sender.step.finder, self._write
        if not (finder and write.search):
            return
        if await finder.lookalikes(self._run.target, write.search):
            raise OutcomeUnknown("the target has a record with its values, which fails a constant of `find`")
        if await finder.drafts(self._run.target, write.search):
            write.request_id = write.known.attempted or 0
            self._sender.record(write, "drafted")

    async def _rule_out_traces(self) -> None:
        """Of a create that the restored state does not know."""
        finder, write = self._sender.step.finder, self._write
        write.since_backup = False
        if not (finder and write.search):
            return
        if await finder.drafts(self._run.target, write.search):
            write.request_id = self._run.lost_request_id
            self._sender.record(write, "drafted")
        elif await finder.lookalikes(self._run.target, write.search, cancelled_too=True):
            raise RecordRejected(
                "the target has a cancelled or changed record with its values, which may have been sent "
                "after the backup; dismiss it, or retry it once the restore's mark is lifted"
            )

    async def _let_it_settle(self) -> None:
        write = self._write
        if not (write.search and write.search.recognises_ours):
            raise OutcomeUnknown(
                "`find` would not recognise it, because the step does not write the value that it asks for"
            )
        until = (write.doubted_since or time.time()) + self._run.settle_seconds
        while time.time() < until and not self._run.halted:
            await asyncio.sleep(min(until - time.time(), _HALT_CHECK_SECONDS))

    async def _create(self) -> bool:
        """False after a lost answer."""
        sender, write = self._sender, self._write
        if write.known.state == "unknown":
            sender.record(write, "unsure")  # two misses, the settling time apart: it did not arrive
        write.doubted_since = None
        await sender.announce([write])
        try:
            answer = await sender.send([write])
        except asyncio.CancelledError:  # the time limit, with the request on the wire
            sender.unanswered(write, None)
            sender.record(write, "unsure" if write.repeatable else "unknown")
            raise
        except WaybillError as error:
            if type(error) is not OutcomeUnknown:
                sender.failed(write, error)
                return True
            sender.unanswered(write, error)
            sender.record(write, "unknown")
            write.doubted_since = time.time()
            return False
        sender.confirmed(write, answer)
        return True

    async def _adopt(self, hit: Any) -> Write | None:
        run, sender, write, step = self._run, self._sender, self._write, self._sender.step
        key = key_text(step.key_in_record(hit)) or write.target_key
        sender.note(write, "FIND", write.search.path if write.search else "", repeatable=True)
        sender.answered(write, Answer(200, {}, json_codec.encode(hit)))
        if not (key and step.one_record_each):
            return self._record_as_ours(hit, key)
        # Different searches may lead to the same record.
        async with run.traffic.searching(json_codec.encode([run.route_id, step.id, key])):
            await run.records.commit()
            if holder := await run.journal.read(run.journal.ledger.other_holder, write.known, key):
                raise RecordRejected(f'find leads to "{key}", which is already recorded for "{holder}"')
            return self._record_as_ours(hit, key)

    def _record_as_ours(self, hit: Any, key: str | None) -> Write | None:
        sender, write, step = self._sender, self._write, self._sender.step
        lost, job = write.known if write.known.in_doubt else None, write.job
        write.target_key, job.wrote = key, True
        job.respond(step.id, write.position, hit)
        up_to_date = lost.hash == write.hash if lost else step.update is None
        wanted, write.hash = write.hash, lost.hash if lost else write.hash
        confirmed = lost.attempted if lost else write.request_id if up_to_date else None
        found_by, write.request_id = write.request_id, confirmed or 0
        sender.record(
            write,
            "sent" if lost or up_to_date else "unsure",
            confirmed_job=job.id,
            confirmed=confirmed,
            response=found_by,
        )
        if not lost and step.role.primary:
            self._run.remark(
                job,
                f'adopted "{key}", which the target already had',
                summary="adopted a record that the target already had",
            )
        if up_to_date:
            sender.done(write)
        elif write.may_be_overtaken:
            sender.set_back(write, "review", OVERTAKEN)
        elif update := write.as_update(hit) if write.as_update else None:
            return update
        elif lost and lost.hash != wanted:
            sender.set_back(write, "review", ONLY_CREATES)
        else:
            sender.set_back(
                write, "clarification", "the record that `find` leads to has no key to update it by"
            )
        return None


async def _one_hit(sender: Sender, write: Write) -> Any:
    finder = sender.step.finder
    try:
        hits = await finder.hits(sender.run.target, write.search) if finder and write.search else []
    except MappingFailed as error:
        raise RecordRejected(f"find failed: {error}") from None
    if len(hits) > 1:
        sender.note(write, "FIND", write.search.path if write.search else "", repeatable=True)
        sender.answered(write, Answer(200, {}, json_codec.encode(hits)))
        keys = ", ".join(str(sender.step.key_in_record(hit)) for hit in hits[:10])
        raise RecordRejected(f"find leads to several records: {keys}")
    return hits[0] if hits else None


def _halted(sender: Sender) -> WaybillError:
    return TryLater(sender.run.reason or "", maybe_applied=False, outage=True)
