"""The practice Shopware shop: its settings, its Python API and the way in for requests."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from http.client import responses
from typing import Any

from waybill.sandbox.shopware.api import Call
from waybill.sandbox.shopware.backend import Backend
from waybill.sandbox.shopware.checkout import Purchase
from waybill.sandbox.shopware.context import Context, Reject
from waybill.sandbox.shopware.entities import entity_named
from waybill.sandbox.shopware.errors import UNCLASSIFIED, ShopwareError
from waybill.sandbox.shopware.ids import SYSTEM_LANGUAGE
from waybill.sandbox.shopware.seed import IDS
from waybill.sandbox.shopware.store import TRANSLATIONS
from waybill.sandbox.shopware.tokens import TOKEN_PATH, Tokens
from waybill.sandbox.shopware.webhooks import Delivery, WebhookSender
from waybill.sandbox.shopware.writer import Writer
from waybill.sandbox.system import PracticeSystem
from waybill.sandbox.wire import Record, Reply, Request, exact_copy, proxy_page


class Shopware(PracticeSystem, Tokens):
    ids: Mapping[str, Mapping[str, str]] = IDS

    def __init__(self) -> None:
        PracticeSystem.__init__(self)
        Tokens.__init__(self)
        self.reject: Reject | None = None
        self.missing_privileges: set[str] = set()
        self.clock: Callable[[], datetime] = lambda: datetime.now(UTC)
        self._sender: WebhookSender | None = None
        self._backend = Backend(lambda: self.clock(), self._announce)
        self._store = self._backend.store
        self.transitions = self._backend.transitions

    @property
    def url(self) -> str:
        return self.origin

    @property
    def webhook(self) -> tuple[str, str | None] | None:
        """The URL that is told of orders, and the secret that signs the messages."""
        return (self._sender.url, self._sender.secret) if self._sender else None

    @webhook.setter
    def webhook(self, target: tuple[str, str | None] | None) -> None:
        self._sender = WebhookSender(*target) if target else None

    def wait_for_webhooks(self) -> list[Delivery]:
        """All messages to the present webhook, once none is under way."""
        return self._sender.wait() if self._sender else []

    def records(self, entity: str) -> list[Record]:
        """Copies of all rows in order of creation, without associations."""
        with self._lock:
            rows = list(self._store.tables[entity_named(entity).name].values())
        return [_copy(row) for row in rows]

    def record(self, entity: str, id: str) -> Record:
        with self._lock:
            return _copy(self._store.get(entity_named(entity).name, id))

    def upsert(self, entity: str, values: Mapping[str, Any]) -> str:
        """Writes as a user of the administration would, and returns the id."""
        with self._lock:
            writer = Writer(Context(self._store))
            key = writer.write(entity_named(entity), exact_copy(values))
            self._backend.commit(writer)
        return key

    def delete(self, entity: str, id: str) -> None:
        with self._lock:
            writer = Writer(Context(self._store))
            writer.delete(entity_named(entity), self._store.get(entity, id))
            self._backend.commit(writer)

    def place_order(self, **choices: Any) -> Record:
        """Checks out with the options of `Purchase`, and returns the order with its associations."""
        with self._lock:
            return _copy(self._backend.place_order(Purchase(**choices)))

    def transition(self, entity: str, id: str, action: str) -> str:
        """Returns the technical name of the new state."""
        with self._lock:
            state = self._backend.transition(Context(self._store), entity, id, action, send_mail=False)
        return str(state["technicalName"])

    def _announce(self, event: str, payload: object) -> None:
        if self._sender:
            self._sender.send(self.url, event, payload)

    def _is_login(self, request: Request) -> bool:
        return request.method == "POST" and request.path == TOKEN_PATH

    def _is_data(self, request: Request) -> bool:
        return not self._is_login(request) and not request.path.startswith("/api/search")

    def _failure(self, request: Request, status: int) -> Reply:
        return ShopwareError(status, UNCLASSIFIED, responses.get(status, "Error")).reply()

    def _answer(self, request: Request) -> Reply:
        if not request.path.startswith("/api/"):
            return proxy_page(404)  # the storefront's
        try:
            if self._is_login(request):
                return self._grant(request)
            self._check_token(request)
            return Call(self._backend, self._context(request), request, f"{self.url}/api").answer()
        except ShopwareError as error:
            return error.reply()

    def _context(self, request: Request) -> Context:
        language = request.headers.get("sw-language-id", SYSTEM_LANGUAGE)
        if language not in self._store.tables["language"]:
            raise ShopwareError(412, "FRAMEWORK__LANGUAGE_NOT_FOUND", f'There is no language "{language}".')
        inheritance = request.headers.get("sw-inheritance", "0") not in ("", "0")
        return Context(self._store, language, inheritance, self.missing_privileges, self.reject)


def _copy(row: Record) -> Record:
    return dict(exact_copy({name: value for name, value in row.items() if name != TRANSLATIONS}))
