"""Times Waybill's features at two sizes on the sandbox, and checks each result."""

import argparse
import json
import sys
from dataclasses import asdict

from benchmarks.columns import aligned, optional
from benchmarks.errors import BenchmarkFailed
from benchmarks.features.trials import STEP, TRIALS, Series, run_trial

_HEADING = (
    "Whole processes, one run each. CPU is Waybill's own. Without the cost of starting: µs each is CPU per\n"
    f"unit at the larger size, and growth is that against the smaller (1 is linear, {STEP} quadratic)."
)
_COLUMNS = ["", "sizes", "wall s", "CPU s", "µs each", "growth", "sandbox CPU s", "requests"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"{', '.join(TRIALS)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size; default: 1")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of a table")
    arguments = parser.parse_args()
    if unknown := set(arguments.trials) - TRIALS.keys():
        parser.error(f"no trial {min(unknown)}; choose from {', '.join(TRIALS)}")
    return arguments


def row(label: str, series: Series) -> list[str]:
    small, large, each = series.small, series.large, series.cpu_seconds_each(series.large)
    return [
        label,
        f"{small.size:,} / {large.size:,}",
        f"{small.seconds:.2f} / {large.seconds:.2f}",
        f"{small.cpu_seconds:.2f} / {large.cpu_seconds:.2f}",
        optional(each and each * 1e6, ",.0f"),
        optional(series.growth, ".1f"),
        f"{large.sandbox_cpu_seconds:.2f}",
        f"{large.requests:,}",
    ]


def main() -> None:
    arguments = parse_arguments()
    results: dict[str, Series] = {}
    failures = []
    for name in arguments.trials or TRIALS:
        try:
            results |= run_trial(name, arguments.scale)
        except BenchmarkFailed as failure:  # the trials share nothing, so the others still count
            failures.append(f"{name} failed: {failure}")
    if arguments.json:
        print(
            json.dumps(
                {label: asdict(one) | {"growth": one.growth} for label, one in results.items()}, indent=2
            )
        )
    else:
        print(aligned(_HEADING, [_COLUMNS, *(row(label, one) for label, one in results.items())]))
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
