"""The routes below /api."""

from typing import Any
from urllib.parse import parse_qsl

import msgspec

from waybill.sandbox.shopware.backend import Backend
from waybill.sandbox.shopware.commit import Change, commit
from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.criteria import MAX_LIMIT, Criteria
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import UNCLASSIFIED, ShopwareError, bad_request
from waybill.sandbox.shopware.formats import JSON_API, PLAIN, Presenter, media_type
from waybill.sandbox.shopware.model import Association, Entity
from waybill.sandbox.shopware.schema import entity_schema
from waybill.sandbox.shopware.search import search
from waybill.sandbox.shopware.sync import plan_sync, sync_answer
from waybill.sandbox.shopware.values import checked_id
from waybill.sandbox.shopware.writer import Intent, Writer
from waybill.sandbox.wire import Record, Reply, Request, json_reply

VERSION = "6.7.10.1"
_BY_PATH = {entity.path: entity for entity in ENTITIES.values()}


def json_body(request: Request) -> Any:
    if not request.body:
        return {}
    sent_type = media_type(request.headers.get("Content-Type", ""))
    if sent_type not in (PLAIN, JSON_API):
        raise ShopwareError(415, UNCLASSIFIED, f'The Content-Type "{sent_type}" is unsupported.')
    try:
        return request.json()
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise bad_request("The JSON payload is malformed.") from None


class Call:
    """One request with a valid token."""

    def __init__(self, backend: Backend, context: Context, request: Request, api_url: str) -> None:
        self._backend = backend
        self._context = context
        self._request = request
        self._query = dict(parse_qsl(request.query, keep_blank_values=True))
        self._presenter = Presenter(context, api_url, request.headers.get("Accept", ""))

    def answer(self) -> Reply:
        request = self._request
        match request.method, request.path.removeprefix("/api/").rstrip("/").split("/"):
            case "GET", ["_info", "version"]:
                return json_reply(200, {"version": VERSION})
            case "GET", ["_info", "entity-schema.json"]:
                return json_reply(200, entity_schema())
            case "POST", ["_action", "sync"]:
                writer = plan_sync(
                    self._context, json_body(request), request.headers.get("indexing-behavior")
                )
                return json_reply(200, sync_answer(self._backend.commit(writer)))
            case "POST", ["_action", entity, key, "state", action] if entity in ENTITIES:
                send_mail = self._object().get("sendMail") is not False
                return json_reply(
                    200, self._backend.transition(self._context, entity, key, action, send_mail)
                )
            case "POST", ["_action", "media", key, "upload"]:
                return self._upload(key)
            case "POST", ["search", path] if path in _BY_PATH:
                return self._list(_BY_PATH[path], json_body(request))
            case "POST", ["search-ids", path] if path in _BY_PATH:
                found = search(self._context, self._criteria(_BY_PATH[path], json_body(request)))
                return json_reply(200, {"total": found.total, "data": [row["id"] for row in found.rows]})
            case _, [path, *rest] if path in _BY_PATH:
                return self._resource(_BY_PATH[path], rest)
        raise self._no_route()

    def _resource(self, entity: Entity, rest: list[str]) -> Reply:
        if rest:
            checked_id(rest[0], "/id")
        match self._request.method, rest:
            case "GET", []:
                return self._list(entity, self._query)
            case "POST", []:
                return self._written(entity, self._write(entity, self._object(), "create"))
            case "GET", [key]:
                return self._detail(entity, key)
            case "PATCH", [key]:
                return self._written(entity, self._write(entity, self._object() | {"id": key}, "update"))
            case "DELETE", [key]:
                return self._delete(entity, key)
            case "GET", [key, path]:
                association = self._association(entity, path)
                rows = self._context.related(self._context.store.get(entity.name, key), association)
                return self._list(ENTITIES[association.entity], self._query, rows)
            case "POST", [key, path] if self._association(entity, path).to_many:
                return self._add_row(entity, key, self._association(entity, path))
            case _, [] | [_]:
                raise ShopwareError(405, UNCLASSIFIED, f"{self._request.method} is not allowed here.")
        raise self._no_route()

    def _association(self, entity: Entity, path: str) -> Association:
        for name, association in entity.associations.items():
            if name.lower() == path.replace("-", "").lower():
                return association
        raise self._no_route()

    def _criteria(self, entity: Entity, sent: Any) -> Criteria:
        return Criteria(self._context, entity, sent, MAX_LIMIT)

    def _list(self, entity: Entity, sent: Any, among: list[Record] | None = None) -> Reply:
        criteria = self._criteria(entity, sent)
        return self._presenter.many(criteria, search(self._context, criteria, among))

    def _detail(self, entity: Entity, key: str) -> Reply:
        return self._presenter.one(self._criteria(entity, {}), self._context.store.get(entity.name, key))

    def _object(self) -> Record:
        body = json_body(self._request)
        if not isinstance(body, dict):
            raise bad_request("The body must be one object. Send lists to /api/_action/sync.")
        return body

    def _write(self, entity: Entity, payload: Record, intent: Intent) -> str:
        writer = Writer(self._context)
        key = writer.write(entity, payload, intent=intent)
        self._backend.commit(writer)
        return key

    def _written(self, entity: Entity, key: str) -> Reply:
        if "_response" in self._query:
            return self._detail(entity, key)
        return Reply(204).with_header("Location", self._presenter.location(entity, key))

    def _add_row(self, parent: Entity, key: str, association: Association) -> Reply:
        self._context.store.get(parent.name, key)
        entity = ENTITIES[association.entity]
        created = self._write(entity, self._object() | {association.reference_field: key}, "create")
        # Shopware puts the parent's id into this Location.
        return self._written(entity, created if "_response" in self._query else key)

    def _upload(self, key: str) -> Reply:
        """Notes the file's name, and fetches nothing."""
        media = ENTITIES["media"]
        self._context.require(media, "update")
        if not (self._object().get("url") and self._query.get("extension")):
            raise bad_request("An upload needs a url in its body and an extension in its query.")
        self._context.store.get(media.name, key)
        file = {"fileName": self._query.get("fileName", key), "fileExtension": self._query["extension"]}
        commit(self._context, [], [Change(media, key, file)])
        return self._written(media, key)

    def _delete(self, entity: Entity, key: str) -> Reply:
        writer = Writer(self._context)
        writer.delete(entity, self._context.store.get(entity.name, key))
        self._backend.commit(writer)
        return Reply(204)

    def _no_route(self) -> ShopwareError:
        detail = f'No route found for "{self._request.method} {self._request.path}".'
        return ShopwareError(404, UNCLASSIFIED, detail)
