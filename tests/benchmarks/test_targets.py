from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.__main__ import as_json
from benchmarks.chart import as_svg
from benchmarks.process import Usage
from benchmarks.results import Results, merged, summarise
from benchmarks.scenarios import SCENARIOS
from benchmarks.server.observation import Observation
from benchmarks.targets import Target, verdicts

SEEN = Observation([], 0, 1, 1, None, None)


def results_of(scenario: str, seconds: dict[str, float]) -> Results:
    samples = {name: [(Usage(own), SEEN)] for name, own in seconds.items()}
    return Results(scenarios={scenario: summarise(replace(SCENARIOS[scenario], items=10), samples)})


@pytest.mark.parametrize(
    ("target", "value", "met"),
    [
        (Target("{}", 5, 10), 4.9, "NO"),
        (Target("{}", 5, 10), 5, "must"),
        (Target("{}", 5, 10), 10, "aim"),
        (Target("{}", aim=2), 1.9, "aim missed"),
        (Target("{}", 1, 0.5, at_most=True), 0.7, "must"),
        (Target("{}", 0, at_most=True), 0, "must"),
        (Target("{}", 0, at_most=True), 1, "NO"),
        (Target("{}", 1), None, "not measured"),
    ],
)
def test_the_highest_target_that_is_reached(target: Target, value: float | None, met: str) -> None:
    assert target.verdict("a line", value).met == met


def test_the_faster_peer_decides_and_none_may_be_missing() -> None:
    seconds = {"waybill": 1.0, "dlt-threads": 3.0}
    assert verdicts(results_of("put", seconds))[0].met == "not measured"
    verdict = verdicts(results_of("put", seconds | {"node-red-javascript": 1.5}))[0]
    assert (verdict.measured, verdict.met) == ("1.50x", "NO")


def test_saved_results_are_merged_into_one_chart(tmp_path: Path) -> None:
    files = []
    for number, (scenario, peer_seconds) in enumerate([("put", 9.0), ("bulk", 0.5), ("put", 3.0)]):
        files.append(tmp_path / f"{number}.json")
        files[-1].write_text(as_json(results_of(scenario, {"waybill": 1.0, "script": peer_seconds})))

    texts = [shape.text for shape in ElementTree.fromstring(as_svg(merged(files)))]

    assert [text for text in texts if text and text.endswith("x")] == ["3.00x", "0.50x"]
