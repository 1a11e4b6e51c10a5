"""Works off one route's stored events: new ones at once, failed ones when their time has come."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from waybill.config.errors import WaybillError
from waybill.engine.active import Active
from waybill.engine.engine import Engine
from waybill.engine.events.bundles import BundleSender
from waybill.engine.events.intake import event_triggers
from waybill.state.events import Pending, Setback

log = logging.getLogger("waybill")

BUNDLE_SIZE = 500
_NEW_BUNDLES = 4  # at a time, beside one of retries
_PATIENCE_SECONDS = 0.25  # with a bundle under way; until then, new events gather for the next
_IDLE_SECONDS = 5  # a block on a connection can end without anybody saying so
_LONGEST_BACK_OFF_SECONDS = 300
_LONGEST_STALL_SECONDS = 60


class _Flight(NamedTuple):
    bundle: Sequence[Pending]
    retries: bool
    started_at: float


class EventWorker:
    def __init__(self, engine: Engine, route_id: str, sender: BundleSender) -> None:
        self._engine, self._route_id, self._sender = engine, route_id, sender
        self._events = engine.store.events
        self._flights: dict[asyncio.Task[None], _Flight] = {}
        self._woken = asyncio.Event()
        self._hastened = True
        self._stalls, self._stalled_until = 0, 0.0  # after bundles that have failed as a whole
        self._was_away = False
        self._probe_at: float | None = None  # fixed once, or other routes' probes could put it off for ever
        self._last_reason: str | None = None
        self._judged_up_to, self._judge_at = 0, 0.0  # an event's number; the next try after a failure

    def wake(self, *, hasten: bool = False) -> None:
        self._hastened |= hasten
        self._woken.set()

    async def work(self) -> None:
        try:
            while True:
                self._woken.clear()
                for task in [task for task in self._flights if task.done()]:
                    del self._flights[task]
                    task.result()
                pause = await self._start_what_is_due()
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._woken.wait()
        finally:
            flights, self._flights = self._flights, {}
            for task in flights:
                task.cancel()
            await asyncio.gather(*flights, return_exceptions=True)

    async def _start_what_is_due(self) -> float:
        """Returns how long there is nothing to do, unless woken."""
        self._judge_at = 0 if self._hastened else self._judge_at
        await self._judge()
        flights = list(self._flights.values())
        new = [flight.started_at for flight in flights if not flight.retries]
        if new and (patience := max(new) + _PATIENCE_SECONDS - time.monotonic()) > 0:
            return patience
        hasten, self._hastened = self._hastened, False
        active, bundles, retry_at = await asyncio.to_thread(self._due, flights, hasten)
        for retries, bundle in bundles.items():
            task = asyncio.create_task(self._deliver(active, bundle))
            task.add_done_callback(lambda _: self._woken.set())
            self._flights[task] = _Flight(bundle, retries, time.monotonic())
        pause = _IDLE_SECONDS if retry_at is None else min(retry_at - time.time(), _IDLE_SECONDS)
        return _PATIENCE_SECONDS if False in bundles else max(pause, _PATIENCE_SECONDS)

    async def _judge(self) -> None:
        """Also while the route is paused or its target is away. What fails here is judged at delivery."""
        active = self._engine.active
        route = active.route(self._route_id)
        if route.source.origin != "dataset" or not any(one.when for one in event_triggers(route)):
            return
        while self._judge_at <= time.monotonic() and (
            new := await asyncio.to_thread(
                self._events.unjudged, self._route_id, self._judged_up_to, BUNDLE_SIZE
            )
        ):
            under_way = {n for flight in self._flights.values() for one in flight.bundle for n in one.numbers}
            try:
                await self._sender.judge(active, [one for one in new if under_way.isdisjoint(one.numbers)])
                self._judged_up_to = max(number for one in new for number in one.numbers)
            except WaybillError:
                self._judge_at = time.monotonic() + _LONGEST_STALL_SECONDS

    def _due(
        self, flights: list[_Flight], hasten: bool
    ) -> tuple[Active, dict[bool, list[Pending]], float | None]:
        """The next bundle of new events and that of retries, and when the next retry is due."""
        active = self._engine.active
        if not may_deliver(self._engine, self._route_id):
            return active, {}, None
        outage = active.store.outages.by_connection().get(active.route(self._route_id).target or "")
        if hasten or (self._was_away and not outage):
            self._events.hasten(self._route_id)
            self._stalls, self._stalled_until = 0, 0
        self._was_away = outage is not None
        # Other events would fail like the last, so they wait, and a single one probes a system that is away.
        if hasten or not outage:
            self._probe_at = None
        elif self._probe_at is None and not flights:
            self._probe_at = time.monotonic() + outage.pause
        pause = max(self._stalled_until, self._probe_at or 0) - time.monotonic()
        size, alone = 1 if outage else BUNDLE_SIZE, bool(outage or self._stalls)
        if pause > 0:
            return active, {}, time.time() + pause
        # An event on a key that is under way waits for the end of that, and then causes another read.
        busy = {(event.object, event.key) for flight in flights for event in flight.bundle}
        retrying, retry_at = any(one.retries for one in flights), self._events.next_retry_at(self._route_id)
        room = {
            False: len(flights) - retrying < _NEW_BUNDLES,
            True: not retrying and retry_at is not None and retry_at <= time.time(),
        }
        alone |= active.route(self._route_id).source.origin == "queue"  # to keep their order
        bundles: dict[bool, list[Pending]] = {}
        for retries in (False, True):
            if room[retries] and not (alone and (flights or bundles)):
                due = self._events.due(self._route_id, size + len(busy), retries=retries)
                if free := [event for event in due if (event.object, event.key) not in busy]:
                    bundles[retries], self._probe_at = free[:size], None
                    busy |= {(event.object, event.key) for event in bundles[retries]}
        return active, bundles, None if retrying else retry_at

    async def _deliver(self, active: Active, bundle: Sequence[Pending]) -> None:
        try:
            failures = await self._sender.send(active, bundle)
            self._stalls = self._stalls if failures else 0
        except WaybillError as error:
            failures = dict.fromkeys(range(len(bundle)), str(error))
            if self._stalled_until < time.monotonic():
                self._stalled_until = time.monotonic() + min(_back_off(self._stalls), _LONGEST_STALL_SECONDS)
                self._stalls += 1
        except Exception as error:  # with back-off too, or this bundle would stay ahead of all later events
            log.exception('Delivering events to "%s" ended with a defect', self._route_id)
            failures = dict.fromkeys(range(len(bundle)), f"an unexpected error: {error!r}")
        now = time.time()
        setbacks = [
            Setback(bundle[index], now + _back_off(bundle[index].attempts), reason)
            for index, reason in failures.items()
        ]
        through = [event for index, event in enumerate(bundle) if index not in failures]
        await asyncio.to_thread(self._events.settle, through, setbacks)
        if setbacks and setbacks[0].reason != self._last_reason:
            self._last_reason = setbacks[0].reason
            log.warning('Events for "%s" will be tried again: %s', self._route_id, self._last_reason)


def may_deliver(engine: Engine, route_id: str) -> bool:
    """Otherwise its events wait, also those of a route that has lost its triggers."""
    return engine.may_start_by_itself(route_id) and bool(event_triggers(engine.active.route(route_id)))


def _back_off(attempts: int) -> float:
    return min(2.0 ** min(attempts, 10), _LONGEST_BACK_OFF_SECONDS)
