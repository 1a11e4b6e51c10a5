"""Reads lists from a REST API and writes to it."""

from collections.abc import AsyncIterator, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.connections import NoPaging, OAuth2, RestConnection
from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected, RunAborted
from waybill.config.findings import Place
from waybill.config.urls import url_problem
from waybill.connectors.failures import blamed_rows, plain_failure
from waybill.connectors.http import HttpConnector
from waybill.connectors.protocols import Answer, Change, Page, Query
from waybill.connectors.rest.auth import fixed_grant, request_token
from waybill.connectors.rest.paging import Pager, with_param
from waybill.mapping import compile_plain_path


class RestConnector(HttpConnector):
    def __init__(self, name: str, connection: RestConnection, root: Path) -> None:
        auth = connection.auth
        if isinstance(auth, OAuth2) and (problem := url_problem(auth.token_url, allow_query=True)):
            raise ConfigError(f"connections.{name}.auth.token_url: {problem}")
        grant = (
            partial(request_token, name, auth, self._exchange, self._error)
            if isinstance(auth, OAuth2)
            else fixed_grant(auth)
        )
        super().__init__(name, connection, root, grant=grant, failure=plain_failure)
        self._paging = connection.paging
        self._delta = connection.delta_token
        if self._delta:
            self._read_delta_token = compile_plain_path(self._delta.path, Place("waybill.yaml"))

    async def structure(self) -> None:
        return None

    async def scan(self, query: Query) -> AsyncIterator[Page]:
        url = self._base + query.endpoint
        if self._delta and query.delta_token:
            url = with_param(url, self._delta.param, query.delta_token)
        pager = Pager(self._paging or (NoPaging(type="none") if query.partial else None), url)
        visited: set[str] = set()
        previous = None
        while pager.url is not None:
            if pager.url in visited:
                raise RunAborted("the pages go round in a circle; check the connection's paging")
            visited.add(pager.url)
            answer = await self._get(pager.url)
            try:
                body = json_codec.decode(answer.body)
            except ValueError as error:
                raise RunAborted(f"the answer is not JSON ({error})") from None
            records = _records(query, body)
            if records and records == previous:
                raise RunAborted("two pages in a row are the same; check the connection's paging")
            previous = records
            pager.advance(answer, body, len(records))
            token = self._read_delta_token(body) if self._delta else None
            yield Page(
                records, str(token) if isinstance(token, str | int | Decimal) and token != "" else None
            )

    async def fetch_one(self, query: Query, path: str) -> Any:
        try:
            return (await self._get(self._base + path)).json()
        except RecordRejected as error:
            status, body = error.answer or (0, "")
            # A proxy's 404 is HTML, plain text or empty.
            if status == 410 or (status == 404 and body.lstrip().startswith("{")):
                raise RecordNotFound(str(error)) from None
            raise

    async def write(self, changes: Sequence[Change], bulk_path: str | None) -> Answer:
        if bulk_path is None:
            return await super().write(changes, None)
        try:
            answer = await super().write(changes, bulk_path)
            body = answer.json()
            parts = body if isinstance(body, list) else [body]
            if answer.status == 207 or any(
                isinstance(one, dict) and (one.get("errors") or one.get("error")) for one in parts
            ):
                raise self._error(answer)
        except RecordRejected as error:
            error.rows = blamed_rows(
                json_codec.decode_or_none(error.answer[1]) if error.answer else None, len(changes)
            )
            raise
        return answer

    async def highest(self, query: Query, field: str) -> None:
        return None


def _records(query: Query, body: Any) -> list[Any]:
    records = query.records(body) if query.records else body
    if isinstance(records, list):
        return records
    lists = (
        [name for name, value in body.items() if isinstance(value, list)] if isinstance(body, dict) else []
    )
    example = f', such as "$.{lists[0]}"' if lists else ""
    raise RunAborted(
        f"the answer has no list of records where expected; set source.records to its path{example}"
    )
