"""Connects to a project's systems, and compiles a route against what they say about themselves."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import msgspec

from waybill.config.errors import ConfigError, LoginRefused, RunAborted, WaybillError
from waybill.config.findings import Finding, errors_among
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import Secrets
from waybill.config.structure import Structure
from waybill.connectors.opening import open_connector
from waybill.connectors.protocols import Connector
from waybill.state.ledger import Ledger
from waybill.state.store import Store
from waybill.state.structures import cache_structure, cached_structure
from waybill.tasks.operating.binding import binding_conflict, binding_of, system_of
from waybill.tasks.planning.plan import FindKey, RoutePlan
from waybill.tasks.running.event_loop import run_blocking
from waybill.tasks.running.recorded_keys import RecordedKeys

T = TypeVar("T")

_STRUCTURE_KEEPS_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Session:
    project: Project
    secrets: Secrets
    connectors: Mapping[str, Connector]
    keeps_structures: bool = True

    def system(self, name: str) -> str:
        return system_of(name, self.project.settings.connections[name], self.secrets)

    async def fetch_structure(self, name: str) -> Structure | None:
        try:
            structure = await self.connectors[name].structure()
        except LoginRefused:
            raise
        except WaybillError as error:
            raise RunAborted(f'"{name}" cannot be reached: {error}') from None
        if (
            structure
            and not structure.separators
            and (cached := cached_structure(self.project.root, self.system(name)))
        ):
            structure = msgspec.structs.replace(structure, separators=cached.structure.separators)
        if structure and self.keeps_structures:
            cache_structure(self.project.root, self.system(name), structure)
        return structure

    async def plan(self, route_id: str, route: Route, find_key: FindKey | None = None) -> RoutePlan:
        """A cached field structure is used while it is recent and the route agrees with it."""

        def compiled(structure: Structure | None) -> tuple[RoutePlan, list[Finding]]:
            place = self.project.route(route_id, [])[1]  # afresh, for findings of its own
            plan = RoutePlan(self.project, route, place, structure, find_key)
            plan.source.check_runnable(place)
            return plan, errors_among(place.findings)

        name = route.source.connection
        cached = cached_structure(self.project.root, self.system(name))
        if cached and time.time() - cached.fetched_at < _STRUCTURE_KEEPS_SECONDS:
            plan, errors = compiled(cached.structure)
            if not errors:
                return plan
        plan, errors = compiled(await self.fetch_structure(name) or (cached.structure if cached else None))
        if errors:
            raise ConfigError(
                f'the route "{route_id}" cannot run; correct it and activate again', sorted(errors)
            )
        return plan


def in_session(
    project: Project, secrets: Secrets, names: Iterable[str], work: Callable[[Session], Awaitable[T]]
) -> T:
    # Looking up a secret may block, so that comes before the event loop.
    connections = {name: secrets.resolve(name, project.settings.connections[name]) for name in names}

    async def connected() -> T:
        async with AsyncExitStack() as stack:
            connectors = {
                name: await stack.enter_async_context(
                    aclosing(open_connector(name, connection, project.root))
                )
                for name, connection in connections.items()
            }
            return await work(Session(project, secrets, connectors))

    return run_blocking(connected())


@dataclass(frozen=True)
class OpenRoute:
    """A route of the active snapshot, with its state and its systems."""

    id: str
    route: Route
    snapshot_id: int
    store: Store
    session: Session

    @property
    def source(self) -> Connector:
        return self.session.connectors[self.route.source.connection]

    @property
    def target(self) -> Connector:
        return self.session.connectors[self.route.target]

    @cached_property
    def with_same_target(self) -> dict[str, Route]:
        """This route, and every other that writes to the same system."""
        project = self.session.project
        connections = project.settings.connections
        routes = {route_id: project.route(route_id, [])[0] for route_id in project.route_files}
        url = connections[self.route.target].url
        return {
            route_id: route
            for route_id, route in routes.items()
            if route and route.target in connections and connections[route.target].url == url
        }

    async def plan(self) -> RoutePlan:
        return await self.session.plan(
            self.id, self.route, RecordedKeys(self.session.project, self.store).find
        )

    def checked_binding(self, ledger: Ledger, plan: RoutePlan) -> dict[str, str]:
        """Checked at every run: an address from the environment can change without an activation."""
        binding = binding_of(self.session.project, self.route, plan.source.key.fields, self.session.secrets)
        if conflict := binding_conflict(self.id, ledger, binding):
            raise ConfigError(conflict)
        return binding
