"""Finds a record in all routes, and tells where it is and what became of it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from waybill.config.errors import ConfigError, each_alone
from waybill.config.route import Route
from waybill.delivery.states import Transmission
from waybill.engine.engine import Engine
from waybill.engine.reports import JobReport, moment
from waybill.operations.access import operation
from waybill.operations.jobs import history
from waybill.state.history import JobSearch
from waybill.state.rows import CASE_STATUSES, WAITING_STATUSES, JobStatus
from waybill.state.search import patterns

_JOBS_TOLD = 20
_MOST_FOUND = 1000
_UNIQUE_LENGTH = 24  # a key this long is an id that no other kind of record has

Standing = Literal["case", "waiting", "dismissed", "sent", "left", "handed_on", "unsent"]


@dataclass(frozen=True)
class Record:
    """As one route knows it."""

    route: str
    key: str
    label: str
    standing: Standing
    status: JobStatus | None  # this and the reason: of the job that did not get through
    reason: str | None
    since: datetime | None
    target_keys: dict[str, str]  # by step
    document_number: str | None


@dataclass(frozen=True)
class FoundRecords:
    records: list[Record]
    more: bool
    waiting: dict[str, int]  # by route: the messages and events with the text that are not yet through
    left_out: dict[str, str]


@dataclass(frozen=True)
class Entry:
    """A job, or a person's decision."""

    route: str
    at: datetime
    person: str | None  # who decided, or started the job's run
    job: JobReport | None = None
    decision: str | None = None
    target_key: str | None = None


@dataclass(frozen=True)
class Story:
    records: list[Record]  # the one that was asked for, then the same in other routes
    entries: list[Entry]  # the newest first
    is_cut: bool


class _Address(NamedTuple):
    connection: str
    collection: str
    key: str

    def is_same(self, other: "_Address") -> bool:
        alike = self.collection == other.collection or len(self.key) >= _UNIQUE_LENGTH
        return alike and (self.connection, self.key) == (other.connection, other.key)


@operation("execution", "read")
def find_records(engine: Engine, text: str, limit: int, offset: int = 0) -> FoundRecords:
    """Those with just this key or number first, and then the newest."""
    if not patterns(text):
        raise ConfigError("type a number, a name or a key")
    if not (offset >= 0 and 0 < offset + limit <= _MOST_FOUND):
        raise ConfigError(f"a search lists up to {_MOST_FOUND:,} records; narrow it to find others")
    store = engine.store

    in_inbox: dict[str, int] = {}

    def find(name: str) -> dict[str, float]:
        with store.undisturbed(name):
            state = store.route(name, create=False)
            found = state.labels.find(text, offset + limit + 1)
            exact = state.labels.with_key(text.strip()) if len(found) > 1 else []
            in_inbox[name] = state.inbox.count_matching(text)
        return found | {key: float("inf") for key, _ in exact}

    def count_waiting(name: str) -> int:
        return in_inbox[name] + store.events.count_matching(name, text)

    found, left_out = each_alone(engine.active.project.route_files, find)
    ranked = sorted(((-at, key, name) for name in found for key, at in found[name].items()))
    shown = [(name, key) for _, key, name in ranked[offset : offset + limit]]
    told, untold = each_alone(found, lambda name: _records(engine, name, [k for n, k in shown if n == name]))
    waiting, _ = each_alone(found, count_waiting)
    return FoundRecords(
        [told[name][key] for name, key in shown if name in told],
        len(ranked) > offset + limit,
        {name: count for name, count in waiting.items() if count},
        left_out | untold,
    )


@operation("execution", "read")
def waiting_records(engine: Engine, route_id: str, limit: int, offset: int = 0) -> list[Record]:
    """Those that a later run takes up by itself."""
    engine.active.route(route_id)
    rows = engine.store.history(route_id).cases(offset + limit, (), WAITING_STATUSES)[offset:]
    return list(_records(engine, route_id, [row.record_key for row in rows]).values())


@operation("execution", "read")
def story(engine: Engine, route_id: str, key: str) -> Story:
    route = engine.active.route(route_id)
    with engine.store.undisturbed(route_id):
        if (key, None) not in engine.store.route(route_id, create=False).labels.with_key(key):
            raise ConfigError("this route knows no such record")
        records = [_records(engine, route_id, [key])[key]]
    addresses = list(_addresses(route, records[0]))
    others = [name for name in engine.active.project.route_files if name != route_id]
    for same in each_alone(others, lambda name: _same_in(engine, name, addresses))[0].values():
        records += same
    entries: list[Entry] = []
    for record in records:
        with engine.store.undisturbed(record.route):
            entries += _entries(engine, record)
    entries.sort(key=lambda entry: entry.at, reverse=True)
    return Story(records, entries[:_JOBS_TOLD], len(entries) > _JOBS_TOLD)


def _records(engine: Engine, route_id: str, keys: list[str]) -> dict[str, Record]:
    if not keys:
        return {}
    state, dispatches = engine.store.route(route_id, create=False), engine.active.route(route_id).dispatch
    with engine.store.undisturbed(route_id):
        transmissions, unfinished = state.recall(keys)
        labels, numbers = state.labels.of(keys), state.labels.numbers_in(transmissions)
        stuck, statuses = (
            {one.record_key: one for one in unfinished},
            list({one.status for one in unfinished}),
        )
        outcomes = engine.store.history(route_id).cases(len(stuck), list(stuck), statuses) if stuck else []
    rows: defaultdict[str, list[Transmission]] = defaultdict(list)
    for row in sorted(transmissions, key=lambda row: row.attempted or 0):
        rows[row.record_key].append(row)
    reasons = {one.record_key: one.reason for one in outcomes}

    def record(key: str) -> Record:
        status = stuck[key].status if key in stuck else None
        return Record(
            route=route_id,
            key=key,
            label=labels.get(key, key),
            standing="handed_on" if dispatches and not status else _standing(status, rows[key]),
            status=status,
            reason=reasons.get(key),
            since=moment(stuck[key].opened_at) if key in stuck else None,
            target_keys={
                row.step: row.target_key for row in rows[key] if row.target_key and row.confirmed_job
            },
            document_number=numbers.get(key),
        )

    return {key: record(key) for key in keys}


def _standing(status: JobStatus | None, rows: list[Transmission]) -> Standing:
    if status:
        return "case" if status in CASE_STATUSES else "waiting" if status in WAITING_STATUSES else "dismissed"
    if any(row.on_wire for row in rows):
        return "waiting"
    if any(row.state == "deleted" for row in rows) and not any(row.state == "present" for row in rows):
        return "left"
    return "sent" if any(row.confirmed_job for row in rows) else "unsent"


def _addresses(route: Route, record: Record) -> Iterator[_Address]:
    """Where the record lies in the source and in the target."""
    if route.dispatch or route.source.origin == "dispatch":
        yield _Address(route.source.connection, "", record.key)
    yield _Address(route.source.connection, _collection(route.source.endpoint or ""), record.key)
    for step in route.steps:
        # A customer step leads to the buyer, whose other orders are another story.
        if step.id in record.target_keys and (step.primary or step is route.steps[-1]):
            yield _Address(route.target or "", _collection(step.path), record.target_keys[step.id])


def _collection(path: str) -> str:
    return re.split(r"[{?(]", path)[0].strip("/")


def _same_in(engine: Engine, route_id: str, addresses: list[_Address]) -> list[Record]:
    route, labels = engine.active.route(route_id), engine.store.route(route_id, create=False).labels
    wanted = {one.key for one in addresses if one.connection in route.connections}
    keys = list(dict.fromkeys(key for one in wanted for key, _ in labels.with_key(one)))
    return [
        record
        for record in _records(engine, route_id, keys).values()
        if any(theirs.is_same(ours) for theirs in _addresses(route, record) for ours in addresses)
    ]


def _entries(engine: Engine, record: Record) -> Iterator[Entry]:
    past = engine.store.history(record.route)
    decisions = past.decisions(record.key)
    for one in decisions:
        yield Entry(record.route, moment(one.decided_at), one.person, None, one.decision, one.target_key)
    search = JobSearch(record.key, limit=_JOBS_TOLD + 1, repeats=False)
    for job in history(engine, record.route, search, details=True):
        if job.key == record.key and not (job.status == "dismissed" and decisions):
            yield Entry(record.route, job.finished_at, _starter(engine, job), job)


def _starter(engine: Engine, job: JobReport) -> str | None:
    try:
        return engine.store.history(job.route).run(job.run).started_by
    except IndexError:  # it is no longer kept, or a restore has taken the job over
        return None
