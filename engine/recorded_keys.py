"""Answers `target_key` and `source_key`: the keys that another route has recorded."""

from typing import Literal

from waybill.config.project import Project
from waybill.mapping import MappingFailed
from waybill.planning.route_plan import primary_step
from waybill.state.store import Store

Direction = Literal["target_key", "source_key"]


class RecordedKeys:
    """Reads a route's keys once, when the first record asks for one."""

    def __init__(self, project: Project, store: Store) -> None:
        self._project = project
        self._store = store
        self._keys: dict[tuple[Direction, str], dict[str, str | None]] = {}

    def find(self, direction: Direction, route_id: str, key: str) -> str | None:
        if (direction, route_id) not in self._keys:
            self._keys[direction, route_id] = self._read(direction, route_id)
        keys = self._keys[direction, route_id]
        if key in keys and keys[key] is None:
            raise MappingFailed(f'the route "{route_id}" wrote several records under the key "{key}"')
        return keys.get(key)

    def _read(self, direction: Direction, route_id: str) -> dict[str, str | None]:
        route, _ = self._project.route(route_id, [])
        pairs = self._store.route(route_id, create=False).recorded_keys(primary_step(route)) if route else []
        keys: dict[str, str | None] = {}
        for pair in pairs:
            given, wanted = pair if direction == "target_key" else pair[::-1]
            keys[given] = None if given in keys else wanted
        return keys
