"""Finds the function behind `{python: "module:function"}`.

A project's modules are imported as members of a private package, never through `sys.path`. So they
shadow nothing, and two projects in one process share nothing.
"""

import importlib
import sys
import threading
from collections.abc import Callable
from hashlib import sha256
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from waybill.config.findings import suggestion

_lock = threading.RLock()
_imported: dict[str, dict[str, bytes]] = {}  # by package: its modules' sources after the last import


def import_function(root: Path, name: str) -> Callable[[Any], Any]:
    """From the project's folder as it is now, or else from an installed module."""
    module, _, attributes = name.partition(":")
    with _lock:
        found: Any = _from_project(root, module) if _holds(root, module) else importlib.import_module(module)
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            functions = [one for one in dir(found) if one[0] != "_" and callable(getattr(found, one))]
            raise AttributeError(f'no function "{attribute}"; {suggestion(attribute, functions)}')
        found = getattr(found, attribute)
    function: Callable[[Any], Any] = found
    return function


def digest_of_modules(root: Path) -> str:
    """Of all the project's modules as they are now, since any may import another."""
    packages = {file.parent for file in root.glob("*/*.py")}
    files = [*root.glob("*.py"), *(file for package in packages for file in package.rglob("*.py"))]
    return sha256(b"\0".join(file.read_bytes() for file in sorted(files) if file.is_file())).hexdigest()


def _holds(root: Path, module: str) -> bool:
    path = root / module.partition(".")[0]
    return path.with_name(f"{path.name}.py").is_file() or any(path.glob("*.py"))


def _from_project(root: Path, module: str) -> ModuleType:
    package = f"_waybill_project_{sha256(bytes(root)).hexdigest()[:12]}"
    if _imported.get(package) != (sources := _sources(package)):
        for name in sources:  # all of them, because an unchanged module may hold on to a changed one
            del sys.modules[name]
        spec = ModuleSpec(package, None)
        spec.submodule_search_locations = [str(root)]
        sys.modules[package] = module_from_spec(spec)
    importlib.invalidate_caches()
    # Cached bytecode would land in the project, and miss an edit of the same second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(f"{package}.{module}")
    except ModuleNotFoundError as error:
        if error.name and _holds(root, error.name):
            fix = f'as in "from . import {error.name}"'
            raise ImportError(f"a project's modules import each other relatively, {fix}") from None
        raise
    finally:
        sys.dont_write_bytecode = before
        _imported[package] = _sources(package)


def _sources(package: str) -> dict[str, bytes]:
    """What the file of each of its imported modules holds now."""
    files = {
        name: Path(getattr(module, "__file__", None) or "")
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == package
    }
    return {name: file.read_bytes() if file.is_file() else b"" for name, file in files.items()}
