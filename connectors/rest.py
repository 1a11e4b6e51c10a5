"""Reads lists from a REST API, page by page as its connection declares, and writes to it."""

import re
from collections.abc import AsyncIterator, Awaitable, Sequence
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.connections import OAuth2
from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected, WaybillError
from waybill.config.systems import url_problem
from waybill.connectors.answers import blamed_rows, entries, may_report_error, plain_failure, reports_error
from waybill.connectors.credentials import grant_for
from waybill.connectors.paging import read_pages
from waybill.connectors.protocols import Answer, Change, Page, Query
from waybill.connectors.rest_settings import RestConnection
from waybill.connectors.writing import NOTHING_SENT, WritingConnector

# How Kong, WordPress, Symfony, Apigee and others say that the address itself is unknown to them.
_NO_ROUTE = re.compile(r"no[ _]route|route.{0,80} not (be )?found|unable to identify proxy", re.IGNORECASE)


class RestConnector(WritingConnector):
    def __init__(self, name: str, connection: RestConnection, root: Path) -> None:
        auth = connection.auth
        if isinstance(auth, OAuth2) and (problem := url_problem(auth.token_url, allow_query=True)):
            raise ConfigError(f"connections.{name}.auth.token_url: {problem}")
        grant = grant_for(name, auth, self._exchange, self._error)
        super().__init__(name, connection, root, grant=grant, failure=plain_failure)
        self._connection = connection

    async def structure(self) -> None:
        return None

    def scan(self, query: Query) -> AsyncIterator[Page]:
        def get(url: str, most_bytes: int | None) -> Awaitable[Answer]:
            return self._get(url, most_bytes=most_bytes)

        return read_pages(get, self._connection, query, self._base + query.endpoint)

    async def fetch_one(self, query: Query, path: str) -> Any:
        try:
            return (await self._get(self._base + path)).json()
        except RecordRejected as error:
            if _proves_gone(error):
                raise RecordNotFound(str(error)).after(error) from None
            raise

    async def highest(self, query: Query, field: str) -> None:
        return None

    async def _write(self, change: Change) -> Answer:
        if _is_empty_update(change):
            return NOTHING_SENT
        return await self._submit(change, self._base + change.path, change.body)

    async def _preview(self, change: Change) -> Answer:
        return NOTHING_SENT if _is_empty_update(change) else Answer(200, {}, b"")

    async def _is_gone(self, change: Change, error: RecordRejected) -> bool:
        return _proves_gone(error) and (change.method != "POST" or change.is_update)

    async def _write_bulk(self, changes: Sequence[Change], path: str) -> Sequence[Answer | WaybillError]:
        body = b"[" + b",".join([change.body for change in changes]) + b"]"
        repeatable = all(change.repeatable for change in changes)
        try:
            answer = await self._request(
                "POST", self._base + path, body, changes[0].headers, repeatable=repeatable, strict=True
            )
            return self._share_out(answer, changes[0], len(changes))
        except RecordRejected as error:
            told = json_codec.decode_or_none(error.answer and error.answer[1])
            error.rows = blamed_rows(error, told, len(changes))
            raise

    def _share_out(self, answer: Answer, first: Change, count: int) -> Sequence[Answer | WaybillError]:
        """A list with an entry for each row is shared out. Any other answer is kept once."""
        own = entries(answer.body, count)
        said = answer.json() if not first.success and may_report_error(answer.body) else None
        members = said.values() if isinstance(said, dict) else [said]
        reports = [one for one in members if isinstance(one, list) and reports_error(one)]
        if [len(one) for one in reports] == [count] and (own or not reports_error(said)):
            own = own or [json_codec.encode(entry) for entry in reports[0]]
        elif reports or (answer.status == 207 and not first.success):
            raise self._error(answer).after(answer.earlier_failure)
        if not own:
            if error := self._objection(answer, first):
                raise error
            return [answer] + [answer._replace(body=b"")] * (count - 1)
        answers = [Answer(answer.status, answer.raw_headers, one, *answer[3:]) for one in own]
        if first.success or reports:
            return [self._objection(one, first) or one for one in answers]
        return answers


def _proves_gone(error: RecordRejected) -> bool:
    """A proxy's 404 is HTML, plain text or empty, or says that it has no route."""
    status, body = error.answer or (0, "")
    return status == 410 or (status == 404 and body.lstrip().startswith("{") and not _NO_ROUTE.search(body))


def _is_empty_update(change: Change) -> bool:
    """Not a PATCH that never had a document, whose path says what to do."""
    return change.body == b"{}" and change.method == "PATCH" and change.is_update
