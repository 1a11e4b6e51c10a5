"""What the Python peers share: the server's addresses, and the requests that write documents."""

import os
from typing import NamedTuple

import orjson

from benchmarks.workload import BULK_SIZE, Record

ERP_URL = os.environ["BENCHMARK_ERP_URL"]
SHOP_URL = os.environ["BENCHMARK_SHOP_URL"]
HEADERS = {"content-type": "application/json"}


class Write(NamedTuple):
    method: str
    url: str
    body: bytes


def in_bulks(records: list[Record]) -> list[list[Record]]:
    return [records[start : start + BULK_SIZE] for start in range(0, len(records), BULK_SIZE)]


def writes_for(documents: list[Record], mode: str) -> list[Write]:
    if mode == "bulk":
        return [
            Write("POST", f"{SHOP_URL}/articles/bulk", orjson.dumps(bulk)) for bulk in in_bulks(documents)
        ]
    return [Write("PUT", f"{SHOP_URL}/articles/{each['key']}", orjson.dumps(each)) for each in documents]
