"""`erase`: takes one person's data out of the state. Keys and hashes stay, so nothing is sent again."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.delivery.apply import Erased
from waybill.engine.engine import Engine
from waybill.mapping import MappingFailed
from waybill.operations.access import operation
from waybill.operations.cases import dismissed
from waybill.planning.route_plan import RoutePlan
from waybill.planning.validation import Validation
from waybill.state.changes import Changes, Commit
from waybill.state.files import stored_routes
from waybill.state.folder import earlier_states
from waybill.state.rows import CASE_STATUSES, WAITING_STATUSES, OutcomeRow
from waybill.state.store import Store
from waybill.tasks.job import new_message, stand_in_for

_MOST_KEYS = 1000


@dataclass(frozen=True)
class ErasedRoute:
    route: str
    records: list[str]
    undelivered: list[str]  # those of them with an open case, a blocked job or a waiting message


@dataclass(frozen=True)
class EraseReport:
    routes: list[ErasedRoute]
    dry_run: bool
    untouched: list[str]  # backups and states that were set aside, which may still hold the data


@operation("configuration", "full")
async def erase(
    engine: Engine, keys: list[str], routes: list[str], dismiss: bool = False, dry_run: bool = False
) -> EraseReport:
    """In these routes, or in all. An interrupted one can be repeated."""
    if not (0 < len(keys) <= _MOST_KEYS and all(keys)):
        raise ConfigError(f"name from 1 to {_MOST_KEYS:,} keys, none of them empty")
    store = engine.store
    known = sorted({*stored_routes(store.folder), *engine.active.project.route_files})
    for route_id in set(routes).difference(known):
        engine.active.route(route_id)  # says that there is none
    names = sorted(set(routes)) or known
    parts = await asyncio.to_thread(_parts, engine, names, keys)
    async with AsyncExitStack() as held:
        for part in parts if not dry_run else ():
            locks = await held.enter_async_context(engine.working_on(part.id))
            is_running = locks.scanning.locked() or locks.reconciling.locked()
            if is_running or any(map(locks.in_flight, part.records)):
                raise ConfigError(f'"{part.id}" is running; pause it, and try again. Nothing was erased.')
            await held.enter_async_context(locks.reconciling)
            await held.enter_async_context(locks.scanning)
            await held.enter_async_context(locks.holding(part.records))
        found = [await asyncio.to_thread(part.summary) for part in parts]
        report = EraseReport(found, dry_run, earlier_states(store.folder))
        if dry_run:
            return report
        if not dismiss and (waiting := [f"{one.route} {key}" for one in found for key in one.undelivered]):
            raise ConfigError(
                f"not delivered yet: {', '.join(waiting[:10])}. Settle that first, or add --dismiss to give "
                "it up. Nothing was erased."
            )
        for part in parts:
            await asyncio.to_thread(part.erase)
    await asyncio.to_thread(store.erase_notices, [part.id for part in parts])
    await asyncio.to_thread(store.rewrite, names)
    engine.changed()
    return report


class _Part:
    """What one route holds of the person."""

    def __init__(self, store: Store, route_id: str, plan: RoutePlan | None, keys: Collection[str]) -> None:
        self.id, self._store, self._plan = route_id, store, plan
        self._state, self._erasure = store.route(route_id, create=False), store.erasure(route_id)
        known = self._erasure.records(list(keys))
        self._wanted = {*keys, *known}
        self._messages = self._among(self._state.inbox.batches())
        self._events = self._among(store.events.messages(route_id))
        self.records = sorted({*known, *self._messages.values(), *self._events.values()})

    def summary(self) -> ErasedRoute:
        waiting = {*self._messages.values(), *self._events.values()}
        return ErasedRoute(self.id, self.records, sorted(waiting | {one.record_key for one in self._open()}))

    def erase(self) -> None:
        state, changes = self._state, Changes()
        self._store.events.erase(self.id, list(self._events))
        if self._messages:
            state.inbox.take_as_finished(list(self._messages))
        for outcome in self._open():
            changes.leave_unfinished(dismissed(outcome))
        for row in state.recall(self.records)[0]:
            changes.apply(row, Erased())
        state.commit(Commit(changes))
        # A scan leaves a dismissed record alone until it changes, so that must still be told.
        jobs = state.jobs([row.job_id for row in state.recall(self.records)[1]])
        stand_ins = {job.id: job.source if job.record is None else stand_in_for(job.record) for job in jobs}
        self._erasure.erase(self.records, self._read_later, stand_ins)

    def _open(self) -> list[OutcomeRow]:
        history, statuses = self._store.history(self.id), (*CASE_STATUSES, *WAITING_STATUSES)
        return history.cases(len(self.records), self.records, statuses)

    def _among(self, batches: Iterable[dict[str, str]]) -> dict[str, str]:
        """The wanted messages' ids, each with its record's key."""
        keys = ((name, self._key_of(body)) for bodies in batches for name, body in bodies.items())
        return {name: key for name, key in keys if key in self._wanted}

    def _key_of(self, body: str) -> str:
        """Empty where it has none, or its route is no longer active."""
        with suppress(MappingFailed):
            return self._plan.source.key.of(new_message(json_codec.decode(body))) if self._plan else ""
        return ""

    def _read_later(self, step_id: str, response: Any) -> Any:
        """Without these fields, the documents of later steps would change and be sent again."""
        steps = [step for step in self._plan.steps if step.id == step_id] if self._plan else []
        trails = steps[0].scope.reads.below("Steps", step_id) if steps else ()
        return _only(response, [trail for trail in trails if trail]) if trails else None


def _parts(engine: Engine, names: list[str], keys: list[str]) -> list[_Part]:
    """A dispatch route has the same records, but none of the keys that they got in the target."""
    validation = Validation(engine.active.project)
    validation.raise_errors()

    @cache
    def part_of(name: str) -> _Part:
        plan = validation.plans.get(name)
        supplied = [one for one in plan.route.supplied_routes if one in names] if plan else []
        handed = [key for one in supplied for key in part_of(one).records]
        return _Part(engine.store, name, plan, [*keys, *handed])

    return [part for part in map(part_of, names) if part.records]


def _only(value: Any, trails: list[tuple[str, ...]]) -> Any:
    if isinstance(value, list):
        return [_only(element, trails) for element in value]
    if not isinstance(value, dict):
        return value
    rests = {name: [trail[1:] for trail in trails if trail[0] == name] for name in value}
    return {
        name: value[name] if () in rest else _only(value[name], rest) for name, rest in rests.items() if rest
    }
