"""What an operation works on, and how a call finds it: in the running service, or else in this process."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, get_type_hints

import msgspec

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.state.folder import ServiceAddress, running_service
from waybill.state.store import Store, open_store
from waybill.tasks.operating.active import Active
from waybill.tasks.running.live import LiveRuns

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Area = Literal["configuration", "execution"]
Level = Literal["read", "full"]

_LOCK_WAIT_SECONDS = "30"


class Desk:
    """The state of one project, for whoever holds its lock."""

    def __init__(self, root: Path, store: Store) -> None:
        self.root, self.store = root, store
        # These are set in the service only.
        self.live: LiveRuns | None = None
        self.when_changed: list[Callable[[], None]] = []  # after any call with Full rights, from any thread
        self._active: Active | None = None

    @property
    def active(self) -> Active:
        snapshot_id = self.store.active_snapshot_id()
        if snapshot_id is None:
            raise ConfigError("no configuration is active yet; run `waybill activate`")
        if self._active is None or self._active.snapshot.id != snapshot_id:
            snapshot = self.store.snapshot(snapshot_id)
            self._active = Active(self.store, snapshot, Project.from_content(self.root, snapshot.content))
        return self._active

    def changed(self) -> None:
        for listener in self.when_changed:
            listener()


@dataclass(frozen=True)
class Operation:
    """A function of a desk that the service offers too. Its annotations say how its values travel."""

    function: Callable[..., Any]
    area: Area
    level: Level

    @cached_property
    def _types(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    def encode_arguments(self, *arguments: Any, **options: Any) -> bytes:
        bound = inspect.signature(self.function).bind(None, *arguments, **options).arguments
        return json_codec.encode(dict(list(bound.items())[1:]))

    def decode_arguments(self, body: bytes) -> dict[str, Any]:
        try:
            given = msgspec.json.decode(body or b"{}", type=dict[str, msgspec.Raw])
            inspect.signature(self.function).bind(None, **given)
            return {name: json_codec.decode(raw, self._types[name]) for name, raw in given.items()}
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise ConfigError(f"wrong arguments for {self.function.__name__}: {error}") from None

    def decode_result(self, body: bytes) -> Any:
        return json_codec.decode(body, self._types["return"])


OPERATIONS: dict[str, Operation] = {}


def operation(area: Area, level: Level) -> Callable[[F], F]:
    """An ordinary function runs in a thread of the service; an async one in its loop, and there only."""

    def register(function: F) -> F:
        OPERATIONS[function.__name__] = Operation(function, area, level)
        return function

    return register


def lock_patience() -> float:
    try:
        return max(float(os.environ.get("WAYBILL_LOCK_WAIT", _LOCK_WAIT_SECONDS)), 0)
    except ValueError:
        raise ConfigError("WAYBILL_LOCK_WAIT must be a number of seconds") from None


@dataclass(frozen=True)
class Access:
    """The way to a project: its folder, or the service of WAYBILL_URL with WAYBILL_TOKEN."""

    root: Path
    notice: Callable[[str], None]

    def service(self) -> ServiceAddress | None:
        if url := os.environ.get("WAYBILL_URL"):
            return ServiceAddress(url, os.environ.get("WAYBILL_TOKEN", ""))
        return running_service(self.root)

    def call(self, function: Callable[Concatenate[Desk, P], T], *arguments: P.args, **options: P.kwargs) -> T:
        if service := self.service():
            return self._ask(service, function.__name__, *arguments, **options)  # type: ignore[no-any-return]
        with self.held(function.__name__.replace("_", " ")) as desk:
            return function(desk, *arguments, **options)

    def ask(
        self,
        service: ServiceAddress,
        function: Callable[Concatenate[Desk, P], Awaitable[T]],
        *arguments: P.args,
        **options: P.kwargs,
    ) -> T:
        return self._ask(service, function.__name__, *arguments, **options)  # type: ignore[no-any-return]

    @contextmanager
    def held(self, purpose: str) -> Iterator[Desk]:
        with open_store(self.root, purpose, patience=lock_patience(), on_wait=self.notice) as store:
            yield Desk(self.root, store)

    def _ask(self, service: ServiceAddress, name: str, /, *arguments: Any, **options: Any) -> Any:
        from waybill.connectors.own_service import post  # slow to import, and mostly not needed

        known = OPERATIONS[name]
        return known.decode_result(
            post(service.url, service.token, name, known.encode_arguments(*arguments, **options))
        )
