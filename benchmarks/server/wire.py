"""Just enough HTTP/1.1."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple, cast

import httptools


class Request(NamedTuple):
    method: bytes
    url: bytes
    prefer: bytes
    body: bytes


Reply = Callable[[bytes], None]
Handler = Callable[[Request, Reply], None]


def response(body: bytes, status: HTTPStatus = HTTPStatus.OK, headers: str = "") -> bytes:
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n{headers}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Connection(asyncio.Protocol):
    def __init__(self, handle: Handler) -> None:
        self._handle = handle
        self._parser = httptools.HttpRequestParser(self)
        self._url = self._prefer = self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if name in (b"prefer", b"Prefer"):
            self._prefer = value

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        request = Request(self._parser.get_method(), self._url, self._prefer, self._body)
        self._url = self._prefer = self._body = b""
        self._handle(request, self._reply)

    def _reply(self, answer: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(answer)
