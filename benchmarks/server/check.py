"""Compares every written record with what `workload.map_item` makes of its item."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from benchmarks.server.wire import Request
from benchmarks.workload import BULK_SIZE


def faults_in(writes: Iterable[Request], expected: Mapping[str, str]) -> list[str]:
    """Empty if each expected record was written exactly once, and nothing else was."""
    written: Counter[str] = Counter()
    wrong = []
    for write in writes:
        for key, record in _records(write):
            written[key] += 1
            if key not in expected or not _same(record, orjson.loads(expected[key])):
                wrong.append(
                    f"{key}: {orjson.dumps(record).decode()} instead of {expected.get(key, 'nothing')}"
                )
    found = {
        "wrong": wrong,
        "missing": [key for key in expected if key not in written],
        "doubled": [key for key, times in written.items() if times > 1],
    }
    return [f"{len(cases):,} {kind}, such as {cases[0]}" for kind, cases in found.items() if cases]


def _records(write: Request) -> list[tuple[str, Any]]:
    """Each record under the key that the shop would store it by."""
    name = write.url.decode().removeprefix("/articles/")
    try:
        body = orjson.loads(write.body)
    except orjson.JSONDecodeError:
        body = write.body.decode(errors="replace")
    if write.method == b"PUT":
        return [(name, body)]
    if write.method == b"POST" and name == "bulk" and isinstance(body, list) and len(body) <= BULK_SIZE:
        return [(str(row.get("key") if isinstance(row, dict) else row), row) for row in body]
    return [(f"{write.method.decode()} {name}", body)]


def _same(record: Any, expected: dict[str, Any]) -> bool:
    # 1000 and 1000.0 are one number in JSON, but Python also takes 1 for true.
    return record == expected and record["active"] is expected["active"]
