"""A route as a run meets it: its plan, its target system, and the other routes that write there."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Literal

from waybill.config.errors import ConfigError
from waybill.config.route import Route, Step
from waybill.config.systems import SystemId, system_of
from waybill.connectors.kinds import conventions_for
from waybill.delivery.decide import Policy
from waybill.engine.active import Active
from waybill.engine.connections import Connections
from waybill.mapping import MappingFailed
from waybill.planning.route_plan import RoutePlan, primary_step
from waybill.planning.step_plan import StepPlan
from waybill.state.route_state import RouteState
from waybill.state.rows import JOBS_PER_RUN
from waybill.tasks.locks import StepAt, SystemLocks
from waybill.tasks.map.requests import document_of
from waybill.tasks.write.sender import Target

Direction = Literal["target_key", "source_key"]


class OpenRoute:
    def __init__(self, route_id: str, active: Active, connections: Connections) -> None:
        self.id, self.route, self.active, self.connections = (
            route_id,
            active.route(route_id),
            active,
            connections,
        )
        self.keys = RecordedKeys(active)

    async def plan(self) -> RoutePlan:
        await self.connections.connect(self.route.connections)
        return await self.connections.plan(self.id, self.route, self.keys.find)

    @cached_property
    def system(self) -> SystemId:
        return self._system(self.route.target or self.route.source.connection)

    def target(self, step_id: str, locks: SystemLocks) -> Target:
        connector = self.connections.connectors[self.route.target or ""]
        return Target(connector, locks, self._steps_at(self.id, self.route)[step_id], self.route.time_limit)

    def policy(self, step: StepPlan, state: RouteState) -> Policy:
        mark, update = state.restore_mark(), step.update
        return Policy(
            create_repeatable=step.create.repeatable,
            update_repeatable=update and update.repeatable,
            update_needs_key=bool(update and update.needs_key and not step.key_row),
            finds=step.finder is not None,
            asks_event_type=step.asks_event_type,
            primary=step.role.primary,
            settle=self._settle(self.route),
            first_request=mark.first_run_id * JOBS_PER_RUN if mark else 0,
        )

    def read_lost_writes(self, locks: SystemLocks) -> None:
        """Those that an earlier process has left, of every route that writes where this one does."""
        for route_id, route in self._neighbours():
            if route_id not in locks.routes_read:
                state, steps = (
                    self.active.store.route(route_id, create=False),
                    self._steps_at(route_id, route),
                )
                rows = [row for row in state.unsettled() if row.lost and row.step in steps]
                ids = [row.attempted for row in rows if row.attempted and row.in_doubt]
                sent = {one.request.id: one for one in (state.exchanges(ids) if ids else ())}
                for row in rows:
                    locks.note(
                        steps[row.step], row, document_of(sent.get(row.attempted or 0)), deleting=False
                    )
                locks.routes_read.add(route_id)

    def sharers(self) -> Iterator[tuple[str, Route]]:
        """Itself, then the routes that keep the same records alive. One that only patches does not."""
        ours = self._main_step(self.route)
        for route_id, route in self._neighbours():
            theirs = self._main_step(route)
            if _collection(theirs) == _collection(ours) and (
                self._patches(self.route) or not self._patches(route)
            ):
                yield route_id, route

    def _neighbours(self) -> Iterator[tuple[str, Route]]:
        yield self.id, self.route
        collections = set(map(_collection, self.route.steps))
        for route_id in self.active.project.route_files:
            with suppress(ConfigError):  # such a route cannot run either
                if route_id != self.id and self.active.store.has_state(route_id):
                    route = self.active.route(route_id)
                    if (
                        collections & set(map(_collection, route.steps))
                        and self._system(route.target or "") == self.system
                    ):
                        yield route_id, route

    def _system(self, name: str) -> SystemId:
        return system_of(name, self.active.project.settings.connections[name], self.connections.secrets)

    def _steps_at(self, route_id: str, route: Route) -> dict[str, StepAt]:
        return {step.id: StepAt(route_id, _collection(step), self._settle(route)) for step in route.steps}

    def _settle(self, route: Route) -> float:
        connection = self.active.project.settings.connections[route.target or ""]
        return connection.timeout if connection.settle is None else connection.settle

    def _main_step(self, route: Route) -> Step:
        return next(step for step in route.steps if step.id == primary_step(route))

    def _patches(self, route: Route) -> bool:
        step, connection = (
            self._main_step(route),
            self.active.project.settings.connections[route.target or ""],
        )
        return (step.method or conventions_for(connection, step, None).create_method) == "PATCH"


def _collection(step: Step) -> str:
    """What a step's path says about where its records live, whatever their keys."""
    return re.split(r"[{?(]", step.path)[0].strip("/")


class RecordedKeys:
    """Answers `target_key` and `source_key`. A route's keys are read when the first record asks for one."""

    def __init__(self, active: Active) -> None:
        self._active = active
        self._keys: dict[tuple[Direction, str], dict[str, str | None]] = {}
        self._missed: set[tuple[Direction, str, str]] = set()

    def find(self, direction: Direction, route_id: str, key: str) -> str | None:
        keys = self._read(direction, route_id)
        if key not in keys:
            self._missed.add((direction, route_id, key))
        elif keys[key] is None:
            raise MappingFailed(f'the route "{route_id}" wrote several records under the key "{key}"')
        return keys.get(key)

    def have_arrived(self) -> bool:
        """Whether a key that was asked for in vain has been recorded since, as a parent's is in a tree."""
        missed, self._missed, self._keys = self._missed, set(), {}
        return any(key in self._read(direction, route_id) for direction, route_id, key in missed)

    def _read(self, direction: Direction, route_id: str) -> dict[str, str | None]:
        if (direction, route_id) not in self._keys:
            route, _ = self._active.project.route(route_id, [])
            state, keys = self._active.store.route(route_id, create=False), dict[str, str | None]()
            for pair in state.recorded_keys(primary_step(route)) if route else ():
                given, wanted = pair if direction == "target_key" else pair[::-1]
                keys[given] = None if given in keys else wanted
            self._keys[direction, route_id] = keys
        return self._keys[direction, route_id]
