"""Logs in to the Service Layer once, and reads from it page by page."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from waybill.config import json_codec
from waybill.config.connections import ServiceLayerConnection
from waybill.config.errors import LoginRefused, RecordRejected, RunAborted, TryLater, WaybillError
from waybill.config.structure import Structure
from waybill.connectors.credentials import Grant
from waybill.connectors.http import HttpConnector, with_query
from waybill.connectors.protocols import Answer, Page, Query
from waybill.connectors.service_layer import odata
from waybill.connectors.service_layer.errors import TryNewSession, failure, read_error
from waybill.connectors.service_layer.metadata import parse_metadata

_LOGOUT_SECONDS = 2
_UNKNOWN_COMPANY = "-306"


class ServiceLayerConnector(HttpConnector):
    def __init__(self, name: str, connection: ServiceLayerConnection, root: Path) -> None:
        super().__init__(name, connection, root, grant=self._login, failure=self._failure_on_node)
        self._connection = connection

    async def structure(self) -> Structure | None:
        await self._log_in_first()
        try:
            answer = await self._get(self._base + "$metadata", {"accept": "application/xml"})
        except (RecordRejected, TryLater):
            return None
        return parse_metadata(answer.body)

    async def scan(self, query: Query) -> AsyncIterator[Page]:
        """Pages by key. The server's own links skip by position, and lose a row when one is deleted."""
        order = query.record_type.key if query.record_type and query.record_type.key else query.key
        options = {
            "$select": ",".join(sorted({*query.fields, *order})) if query.fields is not None else "",
            "$orderby": ",".join(order),
        }
        headers = {"prefer": f"odata.maxpagesize={self._connection.page_size}"}
        passed: set[str] = set()
        following = ""
        while True:
            url = with_query(
                self._base + query.endpoint, odata.query_string(options | {"$filter": following})
            )
            records, more = _page(await self._get(url, headers))
            if more and records:
                if not isinstance(last := records[-1], dict) or any(last.get(name) is None for name in order):
                    raise RunAborted(f"a record has no {', '.join(order)}, so the next page cannot be found")
                following = odata.after(order, last, query.record_type)
                if following in passed:
                    raise RunAborted("the server repeats a page although it was asked for the next")
                passed.add(following)
            elif more:
                raise RunAborted("the server sent an empty page that links to a further one")
            yield Page(records)
            if not more:
                return

    async def aclose(self) -> None:
        try:
            if grant := self._credentials.grant:  # a session left open holds on to a licence
                with suppress(WaybillError, TimeoutError):
                    async with asyncio.timeout(_LOGOUT_SECONDS):
                        await self._exchange("POST", self._base + "Logout", b"", grant.headers)
        finally:
            await super().aclose()

    async def _log_in_first(self) -> None:
        """So that a server which is down is not mistaken for one without `$metadata`."""
        try:
            await self._credentials.current()
        except TryLater as error:
            await self._retry(self._credentials.current, [error], repeatable=True)

    async def _login(self) -> Grant:
        settings = self._connection
        login = {"CompanyDB": settings.company, "UserName": settings.username, "Password": settings.password}
        answer = await self._exchange("POST", self._base + "Login", json_codec.encode(login), {})
        if answer.status != 200:
            raise self._login_failure(answer)
        # Every cookie goes back: ROUTEID keeps the session on its node.
        cookies = [
            cookie.partition(";")[0].strip()
            for cookie in httpx.Headers(answer.headers).get_list("set-cookie")
        ]
        body = answer.json()
        session = str(body.get("SessionId", "")) if isinstance(body, dict) else ""
        if not any(cookie.startswith("B1SESSION=") for cookie in cookies):
            if not session:
                raise LoginRefused(f'"{self.name}" does not answer like a Service Layer; check its url')
            cookies.append(f"B1SESSION={session}")
        return Grant({"cookie": "; ".join(cookies)}, secrets=(session,) if session else ())

    def _login_failure(self, answer: Answer) -> WaybillError:
        error, settings = self._error(answer), self._connection
        if isinstance(error, TryLater):
            return error
        known = read_error(answer)
        if known and known.code == _UNKNOWN_COMPANY:
            advice = f'check the company "{settings.company}"'
        elif answer.status == 401:
            advice = f'check the password of "{settings.username}"'
        else:
            advice = "check the url, which ends in /b1s/v1 or /b1s/v2"
        return LoginRefused(f'"{self.name}" refused the login: {advice} ({error})')

    def _failure_on_node(self, answer: Answer) -> WaybillError:
        error = failure(answer)
        if isinstance(error, TryNewSession) and self._credentials.grant:
            self._credentials.discard(self._credentials.grant)
        return error


def _page(answer: Answer) -> tuple[list[Any], bool]:
    body = answer.json()
    if not isinstance(body, dict) or not isinstance(body.get("value"), list):
        raise RunAborted("the answer is not a list of records")
    return body["value"], bool(body.get("@odata.nextLink") or body.get("odata.nextLink"))
