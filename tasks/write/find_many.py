"""Looks for many records in one search. What is not plain is left to `FindAndWrite`, one record at a time."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from http import HTTPStatus

from msgspec import structs

from waybill.config.errors import RecordRejected, RunAborted, WaybillError
from waybill.delivery.decide import Miss, Policy, Send, decide
from waybill.planning.finder import Search
from waybill.planning.lookup import Found
from waybill.tasks.job import Write
from waybill.tasks.locks import now
from waybill.tasks.write.find import FindAndWrite, Hit, adopt, search_name, searching
from waybill.tasks.write.sender import Sender

SendAll = Callable[[list[Write]], Awaitable[None]]


def shared_searches(writes: Sequence[Write]) -> Iterator[list[Write]]:
    """Those that ask at the same path."""
    by_path = defaultdict(list)
    for write in writes:
        by_path[_search_of(write).path].append(write)
    return iter(by_path.values())


class FindMany:
    """Both jobs return the writes that are left."""

    def __init__(self, sender: Sender, policy: Policy, lanes: asyncio.Semaphore) -> None:
        self._sender, self._policy, self._lanes = sender, policy, lanes

    async def read(self, writes: list[Write]) -> list[Write]:
        for write, hit in await self._look(writes):
            write.job.respond(self._sender.step.id, write.position, hit)
            self._sender.done(write)
        return _undone(writes)

    async def find_or_create(self, writes: list[Write], send_all: SendAll) -> list[Write]:
        sender = self._sender
        # Of two records with the same search, the second looks only when the first has been created.
        first = {search_name(_search_of(write)): write for write in reversed(writes)}
        async with AsyncExitStack() as locks:
            for name in sorted(first):  # in one order, so that two batches never wait for each other
                await locks.enter_async_context(sender.target.locks.lock(*name))
            plain = [write for write in reversed(first.values()) if self._is_plain(write)]
            miss_at, due = now(), []
            results = await self._look(plain)
            hits = [Hit(write, hit) for write, hit in results if hit is not None]
            refusals = await adopt(sender, hits)
            for write, hit in results:
                assert write.find
                if refusal := refusals.get(write):
                    self._alone(write).give_up(refusal)
                elif hit is None:
                    miss = Miss(miss_at, write.find.search.recognises_ours)
                    intent = structs.replace(write.find.intent, miss=miss)
                    if decide(write.known, intent, self._policy) == Send(creates=True):
                        due.append(write)
                elif update := self._alone(write).after_adoption(hit, self._policy):
                    due.append(update)
            await send_all(due)
        return _undone(writes)

    def _is_plain(self, write: Write) -> bool:
        return not (self._sender.is_held_back(write) or self._alone(write).may_be_created_by_another())

    async def _look(self, writes: list[Write]) -> list[tuple[Write, object]]:
        """The writes with one hit or none."""
        finder, connector = self._sender.step.finder, self._sender.target.connector
        assert finder
        found: Sequence[Found] = ()
        try:
            if writes:
                async with searching(self._sender, {write.job for write in writes}, self._lanes):
                    found = await finder.hits_of_each(connector, list(map(_search_of, writes)))
        except WaybillError as error:
            # One record's value may have spoilt the search, so each asks again unless none can be the cause.
            forbidden = error.answer is not None and error.answer[0] == HTTPStatus.FORBIDDEN
            if isinstance(error, RunAborted) or error.outage or forbidden:
                self._end_run(writes, error)
        results = []
        for write, hits in zip(writes, found, strict=False):
            try:
                results.append((write, self._alone(write).only_hit(hits)))
            except RecordRejected as error:
                self._alone(write).give_up(error)
        return results

    def _end_run(self, writes: list[Write], error: WaybillError) -> None:
        """The next run brings the records again, so a long outage need not store each of them every time."""
        sender = self._sender
        if not (sender.tracker.halted or isinstance(error, RunAborted)):
            # Only a write ends an outage, and after a step that reads there may be none to send.
            is_away, error = error.outage and not sender.step.reads, RunAborted(str(error))
            error.outage = is_away
        for write in writes:
            sender.tracker.leave_due(write.job)
            self._alone(write).give_up(error)

    def _alone(self, write: Write) -> FindAndWrite:
        return FindAndWrite(self._sender, write, self._lanes, lambda: None)


def _search_of(write: Write) -> Search:
    assert write.find
    return write.find.search


def _undone(writes: list[Write]) -> list[Write]:
    return [write for write in writes if write in write.job.writes]
