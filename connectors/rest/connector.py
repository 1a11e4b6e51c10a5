"""Reads lists from a REST API and writes to it."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.connections import OAuth2, RestConnection
from waybill.config.errors import ConfigError, RunAborted
from waybill.config.urls import url_problem
from waybill.connectors.failures import plain_failure
from waybill.connectors.http import HttpConnector
from waybill.connectors.protocols import Page, Query
from waybill.connectors.rest.auth import fixed_grant, request_token
from waybill.connectors.rest.paging import Pager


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

    async def structure(self) -> None:
        return None

    async def scan(self, query: Query) -> AsyncIterator[Page]:
        pager = Pager(self._paging, self._base + query.endpoint)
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
            yield Page(records)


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
