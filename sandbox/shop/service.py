"""The practice shop: its settings, its Python API and its REST endpoints."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from http.client import responses
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import msgspec

from waybill.sandbox.shop.access import TOKEN_PATH, Access
from waybill.sandbox.shop.errors import ShopError
from waybill.sandbox.shop.listing import LIST_OPTIONS, Paging, list_page, whole_number
from waybill.sandbox.shop.queue import Queue
from waybill.sandbox.shop.store import Collection
from waybill.sandbox.shop.validation import validated
from waybill.sandbox.system import PracticeSystem
from waybill.sandbox.wire import Record, Reply, Request, exact_copy, json_reply


class Shop(PracticeSystem, Access):
    def __init__(self) -> None:
        PracticeSystem.__init__(self)
        Access.__init__(self)
        self.paging: Paging = "next_link"
        self.page_size = 50
        self.max_page_size: int | None = None
        self.bulk_key = "sku"
        self.reject: Callable[[str, Record], str | None] | None = None
        self._collections: defaultdict[str, Collection] = defaultdict(Collection)
        self._queues: defaultdict[str, Queue] = defaultdict(Queue)

    @property
    def url(self) -> str:
        return f"{self.origin}/api"

    @property
    def token_url(self) -> str:
        return self.origin + TOKEN_PATH

    def records(self, collection: str) -> dict[str, Record]:
        """Copies of all documents by key, in order of creation."""
        with self._lock:
            documents = {key: entry.document for key, entry in self._collections[collection].entries.items()}
        return dict(exact_copy(documents))

    def put(self, collection: str, key: str | int, document: Mapping[str, Any]) -> None:
        """Stores a document without validating it."""
        with self._lock:
            self._collections[collection].put(str(key), exact_copy(document))

    def delete(self, collection: str, key: str | int) -> None:
        with self._lock:
            del self._collections[collection].entries[str(key)]

    def clear(self, collection: str) -> None:
        with self._lock:
            self._collections[collection].entries.clear()

    def enqueue(self, queue: str, message: Mapping[str, Any]) -> str | int:
        """Returns the message's `id`, which it is given if it has none."""
        with self._lock:
            return self._queues[queue].add(exact_copy(message))

    def pending(self, queue: str) -> list[Record]:
        """Copies of all unacknowledged messages, in order."""
        with self._lock:
            return list(exact_copy(self._queues[queue].pending()))

    def redeliver(self, queue: str, message_id: str | int) -> None:
        with self._lock:
            self._queues[queue].redeliver(message_id)

    def _is_login(self, request: Request) -> bool:
        return request.method == "POST" and request.path == TOKEN_PATH

    def _failure(self, request: Request, status: int) -> Reply:
        return ShopError(status, responses.get(status, "Error")).reply()

    def _answer(self, request: Request) -> Reply:
        if self._is_login(request):
            return self._issue_token(request)
        pairs = parse_qsl(request.query, keep_blank_values=True)  # a filter for "" must not match everything
        query = {name: value for name, value in pairs if value or name not in LIST_OPTIONS}
        if not self._admits(request, query):
            refusal = ShopError(401, f"missing, wrong or expired credentials ({self.auth})").reply()
            return refusal.with_header("WWW-Authenticate", "Basic" if self.auth == "basic" else "Bearer")
        try:
            return self._route(request, query)
        except ShopError as error:
            return error.reply()

    def _route(self, request: Request, query: dict[str, str]) -> Reply:
        # Split before decoding: an encoded slash belongs to the key.
        match request.method, [unquote(segment) for segment in request.path.split("/")[1:]]:
            case "GET", ["api", name] if name:
                url = self.origin + request.path
                return list_page(self._collections[name], query, self.paging, self._page_size(query), url)
            case "GET", ["api", name, "pending"] if name:
                return json_reply(200, {"items": self._queues[name].pending(self._page_size(query))})
            case "POST", ["api", name, "confirm"] if name:
                return json_reply(200, {"id": self._queues[name].confirm(_content(request))})
            case "POST", ["api", name, "messages"] if name:
                return json_reply(201, {"id": self._queues[name].add(_content(request))})
            case "POST", ["api", name] if name:
                return self._create(name, _content(request))
            case "POST", ["api", name, "bulk"] if name:
                return self._upsert_all(name, _content(request), query.get("key", self.bulk_key))
            case "PUT", ["api", name, key] if name and key:
                document = self._accepted(name, _content(request))
                return json_reply(201 if self._collections[name].put(key, document) else 200, document)
            case "GET" | "PATCH" | "DELETE", ["api", name, key] if name and key:
                return self._answer_for_existing(request, name, key)
            case _, ["api", *segments] if len(segments) in (1, 2) and all(segments):
                raise ShopError(405, f"{request.method} is not allowed here")
        raise ShopError(404, "no such endpoint")

    def _page_size(self, query: dict[str, str]) -> int:
        size = whole_number(query, "limit", default=self.page_size, least=1)
        return min(size, self.max_page_size or size)

    def _answer_for_existing(self, request: Request, name: str, key: str) -> Reply:
        collection = self._collections[name]
        if key not in collection.entries:
            raise ShopError(404, f"{name} has no document {key!r}")
        if request.method == "DELETE":
            del collection.entries[key]
            return Reply(204)
        document = collection.entries[key].document
        if request.method == "PATCH":
            document = self._accepted(name, document | validated(_content(request), ""))
            collection.put(key, document)
        return json_reply(200, document)

    def _create(self, name: str, content: object) -> Reply:
        collection = self._collections[name]
        document = self._accepted(name, content) | {"id": collection.new_id()}
        collection.put(str(document["id"]), document)
        return json_reply(201, document).with_header("Location", f"{self.url}/{quote(name)}/{document['id']}")

    def _upsert_all(self, name: str, rows: object, key_field: str) -> Reply:
        if not isinstance(rows, list):
            raise ShopError(422, "the body must be a JSON array", "")
        for position, row in enumerate(rows):
            key = self._accepted(name, row, f"/{position}").get(key_field)
            if type(key) not in (str, int) or key == "":
                raise ShopError(422, f"{key_field} is required", f"/{position}/{key_field}")
        created = sum(self._collections[name].put(str(row[key_field]), row) for row in rows)
        return json_reply(200, {"created": created, "updated": len(rows) - created})

    def _accepted(self, name: str, content: object, pointer: str = "") -> Record:
        document = validated(content, pointer)
        if self.reject is not None and (reason := self.reject(name, document)):
            raise ShopError(422, reason, pointer)
        return document


def _content(request: Request) -> object:
    try:
        return request.json()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ShopError(400, f"the body is not JSON: {error}") from error
