import json
import subprocess
import sys

from benchmarks.locations import REPOSITORY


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
