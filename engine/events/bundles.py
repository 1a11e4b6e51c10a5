"""Sends one bundle of a route's events, and says which of them did not get through."""

import asyncio
import logging
import time
from collections.abc import Sequence

from waybill.config import json_codec
from waybill.config.errors import WaybillError
from waybill.engine.active import Active
from waybill.engine.engine import Engine
from waybill.engine.events.intake import listens
from waybill.engine.reports import RunReport
from waybill.planning.event_plan import EventPlan, NoRecord, NoSuchKey, Resolved
from waybill.planning.request import RunRequest
from waybill.state.events import JUDGED, DroppedEvent, Pending
from waybill.state.rows import JOBS_PER_RUN, WAITING_STATUSES

log = logging.getLogger("waybill")

Failures = dict[int, str]  # why an event is to be tried again, by its place in the bundle

_FILTERED, _UNFILTERED = "filtered", "unfiltered"  # the operations of a judged event
_UNHEARD = "no trigger of the route listens to it any longer"
_NOT_YET = "the record could not be sent yet; see `waybill history`"


class BundleSender:
    def __init__(self, route_id: str, engine: Engine) -> None:
        self._route_id, self._engine = route_id, engine
        self._plans: tuple[int, list[EventPlan]] | None = None  # with the snapshot that they belong to

    async def send(self, active: Active, bundle: Sequence[Pending]) -> Failures:
        """Raises where they fail as a whole."""
        try:
            if active.route(self._route_id).source.origin == "queue":
                return await self._hand_over(active, bundle)
            return await self._read_and_send(active, bundle)
        except WaybillError:
            self._plans = None
            raise

    async def judge(self, active: Active, bundle: Sequence[Pending]) -> None:
        """Tests the triggers' `if` now and keeps the verdicts, since the records may change again."""
        failures: Failures = {}
        try:
            causes, unfiltered = await self._resolve(active, bundle, failures)
        except WaybillError:
            self._plans = None
            raise
        records = [
            (json_codec.encode(key).decode(), _UNFILTERED if key in unfiltered else _FILTERED)
            for key in causes
        ]
        judged = [event for index, event in enumerate(bundle) if index not in failures]
        await asyncio.to_thread(active.store.events.replace, self._route_id, judged, records)

    async def _hand_over(self, active: Active, bundle: Sequence[Pending]) -> Failures:
        """A message stays here too until it has left the route's inbox, so that it is tried again."""
        inbox = (await asyncio.to_thread(active.store.route, self._route_id)).inbox
        await asyncio.to_thread(inbox.receive, {one.key: one.body for one in bundle if one.body})
        report = await self._run(RunRequest("event", automatic=True))
        left = await asyncio.to_thread(inbox.waiting_ids)
        return {
            index: _setback(report) or _NOT_YET
            for index, one in enumerate(bundle)
            if one.key in left or any(map(_setback, report.dispatched))
        }

    async def _read_and_send(self, active: Active, bundle: Sequence[Pending]) -> Failures:
        failures: Failures = {}
        causes, unfiltered = await self._resolve(active, bundle, failures)
        for alone in (False, True):
            if keys := tuple(key for key in causes if (key in unfiltered) == alone):
                report = await self._run(RunRequest("event", keys=keys, automatic=True, unfiltered=alone))
                for key in await asyncio.to_thread(self._unsent, active, report, keys):
                    failures |= dict.fromkeys(causes[key], _setback(report) or _NOT_YET)
        return failures

    async def _resolve(
        self, active: Active, bundle: Sequence[Pending], failures: Failures
    ) -> tuple[dict[str, list[int]], set[str]]:
        """Each record's key with the events that ask for it, and the keys that pass by the data filter."""
        causes: dict[str, list[int]] = {}
        unfiltered: set[str] = set()
        reasons = {index: _UNHEARD for index, one in enumerate(bundle) if one.object != JUDGED}
        for index, one in enumerate(bundle):
            if one.object == JUDGED:
                causes.setdefault(key := json_codec.decode(one.key), []).append(index)
                unfiltered.update([key] * (_UNFILTERED in one.operations))
        for plan, index, result in await self._read(active, bundle) if reasons else ():
            if isinstance(result, NoSuchKey):
                log.warning('An event for "%s" names no record: %r', self._route_id, str(result))
            if isinstance(result, NoRecord):
                reasons[index] = str(result)
            elif isinstance(result, Exception):
                failures[index] = f"{bundle[index].object} {bundle[index].key}: {result}"
            else:
                for key in result:
                    causes.setdefault(key, []).append(index)
                unfiltered.update(result if plan.trigger.decides_alone else ())
        now, going_on = time.time(), {*failures, *(index for some in causes.values() for index in some)}
        dropped = [
            DroppedEvent(self._route_id, bundle[index].object, bundle[index].key, now, reason)
            for index, reason in reasons.items()
            if index not in going_on
        ]
        if dropped:
            await asyncio.to_thread(active.store.events.note_dropped, dropped)
        return causes, unfiltered

    async def _read(self, active: Active, bundle: Sequence[Pending]) -> list[tuple[EventPlan, int, Resolved]]:
        """What each trigger makes of each event that it listens to."""
        route, connections = active.route(self._route_id), self._engine.connections(active)
        found: list[tuple[EventPlan, int, Resolved]] = []
        try:
            await connections.connect([route.source.connection])
            if not self._plans or self._plans[0] != active.snapshot.id:
                self._plans = active.snapshot.id, (await connections.plan(self._route_id, route)).events
            for plan in self._plans[1]:
                heard = {
                    index: json_codec.decode(one.key)
                    for index, one in enumerate(bundle)
                    if not one.body and listens(route, plan.trigger, one.object, one.operations)
                }
                results = await plan.resolve(
                    connections.connectors[route.source.connection], list(heard.values())
                )
                found += [(plan, *pair) for pair in zip(heard, results, strict=True)]
        except WaybillError as error:
            await asyncio.to_thread(connections.note_failure, error)
            raise
        return found

    async def _run(self, request: RunRequest) -> RunReport:
        view = await self._engine.live.start(self._route_id, request).result()
        if view.report is None:
            raise WaybillError(view.error or "the run was stopped")
        if reason := next((part.reason for part in view.report.parts if part.ended_early), None):
            raise WaybillError(reason)  # what it did send is skipped next time
        return view.report

    def _unsent(self, active: Active, report: RunReport, keys: Sequence[str]) -> Sequence[str]:
        if any(map(_setback, report.dispatched)):
            return keys
        if not _setback(report):
            return ()
        unsent = {
            row.record_key.casefold()  # a server that ignores case may spell a key differently
            for row in active.store.route(self._route_id).unfinished()
            if row.status in WAITING_STATUSES and row.job_id // JOBS_PER_RUN >= report.id
        }
        if len(unsent) < report.jobs["blocked"]:  # a dismissed record that could not be read has no row
            return keys
        return [key for key in keys if key.casefold() in unsent]


def _setback(report: RunReport) -> str | None:
    """Why something of this run, or of those that it fed, is still to be sent."""
    if any(count for status, count in report.jobs.items() if status in WAITING_STATUSES):
        blocked = (job.reason for job in report.problems if job.status == "blocked")
        return next(blocked, None) or _NOT_YET
    return next(filter(None, map(_setback, report.dispatched)), None)
