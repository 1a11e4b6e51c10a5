"""What Waybill must reach and aims for, held against the results."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from benchmarks.deployment import DEPLOYMENT
from benchmarks.results import Figures, Results
from benchmarks.scaling import PHASES, ScaleResult
from benchmarks.scenarios import PUT_PEERS
from benchmarks.waybill_run import WAYBILL

Met = Literal["aim", "must", "NO", "aim missed", "not measured"]


@dataclass(frozen=True)
class Verdict:
    line: str
    measured: str
    must: str
    aim: str
    met: Met  # the highest target that is reached


class Target(NamedTuple):
    pattern: str
    must: float | None = None
    aim: float | None = None
    at_most: bool = False

    def verdict(self, line: str, value: float | None) -> Verdict:
        sign = "≤ " if self.at_most else "≥ "
        must, aim = ("-" if one is None else sign + self.pattern.format(one) for one in (self.must, self.aim))
        if value is None:
            return Verdict(line, "-", must, aim, "not measured")
        met: Met = "aim missed" if self.must is None else "NO"
        if self._reaches(value, self.must):
            met = "must"
        if self._reaches(value, self.aim):
            met = "aim"
        return Verdict(line, self.pattern.format(value), must, aim, met)

    def _reaches(self, value: float, bound: float | None) -> bool:
        return bound is not None and (value <= bound if self.at_most else value >= bound)


_TIMES, _SHARE = "{:.2f}x", "{:.1%}"
_FEW_BYTES = Target(_SHARE, 0.2, 0.1, at_most=True)
_QUICK = Target("{:.2f} s", 1, 0.5, at_most=True)


def verdicts(results: Results) -> list[Verdict]:
    return [*_beside_peers(results), *_on_its_own(results), *_at_scale(results.scale)]


def _figures(results: Results, scenario: str, contender: str = WAYBILL) -> Figures | None:
    result = results.scenarios.get(scenario)
    return result.contenders.get(contender) if result else None


def _line(results: Results, scenario: str, what: str) -> str:
    """With the size that was run, which need not be the one that the target was set for."""
    result = results.scenarios.get(scenario)
    return f"{scenario}, {result.scenario.items:,}: {what}" if result else f"{scenario}: {what}"


def _beside_peers(results: Results) -> Iterator[Verdict]:
    for scenario, what, peers, target in (
        (
            "put",
            "the faster of dlt (threads) and Node-RED",
            ("dlt-threads", "node-red-javascript"),
            Target(_TIMES, 2),
        ),
        ("put", "dlt with aiohttp", ("dlt-aiohttp",), Target(_TIMES, aim=2)),
        ("slow", "the fastest of dlt and Node-RED", PUT_PEERS, Target(_TIMES, 1)),
        (
            "bulk",
            "the faster of dlt and declarative Node-RED",
            ("dlt-threads", "node-red-declarative"),
            Target(_TIMES, 2),
        ),
        ("bulk", "Node-RED with JavaScript", ("node-red-javascript",), Target(_TIMES, aim=2)),
        ("rerun", "the fastest of dlt and Node-RED", PUT_PEERS, Target(_TIMES, 5, 10)),
    ):
        ratios = [one.waybill_ratio for peer in peers if (one := _figures(results, scenario, peer))]
        # The peer that is missing may have been the fastest.
        ratio = min(ratios) if len(ratios) == len(peers) else None
        yield target.verdict(_line(results, scenario, f"against {what}"), ratio)


def _on_its_own(results: Results) -> Iterator[Verdict]:
    slow, rerun, wide, total, small, direct = (
        _figures(results, name) for name in ("slow", "rerun", "wide", "wide-total", "small", "deployment")
    )
    deployed = _figures(results, "deployment", DEPLOYMENT)
    kept = None
    if direct and deployed and direct.steady_rate and deployed.steady_rate:
        kept = deployed.steady_rate / direct.steady_rate
    for scenario, what, value, target in (
        ("rerun", "writes", rerun and rerun.write_requests, Target("{:,}", 0, at_most=True)),
        ("slow", "steady rate, of the limit", slow and slow.share_of_limit, Target(_SHARE, 0.95, 0.98)),
        ("wide", "bytes, of an unselected read", wide and wide.share_of_unselected_read, _FEW_BYTES),
        ("wide-total", "bytes, of an unselected read", total and total.share_of_unselected_read, _FEW_BYTES),
        ("deployment", "steady rate, of the direct run's", kept, Target(_SHARE, 0.8, 0.9)),
        ("small", "the whole run", small and median(small.seconds), _QUICK),
    ):
        yield target.verdict(_line(results, scenario, what), value)


def _at_scale(scale: ScaleResult | None) -> Iterator[Verdict]:
    growth, memory = Target(_TIMES, 1.5, 1.2, at_most=True), Target("{:,.0f} MB", 1000, 500, at_most=True)
    if not scale:
        yield growth.verdict("scale: time per record", None)
        yield memory.verdict("scale: peak memory", None)
        yield _QUICK.verdict("scale: status and history", None)
        return
    for phase in PHASES:
        small, large = scale.small[phase], scale.large[phase]
        yield growth.verdict(
            f"scale, {large.items:,} against {small.items:,}: {phase}, time per record",
            large.seconds_per_record / small.seconds_per_record,
        )
    for phase, large in scale.large.items():
        yield memory.verdict(f"scale, {large.items:,}: {phase}, peak memory", large.peak_megabytes)
    for command, seconds in scale.command_seconds.items():
        yield _QUICK.verdict(f"scale, {scale.jobs:,} jobs: {command}", seconds)
