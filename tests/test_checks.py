"""The static checks see the source: a planted mistake fails them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.site import REPOSITORY

FOLDERS = [path.parent.name for path in REPOSITORY.glob("*/__init__.py")]
FOLDERS = [name for name in FOLDERS if name not in ("tests", "benchmarks")]


def check(tmp_path, target, tool, planted):
    tools = Path(sys.executable).parent
    if not (tools / tool).exists():
        pytest.skip(f"{tool} is not installed; `make lint` installs it")
    for folder in FOLDERS:
        shutil.copytree(REPOSITORY / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(REPOSITORY / name, tmp_path)
    if (cache := REPOSITORY / "build/mypy").exists():
        shutil.copytree(cache, tmp_path / "build/mypy")
    for name, text in planted.items():
        (tmp_path / name).write_text(text)
    return subprocess.run(["make", target, f"BIN={tools}"], cwd=tmp_path, capture_output=True, text=True)


def test_a_type_error_fails_in_every_folder(tmp_path):
    result = check(
        tmp_path, "types", "mypy", {f"{folder}/planted.py": "number: int = 'a'\n" for folder in FOLDERS}
    )
    assert result.returncode != 0
    assert result.stdout.count("planted.py:1: error") == len(FOLDERS)


def test_an_upward_import_and_a_library_out_of_place_fail(tmp_path):
    planted = {
        "state/planted.py": "import waybill.tasks.job\n",
        "tasks/planted.py": "import duckdb\n",
        "sandbox/planted.py": "import waybill.config.errors\n",
    }
    result = check(tmp_path, "imports", "lint-imports", planted)
    assert result.returncode != 0
    assert "3 broken" in result.stdout


def test_packages_of_one_layer_that_import_each_other_fail(tmp_path):
    planted = {
        "connectors/service_layer/planted.py": "import waybill.connectors.shopware.errors\n",
        "connectors/shopware/planted.py": "import waybill.connectors.service_layer.errors\n",
    }
    result = check(tmp_path, "imports", "lint-imports", planted)
    assert result.returncode != 0
    assert "in a circle BROKEN" in result.stdout
    assert "entry point BROKEN" in result.stdout and "2 broken" in result.stdout
