"""What the server tells the harness about one run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Observation:
    faults: list[str]
    write_requests: int
    bytes_read: int
    unselected_bytes: int
    steady_rate: float | None
    rate_limit: float | None
