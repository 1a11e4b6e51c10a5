"""Requests and replies as plain values, and JSON with exact numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from http.client import responses
from typing import Any

import msgspec

Record = dict[str, Any]

encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=Decimal).decode


def exact_copy(value: object) -> Any:
    """A deep copy as it would arrive over the wire, so floats become decimals."""
    return decode(encode(value))


@dataclass(slots=True)
class Request:
    """One request as it came in, and how it was answered."""

    method: str
    target: str  # path and query, still encoded
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    at: float  # time.monotonic() on arrival
    status: int | None = None  # None while in flight, and for a dropped connection
    response_bytes: int = 0
    admitted: bool = False  # its login was checked before a fault held it up

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    def json(self) -> Any:
        return decode(self.body)


@dataclass(slots=True)
class Reply:
    status: int
    body: bytes = b""
    headers: list[tuple[str, str]] = field(default_factory=list)  # pairs, as Set-Cookie repeats

    def with_header(self, name: str, value: str) -> "Reply":
        self.headers.append((name, value))
        return self


def json_reply(status: int, content: object, content_type: str = "application/json") -> Reply:
    return Reply(status, encode(content), [("Content-Type", content_type)])


def proxy_page(status: int) -> Reply:
    """What a web server in front of the application answers by itself."""
    phrase = responses.get(status, "Error")
    page = f"<html><head><title>{status} {phrase}</title></head><body><h1>{phrase}</h1></body></html>"
    return Reply(status, page.encode(), [("Content-Type", "text/html; charset=iso-8859-1")])
