"""Prefect with one task per request, against a running server. Arguments: put|bulk"""

import sys

import httpx
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from benchmarks.peers.endpoints import ERP_URL, HEADERS, in_bulks, writes_for
from benchmarks.workload import IN_FLIGHT, Record, map_item

_client = httpx.Client(headers=HEADERS, timeout=60)


@task(cache_policy=NO_CACHE, persist_result=False)
def transfer(sources: list[Record], mode: str) -> None:
    for write in writes_for([map_item(source) for source in sources], mode):
        _client.request(write.method, write.url, content=write.body).raise_for_status()


@flow(task_runner=ThreadPoolTaskRunner(max_workers=IN_FLIGHT))
def sync(mode: str) -> None:
    link, futures = "Items", []
    while link:
        page = _client.get(f"{ERP_URL}/{link}").raise_for_status().json()
        link, sources = page.get("@odata.nextLink"), page["value"]
        groups = in_bulks(sources) if mode == "bulk" else [[source] for source in sources]
        # `quote` keeps Prefect from walking through the records.
        futures += [transfer.submit(quote(group), mode) for group in groups]
    for future in futures:
        future.result()


if __name__ == "__main__":
    sync(sys.argv[1])
