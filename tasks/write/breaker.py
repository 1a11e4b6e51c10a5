"""The circuit breaker: while a system is away, runs try single records until one gets through."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable

from waybill.config.errors import RunAborted
from waybill.connectors.protocols import Reply
from waybill.delivery.outcomes import Applied, NotApplied, Outcome
from waybill.state.outages import Outage
from waybill.tasks.job import Batch, Job, Write
from waybill.tasks.locks import POLL_SECONDS, SystemLocks
from waybill.tasks.tracker import Tracker

_PROBES = 3  # of different records, so that one which always fails does not stand for the system
_TURN_SECONDS = 10  # a probe that takes longer may be waiting for the very run that is next
_SAME_REJECTIONS = 100
_FORBIDDEN = 403  # is about the caller, and not about a record


class Breaker:
    """For one step of a run. What it learns of the system is shared through `locks.outage`."""

    def __init__(self, locks: SystemLocks, tracker: Tracker, abort: Callable[[RunAborted], None]) -> None:
        self.confirmed = False  # whether any write has got through
        self._locks, self._tracker, self._abort = locks, tracker, abort
        self._failed_probes, self._was_away = 0, False
        self._passed_over = ""  # why, once the probes of a batch have failed
        self._rejections: tuple[str, int] = "", 0  # the last cause, and how often in a row

    def opens(self, reason: str) -> None:
        before, now = self._locks.outage, time.time()
        self._locks.outage = Outage(before.since if before else now, now, reason)

    def judge(self, write: Write, reply: Reply) -> Outcome:
        outcome, forbidden = reply.outcome, bool(reply.answer and reply.answer.status == _FORBIDDEN)
        if isinstance(outcome, Applied):
            self.confirmed, self._locks.outage = True, None
        elif not isinstance(outcome, NotApplied):
            self._was_away |= outcome.away
        elif outcome.cause == "away":
            pass
        elif forbidden and self._locks.outage:
            return NotApplied("away", outcome.reason)
        else:
            self._locks.outage = None
            self._count_rejection(write, outcome.reason, forbidden)
        return outcome

    async def probe(self, batch: Batch, write: Callable[[Batch], Awaitable[None]]) -> Batch:
        """Gives the jobs that are still to be written.

        Records that have failed before may always fail, so a batch of only those does not end the run.
        """
        locks, tracker = self._locks, self._tracker
        due = [job for job in batch if job.writes and not job.status]
        due.sort(key=lambda job: (any(w.known.in_doubt for w in job.writes), _is_new(job), random.random()))
        has_new = any(map(_is_new, due))
        while due and locks.outage and not tracker.halted:
            if time.monotonic() < locks.probing_until:
                await asyncio.sleep(POLL_SECONDS)
                continue
            job, self._was_away = due.pop(), False
            locks.probing_until = time.monotonic() + _TURN_SECONDS
            batch = [other for other in batch if other is not job]
            try:
                await write([job])
            finally:
                locks.probing_until = 0
            if locks.outage and job.setback and (self._was_away or job.setback[0] == "blocked"):
                self.opens(job.setback[1])
                self._failed_probes += 1
                if self._failed_probes >= _PROBES:
                    self._passed_over = job.setback[1]
                    if has_new and not tracker.halted:
                        self._abort(self._failure())
                    break
        for job in due if locks.outage else ():
            tracker.leave_due(job)
            if not tracker.halted:
                tracker.settle(job, "blocked", self._passed_over)
        return batch

    def end(self) -> None:
        """What was passed over is not stored, so the run fails, and a scan's position stays."""
        if self._passed_over:
            self._tracker.fail(self._failure(), halt=False)

    def _failure(self) -> RunAborted:
        now = (
            "still takes nothing" if self._locks.outage else "is back, but some records wait for the next run"
        )
        return RunAborted(f"the target {now}: {self._passed_over}")

    def _count_rejection(self, write: Write, reason: str, forbidden: bool) -> None:
        """Known cases do not count, or many of one kind would end each run before it comes to new records."""
        if self.confirmed or write.job.has_case or self._tracker.request.type == "targeted":
            return
        cause = re.sub(r"\d+", "", reason.replace(write.target_key or write.job.key, ""))
        self._rejections = cause, self._rejections[1] + 1 if cause == self._rejections[0] else 1
        if self._rejections[1] == _SAME_REJECTIONS:
            if forbidden:
                self.opens(reason)
            stopped = f"the target has rejected {_SAME_REJECTIONS} records for one cause, and taken none"
            self._abort(RunAborted(f"{stopped}: {reason}"))


def _is_new(job: Job) -> bool:
    """No failure of its own would bring it back in a later run."""
    return job.unfinished is None or job.was_dismissed
