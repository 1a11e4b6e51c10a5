"""Reads with ordinary httpx calls. Writing, retries and limits come from the base class."""

import httpx

from waybill.config import json_codec
from waybill.config.errors import RecordNotFound
from waybill.connectors.answers import member, plain_failure
from waybill.connectors.protocols import Page
from waybill.connectors.writing import WritingConnector


class AccessCode(httpx.Auth):
    def __init__(self, code):
        self._code = code

    def auth_flow(self, request):
        request.headers["Authorization"] = f"Bearer {self._code}"
        yield request


def failure(answer):
    """Only the shop's own word proves that a record is gone. A proxy's 404 does not."""
    message = str(member(answer.json(), "error", "message"))
    return RecordNotFound(message) if "has no document" in message else plain_failure(answer)


class CornerShopConnector(WritingConnector):
    def __init__(self, name, connection, root):
        super().__init__(name, connection, root, auth=AccessCode(connection.access_code), failure=failure)
        self._page_size = connection.page_size

    async def scan(self, query):
        address = httpx.URL(query.endpoint, params={"limit": self._page_size})
        while address:
            page = await self._read(address)
            yield Page(page["items"])
            address = page.get("next")

    async def fetch_one(self, query, path):
        return await self._read(path)

    async def _read(self, address):
        response = await self.client.get(address)
        return json_codec.decode(response.content)  # response.json() would make floats of prices
