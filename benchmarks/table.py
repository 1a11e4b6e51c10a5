"""The results as text."""

from collections.abc import Callable

from benchmarks.results import Figures, Results, ScenarioResult
from benchmarks.scenarios import Scenario


def as_text(results: Results) -> str:
    heading = f"Whole processes, medians of {results.repeats}, every record checked. {results.machine}."
    left_out = "\n".join(f"Left out: {name}, because {reason}" for name, reason in results.left_out.items())
    return "\n\n".join(filter(None, [heading, *map(_table, results.scenarios.values()), left_out]))


def _table(result: ScenarioResult) -> str:
    scenario, columns = result.scenario, _columns(result.scenario)
    rows = [["", *columns]]
    rows += [
        [name, *(cell(figures) for cell in columns.values())] for name, figures in result.contenders.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n  ".join([f"{scenario.name}: {scenario.title} ({scenario.items:,} items)", *lines])


def _columns(scenario: Scenario) -> dict[str, Callable[[Figures], str]]:
    columns: dict[str, Callable[[Figures], str]] = {
        "records/s": lambda figures: f"{figures.records_per_second:,.0f}",
        "Waybill's ratio": lambda figures: f"{figures.waybill_ratio:.2f}x",
        "peak MB": lambda figures: f"{figures.peak_megabytes:,.0f}",
        "seconds": lambda figures: f"{min(figures.seconds):.2f}-{max(figures.seconds):.2f}",
    }
    if scenario.delay_ms:
        columns["steady/s"] = lambda figures: _optional(figures.steady_rate, ",.0f")
        columns["of the limit"] = lambda figures: _optional(figures.share_of_limit, ".1%")
    if scenario.rerun:
        columns["writes"] = lambda figures: f"{figures.write_requests:,}"
    if scenario.wide:
        columns["MB read"] = lambda figures: f"{figures.bytes_read / 1e6:,.1f}"
        columns["of unselected"] = lambda figures: f"{figures.share_of_unselected_read:.1%}"
    return columns


def _optional(value: float | None, pattern: str) -> str:
    return "-" if value is None else format(value, pattern)
