"""A route as a run meets it: its plan, its target system, and the other routes that write there."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from waybill.config.errors import ConfigError, WaybillError
from waybill.config.mappings import Row
from waybill.config.route import Route, Step
from waybill.config.systems import SystemId, system_of
from waybill.connectors.graphql import mutation_name
from waybill.connectors.kinds import kind_of
from waybill.delivery.decide import Policy
from waybill.engine.active import Active
from waybill.engine.binding import binding_conflict, binding_of, position_scope
from waybill.engine.connections import Connections
from waybill.mapping import MappingFailed
from waybill.planning.route_plan import RoutePlan, primary_step
from waybill.planning.step_plan import StepPlan
from waybill.state.route_state import RouteState
from waybill.state.rows import JOBS_PER_RUN
from waybill.tasks.cleanup import Sharer
from waybill.tasks.locks import RouteLocks, StepAt, SystemLocks
from waybill.tasks.map.requests import document_of
from waybill.tasks.write.sender import Target

_SINGLE_KEYS = 20

Direction = Literal["target_key", "source_key"]


@dataclass
class OpenRoute:
    id: str
    active: Active
    connections: Connections
    locks: RouteLocks
    systems: defaultdict[SystemId, SystemLocks]
    is_outdated: Callable[[], bool]  # whether an activation has changed it since

    def __post_init__(self) -> None:
        self._writes = False
        self.route, self.keys = self.active.route(self.id), RecordedKeys(self.active)
        self.state, self._settings = self.locks.work.state, self.active.project.settings.connections

    async def plan(self) -> RoutePlan:
        """Checks the binding too: an address from the environment can change without an activation."""
        project, work = self.active.project, self.locks.work
        await self.connections.connect(self.route.connections)
        plan = await self.connections.plan(self.id, self.route, self.keys.find)
        binding = binding_of(project, self.route, plan, self.connections.secrets)
        if conflict := binding_conflict(self.id, self.state, binding):
            raise ConfigError(conflict)
        await work.write(self.state.bind, binding)
        await work.write(self.state.drop_position_unless, position_scope(project, self.route))
        if plan.steps:
            if not (locks := self.systems[self._system]).routes_read:
                locks.outage = self.active.store.outages.of_system(self._system)
            await work.read(self._read_lost_writes)
            self._writes = True
        return plan

    def primary_step(self, route: Route) -> str:
        return primary_step(route, self.active.project)

    def note_outage(self) -> None:
        if self._writes:
            self.active.store.outages.note(
                self.route.target or "", self._system, self.systems[self._system].outage
            )

    def target(self, step_id: str) -> Target:
        connector, at = (
            self.connections.connectors[self.route.target or ""],
            self._steps_at(self.id, self.route),
        )
        rivals = self.rivals if step_id == self.primary_step(self.route) else []
        return Target(connector, self.systems[self._system], at[step_id], self.route.time_limit, rivals)

    def policy(self, step: StepPlan) -> Policy:
        mark, update = self.state.restore_mark(), step.update
        return Policy(
            create_repeatable=step.create.repeatable,
            update_repeatable=update.repeatable if update else None,
            update_needs_key=bool(update and update.needs_key and not step.key_row),
            finds=step.finder is not None,
            asks_event_type=step.asks_event_type,
            primary=step.role.primary,
            settle=self._settle(self.route),
            first_request=mark.first_run_id * JOBS_PER_RUN if mark else 0,
        )

    def sharers(self) -> Iterator[Sharer]:
        """Itself, then the routes that keep the same records alive. One that only patches does not."""
        for name, route in self._sharing():
            yield Sharer(name, self.primary_step(route), self.active.store.route(name, create=False))

    @cached_property
    def rivals(self) -> list[tuple[RouteState, str]]:
        """The state and main step of each other route that writes the same fields under keys of ours."""
        ours = _fields(self.route, self.primary_step(self.route))
        others = list(self._sharing())[1:] if any(is_key for _, is_key in ours) else []
        return [
            (self.active.store.route(name, create=False), self.primary_step(route))
            for name, route in others
            if _fields(route, self.primary_step(route)) == ours
        ]

    @property
    def has_neighbours(self) -> bool:
        """Whether another route writes to one of its collections."""
        return any(name != self.id for name, _ in self._neighbours())

    def _sharing(self) -> Iterator[tuple[str, Route]]:
        collection, patches = self._main_step(self.route)
        for name, route in self._neighbours():
            if self._main_step(route) in ((collection, False), (collection, patches)):
                yield name, route

    def _read_lost_writes(self) -> None:
        """Those that an earlier process has left, of every route that writes where this one does."""
        locks = self.systems[self._system]
        for name, route in self._neighbours():
            if name in locks.routes_read:
                continue
            # Another route's damaged state must not stop this one: a lost write lands within `settle`.
            with nullcontext() if name == self.id else suppress(WaybillError):
                state, steps = self.active.store.route(name, create=False), self._steps_at(name, route)
                rows = [row for row in state.unsettled() if row.lost and row.step in steps]
                sent = state.exchanges([row.attempted for row in rows if row.in_doubt])
                for row in rows:
                    locks.note(steps[row.step], row, document_of(sent.get(row.attempted)), deleting=False)
                locks.routes_read.add(name)

    def _neighbours(self) -> Iterator[tuple[str, Route]]:
        yield self.id, self.route
        collections = set(map(_collection, self.route.steps))
        for name in filter(self.active.store.has_state, self.active.project.route_files):
            with suppress(ConfigError):  # such a route cannot run either
                route = self.active.route(name)
                overlaps = name != self.id and collections & set(map(_collection, route.steps))
                if overlaps and self._system_of(route) == self._system:
                    yield name, route

    @cached_property
    def _system(self) -> SystemId:
        return self._system_of(self.route)

    def _system_of(self, route: Route) -> SystemId:
        return system_of(route.target or "", self._settings[route.target or ""], self.connections.secrets)

    def _steps_at(self, name: str, route: Route) -> dict[str, StepAt]:
        return {step.id: StepAt(name, _collection(step), self._settle(route)) for step in route.steps}

    def _settle(self, route: Route) -> float:
        connection = self._settings[route.target or ""]
        return connection.timeout if connection.settle is None else connection.settle

    def _main_step(self, route: Route) -> tuple[str, bool]:
        """Its collection, and whether it only patches."""
        step = next(step for step in route.steps if step.id == self.primary_step(route))
        method = (
            step.method or kind_of(self._settings[route.target or ""]).conventions(step, None).create_method
        )
        return _collection(step), method == "PATCH"


def _collection(step: Step) -> str:
    """What a step's path says about where its records live, whatever their keys."""
    collection = re.split(r"[{?(]", step.path)[0].strip("/")
    return f"{collection} {mutation_name(step.graphql)}" if step.graphql else collection


def _fields(route: Route, main_step: str) -> set[tuple[str, bool]]:
    """Those of its main step, each with whether it is the key."""
    rows = next(step.mappings for step in route.steps if step.id == main_step)
    return {(one.to, one.key) if isinstance(one, Row) else (one.target, False) for one in rows}


class RecordedKeys:
    """Answers `target_key` and `source_key`. The first few are read alone, and then all of a route's keys."""

    def __init__(self, active: Active) -> None:
        self._active = active
        self._keys: dict[tuple[Direction, str, str | None], dict[str, str | None]] = {}
        self._route = cache(lambda route_id: active.project.route(route_id, [])[0])
        self._missed: set[tuple[Direction, str, str]] = set()

    def find(self, direction: Direction, route_id: str, key: str) -> str | None:
        keys = self._read(direction, route_id, key)
        if key not in keys:
            self._missed.add((direction, route_id, key))
        elif keys[key] is None:
            raise MappingFailed(f'the route "{route_id}" wrote several records under the key "{key}"')
        return keys.get(key)

    def forget(self) -> None:
        self._keys = {}

    def have_arrived(self) -> bool:
        """Whether a key that was asked for in vain has been recorded since, as a parent's is in a tree."""
        missed, self._missed, self._keys = self._missed, set(), {}
        return any(key in self._read(direction, route_id, key) for direction, route_id, key in missed)

    def _read(self, direction: Direction, route_id: str, key: str) -> dict[str, str | None]:
        only = key if len(self._keys) < _SINGLE_KEYS else None
        if (direction, route_id, only) not in self._keys:
            route = self._route(route_id)
            state, keys = self._active.store.route(route_id, create=False), dict[str, str | None]()
            for pair in state.recorded_keys(primary_step(route, self._active.project), only) if route else ():
                given, wanted = pair if direction == "target_key" else pair[::-1]
                keys[given] = None if given in keys else wanted
            self._keys[direction, route_id, only] = keys
        return self._keys[direction, route_id, only]
