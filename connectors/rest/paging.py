"""The declared ways from one page of a REST list to the next."""

import re
from typing import Any
from urllib.parse import quote, unquote, urljoin

import httpx

from waybill.config.connections import (
    CursorPaging,
    LinkHeaderPaging,
    NextLinkPaging,
    NoPaging,
    OffsetPaging,
    PageNumberPaging,
    Paging,
)
from waybill.config.errors import RunAborted
from waybill.config.findings import Place
from waybill.connectors.protocols import Answer
from waybill.mapping import compile_plain_path

_POINTS_ON = re.compile(
    r"^(has_?)?(next|more)(_?(page|link|url|cursor|token))*$|odata\.nextLink$", re.IGNORECASE
)
_TOTAL = re.compile(r"total(_?(count|items|results))?", re.IGNORECASE)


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
                self.url = (
                    None
                    if cursor in (None, "") or cursor is False
                    else with_param(self._first, param, cursor)
                )
            # Only an empty page ends these two: a short one may be the server's own cap on the size.
            case PageNumberPaging(param=param, first=first):
                self.url = with_param(self._first, param, first + self._pages) if count else None
            case OffsetPaging(param=param):
                self.url = with_param(self._first, param, self._records) if count else None

    def _follow(self, link: Any) -> str | None:
        if link in (None, "") or link is False:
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
