"""Reads from an API that speaks JSON, as REST or GraphQL, and writes to it."""

import re
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.connections import OAuth2
from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected, WaybillError
from waybill.config.systems import url_problem
from waybill.connectors import graphql
from waybill.connectors.answers import (
    MAX_REASON_LENGTH,
    blamed_rows,
    entries,
    may_report_error,
    plain_failure,
)
from waybill.connectors.bulk import BulkAnswer, bulk_body
from waybill.connectors.credentials import grant_for
from waybill.connectors.paging import read_pages
from waybill.connectors.protocols import Answer, Bulk, Change, Page, Query
from waybill.connectors.rest_settings import RestConnection
from waybill.connectors.writing import NOTHING_SENT, WritingConnector

MOST_THROTTLINGS = 20  # of one request; it competes with all others for the server's allowance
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

        if query.graphql:
            post = partial(self._post_graphql, query.endpoint, {}, True)
            return graphql.read_pages(post, query, query.graphql, self._connection.timeout)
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
        if change.graphql:
            return await self._mutate(change, graphql.request_body(change.graphql, change.body))
        return await self._submit(change, self._base + change.path, change.body)

    async def _mutate(self, change: Change, body: bytes) -> Answer:
        answer = await self._post_graphql(change.path, change.headers, change.repeatable, body, None)
        if error := graphql.mutation_failure(answer.json()):
            raise self._as_told(error, answer)
        if change.success and (error := self._objection(answer, change)):
            raise error
        return answer

    async def _post_graphql(
        self, path: str, headers: Mapping[str, str], repeatable: bool, body: bytes, most_bytes: int | None
    ) -> Answer:
        """An answer without `errors`."""
        post = partial(self._request, "POST", self._base + path, body, headers, repeatable=repeatable)
        earlier = None
        for _ in range(MOST_THROTTLINGS):
            try:
                answer = await post(strict=True, most_bytes=most_bytes)
            except WaybillError as failure:
                raise failure.after(earlier) from None
            earlier = answer.earlier_failure.after(earlier) if answer.earlier_failure else earlier
            said = answer.json() if may_report_error(answer.body) else None
            if not (seconds := graphql.throttled_for(said)):
                break
            self._pace.pause(seconds)
        answer = answer._replace(earlier_failure=earlier)
        if error := graphql.request_failure(said):
            raise self._as_told(error, answer)
        return answer

    def _as_told(self, error: WaybillError, answer: Answer) -> WaybillError:
        error.args = (self.redact(str(error))[:MAX_REASON_LENGTH],)  # cut last, or half a secret could stay
        error.answer = self._error(answer).answer
        return error.after(answer.earlier_failure)

    async def _preview(self, change: Change) -> Answer:
        return NOTHING_SENT if _is_empty_update(change) else Answer(200, {}, b"")

    async def _is_gone(self, change: Change, error: RecordRejected) -> bool:
        return _proves_gone(error) and not change.graphql and (change.method != "POST" or change.is_update)

    async def _write_bulk(self, changes: Sequence[Change], bulk: Bulk) -> Sequence[Answer | WaybillError]:
        body = bulk_body(changes, bulk)
        repeatable = all(change.repeatable for change in changes)
        try:
            answer = await self._request(
                "POST", self._base + bulk.path, body, changes[0].headers, repeatable=repeatable, strict=True
            )
            return self._share_out(answer, changes[0], bulk, len(changes))
        except RecordRejected as error:
            told = json_codec.decode_or_none(error.answer and error.answer[1])
            error.rows = blamed_rows(error, told, len(changes))
            raise

    def _share_out(
        self, answer: Answer, first: Change, bulk: Bulk, count: int
    ) -> Sequence[Answer | WaybillError]:
        """A list with an entry for each row is shared out. Any other answer is kept once."""
        if not (own := None if bulk.results else entries(answer.body, count)):
            whole = BulkAnswer(answer.json(), bulk, count)
            nested = whole.entries() if bulk.results or not first.success else None
            if not nested:
                self._check_whole(answer, whole, first, bulk, count)
                return [answer] + [answer._replace(body=b"")] * (count - 1)
            own = list(map(json_codec.encode, nested))
        status, headers, earlier = answer.status, answer.raw_headers, answer.earlier_failure
        answers = [Answer(status, headers, one, None, None, earlier) for one in own]
        if not (first.success or answer.status == 207 or may_report_error(answer.body)):
            return answers
        results = [self._objection(one, first) or one for one in answers]
        if answer.status == 207 and not first.success and results == answers:  # it says so in its own way
            raise self._error(answer).after(answer.earlier_failure)
        return results

    def _check_whole(self, answer: Answer, whole: BulkAnswer, first: Change, bulk: Bulk, count: int) -> None:
        if first.success and not bulk.results:  # with `results`, it is a test for each entry
            if error := self._objection(answer, first):
                raise error
        elif answer.status == 207 or whole.reports_error:
            raise self._error(answer).after(answer.earlier_failure)
        elif whole.listed < count or bulk.results:
            why = f"the answer lists {whole.listed} of {count} rows; check the bulk's wrap and results"
            raise self._unclear(answer, why, outage=False).after(answer.earlier_failure)


def _proves_gone(error: RecordRejected) -> bool:
    """A proxy's 404 is HTML, plain text or empty, or says that it has no route."""
    status, body = error.answer or (0, "")
    return status == 410 or (status == 404 and body.lstrip().startswith("{") and not _NO_ROUTE.search(body))


def _is_empty_update(change: Change) -> bool:
    """Not a PATCH that never had a document, whose path says what to do."""
    return change.body == b"{}" and change.method == "PATCH" and change.is_update
