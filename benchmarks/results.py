"""Medians and ratios. `--json` prints these as they are."""

import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, median_low

import msgspec

from benchmarks.measuring import Sample
from benchmarks.scaling import ScaleResult
from benchmarks.scenarios import Scenario
from benchmarks.waybill_run import WAYBILL


@dataclass(frozen=True)
class Figures:
    records_per_second: float
    waybill_ratio: float  # above 1 where Waybill is faster
    seconds: list[float]
    peak_megabytes: float | None
    write_requests: int
    bytes_read: int
    share_of_unselected_read: float
    steady_rate: float | None
    share_of_limit: float | None


@dataclass(frozen=True)
class ScenarioResult:
    scenario: Scenario
    repeats: int
    contenders: dict[str, Figures]


def _machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


@dataclass
class Results:
    machine: str = field(default_factory=_machine)
    scenarios: dict[str, ScenarioResult] = field(default_factory=dict)
    scale: ScaleResult | None = None
    left_out: dict[str, str] = field(default_factory=dict)


def merged(files: Iterable[Path]) -> Results:
    """A later file replaces a scenario whole, so that a ratio never mixes two measurements."""
    parts = [msgspec.json.decode(file.read_bytes(), type=Results) for file in files]
    results = Results("; ".join(dict.fromkeys(part.machine for part in parts))) if parts else Results()
    for part in parts:
        results.scenarios |= part.scenarios
        results.scale = part.scale or results.scale
        results.left_out |= part.left_out
    return results


def summarise(scenario: Scenario, samples: Mapping[str, list[Sample]]) -> ScenarioResult:
    waybill_seconds = median(usage.seconds for usage, _ in samples[WAYBILL])
    return ScenarioResult(
        scenario,
        len(samples[WAYBILL]),
        {name: _figures(own, scenario.items, waybill_seconds) for name, own in samples.items()},
    )


def _figures(samples: list[Sample], items: int, waybill_seconds: float) -> Figures:
    seconds = [usage.seconds for usage, _ in samples]
    observed = [observation for _, observation in samples]
    return Figures(
        records_per_second=items / median(seconds),
        waybill_ratio=median(seconds) / waybill_seconds,
        seconds=seconds,
        peak_megabytes=_median_if_any(usage.peak_bytes / 1e6 for usage, _ in samples if usage.peak_bytes),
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
