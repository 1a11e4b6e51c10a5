"""Searches a Shopware shop and writes to it, with one token for all requests."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.connections import ShopwareConnection
from waybill.config.errors import RecordNotFound, RecordRejected, RunAborted, TryLater
from waybill.config.structure import Structure
from waybill.connectors.credentials import Grant
from waybill.connectors.http import HttpConnector
from waybill.connectors.protocols import Answer, Change, Page, Query
from waybill.connectors.rest.auth import token_grant
from waybill.connectors.shopware import associations, documents
from waybill.connectors.shopware.associations import Trail, Tree
from waybill.connectors.shopware.conventions import ENTITY_PATH, SYNC, TRANSITION_PATH
from waybill.connectors.shopware.errors import NoSuchAssociation, failure, rows_at_fault
from waybill.connectors.shopware.filters import Json, filters_for
from waybill.connectors.shopware.paging import Cursor
from waybill.connectors.shopware.schema import (
    Schema,
    entity_name,
    parse_schema,
    properties_of,
    structure_of,
    url_name,
)

_SCHEMA_KEEPS_SECONDS = 3600  # a service runs on while plugins are installed


class ShopwareConnector(HttpConnector):
    def __init__(self, name: str, connection: ShopwareConnection, root: Path) -> None:
        url = connection.url.rstrip("/").removesuffix("/api") + "/api"
        super().__init__(
            name, connection.model_copy(update={"url": url}), root, grant=self._login, failure=failure
        )
        self._connection = connection
        self._known_schema: Schema = {}
        self._schema_expires = -math.inf
        self._schema_lock = asyncio.Lock()
        self._probed: dict[tuple[str, Trail], bool] = {}

    async def structure(self) -> Structure | None:
        self._schema_expires = -math.inf
        schema = await self._schema()
        return structure_of(schema) if schema else None

    async def scan(self, query: Query) -> AsyncIterator[Page]:
        schema, entity, size = await self._schema(), entity_name(query.endpoint), self._connection.page_size
        tree = await self._associations(entity, query)
        for filters in filters_for(query, schema):
            cursor = Cursor(properties_of(schema, entity))
            while True:
                criteria = {"limit": size, "sort": cursor.sort, "filter": filters + cursor.filters()}
                records, matches = await self._search(entity, criteria, tree)
                if matches < size:
                    yield Page(records)
                    break
                cursor.advance(records)
                yield Page(records)

    async def fetch_one(self, query: Query, path: str) -> Any:
        body = (await self._get(self._url(path))).json()
        record = body.get("data", body) if isinstance(body, dict) else body
        named = ENTITY_PATH.fullmatch(path)
        if named and named["id"]:
            entity = entity_name(named["entity"])
            if tree := await self._associations(entity, query):
                found, _ = await self._search(entity, {"ids": [named["id"]], "limit": 1}, tree)
                if not found:
                    raise RecordRejected(f"a search does not find {path}, although the shop has it")
                return found[0]
        return record

    async def highest(self, query: Query, field: str) -> Any:
        criteria = {"limit": 1, "sort": [{"field": field, "order": "DESC"}]}
        records, _ = await self._search(entity_name(query.endpoint), criteria, {})
        return records[0].get(field) if records and isinstance(records[0], dict) else None

    async def write(self, changes: Sequence[Change], bulk_path: str | None) -> Answer:
        first = changes[0]
        named = ENTITY_PATH.fullmatch(first.path)
        if not named or first.method != ("PATCH" if named["id"] else "POST"):
            return await self._send(first, first.body)
        schema, entity = await self._schema(), entity_name(named["entity"])
        rows = [
            documents.with_strict_integers(json_codec.decode(one.body), entity, schema) for one in changes
        ]
        if named["id"]:
            return await self._patch(first, entity, rows[0] | {"id": named["id"]}, schema)
        if "id" not in rows[0]:
            return await self._send(first, json_codec.encode(rows[0]))
        dropped = [
            removal
            for change, row in zip(changes, rows, strict=True)
            for removal in documents.removals(change, row, entity, schema)
        ]
        answer = await self._sync(first, documents.sync_operations(entity, rows, dropped))
        # The answer lists ids by entity, and says nothing about any one row.
        return answer._replace(body=b"") if bulk_path else answer._replace(record=rows[0])

    async def _patch(self, change: Change, entity: str, row: Json, schema: Schema) -> Answer:
        dropped = documents.removals(change, row, entity, schema)
        if not dropped:
            return await self._send(change, json_codec.encode(row))
        await self._get(self._url(change.path))  # a sync would create a record that is gone
        answer = await self._sync(change, documents.sync_operations(entity, [row], dropped))
        return answer._replace(body=b"")

    async def _send(self, change: Change, body: bytes) -> Answer:
        url = self._url(change.path)
        try:
            answer = await self._request(
                change.method, url, body, change.headers, repeatable=change.repeatable
            )
        except RecordNotFound:
            if change.method != "DELETE":
                raise
            return Answer(404, {}, b"")  # gone, perhaps by an attempt whose answer was lost
        return answer._replace(sent=None if body == change.body else body)

    async def _sync(self, change: Change, operations: list[Any]) -> Answer:
        body = json_codec.encode(operations)
        try:
            answer = await self._request("POST", self._base + SYNC, body, change.headers, repeatable=True)
        except RecordRejected as error:
            told = json_codec.decode_or_none(error.answer[1]) if error.answer else None
            error.rows = rows_at_fault(told, len(operations) - 1, len(operations[-1]["payload"]))
            raise
        return answer._replace(sent=body)

    async def _search(self, entity: str, criteria: Json, tree: Tree) -> tuple[list[Any], int]:
        """The records, and how many ids the page had: one can be deleted before the shop has loaded it."""
        body = json_codec.encode(criteria | associations.criteria_for(tree))
        url = f"{self._base}search/{url_name(entity)}"
        page = (await self._request("POST", url, body, {}, repeatable=True)).json()
        if not isinstance(page, dict) or not isinstance(records := page.get("data"), list):
            raise RunAborted("the answer is not a list of records")
        associations.arrange(records, tree)
        total = page.get("total")
        return records, max(len(records), total if isinstance(total, int) else 0)

    async def _associations(self, entity: str, query: Query) -> Tree:
        return await associations.associations_along(query.trails, partial(self._is_association, entity))

    async def _is_association(self, entity: str, trail: Trail) -> bool:
        if schema := await self._schema():
            return associations.declares_association(schema, entity, trail)
        if (entity, trail) not in self._probed:  # a search refuses any other name
            try:
                await self._search(entity, {"limit": 1}, associations.branch_to(trail))
                self._probed[entity, trail] = True
            except NoSuchAssociation:
                self._probed[entity, trail] = False
        return self._probed[entity, trail]

    async def _schema(self) -> Schema:
        async with self._schema_lock:
            if time.monotonic() >= self._schema_expires:
                self._known_schema = await self._fetch_schema() or self._known_schema
                self._schema_expires = time.monotonic() + _SCHEMA_KEEPS_SECONDS
            return self._known_schema

    async def _fetch_schema(self) -> Schema:
        try:
            return parse_schema((await self._get(self._base + "_info/entity-schema.json")).body)
        except RecordRejected:
            return {}
        except TryLater as error:
            if not error.outage:
                return {}
            error.maybe_applied = False  # the write that needed the schema has not gone out
            raise

    async def _login(self) -> Grant:
        await self._pace.wait()  # the request before this one in the queue may have been throttled
        credentials = self._connection.model_dump(include={"client_id", "client_secret"})
        body = json_codec.encode({"grant_type": "client_credentials"} | credentials)
        asked_at = time.monotonic()
        answer = await self._exchange("POST", self._base + "oauth/token", body, {})
        return token_grant(self.name, answer, asked_at, self._error, "url")

    def _url(self, path: str) -> str:
        """An entity is spelt with dashes in its own path, and with underscores in a state's."""
        if transition := TRANSITION_PATH.fullmatch(path):
            return f"{self._base}_action/{entity_name(transition['entity'])}{transition['rest']}"
        first, slash, rest = path.partition("/")
        is_entity = ENTITY_PATH.fullmatch(first)
        return self._base + (url_name(first) if is_entity else first) + slash + rest
