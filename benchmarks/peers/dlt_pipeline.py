"""dlt's REST source and a custom destination that fans each batch out. Arguments: threads|aiohttp put|bulk"""

import asyncio
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dlt
import requests
from dlt.sources.rest_api import rest_api_source

from benchmarks.peers.endpoints import ERP_URL, HEADERS, Write, writes_for
from benchmarks.workload import BULK_SIZE, IN_FLIGHT, Record, map_item

_thread = threading.local()
_pool = ThreadPoolExecutor(IN_FLIGHT)


def send_with_threads(writes: list[Write]) -> None:
    def send(write: Write) -> None:
        if not hasattr(_thread, "session"):
            _thread.session = requests.Session()
            _thread.session.trust_env = False  # skips the proxy and netrc look-ups of each request
        answer = _thread.session.request(
            write.method, write.url, data=write.body, headers=HEADERS, timeout=60
        )
        answer.raise_for_status()

    list(_pool.map(send, writes))


def send_with_aiohttp(writes: list[Write]) -> None:
    # Imported here, so that the variant with threads does not pay for them.
    import aiohttp
    import uvloop

    async def lane(session: aiohttp.ClientSession, waiting: Iterator[Write]) -> None:
        for write in waiting:
            async with session.request(write.method, write.url, data=write.body) as answer:
                await answer.read()

    async def send_all(waiting: Iterator[Write]) -> None:
        async with aiohttp.ClientSession(headers=HEADERS, raise_for_status=True) as session:
            await asyncio.gather(*(lane(session, waiting) for _ in range(IN_FLIGHT)))

    uvloop.run(send_all(iter(writes)))


def shop_destination(sender: str, mode: str) -> Any:
    send = {"threads": send_with_threads, "aiohttp": send_with_aiohttp}[sender]

    @dlt.destination(
        batch_size=IN_FLIGHT * BULK_SIZE,
        loader_file_format="typed-jsonl",
        naming_convention="direct",
        max_table_nesting=0,
        max_parallel_load_jobs=1,
    )
    def shop(documents: list[Record], table: object) -> None:
        send(writes_for(documents, mode))

    os.environ["DATA_WRITER__DISABLE_COMPRESSION"] = "true"
    return shop


def sync(sender: str, mode: str) -> None:
    paginator = {"type": "json_link", "next_url_path": "'@odata.nextLink'"}
    items = {
        "name": "items",
        "endpoint": {"path": "Items", "data_selector": "value"},
        "processing_steps": [{"map": map_item}],
    }
    source = rest_api_source(
        {"client": {"base_url": f"{ERP_URL}/", "paginator": paginator}, "resources": [items]}
    )
    dlt.pipeline("items", destination=shop_destination(sender, mode)).run(source)


if __name__ == "__main__":
    sync(*sys.argv[1:])
