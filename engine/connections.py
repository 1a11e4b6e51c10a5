"""Connects to a project's systems unless they are held, and compiles a route against their structures."""

import asyncio
import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec

from waybill.config.connections import Connection
from waybill.config.errors import ConfigError, LoginRefused, RunAborted, WaybillError
from waybill.config.findings import errors_among
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import Secrets
from waybill.config.structure import Structure
from waybill.config.systems import system_of
from waybill.connectors.kinds import kind_of, open_connector
from waybill.connectors.protocols import Connector
from waybill.planning.route_plan import FindKey, RoutePlan
from waybill.state.folder import Fetched, cache_structure, cached_structure
from waybill.state.rows import ConnectionHold
from waybill.state.switches import Switches

_STRUCTURE_KEEPS_SECONDS = 24 * 3600
_SALT_BYTES = 16


class ConnectorPool:
    """One connector for each connection, so that its login and its limits are shared by all who use it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._open: dict[str, tuple[Connection, Connector]] = {}
        self._closing = AsyncExitStack()

    def connector(self, name: str, resolved: Connection) -> Connector:
        """A new one after a change of settings or a refused login; the old stays open for its runs."""
        if name not in self._open or self._open[name][0] != resolved or self._open[name][1].refused:
            self._open[name] = resolved, open_connector(name, resolved, self._root)
            self._closing.push_async_callback(self._open[name][1].aclose)
        return self._open[name][1]

    async def aclose(self) -> None:
        await self._closing.aclose()


class Connections:
    """With `switches`, a paused or blocked connection is refused. A dry one stores nothing."""

    def __init__(
        self,
        project: Project,
        secrets: Secrets,
        pool: ConnectorPool,
        switches: Switches | None = None,
        *,
        dry: bool = False,
    ) -> None:
        self.project, self.secrets = project, secrets
        self.connectors: dict[str, Connector] = {}
        self.known_holds: dict[str, ConnectionHold] = {}  # for a look without the state
        self._pool, self._switches, self._dry = pool, switches, dry
        self._resolved: dict[str, Connection] = {}

    async def connect(self, names: Iterable[str]) -> None:
        if self._switches and not self._dry:
            self._switches.refuse_in_a_copy()
        for name in names:
            # Looking up a secret may wait for Prefect.
            resolved = await asyncio.to_thread(
                self.secrets.resolve, name, self.project.settings.connections[name]
            )
            if hold := (self._switches.holds() if self._switches else self.known_holds).get(name):
                await asyncio.to_thread(_check_available, hold, resolved)
                if self._switches and not self._dry:
                    self._switches.lift(hold)
            self._resolved[name], self.connectors[name] = resolved, self._pool.connector(name, resolved)

    def note_failure(self, error: BaseException | None) -> None:
        """Blocks the connection after a refused login. Trying again could lock the user out."""
        if not (isinstance(error, LoginRefused) and error.by_the_system) or self._dry:
            return
        if self._switches and (name := error.connection) in self._resolved:
            digest = _digest(self._resolved[name], os.urandom(_SALT_BYTES))
            self._switches.hold(name, ConnectionHold(name, "blocked", str(error), time.time(), digest))

    async def fetch_structure(self, name: str) -> Structure | None:
        try:
            structure = await self.connectors[name].structure()
        except LoginRefused:
            raise
        except WaybillError as error:
            raise RunAborted(f'"{name}" cannot be reached: {error}') from None
        if structure and not structure.separators and (cached := self._cached(name)):
            structure = msgspec.structs.replace(structure, separators=cached.structure.separators)
        if structure and not self._dry:
            cache_structure(self.project.root, self._system(name), structure)
        return structure

    async def plan(self, route_id: str, route: Route, find_key: FindKey | None = None) -> RoutePlan:
        """Cached field structures are used while they are recent and the route agrees with them."""
        names = [name for name, one in self._resolved.items() if kind_of(one).structure_from]
        cached = {name: one for name in names if (one := self._cached(name))}
        structures: dict[str, Structure | None] = {name: one.structure for name, one in cached.items()}
        oldest = time.time() - _STRUCTURE_KEEPS_SECONDS
        recent = [name for name, one in cached.items() if one.fetched_at >= oldest]
        for refreshed in ([name for name in names if name not in recent], recent):
            for name in refreshed:
                structures[name] = await self.fetch_structure(name) or structures.get(name)
            place = self.project.route(route_id, [])[1]  # afresh, for findings of its own
            plan = RoutePlan(self.project, route, place, structures, find_key)
            plan.source.check_runnable(place)
            if not (errors := errors_among(place.findings)):
                return plan
        fix = "correct it" if self.project.is_draft else "correct it and activate again"
        raise ConfigError(f'the route "{route_id}" cannot run; {fix}', sorted(errors))

    def _cached(self, name: str) -> Fetched | None:
        return cached_structure(self.project.root, self._system(name))

    def _system(self, name: str) -> str:
        return system_of(name, self._resolved[name], self.secrets)


def _check_available(hold: ConnectionHold, resolved: Connection) -> None:
    """A block does not hold for other settings or secrets than those that were refused."""
    name = hold.connection
    if hold.kind == "paused":
        raise RunAborted(f'the connection "{name}" is paused; to go on: waybill resume {name}')
    if hold.settings_digest == _digest(resolved, bytes.fromhex(hold.settings_digest)[:_SALT_BYTES]):
        raise RunAborted(
            f'the connection "{name}" is blocked, because {hold.reason}. '
            f"Correct its settings or, to try the same again: waybill resume {name}"
        )


def _digest(resolved: Connection, salt: bytes) -> str:
    return (
        salt + hashlib.scrypt(resolved.model_dump_json().encode(), salt=salt, n=2**14, r=8, p=1, dklen=8)
    ).hex()
