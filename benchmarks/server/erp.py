"""The part of a Service Layer that the workload needs. A query that it would get wrong is refused."""

import re
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote

import orjson

from benchmarks.server.catalogue import Catalogue
from benchmarks.server.wire import Request, response
from benchmarks.workload import PAGE_SIZE, item_number

_AFTER_KEY = re.compile(r"ItemCode gt '([^']*)'")
_ONE_ITEM = re.compile(r"Items\('(.*)'\)")
_PAGE_SIZE = re.compile(rb"odata\.maxpagesize=(\d+)")
_OPTIONS = {"$select", "$orderby", "$filter", "$skip"}
_LOGGED_IN = response(
    b'{"SessionId":"benchmark","SessionTimeout":30}', headers="Set-Cookie: B1SESSION=benchmark\r\n"
)
_LOGGED_OUT = response(b"", HTTPStatus.NO_CONTENT)


class Erp:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.items_read = 0
        self.bytes_read = 0

    def answer(self, request: Request) -> bytes:
        path, _, query = request.url.decode().partition("?")
        match request.method, path.removeprefix("/b1s/v2/"):
            case b"GET", "Items":
                return self._items(dict(parse_qsl(query)), request.prefer)
            case b"GET", name if one := _ONE_ITEM.fullmatch(unquote(name)):
                return self._one_item(item_number(one[1]))
            case b"POST", "Login":
                return _LOGGED_IN
            case b"POST", "Logout":
                return _LOGGED_OUT
        return _refusal(HTTPStatus.NOT_FOUND, f"{path} is not served")

    def _one_item(self, number: int | None) -> bytes:
        if number is None or number not in self._catalogue:
            return _refusal(HTTPStatus.NOT_FOUND, "No matching records found (ODBC -2028)", code="-2028")
        return response(orjson.dumps(self._catalogue.item(number)))

    def _items(self, options: dict[str, str], prefer: bytes) -> bytes:
        after = _AFTER_KEY.fullmatch(options.get("$filter", "ItemCode gt ''"))
        if not after or options.keys() - _OPTIONS or options.get("$orderby", "ItemCode") != "ItemCode":
            return _refusal(HTTPStatus.BAD_REQUEST, f"the benchmark's server cannot answer {options}")
        last = item_number(after[1])
        start = (0 if last is None else last + 1) + int(options.get("$skip", 0))
        size = int(wish[1]) if (wish := _PAGE_SIZE.search(prefer)) else PAGE_SIZE
        page = self._catalogue.page(start, size, self._catalogue.selection(options.get("$select", "")))
        self.items_read += page.items
        self.bytes_read += len(page.answer)
        return page.answer


def _refusal(status: HTTPStatus, message: str, code: str = "-1") -> bytes:
    return response(orjson.dumps({"error": {"code": code, "message": message}}), status)
