"""Puts the pages behind the sign-in and the guards."""

import asyncio
import hmac
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from urllib.parse import urlsplit

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.datastructures import QueryParams
from fastapi.responses import RedirectResponse

from waybill.config.errors import WaybillError
from waybill.console import case_pages, history_pages, reconcile_pages, record_pages, route_pages
from waybill.console.language import _, number, preferred_language, speaking
from waybill.console.rendering import ROOT, address, render
from waybill.console.repeats import Repeats
from waybill.console.visit import Message, Page, Session, Visit
from waybill.operations.service import Service
from waybill.operations.tokens import allows

_FORM_BYTES = 2_000_000
_SIGN_IN_BYTES = 4096
_IDLE_SECONDS = 12 * 3600
_SESSIONS_PER_TOKEN = 100
_LINK_SECONDS = 3600
_STATIC = {"console.css": "text/css", "refresh.js": "text/javascript", "icon.svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # under no-referrer, browsers would hide the Origin of our own forms
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

PAGES = [
    page
    for part in (route_pages, case_pages, record_pages, history_pages, reconcile_pages)
    for page in part.PAGES
]

Answer = Callable[[Request], Awaitable[Response]]


def console_routes(service: Service) -> APIRouter:
    routes, sign_in = APIRouter(), _SignIn(service)
    answers: list[tuple[str, str, Answer]] = [
        ("GET", "/static/{name}", _static),
        ("GET", "/sign-in", sign_in.page),
        ("POST", "/sign-in", sign_in.begin),
        ("POST", "/sign-out", sign_in.end),
        *((method, path, partial(sign_in.admit, page)) for method, path, page in PAGES),
        ("GET", "/{other:path}", partial(sign_in.admit, _no_such_page)),
    ]
    routes.add_api_route("/", lambda: RedirectResponse(address()))
    for method, path, answer in answers:
        routes.add_api_route(ROOT + path, _guarded(answer), methods=[method])
    return routes


def _guarded(answer: Answer) -> Answer:
    async def guarded(request: Request) -> Response:
        with speaking(preferred_language(request.headers.get("accept-language", ""))):
            try:
                response = await answer(request)
            except HTTPException as refusal:
                response = render("problem", refusal.status_code, problem=refusal.detail)
        response.headers.update(_HEADERS)
        return response

    return guarded


async def _static(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _STATIC:
        raise HTTPException(404, _("There is no such page."))
    return Response((files("waybill.console") / "static" / name).read_bytes(), media_type=_STATIC[name])


async def _no_such_page(visit: Visit) -> Response:
    """Also where a form's address is opened again, as from the browser's history."""
    return await visit.page("problem", 404, problem=_("There is no such page."), back=None)


class _SignIn:
    """The browser holds a random name for its session, and never the token."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._sessions: dict[str, Session] = {}
        self._link_ends = time.monotonic() + _LINK_SECONDS
        self._repeats = Repeats[Response]()
        # Browsers share cookies between the ports of a host, where another project may be served.
        self._cookie = f"waybill_{urlsplit(service.url).port}"

    async def page(self, request: Request) -> Response:
        """The first link is used up by its button, and not by a program that only previews it."""
        query, session = request.query_params, self._session(request.cookies.get(self._cookie, ""))
        if query.get("code") and session and session.token == self._service.owner_token:
            return RedirectResponse(address(), 303)
        return _sign_in_page(200, code=query.get("code"), then=query.get("then", ""), problem=None)

    async def begin(self, request: Request) -> Response:
        fields = await _read_fields(request, _SIGN_IN_BYTES)
        if not self._is_link_code(fields.get("code", "")):  # a stranger's forms are not remembered
            return await self._begin(request, fields)
        return await self._repeats.once("", fields, partial(self._begin, request, fields))

    async def _begin(self, request: Request, fields: QueryParams) -> Response:
        code, then = fields.get("code"), fields.get("then", "")
        token = (self._redeem(code) if code else fields.get("token", "").strip()) or ""
        rights = await asyncio.to_thread(self._service.rights, token)
        if not (rights and allows(rights, "execution", "read")):
            problem = _("This link is used up or has expired.") if code else _("This token is not valid.")
            problem = _("This token has no rights on execution.") if rights else problem
            return _sign_in_page(403, code=None, then=then, problem=problem)
        response = RedirectResponse(then if then.startswith(address()) else address(), 303)
        secure = request.headers.get("origin", "").startswith("https:")  # true behind a TLS proxy too
        name = self._new_session(token)
        response.set_cookie(self._cookie, name, path=ROOT, httponly=True, samesite="lax", secure=secure)
        return response

    async def end(self, request: Request) -> Response:
        await _read_fields(request, _SIGN_IN_BYTES)
        self._sessions.pop(request.cookies.get(self._cookie, ""), None)
        response = RedirectResponse(address("sign-in"), 303)
        response.delete_cookie(self._cookie, path=ROOT)
        return response

    async def admit(self, page: Page, request: Request) -> Response:
        session, acting = self._session(request.cookies.get(self._cookie, "")), request.method == "POST"
        rights = await asyncio.to_thread(self._service.rights, session.token) if session else None
        if not (session and rights):
            wanted = None if acting else f"{request.url.path}?{request.url.query}".removesuffix("?")
            return RedirectResponse(address("sign-in", then=wanted), 303)
        visit = Visit(self._service, request, session, rights, await _read_fields(request, _FORM_BYTES))
        if not acting:
            return await _answer(page, visit, 404)
        if not visit.may_act:
            refusal = _("Your token may look, but not change anything.")
            return await visit.page("problem", 403, problem=refusal, back=_page_before(request))

        async def act() -> tuple[Response, Message | None]:
            session.actions += 1
            return await _answer(page, visit, 409), session.message

        response, session.message = await session.repeats.once(request.url.path, visit.fields, act)
        return response

    def _is_link_code(self, code: str) -> bool:
        return secrets.compare_digest(code.encode(errors="replace"), _link_code(self._service).encode())

    def _redeem(self, code: str) -> str | None:
        """The owner's token, for the code of the first link."""
        if not self._is_link_code(code) or time.monotonic() >= self._link_ends:
            return None
        self._link_ends = float("-inf")
        return self._service.owner_token

    def _new_session(self, token: str) -> str:
        same = [name for name, session in self._sessions.items() if session.token == token]
        if len(same) >= _SESSIONS_PER_TOKEN:
            del self._sessions[min(same, key=lambda name: self._sessions[name].used_at)]
        name = secrets.token_urlsafe(32)
        self._sessions[name] = Session(token)
        return name

    def _session(self, name: str) -> Session | None:
        session, now = self._sessions.get(name), time.monotonic()
        if session is None or now - session.used_at > _IDLE_SECONDS:
            self._sessions.pop(name, None)
            return None
        session.used_at = now
        return session


def _sign_in_page(status_code: int, **values: object) -> Response:
    return render("sign_in", status_code, once=secrets.token_urlsafe(16), **values)


async def _answer(page: Page, visit: Visit, refusal_status: int) -> Response:
    try:
        return await page(visit)
    except WaybillError as error:
        return await visit.page(
            "problem", refusal_status, problem=str(error), back=_page_before(visit.request)
        )


def _page_before(request: Request) -> str | None:
    """Unless it was itself the answer to a form."""
    with suppress(ValueError):
        before = urlsplit(request.headers.get("referer", ""))
        if before.path.startswith(address()) and before.path != request.url.path:
            return f"{before.path}?{before.query}".removesuffix("?")
    return None


async def _read_fields(request: Request, limit: int) -> QueryParams:
    """The query of a page, or the form of a post from one of our own pages."""
    if request.method != "POST":
        return request.query_params
    if not _from_our_own_page(request):
        raise HTTPException(403, _("This request came from another site, so nothing was done."))
    # The server passes on no more than the declared length, and browsers always declare it.
    length = request.headers.get("content-length", "")
    if "transfer-encoding" in request.headers or not length.isdecimal():
        raise HTTPException(411, _("A form has to state its length."))
    if int(length) > limit:
        raise HTTPException(413, _("A form may hold up to %(count)s bytes.", count=number(limit)))
    return QueryParams(await request.body())


def _from_our_own_page(request: Request) -> bool:
    """A SameSite cookie is not enough: it counts another port of this host as the same site."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    try:
        return urlsplit(request.headers.get("origin", "")).netloc == request.url.netloc
    except ValueError:
        return False


def first_link(service: Service) -> str:
    """Signs the owner in, once and within an hour of the start, so it is soon worthless in a log."""
    return service.url + address("sign-in", code=_link_code(service))


def _link_code(service: Service) -> str:
    return hmac.new(service.owner_token.encode(), b"console", "sha256").hexdigest()[:32]
