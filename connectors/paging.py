"""Walks through a REST list, page by page as its connection declares."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote, urljoin

import httpx

from waybill.config.errors import RecordRejected, RunAborted, TryLater
from waybill.config.findings import Place
from waybill.connectors.listing import Listing, as_count
from waybill.connectors.page_size import PageSize
from waybill.connectors.protocols import Answer, Page, Query
from waybill.connectors.rest_settings import (
    CursorPaging,
    LinkHeaderPaging,
    NextLinkPaging,
    NoPaging,
    OffsetPaging,
    PageNumberPaging,
    RestConnection,
)
from waybill.connectors.scans import keys_of
from waybill.mapping import compile_plain_path

_PAST_THE_END = (400, 404, 416, 422)
_BY_POSITION = re.compile(r"[?&](\w*page|\w*offset|(\$|%24)?skip|start)(\]|%5D)?=[0-9]+(&|$)", re.I)
_CHECK = "check the connection's paging"

Get = Callable[[str, int | None], Awaitable[Answer]]  # an address, in at most so many bytes


def read_pages(get: Get, connection: RestConnection, query: Query, url: str) -> AsyncIterator[Page]:
    if connection.delta_token and query.delta_token:
        url = with_param(url, connection.delta_token.param, query.delta_token)
    match connection.paging:
        case PageNumberPaging() as paging:
            return _ByNumber(get, connection, query, url, paging).pages()
        case OffsetPaging() as paging:
            return _ByOffset(get, connection, query, url, paging).pages()
        case CursorPaging() as paging:
            return _ByCursor(get, connection, query, url, paging).pages()
        case NextLinkPaging() | LinkHeaderPaging():
            return _ByLink(get, connection, query, url).pages()
    return _Walk(get, connection, query, url).pages()


class _Walk:
    """A list in one answer, and what all styles of paging share."""

    def __init__(self, get: Get, connection: RestConnection, query: Query, url: str) -> None:
        self._get, self._paging, self._query, self._first = get, connection.paging, query, url
        self._delta = connection.delta_token
        self._size: PageSize | None = None  # where the server can be told one
        self._position = 0  # how many records have come
        self._previous: list[Any] = []  # the last page that had any
        self._total: int | None = None  # as that page stated it
        self._longest = 0
        self._may_count_the_page = False  # the total may, as it is the first page's length
        self._is_only_a_count = False  # and its name leaves that open

    async def pages(self) -> AsyncIterator[Page]:
        more = True
        while more and (listing := await self._next_page()):
            records = listing.records if listing.has_list else []
            total = self._stated_total(listing)
            # A total that is or will be exceeded counts something else, as does that of an empty page.
            least = self._position + len(records) + bool(listing.has_more)
            if total is not None and (total < least or (self._position and not records)):
                total = None
            shifted = await self._has_shifted(records, total)
            self._position += len(records)
            self._longest = max(self._longest, len(records))
            if records:
                self._previous, self._total = records, total
                self._may_count_the_page = total == len(records) and not getattr(self._paging, "total", None)
                self._is_only_a_count = self._may_count_the_page and listing.has_only_a_count
            more = self._advance(listing, records)
            yield Page(records, self._delta_token(listing), total=total, shifted=shifted)

    def _address(self, size: int) -> str:
        return self._first

    def _advance(self, listing: Listing, records: list[Any]) -> bool:
        """Whether to ask for another page."""
        if not (self._paging or self._query.partial) and (hint := listing.hint_of_more()):
            raise RunAborted(
                f"the answer seems to be one page of several ({hint}); declare the connection's paging, "
                "or `paging: {type: none}` if it is the whole list"
            )
        return False

    async def _has_shifted(self, records: list[Any], total: int | None) -> bool:
        return False

    @property
    def _has_all(self) -> bool:
        return self._position == self._total

    @property
    def _surely_has_all(self) -> bool:
        return self._has_all and not self._may_count_the_page

    @property
    def _may_be_through(self) -> bool:
        """Whether a refusal or a repetition is the server's way to say that there is no more."""
        return self._surely_has_all

    async def _next_page(self) -> Listing | None:
        """None past the end of the list."""
        try:
            listing = await self._read()
        except (RecordRejected, TryLater) as error:
            refused = error.answer and error.answer[0] in _PAST_THE_END
            if (self._surely_has_all and not error.outage) or (self._may_be_through and refused):
                return None
            raise
        if not listing.has_list:
            says_empty = self._position or listing.answer.status == 204 or self._stated_total(listing) == 0
            if self._surely_has_all or (says_empty and listing.is_blank):
                return listing
        if not (listing.records and self._same(listing.records, self._previous)):
            return listing
        if self._may_be_through and not self._is_only_a_count:
            return None
        raise RunAborted(f"two pages in a row are the same; {_CHECK}")

    async def _read(self) -> Listing:
        if self._size:
            answer = await self._size.read(lambda size, most: self._get(self._address(size), most))
        else:
            answer = await self._get(self._address(0), None)
        return Listing(answer, self._query.records)

    def _same(self, some: list[Any], others: list[Any]) -> bool:
        return len(some) == len(others) and self._names(some) == self._names(others)

    def _names(self, records: list[Any]) -> list[Any]:
        return [key or one for key, one in zip(keys_of(self._query, records), records, strict=True)]

    def _stated_total(self, listing: Listing) -> int | None:
        if self._paging is None or isinstance(self._paging, NoPaging) or self._paging.total is False:
            return listing.total if listing.total == 0 else None
        return as_count(_at(self._paging.total, listing.body)) if self._paging.total else listing.total

    def _delta_token(self, listing: Listing) -> str | None:
        token = _at(self._delta.path, listing.body) if self._delta else None
        return str(token) if isinstance(token, str | int | Decimal) and token != "" else None


class _ByPointer(_Walk):
    """Each answer says where the next one is."""

    def __init__(self, get: Get, connection: RestConnection, query: Query, url: str) -> None:
        super().__init__(get, connection, query, url)
        self._url = url
        self._visited = {hash(url)}

    def _address(self, size: int) -> str:
        return self._url

    def _following(self, listing: Listing) -> str | None:
        raise NotImplementedError

    def _advance(self, listing: Listing, records: list[Any]) -> bool:
        if listing.has_more is False or (self._has_all and not records):
            return False
        if (url := self._following(listing)) is None:
            if listing.has_more:
                raise RunAborted(f"the answer says that more follows, but not where; {_CHECK}")
            return False
        if hash(url) in self._visited:
            # A feed that has nothing new hands the same pointer back.
            if self._surely_has_all or (
                url == self._url != self._first and not (records or listing.has_more)
            ):
                return False
            raise RunAborted(f"the pages go round in a circle; {_CHECK}")
        self._visited.add(hash(url))
        self._url = url
        return True


class _ByLink(_ByPointer):
    def _following(self, listing: Listing) -> str | None:
        in_body = isinstance(self._paging, NextLinkPaging) and self._paging.path
        link = _at(in_body, listing.body) if in_body else listing.next_in_header
        if _is_blank(link):
            return None
        if not isinstance(link, str):
            raise RunAborted(f"the next link is not text; {_CHECK}")
        try:
            url, own = httpx.URL(urljoin(self._url, link)), httpx.URL(self._first)
        except (httpx.InvalidURL, ValueError):
            raise RunAborted(f"the next link is not an address; {_CHECK}") from None
        if (url.scheme, url.host, url.port) != (own.scheme, own.host, own.port):
            raise RunAborted(
                f"the next link leads to {url.scheme}://{url.netloc.decode()}, "
                "and credentials go to the connection's own address only"
            )
        return str(url)

    async def _has_shifted(self, records: list[Any], total: int | None) -> bool:
        return _has_fallen(self._total, total) and bool(_BY_POSITION.search(self._url))


class _ByCursor(_ByPointer):
    def __init__(
        self, get: Get, connection: RestConnection, query: Query, url: str, paging: CursorPaging
    ) -> None:
        super().__init__(get, connection, query, url)
        self._own, self._size = paging, _page_size(paging, connection)

    def _address(self, size: int) -> str:
        return _sized(self._url, self._own, size)

    def _following(self, listing: Listing) -> str | None:
        cursor = _at(self._own.path, listing.body)
        return None if _is_blank(cursor) else with_param(self._first, self._own.param, cursor)


class _ByPosition(_Walk):
    """A record that leaves a page which has been read pulls an unread one onto that page."""

    def __init__(
        self,
        get: Get,
        connection: RestConnection,
        query: Query,
        url: str,
        paging: PageNumberPaging | OffsetPaging,
    ) -> None:
        super().__init__(get, connection, query, url)
        self._own, self._size = paging, _page_size(paging, connection)
        self._asked = 0  # the size of the request that is under way
        self._is_short = False  # the last page, beside an earlier one; the server may cap them all

    def _last_read(self) -> tuple[str, int]:
        """Where the last record that has come should still be: an address, and a place in its answer."""
        raise NotImplementedError

    @property
    def _may_be_through(self) -> bool:
        return self._has_all or self._is_short

    def _advance(self, listing: Listing, records: list[Any]) -> bool:
        self._is_short = len(records) < min(self._longest, self._asked or self._longest)
        # After a full page the next one is asked for, because a total can be stale or capped.
        return bool(records) and listing.has_more is not False and not (self._has_all and self._is_short)

    async def _has_shifted(self, records: list[Any], total: int | None) -> bool:
        if _has_fallen(self._total, total):
            return True
        is_needed = self._query.thorough or self._delta
        if not (is_needed and self._previous) or (self._may_be_through and not records):
            return False
        return not await self._still_ends_at(*self._last_read())

    async def _still_ends_at(self, url: str, index: int) -> bool:
        """With one that has come. An earlier one there means that records were added, which hides none."""
        try:
            listing = Listing(await self._get(url, None), self._query.records)
        except RecordRejected:
            return False
        there = listing.records[index : index + 1] if listing.has_list else []
        return bool(there) and self._names(there)[0] in self._names(self._previous)


class _ByOffset(_ByPosition):
    def _address(self, size: int) -> str:
        self._asked = size
        return self._at_offset(self._position, size)

    def _last_read(self) -> tuple[str, int]:
        back = 1 if self._size else len(self._previous)
        return self._at_offset(self._position - back, back), back - 1

    def _at_offset(self, offset: int, size: int) -> str:
        return with_param(_sized(self._first, self._own, size), self._own.param, offset)


class _ByNumber(_ByPosition):
    _pages = 0  # that have come, counted in pages of `_counted_in`
    _counted_in = 0
    _read_at = ""

    def _address(self, size: int) -> str:
        if self._pages and size != self._counted_in:  # a page of the new size must begin where we are
            size = next(one for one in range(size, 0, -1) if self._position % one == 0)
        self._asked = size
        return self._at_page(
            self._pages if size == self._counted_in else self._position // max(size, 1), size
        )

    async def _read(self) -> Listing:
        listing = await super()._read()
        if self._size and self._asked != self._counted_in:
            if self._pages:
                self._pages = self._position // self._asked
                self._read_at = self._at_page(self._pages - 1, self._asked)
                if not await self._still_ends_at(self._read_at, self._asked - 1):
                    raise RunAborted("the pages had to shrink, and did not fit together; lower paging.size")
            # It never grows back, because the server's own cap would then change what a page number means.
            self._size.current = self._size.most = self._counted_in = self._asked
        return listing

    def _advance(self, listing: Listing, records: list[Any]) -> bool:
        self._read_at = self._at_page(self._pages, self._asked)
        self._pages += 1
        return super()._advance(listing, records)

    def _last_read(self) -> tuple[str, int]:
        return self._read_at, min(len(self._previous), self._asked or len(self._previous)) - 1

    def _at_page(self, index: int, size: int) -> str:
        assert isinstance(self._own, PageNumberPaging)
        return with_param(_sized(self._first, self._own, size), self._own.param, self._own.first + index)


def _page_size(
    paging: CursorPaging | PageNumberPaging | OffsetPaging, connection: RestConnection
) -> PageSize | None:
    return (
        PageSize(paging.size, connection.timeout, "the connection's paging.size")
        if paging.size_param
        else None
    )


def _sized(url: str, paging: CursorPaging | PageNumberPaging | OffsetPaging, size: int) -> str:
    return with_param(url, paging.size_param, size) if paging.size_param else url


def _has_fallen(before: int | None, now: int | None) -> bool:
    return before is not None and now is not None and now < before


def _is_blank(pointer: Any) -> bool:
    return pointer in (None, "") or pointer is False


def _at(path: str, body: Any) -> Any:
    return _compiled(path)(body)


@lru_cache(maxsize=256)
def _compiled(path: str) -> Callable[[Any], Any]:
    return compile_plain_path(path, Place("waybill.yaml"))


def with_param(url: str, name: str, value: object) -> str:
    """Sets one parameter and leaves the others spelled as they are."""
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and unquote(pair.partition("=")[0]) != name]
    return f"{address}?{'&'.join([*kept, quote(name, safe='$') + '=' + quote(str(value), safe='')])}"
