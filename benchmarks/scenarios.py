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
    stock_from_total: bool = False
    deployed: bool = False
    scaling: bool = False
    peers: tuple[str, ...] = ()  # those that its targets name


PUT_PEERS = ("dlt-threads", "dlt-aiohttp", "node-red-javascript")
_BULK_PEERS = ("dlt-threads", "node-red-declarative", "node-red-javascript")

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("put", "PUT per record", 20_000, peers=PUT_PEERS),
        Scenario("deployment", "PUT per record, as a Prefect deployment", 20_000, deployed=True),
        Scenario("rerun", "Nothing changed; the peers resend by PUT", 20_000, rerun=True, peers=PUT_PEERS),
        # Fewer items, because the steady rate is what counts, and four seconds of writing show it.
        Scenario("slow", "PUT per record, the target takes 20 ms", 3_000, delay_ms=20, peers=PUT_PEERS),
        Scenario("bulk", f"{BULK_SIZE} records a request", 100_000, mode="bulk", peers=_BULK_PEERS),
        Scenario("wide", "Real-sized items", 2_000, wide=True),
        Scenario(
            "wide-total",
            "Real-sized items, stock from the item's total",
            2_000,
            wide=True,
            stock_from_total=True,
        ),
        Scenario("small", "A short run", 10),
        Scenario("scale", "Ten times the records", 1_000_000, mode="bulk", scaling=True),
    )
}
