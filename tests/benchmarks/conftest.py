"""Makes `benchmarks`, which is not installed, importable."""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

# With the repository on sys.path instead, `config` and `tasks` could be imported by the wrong name.
_spec = PathFinder.find_spec("benchmarks", [str(Path(__file__).parents[2])])
assert _spec
sys.modules.setdefault("benchmarks", module_from_spec(_spec))
