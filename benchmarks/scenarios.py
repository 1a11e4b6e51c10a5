"""The work that is timed."""

from dataclasses import dataclass
from typing import Literal

from benchmarks.workload import BULK_SIZE

Mode = Literal["put", "bulk"]


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    items: int
    mode: Mode = "put"
    delay_ms: int = 0
    rerun: bool = False
    wide: bool = False


SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("put", "PUT per record", 20_000),
        Scenario("slow", "PUT per record, the target takes 20 ms", 20_000, delay_ms=20),
        Scenario("bulk", f"{BULK_SIZE} records a request", 100_000, mode="bulk"),
        Scenario("rerun", "nothing changed; the peers resend by PUT", 20_000, rerun=True),
        Scenario("wide", "real-sized items; the peers read without $select", 2_000, wide=True),
    )
}
