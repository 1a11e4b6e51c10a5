"""Reads lists from a REST API, page by page as its connection declares, and writes to it."""

import re
from collections.abc import AsyncIterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin

import httpx

from waybill.config import json_codec
from waybill.config.connections import (
    CursorPaging,
    LinkHeaderPaging,
    NextLinkPaging,
    NoPaging,
    OAuth2,
    OffsetPaging,
    PageNumberPaging,
    Paging,
    RestConnection,
)
from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected, RunAborted, WaybillError
from waybill.config.findings import Place
from waybill.config.systems import url_problem
from waybill.connectors.answers import blamed_rows, entries, may_report_error, plain_failure, reports_error
from waybill.connectors.credentials import grant_for
from waybill.connectors.protocols import Answer, Change, Page, Query
from waybill.connectors.writing import NOTHING_SENT, WritingConnector
from waybill.mapping import compile_plain_path

_POINTS_ON = re.compile(
    r"^(has_?)?(next|more)(_?(page|link|url|cursor|token))*$|odata\.nextLink$", re.IGNORECASE
)
_TOTAL = re.compile(r"total(_?(count|items|results))?", re.IGNORECASE)


class RestConnector(WritingConnector):
    def __init__(self, name: str, connection: RestConnection, root: Path) -> None:
        auth = connection.auth
        if isinstance(auth, OAuth2) and (problem := url_problem(auth.token_url, allow_query=True)):
            raise ConfigError(f"connections.{name}.auth.token_url: {problem}")
        grant = grant_for(name, auth, self._exchange, self._error)
        super().__init__(name, connection, root, grant=grant, failure=plain_failure)
        self._paging = connection.paging
        self._delta = connection.delta_token
        if self._delta:
            self._read_delta_token = compile_plain_path(self._delta.path, Place("waybill.yaml"))

    async def structure(self) -> None:
        return None

    async def scan(self, query: Query) -> AsyncIterator[Page]:
        url = self._base + query.endpoint
        if self._delta and query.delta_token:
            url = with_param(url, self._delta.param, query.delta_token)
        pager = Pager(self._paging or (NoPaging(type="none") if query.partial else None), url)
        visited: set[str] = set()
        previous = None
        while pager.url is not None:
            if pager.url in visited:
                raise RunAborted("the pages go round in a circle; check the connection's paging")
            visited.add(pager.url)
            answer = await self._get(pager.url)
            try:
                body = json_codec.decode(answer.body)
            except ValueError as error:
                raise RunAborted(f"the answer is not JSON ({error})") from None
            records = _records(query, body)
            if records and records == previous:
                raise RunAborted("two pages in a row are the same; check the connection's paging")
            previous = records
            pager.advance(answer, body, len(records))
            token = self._read_delta_token(body) if self._delta else None
            yield Page(
                records, str(token) if isinstance(token, str | int | Decimal) and token != "" else None
            )

    async def fetch_one(self, query: Query, path: str) -> Any:
        try:
            return (await self._get(self._base + path)).json()
        except RecordRejected as error:
            if _proves_gone(error):
                raise RecordNotFound(str(error)) from None
            raise

    async def highest(self, query: Query, field: str) -> None:
        return None

    async def _write(self, change: Change) -> Answer:
        if _is_empty_update(change):
            return NOTHING_SENT
        return await self._submit(change, self._base + change.path, change.body)

    async def _preview(self, change: Change) -> Answer:
        return NOTHING_SENT if _is_empty_update(change) else Answer(200, {}, b"")

    async def _is_gone(self, change: Change, error: RecordRejected) -> bool:
        return _proves_gone(error) and (change.method != "POST" or change.is_update)

    async def _write_bulk(self, changes: Sequence[Change], path: str) -> Sequence[Answer | WaybillError]:
        body = b"[" + b",".join([change.body for change in changes]) + b"]"
        repeatable = all(change.repeatable for change in changes)
        try:
            answer = await self._request(
                "POST", self._base + path, body, changes[0].headers, repeatable=repeatable, strict=True
            )
            return self._share_out(answer, changes[0], len(changes))
        except RecordRejected as error:
            told = json_codec.decode_or_none(error.answer and error.answer[1])
            error.rows = blamed_rows(error, told, len(changes))
            raise

    def _share_out(self, answer: Answer, first: Change, count: int) -> Sequence[Answer | WaybillError]:
        """A list with an entry for each row is shared out. Any other answer is kept once."""
        own = entries(answer.body, count)
        said = answer.json() if not first.success and may_report_error(answer.body) else None
        members = said.values() if isinstance(said, dict) else [said]
        reports = [one for one in members if isinstance(one, list) and reports_error(one)]
        if [len(one) for one in reports] == [count] and (own or not reports_error(said)):
            own = own or [json_codec.encode(entry) for entry in reports[0]]
        elif reports or (answer.status == 207 and not first.success):
            raise self._error(answer).after(answer.earlier_failure)
        if not own:
            if error := self._objection(answer, first):
                raise error
            return [answer] + [answer._replace(body=b"")] * (count - 1)
        answers = [Answer(answer.status, answer.raw_headers, one, *answer[3:]) for one in own]
        if first.success or reports:
            return [self._objection(one, first) or one for one in answers]
        return answers


def _proves_gone(error: RecordRejected) -> bool:
    """A proxy's 404 is HTML, plain text or empty."""
    status, body = error.answer or (0, "")
    return status == 410 or (status == 404 and body.lstrip().startswith("{"))


def _is_empty_update(change: Change) -> bool:
    """Not a PATCH that never had a document, whose path says what to do."""
    return change.body == b"{}" and change.method == "PATCH" and change.is_update


def _records(query: Query, body: Any) -> list[Any]:
    records = query.records(body) if query.records else body
    if isinstance(records, list):
        return records
    members = body.items() if isinstance(body, dict) else ()
    example = next((f', such as "$.{name}"' for name, value in members if isinstance(value, list)), "")
    raise RunAborted(
        f"the answer has no list of records where expected; set source.records to its path{example}"
    )


class Pager:
    """One walk through a list, from the address `url`."""

    def __init__(self, paging: Paging | None, url: str) -> None:
        self._paging = paging
        self._pages = self._records = 0
        if isinstance(paging, NextLinkPaging | CursorPaging):
            self._pointer = compile_plain_path(paging.path, Place("waybill.yaml"))
        if isinstance(paging, PageNumberPaging | OffsetPaging):
            url = with_param(url, paging.size_param, paging.size) if paging.size_param else url
            url = with_param(url, paging.param, paging.first if isinstance(paging, PageNumberPaging) else 0)
        self.url: str | None = url
        self._first = url

    def advance(self, answer: Answer, body: Any, count: int) -> None:
        """Move `url` past a page of `count` records; None ends the walk."""
        self._pages += 1
        self._records += count
        match self._paging:
            case None if hint := _hint_of_more(answer, body, count):
                raise RunAborted(
                    f"the answer seems to be one page of several ({hint}); declare the connection's paging, "
                    "or `paging: {type: none}` if it is the whole list"
                )
            case None | NoPaging():
                self.url = None
            case NextLinkPaging():
                self.url = self._follow(self._pointer(body))
            case LinkHeaderPaging():
                self.url = self._follow(_next_in_header(answer))
            case CursorPaging(param=param):
                cursor = self._pointer(body)
                self.url = None if _is_blank(cursor) else with_param(self._first, param, cursor)
            # Only an empty page ends these two: a short one may be the server's own cap on the size.
            case PageNumberPaging(param=param, first=first):
                self.url = with_param(self._first, param, first + self._pages) if count else None
            case OffsetPaging(param=param):
                self.url = with_param(self._first, param, self._records) if count else None

    def _follow(self, link: Any) -> str | None:
        if _is_blank(link):
            return None
        if not isinstance(link, str):
            raise RunAborted("the next link is not text; check the connection's paging")
        try:
            url, own = httpx.URL(urljoin(self.url or "", link)), httpx.URL(self._first)
        except (httpx.InvalidURL, ValueError):
            raise RunAborted("the next link is not an address; check the connection's paging") from None
        if (url.scheme, url.host, url.port) != (own.scheme, own.host, own.port):
            raise RunAborted(
                f"the next link leads to {url.scheme}://{url.netloc.decode()}, "
                "and credentials go to the connection's own address only"
            )
        return str(url)


def _is_blank(pointer: Any) -> bool:
    return pointer in (None, "") or pointer is False


def _hint_of_more(answer: Answer, body: Any, count: int) -> str | None:
    """Paging is never guessed, but reading only the first page in silence would lose records."""
    if _next_in_header(answer):
        return "its Link header"
    envelope = body if isinstance(body, dict) else {}
    for block in (envelope, *(value for value in envelope.values() if isinstance(value, dict))):
        for name, value in block.items():
            if (_POINTS_ON.search(name) and value) or (
                _TOTAL.fullmatch(name) and type(value) is int and value > count
            ):
                return f'its field "{name}"'
    return None


def _next_in_header(answer: Answer) -> str | None:
    links = httpx.Response(answer.status, headers={"link": answer.headers.get("link", "")}).links
    return next((link["url"] for link in links.values() if "next" in link.get("rel", "").split()), None)


def with_param(url: str, name: str, value: object) -> str:
    """Sets one parameter and leaves the others spelled as they are."""
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and unquote(pair.partition("=")[0]) != name]
    return f"{address}?{'&'.join([*kept, quote(name, safe='$') + '=' + quote(str(value), safe='')])}"
