"""The harness's end of the server, which runs as a process of its own."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

from benchmarks.errors import BenchmarkFailed, Unavailable
from benchmarks.locations import RECORDED_ITEM, REPOSITORY
from benchmarks.scenarios import Scenario
from benchmarks.server.edition import Edition
from benchmarks.server.observation import Observation

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    port: int

    @property
    def environment(self) -> dict[str, str]:
        url = f"http://{HOST}:{self.port}"
        return {"BENCHMARK_ERP_URL": f"{url}/b1s/v2", "BENCHMARK_SHOP_URL": url}

    def finish_run(
        self, contender: str, *, writes_expected: bool = True, reads_expected: bool = True
    ) -> Observation:
        """Checks all that has happened since the last call."""
        expected = {"writes_expected": writes_expected, "reads_expected": reads_expected}
        observation = Observation(**self._ask("/finish", expected))
        if observation.faults:
            raise BenchmarkFailed("\n  ".join([f"{contender} failed the check:", *observation.faults]))
        return observation

    def publish(self, edition: Edition) -> None:
        self._ask("/publish", edition)

    def _ask(self, path: str, body: object) -> Any:
        with closing(HTTPConnection(HOST, self.port, timeout=600)) as connection:
            connection.request("POST", path, json.dumps(body))
            return json.load(connection.getresponse())


@contextmanager
def serving(scenario: Scenario) -> Iterator[Server]:
    command = [sys.executable, "-m", "benchmarks.server", str(scenario.items), str(scenario.delay_ms)]
    command.append("lean" if scenario.scaling else "prepared")
    if scenario.wide:
        if not RECORDED_ITEM.is_file():
            raise Unavailable(f"it is built from a recorded item, and there is none at {RECORDED_ITEM}")
        command.append(str(RECORDED_ITEM))
    with subprocess.Popen(command, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        if not (port := process.stdout.readline()):
            raise BenchmarkFailed("the server did not start; it needs httptools, orjson and uvloop")
        yield Server(int(port))
