"""Reads lists from a REST API and writes to it."""

from collections.abc import AsyncIterator, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.connections import NoPaging, OAuth2, RestConnection
from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected, RunAborted, WaybillError
from waybill.config.findings import Place
from waybill.config.urls import url_problem
from waybill.connectors.confirmation import entries, may_report_error, reports_error
from waybill.connectors.failures import blamed_rows, plain_failure
from waybill.connectors.protocols import Answer, Change, Page, Query
from waybill.connectors.rest.auth import fixed_grant, request_token
from waybill.connectors.rest.paging import Pager, with_param
from waybill.connectors.writing import NOTHING_SENT, WritingConnector
from waybill.mapping import compile_plain_path


class RestConnector(WritingConnector):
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
            if _proves_gone(error):
                raise RecordNotFound(str(error)) from None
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
    """A proxy's 404 is HTML, plain text or empty."""
    status, body = error.answer or (0, "")
    return status == 410 or (status == 404 and body.lstrip().startswith("{"))


def _is_empty_update(change: Change) -> bool:
    """Not a PATCH that never had a document, whose path says what to do."""
    return change.body == b"{}" and change.method == "PATCH" and change.is_update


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
