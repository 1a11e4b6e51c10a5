"""What a connection's address may look like."""

from urllib.parse import urlsplit


def url_problem(url: str, *, allow_query: bool = False) -> str | None:
    """A message and a fix, parted by a semicolon. It never quotes the address."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        return "not a web address; write it as https://host:port/path"
    if "@" in parts.netloc:
        return "the address holds a login; move it to the connection's own options"
    if parts.fragment or (parts.query and not allow_query):
        return "the address holds a query; move it to the route's endpoint, or a key to `auth`"
    return None
