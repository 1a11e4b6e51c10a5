"""One request of someone who is signed in, and the ways to answer it."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, overload
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.datastructures import QueryParams
from fastapi.responses import RedirectResponse

from waybill.config.errors import ConfigError
from waybill.console.language import _
from waybill.console.questions import checked_request, company
from waybill.console.rendering import address, render
from waybill.console.repeats import Repeats
from waybill.engine.engine import Engine
from waybill.operations.runs import start_run
from waybill.operations.service import Service
from waybill.operations.status import RouteSummary, overview
from waybill.operations.tokens import allows
from waybill.planning.request import RunRequest
from waybill.state.rows import Rights

P = ParamSpec("P")
T = TypeVar("T")
Tone = Literal["good", "bad"]
Message = tuple[Tone, str]

_LAST_PAGE = 10_000


@dataclass
class Session:
    token: str  # checked on every request, so that revoking it ends the session
    used_at: float = field(default_factory=time.monotonic)
    message: Message | None = None  # for the next page
    actions: int = 0  # each form names how many went before its page, which tells a repeat
    repeats: Repeats[tuple[Response, Message | None]] = field(default_factory=Repeats)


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
            raise ConfigError(_("“%(text)s” is not a whole number of up to nine digits.", text=text[:40]))
        return int(text) if text else None

    def day(self, name: str) -> date | None:
        text = self.text(name).strip()
        try:
            day = date.fromisoformat(text) if text else None
        except ValueError:
            raise ConfigError(_("“%(text)s” is not a date such as 2026-12-31.", text=text[:40])) from None
        return day and min(max(day, date(1971, 1, 1)), date(2999, 1, 1))

    def offset(self, page_size: int) -> int:
        return (min(self.number("page") or 1, _LAST_PAGE) - 1) * page_size

    def own_address(self, name: str) -> str | None:
        """A field that names one of the console's pages."""
        return self.text(name) if self.text(name).startswith(address()) else None

    def here(self, **changes: object) -> str:
        """This page, with some of its query changed."""
        kept = {name: value for name, value in self.request.query_params.items() if name != "ticked"}
        query = urlencode({name: value for name, value in (kept | changes).items() if value})
        return quote(self.request.url.path) + f"?{query}" * bool(query)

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

    async def route(self) -> RouteSummary:
        return (await self.ask(overview, self.route_id)).routes[0]

    async def page(self, template: str, status_code: int = 200, /, **values: Any) -> Response:
        message = None
        if "x-refresh" not in self.request.headers:  # a refresh in the background would swallow it
            message, self.session.message = self.session.message, None
        known = await self.ask(company)
        return render(
            template, status_code, visit=self, company=known, message=message, now=time.time(), **values
        )

    def go(self, to: str, message: str | None = None, tone: Tone = "good") -> Response:
        self.session.message = (tone, message) if message else None
        return RedirectResponse(to, 303)

    async def start(self, requests: Sequence[RunRequest]) -> Response:
        """Starts runs of the route, and leads to their progress."""
        checked = [await self.ask(checked_request, self.route_id, request) for request in requests]
        # With the keys as they were typed, so that the run can name the repeated ones.
        typed = [replace(one, keys=request.keys) for one, request in zip(checked, requests, strict=True)]
        views = [await self.ask(start_run, self.route_id, request) for request in typed]
        return self.go(address("progress", ticket=[view.ticket for view in views]))


Page = Callable[[Visit], Awaitable[Response]]
Pages = list[tuple[str, str, Page]]  # each with its method and path
