"""Gets each tool ready to run. Each function yields the environment that its tool needs."""

import filecmp
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from benchmarks.errors import Unavailable
from benchmarks.locations import BENCHMARKS, NODE_RED_INSTALLATION

NODE_RED_FILES = BENCHMARKS / "peers" / "node_red"


@contextmanager
def python_package(name: str) -> Iterator[dict[str, str]]:
    if not find_spec(name):
        raise Unavailable(f"{name} is not installed; `make bench` installs it")
    yield {}


@contextmanager
def node_red() -> Iterator[dict[str, str]]:
    if not shutil.which("node"):
        raise Unavailable("Node.js is not installed")
    manifest, installed = NODE_RED_FILES / "package.json", NODE_RED_INSTALLATION / "installed.json"
    if not (installed.exists() and filecmp.cmp(manifest, installed, shallow=False)):
        _npm_install(manifest)
        shutil.copyfile(manifest, installed)
    yield {"NODE_PATH": str(NODE_RED_INSTALLATION / "node_modules")}


@contextmanager
def prefect() -> Iterator[dict[str, str]]:
    from waybill.flows.server import prefect_server

    with tempfile.TemporaryDirectory() as home, prefect_server(Path(home)) as server:
        yield server.environment | {"PREFECT_LOGGING_LEVEL": "WARNING"}


def _npm_install(manifest: Path) -> None:
    if not shutil.which("npm"):
        raise Unavailable("npm is not installed")
    print("Installing Node-RED into build/node-red", file=sys.stderr)
    NODE_RED_INSTALLATION.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(manifest, NODE_RED_INSTALLATION / "package.json")
    options = ["--no-audit", "--no-fund", "--no-package-lock", "--no-update-notifier", "--ignore-scripts"]
    npm = subprocess.run(
        ["npm", "install", *options], cwd=NODE_RED_INSTALLATION, capture_output=True, text=True
    )
    if npm.returncode:
        reason = npm.stderr.strip().partition("\n")[0]
        raise Unavailable(f"npm could not install Node-RED: {reason}")
