"""A project on a sandbox of this process, and Waybill's commands as processes of their own."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.errors import BenchmarkFailed
from benchmarks.process import run_process, scratch_folder
from benchmarks.waybill_run import COMMAND
from tests.site import Site
from waybill.sandbox import Sandbox


@dataclass(frozen=True)
class Timing:
    size: int
    seconds: float
    cpu_seconds: float
    sandbox_cpu_seconds: float
    requests: int


class Bench(Site):
    def __init__(self, box: Sandbox, folder: Path, size: int) -> None:
        super().__init__(box, folder)
        self.size = size
        self.timings: dict[str, Timing] = {}

    def untimed(self, *arguments: str) -> None:
        run_process([COMMAND, *arguments], {}, self.folder)

    def timed(self, label: str, *arguments: str) -> Any:
        """The command's JSON report. The systems' logs then hold this command's requests only."""
        self.erp.requests.clear()
        self.shop.requests.clear()
        before = time.process_time()
        usage = run_process([COMMAND, *arguments, "--json"], {}, self.folder)
        assert usage.cpu_seconds is not None
        requests = len(self.erp.requests) + len(self.shop.requests)
        self.timings[label] = Timing(
            self.size, usage.seconds, usage.cpu_seconds, time.process_time() - before, requests
        )
        return json.loads(usage.printed)

    def first_run(self, label: str, route: str = "items", *options: str) -> Any:
        self.untimed("activate")
        return self.timed(label, "run", route, *options)


@contextmanager
def bench_of(size: int, items: int) -> Iterator[Bench]:
    with Sandbox(items=items) as box, scratch_folder() as scratch:
        yield Bench(box, scratch / "project", size)


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise BenchmarkFailed(f"{what}: {found!r:.400} instead of {expected!r:.400}")
