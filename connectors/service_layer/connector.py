"""Logs in to the Service Layer once, reads from it page by page, and writes to it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from waybill.config import json_codec
from waybill.config.errors import (
    LoginRefused,
    RecordNotFound,
    RecordRejected,
    RunAborted,
    TryLater,
    WaybillError,
)
from waybill.config.structure import Structure
from waybill.connectors.answers import member
from waybill.connectors.credentials import Grant, cookies_in, is_own_refusal, with_query
from waybill.connectors.page_size import PageSize
from waybill.connectors.protocols import Answer, Change, Page, Query
from waybill.connectors.service_layer import odata
from waybill.connectors.service_layer.endpoints import is_saved_query
from waybill.connectors.service_layer.errors import TryNewSession, failure, read_error
from waybill.connectors.service_layer.links import linked_pages
from waybill.connectors.service_layer.metadata import parse_metadata
from waybill.connectors.service_layer.patching import REPLACING, closing_apart, patch_for
from waybill.connectors.service_layer.settings import ServiceLayerConnection
from waybill.connectors.writing import WritingConnector

_URL_ROOM = 7000  # Apache takes 8,190 bytes, and the filter for the next page comes on top
_LOGOUT_SECONDS = 2
_FRESH_SESSION_SECONDS = 60
_UNKNOWN_COMPANY = "-306"
Record = TypeVar("Record")


class ServiceLayerConnector(WritingConnector):
    _record_marks = frozenset({"@odata.context", "odata.metadata"})

    def __init__(self, name: str, connection: ServiceLayerConnection, root: Path) -> None:
        super().__init__(name, connection, root, grant=self._login, failure=failure)
        self._changed_session_at = -math.inf
        self._given_up: list[Grant] = []
        self._under_way = 0
        self._connection = connection

    async def structure(self) -> Structure | None:
        try:  # first, so that a server which is down is not mistaken for one without `$metadata`
            await self._credentials.current()
        except TryLater as error:
            await self._retry(self._credentials.current, error, repeatable=True)
        try:
            answer = await self._get(self._base + "$metadata", {"accept": "application/xml"})
        except (RecordRejected, TryLater):
            return None
        structure = parse_metadata(answer.body)
        return structure and msgspec.structs.replace(structure, separators=await self._separators())

    def scan(self, query: Query) -> AsyncIterator[Page]:
        return self.linked_pages(query) if is_saved_query(query.endpoint) else self._searched_pages(query)

    def linked_pages(self, query: Query) -> AsyncIterator[Page]:
        def get(url: str, size: int, most_bytes: int | None) -> Awaitable[Answer]:
            return self._page_at(url, {}, size, most_bytes)

        size = PageSize(self._connection.page_size, self._connection.timeout)
        return linked_pages(get, self._base + query.endpoint, size, query)

    async def _searched_pages(self, query: Query) -> AsyncIterator[Page]:
        room = _URL_ROOM - len(self._base) - len(query.endpoint) - len(_select(query))
        for clauses in odata.filters_for(query, room):
            async for page in self._pages(query, clauses):
                yield page

    async def fetch_one(self, query: Query, path: str) -> Any:
        url = with_query(self._base + path, odata.query_string({"$select": _select(query)}))
        return (await self._get(url)).json()

    async def highest(self, query: Query, field: str) -> Any:
        if is_saved_query(query.endpoint):
            return None
        options = {"$select": field, "$filter": f"{field} ne null", "$orderby": f"{field} desc", "$top": "1"}
        answer = await self._get(with_query(self._base + query.endpoint, odata.query_string(options)))
        records = read_page(answer)[0].records
        return member(records[0], field) if records else None

    async def overwrite(self, method: str, path: str, document: Any = None) -> None:
        """As it stands, where `deliver` would merge a PATCH with what others have changed."""
        body = b"" if document is None else json_codec.encode(document)
        await super()._write(Change(method, path, body, {REPLACING: "true"}, repeatable=False))

    async def _write(self, change: Change) -> Answer:
        if change.method != "PATCH":
            return await super()._write(change)
        lost: WaybillError | None = None
        for tries in count():
            try:
                answer = await self._patch(change)
                break
            except WaybillError as error:
                # After a lost answer the record is read again, which shows what is still to do.
                unanswered = isinstance(error, TryLater) and error.maybe_applied
                overtaken = lost and error.answer and error.answer[0] == 412
                lost = error.after(lost)
                if not (unanswered or overtaken) or tries == self._retries:
                    raise
        return answer._replace(earlier_failure=lost)

    async def _preview(self, change: Change) -> Answer:
        if change.method != "PATCH":
            return await super()._preview(change)
        # Whole and alone: under $select the tag is wrong, and inside $batch it is ignored.
        read = await self._read_before(change, self._base + change.path)
        current = read.json()
        if not isinstance(current, dict):
            raise RecordRejected(f"{change.path} does not answer with a record")
        patch = patch_for(change, current)
        return read._replace(sent=json_codec.encode(patch) if patch else b"", record=current)

    async def _patch(self, change: Change) -> Answer:
        read = await self._preview(change)
        if not read.sent:
            return read._replace(record=None)
        current = read.record
        tag = read.headers.get("ETag") or current.get("@odata.etag") or current.get("odata.etag")
        headers = {**({"if-match": str(tag)} if tag else {}), **change.headers}
        first, closing = closing_apart(sent := json_codec.decode(read.sent))
        patch = msgspec.structs.replace(
            change, body=json_codec.encode(first), headers=headers, repeatable=False
        )
        try:
            answer = await super()._write(patch)
            if closing:
                await self._close_rows(change.path, closing)
        except WaybillError as error:
            # The record was just read, so one that is not found is one that the patch refers to.
            failure = RecordRejected(str(error)).after(error) if isinstance(error, RecordNotFound) else error
            failure.sent = read.sent
            raise failure from None
        plain = {name: value for name, value in sent.items() if not isinstance(value, list | dict)}
        record = await self._read_after(change, read.sent) if change.needs_record else current | plain
        return answer._replace(sent=read.sent, record=record)

    async def _read_after(self, change: Change, sent: bytes) -> Any:
        """A PATCH answers nothing, and the server works out lines and totals by itself."""
        try:
            return (await self._read_before(change, self._base + change.path)).json()
        except WaybillError as error:
            # The next try finds nothing to write, and only reads.
            error.maybe_applied, error.sent = True, sent
            raise

    async def _close_rows(self, path: str, closing: Any) -> None:
        """Without the step's headers, under which it would remove the other lines."""
        try:
            await super()._write(Change("PATCH", path, json_codec.encode(closing), repeatable=False))
        except WaybillError as error:
            error.maybe_applied = True  # the rest of the change has been stored
            raise

    async def _pages(self, query: Query, clauses: list[str]) -> AsyncIterator[Page]:
        """Pages by key. The server's own links skip by position, and lose a row when one is deleted."""
        order = _order(query)
        options = {"$select": _select(query), "$orderby": ",".join(order)}
        size = PageSize(self._connection.page_size, self._connection.timeout)
        first_fields = None if query.first_fields is None else query.first_fields.union(order)
        passed: set[str] = set()
        following, count = "", 0
        # HANA must be asked to. Keys that differ only in case are then equal, so neither follows the other.
        any_case = {"b1s-caseinsensitive": "true"} if any(map(odata.ignores_case, query.alternatives)) else {}
        while True:
            options["$filter"] = " and ".join(filter(None, [*clauses, "" if any_case else following]))
            options["$skip"] = str(count) if any_case and count else ""
            url = with_query(self._base + query.endpoint, odata.query_string(options))
            page, more = read_page(await size.read(partial(self._page_at, url, any_case)), first_fields)
            count += len(page.records)
            if more:
                following = _following(query, page.records)
                if following in passed:
                    raise RunAborted("the server repeats a page although it was asked for the next")
                passed.add(following)
            yield page
            if not more:
                return

    async def _page_at(self, url: str, headers: dict[str, str], size: int, most_bytes: int | None) -> Answer:
        return await self._get(url, headers | {"prefer": f"odata.maxpagesize={size}"}, most_bytes)

    async def _separators(self) -> tuple[str, str] | None:
        method = "POST" if self._base.endswith("/v1/") else "GET"
        url = self._base + "CompanyService_GetAdminInfo"
        try:
            info = (await self._request(method, url, b"", {}, repeatable=True)).json()
        except (RecordRejected, TryLater):
            return None
        decimal = member(info, "DecimalSeparator")
        thousands = str(info.get("ThousandsSeparator") or "") if decimal in (".", ",") else None
        return None if thousands in (None, decimal) else (str(decimal), str(thousands))

    async def aclose(self) -> None:
        try:
            await self._log_out([*self._given_up, *filter(None, [self._credentials.grant])])
        finally:
            await super().aclose()

    async def _attempt(self, *request: Any) -> Answer:
        began = self._changed_session_at
        self._under_way += 1
        try:
            return await super()._attempt(*request)
        except TryNewSession as error:
            if self._changed_session_at != began or self._change_session() or error.maybe_applied:
                raise
            raise RecordRejected(str(error)).after(error) from None
        finally:
            self._under_way -= 1
            if self._given_up and not self._under_way:  # no request is still at work in them
                given_up, self._given_up = self._given_up, []
                await self._log_out(given_up)

    def _change_session(self) -> bool:
        """False while the session is a fresh one, which shows that the record is at fault."""
        if time.monotonic() - self._changed_session_at < _FRESH_SESSION_SECONDS:
            return False
        self._changed_session_at = time.monotonic()
        if grant := self._credentials.grant:
            self._given_up.append(grant)
            self._credentials.discard(grant)
        return True

    async def _log_out(self, sessions: list[Grant]) -> None:
        """A session left open holds on to a licence."""
        with suppress(WaybillError, TimeoutError):
            async with asyncio.timeout(_LOGOUT_SECONDS):
                for session in sessions:
                    await self._exchange("POST", self._base + "Logout", b"", session.all_headers)

    async def _login(self) -> Grant:
        settings = self._connection
        login = {"CompanyDB": settings.company, "UserName": settings.username, "Password": settings.password}
        answer = await self._exchange("POST", self._base + "Login", json_codec.encode(login), {})
        if answer.status != 200:
            raise self._login_failure(answer)
        # Every cookie goes back: ROUTEID keeps the session on its node.
        cookies = cookies_in(answer.headers)
        body = answer.json()
        session = str(body.get("SessionId", "")) if isinstance(body, dict) else ""
        if "B1SESSION" not in cookies:
            if not session:
                raise LoginRefused(
                    f'"{self.name}" does not answer like a Service Layer; check its url', by_the_system=False
                )
            cookies["B1SESSION"] = session
        return Grant(cookies=cookies, secrets=tuple(filter(None, [session, cookies["B1SESSION"]])))

    def _login_failure(self, answer: Answer) -> WaybillError:
        error, settings = self._error(answer), self._connection
        if isinstance(error, TryLater):
            return error
        known = read_error(answer)
        if known and known.code == _UNKNOWN_COMPANY:
            advice = f'check the company "{settings.company}"'
        elif answer.status == 401:
            advice = f'check the password of "{settings.username}"'
        else:
            advice = "check the url, which ends in /b1s/v1 or /b1s/v2"
        reason = f'"{self.name}" refused the login: {advice} ({error})'
        return LoginRefused(reason, by_the_system=known is not None or is_own_refusal(answer))


def _order(query: Query) -> Sequence[str]:
    return query.record_type.key if query.record_type and query.record_type.key else query.key


def _select(query: Query) -> str:
    """Empty for all fields, also where their names would fill the URL."""
    names = "" if query.fields is None else ",".join(sorted({*query.fields, *_order(query)}))
    return names if len(odata.encoded(names)) < _URL_ROOM // 2 else ""


def _following(query: Query, records: list[Any]) -> str:
    order = _order(query)
    if not order:
        raise RunAborted(f"{query.endpoint} has several pages, and its key is not known; name it as `key`")
    if not records:
        raise RunAborted("the server sent an empty page that links to a further one")
    if not isinstance(last := records[-1], dict) or any(last.get(name) is None for name in order):
        raise RunAborted(f"a record has no {', '.join(order)}, so the next page cannot be found")
    return odata.after(order, last, query.record_type)


class _Listing(Struct, Generic[Record]):
    value: list[Record]
    link: Any = field(default=None, name="@odata.nextLink")
    link_in_v1: Any = field(default=None, name="odata.nextLink")


def read_page(answer: Answer, first_fields: frozenset[str] | None = None) -> tuple[Page, bool]:
    """With whether another follows."""
    kind = Any if first_fields is None else json_codec.abridged(first_fields)
    try:
        listing = json_codec.decode(answer.body, _Listing[kind])  # type: ignore[valid-type]
        texts = () if first_fields is None else json_codec.decode(answer.body, _Listing[Raw]).value
    except ValueError:
        raise RunAborted("the answer is not a list of records") from None
    # Copies, or each waiting record would keep its whole page in memory.
    return Page(listing.value, texts=list(map(bytes, texts))), bool(listing.link or listing.link_in_v1)
