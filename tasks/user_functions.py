"""Finds the function behind `{python: "module:function"}`."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def import_function(root: Path, name: str) -> Callable[[Any], Any]:
    """From an installed module, or else from one in the project's folder."""
    if str(root) not in sys.path:
        sys.path.append(str(root))
    module, _, function = name.partition(":")
    found: Callable[[Any], Any] = getattr(importlib.import_module(module), function)
    return found
