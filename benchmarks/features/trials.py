"""The features that are timed, and how their cost grows."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.features import exports, imports, lookups
from benchmarks.features.bench import Bench, Timing, bench_of

STEP = 5  # from the smaller size to the larger
_BASE_SIZE = 2
_FEW_ITEMS = 20
_NOISE_SECONDS = 0.05


@dataclass(frozen=True)
class Trial:
    work: Callable[[Bench], None]
    size: int
    with_as_many_items: bool = False


TRIALS = {
    "find": Trial(imports.find, 1000),
    "queue": Trial(imports.queue, 5000),
    "dispatch": Trial(imports.dispatch, 5000),
    "long-order": Trial(imports.long_order, 5000),
    "row-data": Trial(lookups.row_data, 2500, with_as_many_items=True),
    "linked-filter": Trial(lookups.linked_filter, 2500, with_as_many_items=True),
    "value-table": Trial(lookups.value_table, 100_000),
    "dry-run": Trial(exports.dry_run, 10_000, with_as_many_items=True),
    "unsorted-keys": Trial(exports.unsorted_keys, 50_000),
    "patch": Trial(exports.patch, 5000, with_as_many_items=True),
    "two-steps": Trial(exports.two_steps, 5000, with_as_many_items=True),
    "routes": Trial(exports.many_routes, 200),
}


@dataclass(frozen=True)
class Series:
    base: Timing  # next to no work, so this is the cost of starting
    small: Timing
    large: Timing

    def cpu_seconds_each(self, timing: Timing) -> float | None:
        extra = timing.cpu_seconds - self.base.cpu_seconds
        return extra / (timing.size - self.base.size) if extra > _NOISE_SECONDS else None

    @property
    def growth(self) -> float | None:
        """About 1 where the cost is linear, and about STEP where it is quadratic."""
        small, large = self.cpu_seconds_each(self.small), self.cpu_seconds_each(self.large)
        return large / small if small and large else None


def run_trial(name: str, scale: float) -> dict[str, Series]:
    trial = TRIALS[name]
    small = max(round(trial.size * scale / STEP), _BASE_SIZE + 1)
    timings = []
    for size in (_BASE_SIZE, small, small * STEP):
        print(f"{name} {size:,}", file=sys.stderr)
        with bench_of(size, size if trial.with_as_many_items else _FEW_ITEMS) as bench:
            trial.work(bench)
            timings.append(bench.timings)
    return {label: Series(*(one[label] for one in timings)) for label in timings[0]}
