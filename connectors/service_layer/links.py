"""Reads a list that can be neither sorted nor filtered, such as a saved query, by the server's next links."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

from waybill.config.errors import RunAborted
from waybill.connectors.answers import member
from waybill.connectors.credentials import with_query
from waybill.connectors.page_size import PageSize
from waybill.connectors.protocols import Answer, Page, Query
from waybill.connectors.scans import keys_of

_SKIP = re.compile(r"[?&](?:\$|%24)skip=([0-9]{1,10})(?:&|$)")

Get = Callable[
    [str, int, int | None], Awaitable[Answer]
]  # an address, so many records, at most so many bytes


async def linked_pages(get: Get, first: str, size: PageSize, query: Query) -> AsyncIterator[Page]:
    """The links skip by position, so each page starts with the last row again, to show if rows moved."""
    url, visited = first, set[str]()
    overlap: list[Any] = []
    while url not in visited:
        visited.add(url)
        body = (await size.read(partial(get, url))).json()
        if not isinstance(rows := member(body, "value"), list):
            raise RunAborted("the answer is not a list of records")
        shifted = _names(query, rows[: len(overlap)]) != _names(query, overlap)
        yield Page(rows if shifted else rows[len(overlap) :], shifted=shifted)
        if not (link := body.get("@odata.nextLink") or body.get("odata.nextLink")):
            return
        # Only its query counts: behind a balancer, the link may name another host.
        if skip := _SKIP.search(str(link)):
            overlap = rows[-1:] if len(rows) > 1 else []
            url = with_query(first, f"$skip={int(skip[1]) - len(overlap)}")
        else:
            overlap, url = [], with_query(first.partition("?")[0], str(link).partition("?")[2])
    raise RunAborted("the server repeats a page although it was asked for the next")


def _names(query: Query, rows: list[Any]) -> list[Any]:
    return [key or row for key, row in zip(keys_of(query, rows), rows, strict=True)]
