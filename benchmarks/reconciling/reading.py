"""The yardstick: reads and decodes both lists with Waybill's connectors, one after the other, and no more."""

import gc
from contextlib import aclosing
from operator import itemgetter
from pathlib import Path

from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.connectors.protocols import Query
from waybill.connectors.scans import complete_scan
from waybill.engine.connections import Connections, ConnectorPool
from waybill.engine.event_loop import run_blocking

_LISTS = {
    "erp": Query("Items", ["ItemCode"]),
    "shop": Query("articles", ["key"], records=itemgetter("items")),
}


async def read_both(root: Path) -> int:
    async with aclosing(ConnectorPool(root)) as pool:
        connections = Connections(Project.read(root), Secrets(root), pool)
        await connections.connect(list(_LISTS))
        scans = (complete_scan(connections.connectors[name], query) for name, query in _LISTS.items())
        return sum([len(page.records) for scan in scans async for page in scan])


if __name__ == "__main__":
    gc.set_threshold(500_000, 10, 10)  # as the command does
    print(run_blocking(read_both(Path.cwd())))
