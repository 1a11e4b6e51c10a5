"""The practice Service Layer: its settings, its Python API and the routing of its requests."""

import math
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime
from http.client import responses
from typing import Any
from urllib.parse import unquote

from waybill.sandbox.erp.conditions import EVERYTHING
from waybill.sandbox.erp.database import Database
from waybill.sandbox.erp.dialect import DIALECTS, V2, Dialect
from waybill.sandbox.erp.errors import ErpError, invalid_session, unknown_resource
from waybill.sandbox.erp.events import Change
from waybill.sandbox.erp.messenger import Messenger, WebhookSettings
from waybill.sandbox.erp.metadata import ADMIN_INFO_FUNCTION, metadata_document
from waybill.sandbox.erp.model import Key
from waybill.sandbox.erp.resource import Resource, json_object
from waybill.sandbox.erp.saved_queries import SavedQuery, list_page
from waybill.sandbox.erp.schema import ENTITY_SETS, OUTBOX, SUBSCRIPTIONS, offered_sets
from waybill.sandbox.erp.seed import COMPANY_SETTINGS
from waybill.sandbox.erp.sessions import Sessions
from waybill.sandbox.erp.subscriptions import SubscriptionRequest, event_catalogue
from waybill.sandbox.erp.writer import Writer
from waybill.sandbox.system import PracticeSystem
from waybill.sandbox.wire import Record, Reply, Request, exact_copy, proxy_page

LONGEST_URL = 8190  # Apache's default
_SERVICE_PATH = re.compile(r"/b1s/(v[12])(?:/(.*))?")
_ENTITY_SEGMENT = re.compile(r"(\w+)(?:\((.*)\))?", re.DOTALL)
_BROKEN_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")


class Erp(PracticeSystem, WebhookSettings):
    def __init__(self, database: Database) -> None:
        PracticeSystem.__init__(self)
        WebhookSettings.__init__(self)
        self.company = "SBODEMO"
        self.username = "manager"
        self.password = "practice-password"
        self.session_timeout = 1800.0  # idle seconds
        self.max_page_size: int | None = None
        self.allow_encoded_slashes = True
        self.admin_info = dict(COMPANY_SETTINGS)
        self.needs_approval: Callable[[Record], bool] | None = None
        self.reject: Callable[[str, Record], str | None] | None = None
        self.outbox = False
        self.saved_queries: dict[str, SavedQuery] = {"stock": self._stock}
        self._database = database
        self._sessions = Sessions()
        self._messenger = Messenger(database, self._lock, self)
        database.on_change = self._announce

    def url(self, version: str = "v2") -> str:
        return f"{self.origin}/b1s/{version}"

    @property
    def case_sensitive(self) -> bool:
        """True compares and sorts text like HANA, False like SQL Server."""
        return self._database.case_sensitive

    @case_sensitive.setter
    def case_sensitive(self, value: bool) -> None:
        self._database.case_sensitive = value

    def localize(self, *, branches: Collection[int] = (), vat_groups: bool = True) -> None:
        """With branches, each document must name one. Without VAT groups, each line needs a `TaxCode`."""
        self._database.branches = set(branches)
        self._database.tax_field = "VatGroup" if vat_groups else "TaxCode"

    @property
    def clock(self) -> Callable[[], datetime]:
        """Gives the company's local time, with which changes are stamped."""
        return self._database.clock

    @clock.setter
    def clock(self, value: Callable[[], datetime]) -> None:
        self._database.clock = value

    def records(self, entity_set: str) -> list[Record]:
        """Copies of all records, in key order."""
        order = tuple((name, False) for name in ENTITY_SETS[entity_set].key)
        with self._lock:
            rows = list(self._database.tables[entity_set].find(EVERYTHING, order, self.case_sensitive))
        return list(exact_copy(rows))

    def record(self, entity_set: str, key: str | int | Key) -> Record:
        with self._lock:
            return dict(exact_copy(self._database.existing(entity_set, _as_key(key))))

    def add(self, entity_set: str, values: Mapping[str, Any]) -> Record:
        """Missing properties get defaults, and a missing numeric key the next number."""
        if entity_set == "Items":
            values = {"ItemName": f"Item {values.get('ItemCode')}", **values}
        with self._lock:
            return dict(exact_copy(self._database.insert(entity_set, values)))

    def update(
        self, entity_set: str, key: str | int | Key, changes: Mapping[str, Any], *, stamp: bool = True
    ) -> None:
        """A collection is replaced whole. `stamp=False` keeps the change date, as a stock movement does."""
        with self._lock:
            self._database.update(entity_set, _as_key(key), changes, stamp=stamp)

    def delete(self, entity_set: str, key: str | int | Key) -> None:
        with self._lock:
            self._database.delete(entity_set, _as_key(key))

    def clear(self, entity_set: str) -> None:
        with self._lock:
            self._database.tables[entity_set].clear()

    def approve(self, draft: int) -> Record:
        """Makes the document that a draft stands for, and returns it."""
        with self._lock:
            return dict(exact_copy(self._writer.approve(draft)))

    def expire_sessions(self) -> None:
        with self._lock:
            self._sessions.close_all()

    def _stock(self) -> list[Record]:
        return [
            {"ItemCode": item["ItemCode"], "WhsCode": row["WarehouseCode"], "OnHand": row["InStock"]}
            for item in self._database.tables["Items"].find(EVERYTHING, (("ItemCode", False),), True)
            for row in item["ItemWarehouseInfoCollection"]
        ]

    @property
    def _writer(self) -> Writer:
        return Writer(self._database, self.reject, self.needs_approval)

    def _announce(self, change: Change) -> None:
        if self.outbox:
            self._database.insert(OUTBOX, change.outbox_row(self._database.tables[OUTBOX].next_number()))
        if self.webhooks:
            self._messenger.publish(change, self.company)

    def _listening(self) -> None:
        self._messenger.start()

    def _admit(self, request: Request) -> None:
        with self._lock, suppress(ErpError):
            self._sessions.resume(request, self.session_timeout)
            request.admitted = True

    def _is_login(self, request: Request) -> bool:
        return request.method == "POST" and request.path in ("/b1s/v1/Login", "/b1s/v2/Login")

    def _is_data(self, request: Request) -> bool:
        return request.path.rpartition("/")[2] not in ("Login", "Logout", ADMIN_INFO_FUNCTION)

    def _failure(self, request: Request, status: int) -> Reply:
        path = _SERVICE_PATH.fullmatch(request.path)
        error = invalid_session() if status == 401 else ErpError(status, -1, responses.get(status, "Error"))
        return (DIALECTS[path[1]] if path else V2).refusal(error)

    def _answer(self, request: Request) -> Reply | Awaitable[Reply]:
        # These refusals come from the Apache in front, so they are HTML and carry no code.
        if len(request.target) > LONGEST_URL:
            return proxy_page(414)
        if _BROKEN_ESCAPE.search(request.path):
            return proxy_page(400)
        path = _SERVICE_PATH.fullmatch(request.path)
        if path is None or (not self.allow_encoded_slashes and "%2F" in request.path.upper()):
            return proxy_page(404)
        dialect = DIALECTS[path[1]]
        try:
            if self._is_login(request):
                return self._login(json_object(request), dialect)
            return self._route(request, dialect, [unquote(part) for part in (path[2] or "").split("/")])
        except ErpError as error:
            return dialect.refusal(error)

    def _login(self, sent: Record, dialect: Dialect) -> Reply:
        refusal = "Fail to NONE-SSO login from SLD."
        if sent.get("CompanyDB") != self.company:
            raise ErpError(401, -306, refusal)
        if (sent.get("UserName"), sent.get("Password")) != (self.username, self.password):
            raise ErpError(401, -304, refusal)
        session = self._sessions.open(self.session_timeout)
        content = {
            dialect.context: f"{self.url(dialect.version)}/$metadata#B1Sessions/$entity",
            "SessionId": session,
            "Version": "1000280",
            "SessionTimeout": math.ceil(self.session_timeout / 60),
        }
        return (
            dialect.reply(200, content)
            .with_header("Set-Cookie", f"B1SESSION={session}; Path=/b1s; HttpOnly")
            .with_header("Set-Cookie", "ROUTEID=.node1; Path=/b1s")
        )

    def _route(self, request: Request, dialect: Dialect, segments: list[str]) -> Reply | Awaitable[Reply]:
        session = self._sessions.resume(request, self.session_timeout)
        root, webhooks = self.url(dialect.version), self.webhooks and dialect is V2
        match request.method, segments:
            case "POST", ["Logout"]:
                self._sessions.close(session)
                return Reply(204)
            case "GET", ["$metadata"]:
                document = metadata_document(dialect, webhooks=webhooks)
                return Reply(200, document, [("Content-Type", "application/xml")])
            case method, [name] if (method, name) == (dialect.admin_info_method, ADMIN_INFO_FUNCTION):
                context = {dialect.context: f"{root}/$metadata#SAPB1.AdminInfo"}
                return dialect.reply(200, context | self.admin_info)
            case "GET", ["EventSubscriptionsService_GetEventCatalog"] if webhooks:
                return dialect.reply(200, {"Version": "1.0", "value": event_catalogue()})
            case "GET", [query, "List"] if query.startswith("SQLQueries(") and query.endswith(")"):
                name = query.removeprefix("SQLQueries(")[:-1]
                return list_page(self.saved_queries, name, request, dialect, root, self.max_page_size)
        return self._route_to_set(request, dialect, segments, webhooks)

    def _route_to_set(
        self, request: Request, dialect: Dialect, segments: list[str], webhooks: bool
    ) -> Reply | Awaitable[Reply]:
        entity, root = _ENTITY_SEGMENT.fullmatch(segments[0]), self.url(dialect.version)
        if entity is None or entity[1] not in offered_sets(webhooks=webhooks):
            raise unknown_resource()
        resource = Resource(
            self._database, self._writer, entity[1], request, dialect, root, self.max_page_size
        )
        if entity[1] == SUBSCRIPTIONS and request.method != "GET":
            return SubscriptionRequest(resource, self._messenger, self._lock).answer(entity[2], segments[1:])
        match request.method, entity[2], segments[1:]:
            case _, key_text, []:
                return resource.answer(key_text, counting=False)
            case _, None, ["$count"]:
                return resource.answer(None, counting=True)
            case "POST", str(key_text), ["Cancel" | "Close" as action]:
                return resource.act(key_text, action)
        raise unknown_resource()


def _as_key(key: str | int | Key) -> Key:
    return key if isinstance(key, tuple) else (key,)
