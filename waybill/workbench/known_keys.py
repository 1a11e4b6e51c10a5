"""Answers `target_key` and `source_key` outside a run."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from waybill.config.errors import ConfigError
from waybill.mapping import MappingFailed, to_text
from waybill.mapping.scope import KeyDirection

GivenKeys = Mapping[str, Mapping[Any, Any]]  # by route: source keys with their target keys
Pair = tuple[str, str]
LookUp = Callable[[str, list[str]], list[Pair] | None]  # None: the route has recorded no key at all

STAND_IN = "0"  # passes for text and for a number
STANDS_IN = f'"{STAND_IN}" stands in for'


class KnownKeys:
    """Those that are given come first, then the recorded ones. Where a route has neither, one stands in."""

    def __init__(self, look_up: LookUp | None) -> None:
        self.stands_in = True
        self._look_up = look_up
        self._given: GivenKeys = {}
        self._warnings: list[str] = []
        self._asked: defaultdict[str, set[str]] = defaultdict(set)
        self._recorded: dict[tuple[str, str], list[Pair]] = {}  # by route, and either key
        self._without_keys: set[str] = set()

    def begin(self, given: GivenKeys, warnings: list[str]) -> None:
        """For the next record."""
        if not isinstance(given, Mapping) or not all(isinstance(one, Mapping) for one in given.values()):
            raise ConfigError('keys are given by route, as in {"items": {"A1": "4711"}}')
        self._given, self._warnings = given, warnings

    def find(self, direction: KeyDirection, route_id: str, key: str) -> str | None:
        if route_id in self._given:
            pairs = [(to_text(source), to_text(target)) for source, target in self._given[route_id].items()]
            return _other_key(pairs, direction, route_id, key)
        if (route_id, key) in self._recorded:
            return _other_key(self._recorded[route_id, key], direction, route_id, key)
        if self._look_up and route_id not in self._without_keys:
            self._asked[route_id].add(key)
            return None
        if not self.stands_in:
            raise MappingFailed(f'the keys that the route "{route_id}" recorded are known only during a run')
        warning = (
            f'{STANDS_IN} the keys of the route "{route_id}", as none is known here; give them as `keys`'
        )
        if warning not in self._warnings:
            self._warnings.append(warning)
        return STAND_IN

    def look_up_asked(self) -> bool:
        """Whether there were any, so that mapping again gives another result."""
        asked, self._asked = self._asked, defaultdict(set)
        for route_id, keys in asked.items():
            pairs = self._look_up(route_id, sorted(keys)) if self._look_up else None
            if pairs is None:
                self._without_keys.add(route_id)
                continue
            self._recorded |= {(route_id, key): [] for key in keys}
            for pair in pairs:
                for key in keys.intersection(pair):
                    self._recorded[route_id, key].append(pair)
        return bool(asked)

    def recorded(self) -> dict[str, dict[str, str]]:
        """What has been looked up, in the form in which keys are given."""
        given: dict[str, dict[str, str]] = {}
        for (route_id, _), pairs in self._recorded.items():
            given.setdefault(route_id, {}).update(pairs)
        return given


def _other_key(pairs: Iterable[Pair], direction: KeyDirection, route_id: str, key: str) -> str | None:
    side = int(direction == "source_key")
    found = [pair[1 - side] for pair in pairs if pair[side] == key]
    if len(found) > 1:
        raise MappingFailed(f'the route "{route_id}" wrote several records under the key "{key}"')
    return found[0] if found else None
