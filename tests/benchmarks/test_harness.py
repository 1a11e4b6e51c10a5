import json
import subprocess
import sys
from dataclasses import replace

from benchmarks.locations import REPOSITORY
from benchmarks.process import scratch_folder
from benchmarks.scaling import run_phases
from benchmarks.scenarios import SCENARIOS


def test_waybill_passes_the_check_by_put_in_bulk_and_on_a_rerun() -> None:
    # More items than a page holds, so that paging by key is part of it.
    arguments = ["put", "bulk", "rerun", "--items=520", "--repeats=1", "--no-warm-up", "--json", "--peers"]
    harness = subprocess.run(
        [sys.executable, "-m", "benchmarks", *arguments], cwd=REPOSITORY, capture_output=True, text=True
    )

    assert harness.returncode == 0, harness.stderr
    scenarios = json.loads(harness.stdout)["scenarios"]
    figures = {name: result["contenders"]["waybill"] for name, result in scenarios.items()}
    assert {name: own["write_requests"] for name, own in figures.items()} == {
        "put": 520,
        "bulk": 6,
        "rerun": 0,
    }
    assert all(own["share_of_unselected_read"] == 1 for own in figures.values())


def test_changes_and_a_cleanup_pass_the_check() -> None:
    scenario = replace(SCENARIOS["scale"], items=520)
    with scratch_folder() as scratch:
        _, figures = run_phases(scenario, scratch)
    assert list(figures) == ["first run", "rerun", "10% changed", "cleanup"]
