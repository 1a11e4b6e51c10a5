import shutil
import subprocess

import pytest

from tests.site import REPOSITORY


def from_npm(name, version, file):
    """A file of the package, which is installed into build/ on first use."""
    folder = REPOSITORY / "build" / name
    if not (path := folder / "node_modules" / name / file).exists():
        options = ["--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock"]
        install = ["npm", "install", *options, f"{name}@{version}"]
        if not shutil.which("npm") or subprocess.run(install, capture_output=True).returncode:
            pytest.skip(f"{name} cannot be installed with npm")
    return path
