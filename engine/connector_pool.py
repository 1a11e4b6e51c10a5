"""One connector for each connection, so that its login and its limits are shared by all who use it."""

from contextlib import AsyncExitStack
from pathlib import Path

from waybill.config.connections import Connection
from waybill.connectors.kinds import open_connector
from waybill.connectors.protocols import Connector


class ConnectorPool:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._open: dict[str, tuple[Connection, Connector]] = {}
        self._closing = AsyncExitStack()

    def connector(self, name: str, resolved: Connection) -> Connector:
        """A new one after a change of settings or a refused login; the old stays open for its runs."""
        if name not in self._open or self._open[name][0] != resolved or self._open[name][1].refused:
            self._open[name] = resolved, open_connector(name, resolved, self._root)
            self._closing.push_async_callback(self._open[name][1].aclose)
        return self._open[name][1]

    async def aclose(self) -> None:
        await self._closing.aclose()
