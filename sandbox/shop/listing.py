"""One page of a collection, in each of the paging styles."""

import re
from bisect import bisect_right
from typing import Literal, get_args
from urllib.parse import urlencode

from waybill.sandbox.shop.errors import ShopError
from waybill.sandbox.shop.store import Collection
from waybill.sandbox.wire import Record, Reply, encode, json_reply

Paging = Literal["next_link", "link_header", "cursor", "page", "offset"]

LIST_OPTIONS = {"since", "limit", "cursor", "page", "offset", "api_key"}

_TOKEN = re.compile(r"rev-([0-9]{1,18})")
_CURSOR = re.compile(r"c([0-9]{1,18})-([0-9]{1,18})")


def list_page(collection: Collection, query: dict[str, str], paging: Paging, size: int, url: str) -> Reply:
    if paging not in get_args(Paging):
        raise ShopError(500, f"paging is set to {paging!r}, which is none of {get_args(Paging)}")
    (since,) = _numbers(_TOKEN, "since", query.get("since", "rev-0"))
    entries = [entry for entry in collection.entries.values() if entry.changed > since]
    filters = {name: text for name, text in query.items() if name not in LIST_OPTIONS}
    for name, text in filters.items():
        entries = [entry for entry in entries if _as_text(entry.document.get(name)) == text]
    # A cursor carries the first page's revision, so a change made during the scan is in the next delta.
    revision, start = collection.revision, 0
    if paging == "page":
        start = (whole_number(query, "page", default=1, least=1) - 1) * size
    elif paging == "offset":
        start = whole_number(query, "offset", default=0, least=0)
    elif "cursor" in query:
        after, revision = _numbers(_CURSOR, "cursor", query["cursor"])
        start = bisect_right(entries, after, key=lambda entry: entry.created)
    page = entries[start : start + size]
    cursor = f"c{page[-1].created}-{revision}" if start + size < len(entries) else None
    repeated = {name: query[name] for name in ("since", "limit", *filters) if name in query}
    link = cursor and f"{url}?{urlencode(repeated | {'cursor': cursor})}"

    content: Record = {
        "items": [entry.document for entry in page],
        "total": len(entries),
        "delta_token": f"rev-{revision}",
    }
    if paging == "next_link":
        content["next"] = link
    elif paging == "cursor":
        content["next_cursor"] = cursor
    reply = json_reply(200, content)
    return reply.with_header("Link", f'<{link}>; rel="next"') if paging == "link_header" and link else reply


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else encode(value).decode()


def whole_number(query: dict[str, str], name: str, *, default: int, least: int) -> int:
    text = query.get(name, str(default))
    if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
        raise ShopError(400, f"{name} must be a whole number of at least {least}")
    return int(text)


def _numbers(form: re.Pattern[str], name: str, text: str) -> list[int]:
    parts = form.fullmatch(text)
    if parts is None:
        raise ShopError(400, f"{name} is not a value that this shop gave out")
    return [int(part) for part in parts.groups()]
