"""How a call reaches its operation: in the running service, or else in this process."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, get_type_hints, overload

import msgspec

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.secrets import SecretLookup
from waybill.engine.connections import ConnectorPool
from waybill.engine.engine import Engine
from waybill.engine.event_loop import run_blocking
from waybill.state.folder import ServiceAddress, running_service
from waybill.state.store import open_store

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Area = Literal["configuration", "execution"]
Level = Literal["read", "full"]

_LOCK_WAIT_SECONDS = "30"


@dataclass(frozen=True)
class Operation:
    """A function of the engine that the service offers too. Its annotations say how its values travel."""

    function: Callable[..., Any]
    area: Area
    level: Level

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    def decode_arguments(self, body: bytes) -> dict[str, Any]:
        try:
            given = msgspec.json.decode(body or b"{}", type=dict[str, msgspec.Raw])
            inspect.signature(self.function).bind(None, **given)
            return {name: json_codec.decode(raw, self.types[name]) for name, raw in given.items()}
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise ConfigError(f"wrong arguments for {self.function.__name__}: {error}") from None


OPERATIONS: dict[str, Operation] = {}


def operation(area: Area, level: Level) -> Callable[[F], F]:
    """An ordinary function runs in a thread of the service; an async one in its loop."""

    def register(function: F) -> F:
        OPERATIONS[function.__name__] = Operation(function, area, level)
        return function

    return register


def ask(service: ServiceAddress, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    from waybill.connectors.own_service import post  # slow to import, and mostly not needed

    _engine, *given = inspect.signature(function).bind(None, *arguments, **options).arguments.items()
    answer = post(service.url, service.token, function.__name__, json_codec.encode(dict(given)))
    return json_codec.decode(answer, OPERATIONS[function.__name__].types["return"])


def with_pool(pool: ConnectorPool, work: Awaitable[T]) -> T:
    """Waits for the work, then logs out of the systems that it has used."""

    async def closing() -> T:
        async with aclosing(pool):
            return await work

    return run_blocking(closing())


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
    more_secrets: SecretLookup | None = None

    def service(self) -> ServiceAddress | None:
        if url := os.environ.get("WAYBILL_URL"):
            return ServiceAddress(url, os.environ.get("WAYBILL_TOKEN", ""))
        return running_service(self.root)

    def require_no_service(self, command: str) -> None:
        if service := self.service():
            raise ConfigError(
                f"this project is served at {service.url}; stop the service, and {command} there"
            )

    @overload
    def call(
        self,
        function: Callable[Concatenate[Engine, P], Awaitable[T]],
        *arguments: P.args,
        **options: P.kwargs,
    ) -> T: ...

    @overload
    def call(
        self, function: Callable[Concatenate[Engine, P], T], *arguments: P.args, **options: P.kwargs
    ) -> T: ...

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if service := self.service():
            return ask(service, function, *arguments, **options)
        with self.held(function.__name__.replace("_", " ")) as engine:
            result = function(engine, *arguments, **options)
            return with_pool(engine.pool, result) if inspect.isawaitable(result) else result

    @contextmanager
    def held(self, purpose: str) -> Iterator[Engine]:
        with open_store(self.root, purpose, patience=lock_patience(), on_wait=self.notice) as store:
            engine = Engine(self.root, store)
            engine.more_secrets = self.more_secrets
            yield engine
