"""Finds the function behind `{python: "module:function"}`.

A project's modules are imported as members of a private package, never through `sys.path`. So they
shadow nothing, and two projects in one process share nothing.
"""

import builtins
import importlib
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from waybill.config.findings import suggestion

_lock = threading.RLock()
_projects: dict[Path, "_ProjectModules"] = {}


def import_function(root: Path, name: str) -> Callable[[Any], Any]:
    """From the project's folder as it is now, or else from an installed module."""
    module, _, attributes = name.partition(":")
    with _lock:
        if root not in _projects:
            _projects[root] = _ProjectModules(root, f"_waybill_project_{len(_projects)}")
            sys.meta_path.insert(0, _projects[root])
        found: Any = _projects[root].load(module)
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            functions = [one for one in dir(found) if one[0] != "_" and callable(getattr(found, one))]
            raise AttributeError(f'no function "{attribute}"; {suggestion(attribute, functions)}')
        found = getattr(found, attribute)
    function: Callable[[Any], Any] = found
    return function


class _ProjectModules:
    """The finder of one project's private package."""

    def __init__(self, root: Path, package: str) -> None:
        self.sources: dict[Path, bytes] = {}
        self.builtins = {**vars(builtins), "__import__": self._import}
        self._root, self._package = root, package

    def load(self, module: str) -> ModuleType:
        if not self._holds(module):
            return importlib.import_module(module)
        if any(not path.is_file() or path.read_bytes() != source for path, source in self.sources.items()):
            self._forget()
        return importlib.import_module(f"{self._package}.{module}")

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name == self._package:
            package = ModuleSpec(name, None)
            package.submodule_search_locations = [str(self._root)]
            return package
        if not path or not name.startswith(f"{self._package}."):
            return None
        spec = FileFinder(path[0], (SourceFileLoader, [".py"])).find_spec(name)
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin, self)
        return spec

    def _holds(self, module: str) -> bool:
        path = self._root / module.partition(".")[0]
        return path.with_name(f"{path.name}.py").is_file() or any(path.glob("*.py"))

    def _forget(self) -> None:
        """All of them, because an unchanged module may hold on to a changed one."""
        self.sources.clear()
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == self._package]:
            del sys.modules[name]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """An import statement finds a neighbour first, unless it names the standard library or itself."""
        top, importer = name.partition(".")[0], (globals or {}).get("__name__")
        is_itself = importer == f"{self._package}.{top}" and not (self._root / top).is_dir()
        if level == 0 and top not in sys.stdlib_module_names and not is_itself and self._holds(top):
            globals, level = {"__package__": self._package}, 1
        return builtins.__import__(name, globals, locals, fromlist, level)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, project: _ProjectModules) -> None:
        super().__init__(name, path)
        self._project = project

    def get_code(self, fullname: str) -> CodeType:
        """Without cached bytecode, which would land in the project and miss an edit of the same second."""
        source = self._project.sources[Path(self.path)] = self.get_data(self.path)
        return self.source_to_code(source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._project.builtins
        super().exec_module(module)
