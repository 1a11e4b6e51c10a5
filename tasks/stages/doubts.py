"""Creates without an answer. Until one has settled, no run may look for what it may yet create."""

import time

from waybill.config import json_codec
from waybill.planning.step_plan import StepPlan
from waybill.state.route_state import RouteState
from waybill.state.rows import Exchange, Transmission
from waybill.tasks.job import Write
from waybill.tasks.running.run import Run
from waybill.tasks.running.traffic import Doubt, Doubts, collection_of
from waybill.tasks.stages.composing import document_of, doubted_since


async def doubts_in_target(run: Run) -> Doubts:
    """Read from the state once, for those that an earlier process has left."""
    known = run.traffic.doubts
    if run.target_url not in known:
        async with run.traffic.searching(run.target_url.encode()):
            if run.target_url not in known:
                known[run.target_url] = await _stored_doubts(run)
    return known[run.target_url]


def may_yet_appear(doubts: Doubts, run: Run, step: StepPlan, write: Write) -> bool:
    """Whether the lost create of another record is what this one is looking for."""
    if not (doubts and step.finder and write.search):
        return False
    for owner in [owner for owner, doubt in doubts.items() if doubt.until <= time.time()]:
        del doubts[owner]
    ours, collection = _owner(run.route_id, write.known), collection_of(step.path.text)
    return any(
        owner != ours
        and doubt.collection == collection
        and step.finder.would_find(write.search, doubt.document)
        for owner, doubt in doubts.items()
    )


def note_outcome(doubts: Doubts, run: Run, step: StepPlan, write: Write, before: Transmission) -> None:
    owner = _owner(run.route_id, write.known)
    if write.known.state != "unknown":
        doubts.pop(owner, None)
    elif write.known.attempted != before.attempted:
        until = (write.doubted_since or time.time()) + run.settle_seconds
        doubts[owner] = Doubt(collection_of(step.path.text), json_codec.decode_or_none(write.body), until)


async def _stored_doubts(run: Run) -> Doubts:
    doubts: Doubts = {}
    for route_id, route in run.route.with_same_target.items():
        collections = {step.id: collection_of(step.path) for step in route.steps if step.find}
        if not collections:
            continue
        ledger = run.route.store.route(route_id, create=False)
        for row, lost in await run.journal.read(_lost_creates, ledger):
            if row.step in collections:
                until = doubted_since(lost, route.time_limit) + run.settle_seconds
                doubts[_owner(route_id, row)] = Doubt(collections[row.step], document_of(lost), until)
    return doubts


def _lost_creates(ledger: RouteState) -> list[tuple[Transmission, Exchange]]:
    rows = {
        row.attempted: row
        for row in ledger.recall([key for key, _ in ledger.in_doubt()]).transmissions
        if row.state == "unknown" and row.attempted and not row.confirmed_job
    }
    return [(rows[lost.request.id], lost) for lost in ledger.exchanges(list(rows))] if rows else []


def _owner(route_id: str, row: Transmission) -> tuple[str, ...]:
    return route_id, row.record_key, row.step, row.element
