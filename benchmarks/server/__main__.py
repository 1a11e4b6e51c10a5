"""Serves on a free loopback port, which it prints, until its standard input is closed."""

import asyncio
import gc
import sys
from pathlib import Path

import orjson
import uvloop

from benchmarks.server.catalogue import Catalogue
from benchmarks.server.check import faults_in
from benchmarks.server.erp import Erp
from benchmarks.server.observation import Observation
from benchmarks.server.shop import Shop
from benchmarks.server.wire import Connection, Reply, Request, response
from benchmarks.workload import IN_FLIGHT


class Systems:
    def __init__(self, catalogue: Catalogue, delay_seconds: float, *, lean: bool) -> None:
        self._catalogue = catalogue
        self._delay_seconds = delay_seconds
        self._lean = lean
        self._start_afresh()

    def handle(self, request: Request, reply: Reply) -> None:
        if request.url.startswith(b"/articles/"):
            self._shop.take(request, reply)
        elif request.url == b"/finish":
            reply(response(orjson.dumps(self._observation(**orjson.loads(request.body)))))
            self._start_afresh()
        elif request.url == b"/publish":
            self._catalogue.publish(orjson.loads(request.body))
            reply(response(b"{}"))
        else:
            reply(self._erp.answer(request))

    def _start_afresh(self) -> None:
        self._erp, self._shop = Erp(self._catalogue), Shop(self._delay_seconds, lean=self._lean)
        gc.collect()

    def _observation(self, writes_expected: bool, reads_expected: bool) -> Observation:
        erp, shop, catalogue = self._erp, self._shop, self._catalogue
        faults = faults_in(shop.writes(), catalogue.due if writes_expected else range(0), catalogue.document)
        if reads_expected and erp.items_read < len(catalogue):
            faults.append(f"only {erp.items_read:,} of {len(catalogue):,} items were read")
        if shop.peak_in_flight > IN_FLIGHT:
            faults.append(f"{shop.peak_in_flight} requests were in flight, and {IN_FLIGHT} are allowed")
        return Observation(
            faults=faults,
            write_requests=shop.write_requests,
            bytes_read=erp.bytes_read,
            unselected_bytes=catalogue.unselected_bytes,
            steady_rate=shop.steady_rate(),
            rate_limit=shop.rate_limit(),
        )


async def serve(items: str, delay_ms: str, memory: str, recorded_item: str = "") -> None:
    recorded = orjson.loads(Path(recorded_item).read_bytes()) if recorded_item else None
    lean = memory == "lean"
    systems = Systems(Catalogue(int(items), recorded, lean=lean), int(delay_ms) / 1000, lean=lean)
    gc.disable()  # it runs between the runs instead
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(systems.handle), "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    # The pipe also closes when the harness is killed, so no server is left behind.
    await asyncio.to_thread(sys.stdin.read)
    server.close()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
