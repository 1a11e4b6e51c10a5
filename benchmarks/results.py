"""Medians and ratios. `--json` prints these as they are."""

import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median, median_low

from benchmarks.measuring import Sample
from benchmarks.scenarios import Scenario
from benchmarks.waybill_run import WAYBILL


@dataclass(frozen=True)
class Figures:
    records_per_second: float
    waybill_ratio: float  # above 1 where Waybill is faster
    seconds: list[float]
    peak_megabytes: float
    write_requests: int
    bytes_read: int
    share_of_unselected_read: float
    steady_rate: float | None
    share_of_limit: float | None


@dataclass(frozen=True)
class ScenarioResult:
    scenario: Scenario
    contenders: dict[str, Figures]


def _machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


@dataclass(frozen=True)
class Results:
    repeats: int
    machine: str = field(default_factory=_machine)
    scenarios: dict[str, ScenarioResult] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def summarise(scenario: Scenario, samples: Mapping[str, list[Sample]]) -> ScenarioResult:
    waybill_seconds = median(usage.seconds for usage, _ in samples[WAYBILL])
    return ScenarioResult(
        scenario, {name: _figures(own, scenario.items, waybill_seconds) for name, own in samples.items()}
    )


def _figures(samples: list[Sample], items: int, waybill_seconds: float) -> Figures:
    seconds = [usage.seconds for usage, _ in samples]
    observed = [observation for _, observation in samples]
    return Figures(
        records_per_second=items / median(seconds),
        waybill_ratio=median(seconds) / waybill_seconds,
        seconds=seconds,
        peak_megabytes=median(usage.peak_bytes for usage, _ in samples) / 1e6,
        write_requests=median_low(run.write_requests for run in observed),
        bytes_read=median_low(run.bytes_read for run in observed),
        share_of_unselected_read=median(run.bytes_read / run.unselected_bytes for run in observed),
        steady_rate=_median_if_any(run.steady_rate for run in observed if run.steady_rate),
        share_of_limit=_median_if_any(
            run.steady_rate / run.rate_limit for run in observed if run.steady_rate and run.rate_limit
        ),
    )


def _median_if_any(values: Iterable[float]) -> float | None:
    found = list(values)
    return median(found) if found else None
