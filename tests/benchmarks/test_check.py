import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from benchmarks.errors import BenchmarkFailed
from benchmarks.scenarios import SCENARIOS
from benchmarks.server.control import HOST, Server, serving
from benchmarks.workload import Record, item, map_item

FIRST, SECOND, THIRD = (map_item(item(number)) for number in range(3))

pytestmark = pytest.mark.parametrize("mode", ["put", "bulk"])


@pytest.fixture(scope="module")
def server() -> Iterator[Server]:
    with serving(replace(SCENARIOS["put"], items=3)) as running:
        yield running


def read_and_write(server: Server, mode: str, documents: list[Record]) -> None:
    requests: list[tuple[str, str, str | None]] = [("GET", "/b1s/v2/Items", None)]
    if mode == "bulk":
        requests.append(("POST", "/articles/bulk", json.dumps(documents)))
    else:
        requests += [("PUT", f"/articles/{document['key']}", json.dumps(document)) for document in documents]
    with closing(HTTPConnection(HOST, server.port)) as connection:
        for request in requests:
            connection.request(*request)
            connection.getresponse().read()


def test_the_right_records_pass_in_any_order(server: Server, mode: str) -> None:
    read_and_write(server, mode, [THIRD, FIRST, SECOND])
    assert server.finish_run("a peer").faults == []


@pytest.mark.parametrize(
    ("documents", "fault"),
    [
        ([FIRST, SECOND | {"price": 0.01}, THIRD], "1 wrong, such as a000001"),
        ([FIRST, SECOND | {"active": 1}, THIRD], "1 wrong, such as a000001"),
        ([FIRST, THIRD], "1 missing, such as a000001"),
        ([FIRST, SECOND, SECOND, THIRD], "1 doubled, such as a000001"),
    ],
)
def test_a_faulty_record_fails_the_benchmark(
    server: Server, mode: str, documents: list[Record], fault: str
) -> None:
    read_and_write(server, mode, documents)
    with pytest.raises(BenchmarkFailed, match=fault):
        server.finish_run("a peer")


def test_a_rerun_may_not_write_even_a_right_record(server: Server, mode: str) -> None:
    read_and_write(server, mode, [FIRST])
    with pytest.raises(BenchmarkFailed, match="instead of nothing"):
        server.finish_run("waybill", writes_expected=False)
