"""Keeps SAP Business One in step with shops and other systems.

route = waybill.load("my-sync").route("items")
route.run(full=True).jobs
"""

from os import PathLike
from typing import TYPE_CHECKING

from waybill.config.errors import ConfigError, WaybillError

if TYPE_CHECKING:
    from waybill.api import Workspace

__all__ = ["ConfigError", "WaybillError", "load"]


def load(folder: str | PathLike[str] = ".", environment: str | None = None) -> "Workspace":
    """Open the project in this folder, or one of its environments. That needs no server, state or secret."""
    from waybill.api import Workspace  # here, so that `waybill --help` does not pay for it

    return Workspace(folder, environment=environment)
