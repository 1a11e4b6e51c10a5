"""Searches a Shopware shop and writes to it, with one token for all requests."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from waybill.config import json_codec
from waybill.config.errors import (
    NeedsReview,
    RecordNotFound,
    RecordRejected,
    RunAborted,
    TryLater,
    WaybillError,
)
from waybill.config.model import as_list
from waybill.config.structure import Structure
from waybill.connectors.answers import member
from waybill.connectors.credentials import Grant, token_grant
from waybill.connectors.page_size import PageSize
from waybill.connectors.protocols import Answer, Bulk, Change, Page, Query
from waybill.connectors.shopware import documents, search, updates
from waybill.connectors.shopware.bad_values import bad_value
from waybill.connectors.shopware.conventions import ENTITY_PATH, SYNC, TRANSITION_PATH
from waybill.connectors.shopware.errors import NoSuchAssociation, check_version, failure, rows_at_fault
from waybill.connectors.shopware.schema import (
    Schema,
    entity_name,
    parse_schema,
    properties_of,
    structure_of,
    url_name,
)
from waybill.connectors.shopware.search import Json, Trail, Tree
from waybill.connectors.shopware.settings import ShopwareConnection
from waybill.connectors.writing import NOTHING_SENT, WritingConnector

_SCHEMA_KEEPS_SECONDS = 3600  # a service runs on while plugins are installed


class _Row(NamedTuple):
    """A document as it is sent."""

    values: Json
    dropped: list[documents.Removal]


class ShopwareConnector(WritingConnector):
    _record_marks = frozenset({"data", "apiAlias"})

    def __init__(self, name: str, connection: ShopwareConnection, root: Path) -> None:
        url = connection.url.rstrip("/").removesuffix("/api") + "/api"
        super().__init__(
            name,
            connection.model_copy(update={"url": url}),
            root,
            grant=self._login,
            failure=failure,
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
        schema, entity = await self._schema(), entity_name(query.endpoint)
        size = PageSize(self._connection.page_size, self._connection.timeout)
        tree = await self._associations(entity, query)
        for filters in search.filters_for(query, schema):
            cursor = search.Cursor(properties_of(schema, entity))
            fields = search.sparse_fields(query, properties_of(schema, entity), cursor)
            while True:
                criteria = {"sort": cursor.sort, "filter": filters + cursor.filters()} | fields
                records, matches = await self._search(entity, criteria, tree, size)
                if matches < size.current:
                    yield Page(records)
                    break
                cursor.advance(records)
                yield Page(records)

    async def fetch_one(self, query: Query, path: str) -> Any:
        record = _record_in(await self._get(self._url(path)))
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
        return member(records[0], field) if records else None

    async def _write(self, change: Change) -> Answer:
        named, _ = _entity_written(change), await self._schema()
        if not named:
            return await self._send(change, change.body)
        if named["id"] and change.body == b"{}":
            return NOTHING_SENT
        entity = entity_name(named["entity"])
        (row,) = await self._rows([change], entity, in_sync=False)
        if (named["id"] and not row.dropped) or "id" not in row.values:
            return await self._send(change, json_codec.encode(row.values))
        answer = await self._sync(change, entity, [row])
        return answer._replace(body=b"") if named["id"] else answer._replace(record=row.values)

    async def _write_bulk(self, changes: Sequence[Change], bulk: Bulk) -> list[Answer]:
        entity = entity_name(changes[0].path.strip("/").partition("/")[0])
        rows = await self._rows(changes, entity, in_sync=True)
        # The answer lists ids by entity, and says nothing about any one row.
        answer = (await self._sync(changes[0], entity, rows))._replace(body=b"")
        return [answer] + [answer._replace(sent=None)] * (len(changes) - 1)

    async def _rows(self, changes: Sequence[Change], entity: str, *, in_sync: bool) -> list[_Row]:
        """One search reads what they need of the stored records. Raises for those that cannot be sent."""
        schema = await self._schema()
        rows, trails, refusals = {}, {}, dict[int, RecordRejected]()
        for number, change in enumerate(changes):
            values = documents.with_strict_integers(json_codec.decode(change.body), entity, schema)
            patches = (named := _entity_written(change)) and named["id"]
            values |= {"id": patches} if patches else {}
            try:
                dropped = documents.removals(change, values, entity, schema) if "id" in values else []
                rows[number] = _Row(values, dropped)
                if search.is_id(values.get("id")) and (patches or change.is_update):
                    trails[number] = updates.needed(change, values, entity, schema)
                    if patches and (dropped or in_sync) and updates.could_create(values, entity):
                        trails[number].add(("id",))
            except RecordRejected as error:
                refusals[number] = error
        ids = {number: rows[number].values["id"] for number in trails if trails[number]}
        stored = await self._stored(entity, list(ids.values()), set().union(*trails.values()))
        for number, record_id in ids.items():
            change, (values, dropped) = changes[number], rows[number]
            try:
                if record := stored.get(record_id):
                    dropped += updates.other_rows(change, values, record, entity, schema)
                    rows[number] = _Row(updates.with_their_prices(values, record, change.earlier), dropped)
                elif change.method == "PATCH":
                    raise RecordNotFound(f'the shop has no {entity} with the id "{record_id}"')
            except RecordRejected as error:
                refusals[number] = error
        if refusals:
            refusal = RecordRejected("another row cannot be sent") if in_sync else refusals[0]
            refusal.rows = refusals if in_sync else {}
            raise refusal
        return list(rows.values())

    async def _stored(self, entity: str, ids: list[str], trails: set[Trail]) -> dict[str, Json]:
        criteria, size = (
            updates.criteria_to_read(trails, entity, self._known_schema),
            self._connection.page_size,
        )
        records = []
        try:
            for start in range(0, len(ids), size):
                some = ids[start : start + size]
                records += (await self._search(entity, criteria | {"ids": some, "limit": len(some)}, {}))[0]
        except WaybillError as error:
            raise error.before_sending() from None
        return documents.by_id(records)

    async def _preview(self, change: Change) -> Answer:
        named = _entity_written(change)
        if not (named and named["id"]):
            return await super()._preview(change)
        if change.body == b"{}":
            return NOTHING_SENT
        read = await self._read_before(change, self._url(change.path))
        (row,) = await self._rows([change], entity_name(named["entity"]), in_sync=False)
        # A read holds no associations, so those that were last sent stand in for them.
        properties = properties_of(await self._schema(), entity_name(named["entity"]))
        last = change.earlier[0] if change.is_update else {}
        nested = {name: last[name] for name in last if name in properties and properties[name].relation}
        record = documents.without_marks(_record_in(read))
        record = record | nested if isinstance(record, dict) else record
        return read._replace(body=b"", sent=json_codec.encode(row.values), record=record)

    async def _is_gone(self, change: Change, error: RecordRejected) -> bool:
        """The shop takes an update of a record that it lacks for a create, and says only what that lacks."""
        named = _entity_written(change)
        if (
            isinstance(error, RecordNotFound | NeedsReview)
            or not named
            or not (named["id"] or change.is_update)
        ):
            return await super()._is_gone(change, error)
        if record_id := named["id"] or quote(str(json_codec.decode(change.body).get("id", "")), safe=""):
            try:
                await self._get(self._url(f"{named['entity']}/{record_id}"))
            except WaybillError as failure:
                return isinstance(failure, RecordNotFound)
        return False

    async def _send(self, change: Change, body: bytes) -> Answer:
        answer = await self._submit(change, self._url(change.path), body)
        return answer._replace(sent=None if body == change.body else body)

    async def _sync(self, first: Change, entity: str, rows: list[_Row]) -> Answer:
        dropped = [removal for row in rows for removal in row.dropped]
        operations = documents.sync_operations(entity, [row.values for row in rows], dropped)
        body = json_codec.encode(operations)
        try:
            answer = await self._submit(
                replace(first, method="POST", repeatable=True), self._base + SYNC, body
            )
        except RecordRejected as error:
            error.rows = error.rows or rows_at_fault(error, len(operations) - 1, len(rows))
            raise
        return answer._replace(sent=body)

    async def _search(
        self, entity: str, criteria: Json, tree: Tree, size: PageSize | None = None
    ) -> tuple[list[Any], int]:
        """The records, and how many ids the page had: one can be deleted before the shop has loaded it."""
        url = f"{self._base}search/{url_name(entity)}"

        async def ask(limit: int, most_bytes: int | None) -> Answer:
            body = json_codec.encode({"limit": limit} | criteria | search.criteria_for(tree))
            return await self._request("POST", url, body, {}, repeatable=True, most_bytes=most_bytes)

        page = (await (size.read(ask) if size else ask(1, None))).json()
        if not isinstance(records := member(page, "data"), list):
            raise RunAborted("the answer is not a list of records")
        search.arrange(records, tree)
        total = page.get("total")
        return records, max(len(records), total if isinstance(total, int) else 0)

    async def _associations(self, entity: str, query: Query) -> Tree:
        return await search.associations_along(query.trails, partial(self._is_association, entity))

    async def _is_association(self, entity: str, trail: Trail) -> bool:
        if schema := await self._schema():
            return search.declares_association(schema, entity, trail)
        if (entity, trail) not in self._probed:  # a search refuses any other name
            try:
                await self._search(entity, {"limit": 1}, search.branch_to(trail))
                self._probed[entity, trail] = True
            except NoSuchAssociation:
                self._probed[entity, trail] = False
        return self._probed[entity, trail]

    async def _schema(self) -> Schema:
        """Also refuses a shop that is too old, so everything that scans or writes asks for it first."""
        async with self._schema_lock:
            if time.monotonic() >= self._schema_expires:
                check_version(await self._info("version"))
                self._known_schema = (
                    parse_schema(await self._info("entity-schema.json")) or self._known_schema
                )
                self._schema_expires = time.monotonic() + _SCHEMA_KEEPS_SECONDS
            return self._known_schema

    async def _info(self, name: str) -> bytes:
        """Empty where the shop does not tell."""
        try:
            url = f"{self._base}_info/{name}"
            return (await self._request("GET", url, b"", {}, repeatable=True, strict=True)).body
        except RecordRejected:
            return b""
        except TryLater as error:
            if not error.outage:
                return b""
            raise error.before_sending() from None

    async def _exchange(self, method: str, url: str, body: bytes, *more: Any, **named: Any) -> Answer:
        answer = await super()._exchange(method, url, body, *more, **named)
        if answer.status == 500 and (refusal := self._refusal_in(answer, url.removeprefix(self._base), body)):
            self._health.answered()
            raise refusal
        return answer

    def _refusal_in(self, answer: Answer, path: str, body: bytes) -> RecordRejected | None:
        """The shop answers 500 to a value that only its database refuses."""
        sent = json_codec.decode_or_none(body)
        if path == SYNC and isinstance(sent, list) and sent:
            entity, rows = str(member(sent[-1], "entity")), as_list(member(sent[-1], "payload"))
        else:
            entity, rows = entity_name(path.partition("/")[0]), [sent]
        words = self._error(answer)
        if not (bad := bad_value(str(words), entity, rows, self._known_schema)):
            return None
        refusal = RecordRejected(f"{self.redact(bad.text)} ({words})")
        refusal.answer, refusal.rows = words.answer, {row: RecordRejected(str(refusal)) for row in bad.rows}
        return refusal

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


def _entity_written(change: Change) -> re.Match[str] | None:
    """The path of a POST to an entity, or of a PATCH to one of its records."""
    named = ENTITY_PATH.fullmatch(change.path)
    return named if named and change.method == ("PATCH" if named["id"] else "POST") else None


def _record_in(answer: Answer) -> Any:
    body = answer.json()
    return body.get("data", body) if isinstance(body, dict) else body
