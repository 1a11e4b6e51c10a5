"""A route's life at two sizes, and the commands that read the larger state afterwards."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.errors import BenchmarkFailed
from benchmarks.process import scratch_folder, tell
from benchmarks.scenarios import Scenario
from benchmarks.server.control import serving
from benchmarks.server.edition import Edition, changed, gone
from benchmarks.waybill_run import FULL_RUN, WAYBILL, Project
from benchmarks.workload import item_code

_HISTORY_LENGTH = 50


class _Phase(NamedTuple):
    edition: Edition
    writes: bool = True
    options: tuple[str, ...] = ()


PHASES = {
    "first run": _Phase("original"),
    "rerun": _Phase("original", writes=False),
    "10% changed": _Phase("changed"),
    "cleanup": _Phase("thinned", options=("--cleanup",)),
}


@dataclass(frozen=True)
class PhaseFigures:
    items: int
    seconds: float
    peak_megabytes: float

    @property
    def seconds_per_record(self) -> float:
        return self.seconds / self.items


@dataclass(frozen=True)
class ScaleResult:
    small: dict[str, PhaseFigures]
    large: dict[str, PhaseFigures]
    state_megabytes: float
    jobs: int
    command_seconds: dict[str, float]


def measure_scale(scenario: Scenario, command_repeats: int) -> ScaleResult:
    items = scenario.items
    with scratch_folder() as scratch:
        _, small = run_phases(replace(scenario, items=max(items // 10, 1)), scratch / "small")
        project, large = run_phases(scenario, scratch / "large")
        state_bytes = sum(file.stat().st_size for file in (project.folder / ".waybill").rglob("*"))
        jobs = items + len(changed(items)) + len(gone(items))
        checks: dict[str, Callable[[Any], bool]] = {
            "status": lambda report: report["routes"][0]["transmitted"] == items - len(gone(items)),
            "history": lambda report: len(report["jobs"]) == min(jobs, _HISTORY_LENGTH),
            f"history items --key {item_code(0)}": lambda report: (
                item_code(0) in {job["key"] for job in report["jobs"]}
            ),
        }
        seconds = {
            line: _time_command(project, line, check, command_repeats) for line, check in checks.items()
        }
    return ScaleResult(small, large, state_bytes / 1e6, jobs, seconds)


def run_phases(scenario: Scenario, scratch: Path) -> tuple[Project, dict[str, PhaseFigures]]:
    figures = {}
    with serving(scenario) as server:
        project = Project(scenario, server, scratch)
        project.waybill("activate")
        for name, phase in PHASES.items():
            server.publish(phase.edition)
            usage = project.waybill(*FULL_RUN, *phase.options)
            tell(f"{scenario.name} {scenario.items:,} {name}", usage)
            server.finish_run(f"{WAYBILL} ({name})", writes_expected=phase.writes)
            assert usage.peak_bytes
            figures[name] = PhaseFigures(scenario.items, usage.seconds, usage.peak_bytes / 1e6)
    return project, figures


def _time_command(project: Project, line: str, check: Callable[[Any], bool], repeats: int) -> float:
    """Checked as JSON, and timed as a person would see it."""
    if not check(report := json.loads(project.waybill(*line.split(), "--json").printed)):
        raise BenchmarkFailed(f"`waybill {line}` does not tell what has happened: {report}")
    return median(project.waybill(*line.split()).seconds for _ in range(repeats))
