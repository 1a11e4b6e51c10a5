"""The results as text."""

from collections.abc import Callable

from benchmarks.columns import aligned, optional
from benchmarks.results import Figures, Results, ScenarioResult
from benchmarks.scaling import ScaleResult
from benchmarks.scenarios import Scenario
from benchmarks.targets import verdicts


def as_text(results: Results) -> str:
    parts = [
        f"Whole processes, every record checked. {results.machine}.",
        *map(_table, results.scenarios.values()),
        _scale_table(results.scale) if results.scale else "",
        "\n".join(f"Left out: {name}, because {reason}" for name, reason in results.left_out.items()),
        _summary(results),
    ]
    return "\n\n".join(filter(None, parts))


def _table(result: ScenarioResult) -> str:
    scenario, columns = result.scenario, _columns(result.scenario)
    rows = [["", *columns]]
    rows += [
        [name, *(cell(figures) for cell in columns.values())] for name, figures in result.contenders.items()
    ]
    heading = f"{scenario.name}: {scenario.title} ({scenario.items:,} items, medians of {result.repeats})"
    return aligned(heading, rows)


def _scale_table(scale: ScaleResult) -> str:
    rows = [["", "records", "seconds", "µs a record", "peak MB"]]
    rows += [
        [
            name,
            f"{run.items:,}",
            f"{run.seconds:.2f}",
            f"{run.seconds_per_record * 1e6:.1f}",
            f"{run.peak_megabytes:,.0f}",
        ]
        for name in scale.large
        for run in (scale.small[name], scale.large[name])
    ]
    return aligned(
        f"scale: in bulk, one run each; the larger state takes {scale.state_megabytes:,.0f} MB", rows
    )


def _summary(results: Results) -> str:
    rows = [["", "measured", "must", "aim", "met"]]
    rows += [[one.line, one.measured, one.must, one.aim, one.met] for one in verdicts(results)]
    return aligned("Targets", rows)


def _columns(scenario: Scenario) -> dict[str, Callable[[Figures], str]]:
    columns: dict[str, Callable[[Figures], str]] = {
        "records/s": lambda figures: f"{figures.records_per_second:,.0f}",
        "Waybill's ratio": lambda figures: f"{figures.waybill_ratio:.2f}x",
        "peak MB": lambda figures: optional(figures.peak_megabytes, ",.0f"),
        "seconds": lambda figures: f"{min(figures.seconds):.2f}-{max(figures.seconds):.2f}",
    }
    if scenario.delay_ms or scenario.deployed:
        columns["steady/s"] = lambda figures: optional(figures.steady_rate, ",.0f")
    if scenario.delay_ms:
        columns["of the limit"] = lambda figures: optional(figures.share_of_limit, ".1%")
    if scenario.rerun:
        columns["writes"] = lambda figures: f"{figures.write_requests:,}"
    if scenario.wide:
        columns["MB read"] = lambda figures: f"{figures.bytes_read / 1e6:,.1f}"
        columns["of unselected"] = lambda figures: f"{figures.share_of_unselected_read:.1%}"
    return columns
