import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.project import PROJECTS


@pytest.mark.parametrize("project", PROJECTS)
def test_the_invariants_hold(project):
    """In a process of its own, where the order of sets can be fixed too."""
    options = ["--steps=1", "--seed=1", "--examples=2", f"--project={project}"]
    result = subprocess.run(
        [sys.executable, "-m", "tests.simulation", *options],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
