"""Starts and stops the practice systems."""

import asyncio
import socket
import ssl
import threading
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Self

from aiohttp import web

from waybill.sandbox.erp.seed import seed_company
from waybill.sandbox.erp.service import Erp
from waybill.sandbox.shop.service import Shop
from waybill.sandbox.shopware.service import Shopware
from waybill.sandbox.system import PracticeSystem

HOST = "127.0.0.1"
# Far above the ERP's own limit, so that an overlong URL gets the ERP's answer and not aiohttp's.
LONGEST_REQUEST_LINE = 2**20


class Sandbox:
    """A practice ERP and two shops, served on loopback from a background thread. Port 0 takes a free one."""

    def __init__(
        self,
        items: int = 1200,
        seed: int = 1,
        erp_port: int = 0,
        shop_port: int = 0,
        tls: ssl.SSLContext | None = None,
        shopware_port: int = 0,
    ) -> None:
        self.erp = Erp(seed_company(items, seed))
        self.shop = Shop()
        self.shopware = Shopware()
        self._ports: dict[PracticeSystem, int] = {
            self.erp: erp_port,
            self.shop: shop_port,
            self.shopware: shopware_port,
        }
        self._tls = tls
        self._running: tuple[threading.Thread, Future[None]] | None = None

    def start(self) -> Self:
        """Returns once all systems listen. After `stop`, they come back on the same ports."""
        if self._running is not None:
            raise RuntimeError("The sandbox is already running.")
        listening: Future[None] = Future()
        stopping: Future[None] = Future()
        thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(listening, stopping)), name="sandbox", daemon=True
        )
        thread.start()
        listening.result()
        self._running = thread, stopping
        return self

    def stop(self) -> None:
        if self._running is not None:
            thread, stopping = self._running
            self._running = None
            stopping.set_result(None)
            thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    async def _serve(self, listening: Future[None], stopping: Future[None]) -> None:
        try:
            async with AsyncExitStack() as cleanup:
                for system in self._ports:
                    await self._listen(system, cleanup)
                listening.set_result(None)
                await asyncio.wrap_future(stopping)
        except Exception as error:
            if listening.done():
                raise
            listening.set_exception(error)

    async def _listen(self, system: PracticeSystem, cleanup: AsyncExitStack) -> None:
        listener = cleanup.enter_context(socket.create_server((HOST, self._ports[system])))
        port = self._ports[system] = listener.getsockname()[1]
        system.origin = f"{'https' if self._tls else 'http'}://{HOST}:{port}"
        server = web.Server(system.handle, access_log=None, max_line_size=LONGEST_REQUEST_LINE)
        runner = web.ServerRunner(server, shutdown_timeout=0.05)  # a hanging fault must not hold up the stop
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener, ssl_context=self._tls, backlog=1024).start()
