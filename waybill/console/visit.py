"""One request of someone who is signed in, and the ways to answer it."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, overload

from fastapi import Request, Response
from fastapi.datastructures import QueryParams
from fastapi.responses import RedirectResponse

from waybill.config.errors import ConfigError
from waybill.console.questions import checked_request, company
from waybill.console.rendering import address, render
from waybill.engine.engine import Engine
from waybill.operations.runs import start_run
from waybill.operations.service import Service
from waybill.operations.status import RouteStatus, status
from waybill.operations.tokens import allows
from waybill.planning.request import RunRequest
from waybill.state.rows import Rights

P = ParamSpec("P")
T = TypeVar("T")
Tone = Literal["good", "bad"]


@dataclass
class Session:
    token: str  # checked on every request, so that revoking it ends the session
    used_at: float = field(default_factory=time.monotonic)
    message: tuple[Tone, str] | None = None  # for the next page


@dataclass(frozen=True)
class Visit:
    service: Service
    request: Request
    session: Session
    rights: Rights
    fields: QueryParams

    @property
    def may_act(self) -> bool:
        return allows(self.rights, "execution", "full")

    @property
    def route_id(self) -> str:
        return str(self.request.path_params["route"])

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def number(self, name: str) -> int | None:
        text = self.text(name).strip()
        if text and not (text.isdecimal() and len(text) <= 9):
            raise ConfigError(f"the {name} must be a whole number of up to nine digits")
        return int(text) if text else None

    @overload
    async def ask(
        self,
        function: Callable[Concatenate[Engine, P], Awaitable[T]],
        *arguments: P.args,
        **options: P.kwargs,
    ) -> T: ...

    @overload
    async def ask(
        self, function: Callable[Concatenate[Engine, P], T], *arguments: P.args, **options: P.kwargs
    ) -> T: ...

    async def ask(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return await self.service.perform(self.rights, function, *arguments, **options)

    async def route(self) -> RouteStatus:
        return (await self.ask(status, self.route_id)).routes[0]

    async def page(self, template: str, status_code: int = 200, /, **values: Any) -> Response:
        message = None
        if "x-refresh" not in self.request.headers:  # a refresh in the background would swallow it
            message, self.session.message = self.session.message, None
        known = await self.ask(company)
        return render(template, status_code, visit=self, company=known, message=message, **values)

    def go(self, to: str, message: str | None = None, tone: Tone = "good") -> Response:
        self.session.message = (tone, message) if message else None
        return RedirectResponse(to, 303)

    async def start(self, requests: Sequence[RunRequest]) -> Response:
        """Starts runs of the route, and leads to their progress."""
        checked = [await self.ask(checked_request, self.route_id, request) for request in requests]
        views = [await self.ask(start_run, self.route_id, request) for request in checked]
        return self.go(address("progress", ticket=[view.ticket for view in views]))


Page = Callable[[Visit], Awaitable[Response]]
Pages = list[tuple[str, str, Page]]  # each with its method and path
