"""The workload's ERP, and a shop that keeps what it is sent. It prints its port, and ends with its input."""

import asyncio
import gc
import sys
from http import HTTPStatus
from urllib.parse import parse_qsl

import orjson
import uvloop

from benchmarks.server.catalogue import Catalogue
from benchmarks.server.erp import Erp
from benchmarks.server.wire import Connection, Reply, Request, response
from benchmarks.workload import PAGE_SIZE


class Systems:
    def __init__(self, items: int) -> None:
        self._erp = Erp(Catalogue(items))
        self._articles: list[bytes] = []
        self._page_seconds = 0.0

    def handle(self, request: Request, reply: Reply) -> None:
        path, _, query = request.url.decode().partition("?")
        if path == "/pace":
            self._page_seconds = float(request.body)
            reply(response(b"{}"))
        elif path == "/articles/bulk":
            # A shop adds fields of its own, so its record is not our document byte for byte.
            rows = ({"id": len(self._articles) + 1, **row, "rating": 4} for row in orjson.loads(request.body))
            for row in rows:
                self._articles.append(orjson.dumps(row))
            reply(response(b'{"ok":true}'))
        elif request.method != b"GET" and path.startswith("/articles"):
            reply(response(b"{}", HTTPStatus.METHOD_NOT_ALLOWED))
        else:
            answer = self._page(query) if path == "/articles" else self._erp.answer(request)
            asyncio.get_running_loop().call_later(self._page_seconds, reply, answer)

    def _page(self, query: str) -> bytes:
        start = int(dict(parse_qsl(query)).get("after", 0))
        end = start + PAGE_SIZE
        link = orjson.dumps(f"/articles?after={end}" if end < len(self._articles) else None)
        return response(b'{"items":[%b],"next":%b}' % (b",".join(self._articles[start:end]), link))


async def serve(items: int) -> None:
    systems = Systems(items)
    gc.disable()
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(systems.handle), "127.0.0.1", 0
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    server.close()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
