"""Compares every written record with what `workload.map_item` makes of its item."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import orjson

from benchmarks.server.wire import Request
from benchmarks.workload import BULK_SIZE, Record, item_code, item_number


def faults_in(writes: Iterable[Request], due: range, document: Callable[[int], Record]) -> list[str]:
    """Empty if each item that is due was written exactly once, and nothing else was."""
    written = bytearray(due.stop)
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}

    def note(kind: str, example: str) -> None:
        counts[kind] += 1
        examples.setdefault(kind, example)

    for write in writes:
        for key, record in _records(write):
            if (number := item_number(key)) is None or number not in due:
                note("wrong", f"{key}: {record} instead of nothing")
                continue
            if written[number]:
                note("doubled", key)
            written[number] = True
            if not _same(record, expected := document(number)):
                note("wrong", f"{key}: {record} instead of {expected}")
    for number in due:
        if not written[number]:
            note("missing", item_code(number))
    return [f"{count:,} {kind}, such as {examples[kind]}" for kind, count in counts.items()]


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
