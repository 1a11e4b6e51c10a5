"""What the console refuses before it looks at a request, and what it has browsers refuse."""

from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.datastructures import QueryParams

HEADERS = {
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


async def read_fields(request: Request, limit: int) -> QueryParams:
    """The query of a page, or the form of a post from one of our own pages."""
    if request.method != "POST":
        return request.query_params
    if not _from_our_own_page(request):
        raise HTTPException(403, "This request came from another site, so nothing was done.")
    # The server passes on no more than the declared length, and browsers always declare it.
    length = request.headers.get("content-length", "")
    if "transfer-encoding" in request.headers or not length.isdecimal():
        raise HTTPException(411, "A form has to state its length.")
    if int(length) > limit:
        raise HTTPException(413, f"A form may hold up to {limit:,} bytes.")
    return QueryParams(await request.body())


def _from_our_own_page(request: Request) -> bool:
    """A SameSite cookie is not enough: it counts another port of this host as the same site."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    try:
        return urlsplit(request.headers.get("origin", "")).netloc == request.url.netloc
    except ValueError:
        return False
