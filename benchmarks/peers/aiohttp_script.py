"""A plain script with no state, retries or configuration: the ceiling. Arguments: put|bulk"""

import asyncio
import sys

import aiohttp
import orjson
import uvloop

from benchmarks.peers.endpoints import ERP_URL, HEADERS, Write, writes_for
from benchmarks.workload import IN_FLIGHT, PAGE_SIZE, map_item


async def read(session: aiohttp.ClientSession, queue: asyncio.Queue[Write | None], mode: str) -> None:
    link = "Items"
    while link:
        async with session.get(f"{ERP_URL}/{link}") as answer:
            page = orjson.loads(await answer.read())
        link = page.get("@odata.nextLink")
        for write in writes_for([map_item(source) for source in page["value"]], mode):
            await queue.put(write)
    for _ in range(IN_FLIGHT):
        await queue.put(None)


async def send(session: aiohttp.ClientSession, queue: asyncio.Queue[Write | None]) -> None:
    while write := await queue.get():
        async with session.request(write.method, write.url, data=write.body) as answer:
            await answer.read()


async def sync(mode: str) -> None:
    queue: asyncio.Queue[Write | None] = asyncio.Queue(2 * PAGE_SIZE if mode == "put" else IN_FLIGHT)
    async with aiohttp.ClientSession(headers=HEADERS, raise_for_status=True) as session:
        await asyncio.gather(read(session, queue, mode), *(send(session, queue) for _ in range(IN_FLIGHT)))


if __name__ == "__main__":
    uvloop.run(sync(sys.argv[1]))
