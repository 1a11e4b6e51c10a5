"""What is known of the routes' deployments in Prefect. It is a plain file beside Prefect's own state."""

from pathlib import Path

import msgspec

from waybill.config.environments import project_name
from waybill.state.folder import file_errors, state_folder


class Timing(msgspec.Struct, frozen=True):
    """When a schedule fires."""

    zone: str
    cron: str | None = None
    seconds: float | None = None  # of an interval, which counts from its anchor
    anchor: float = 0


class Deployment(msgspec.Struct):
    id: str = ""
    version: str = ""  # of the definition that was applied last
    work_pool: str | None = None  # that definition's
    slugs: list[str] = []  # of its schedules
    automated: bool = False  # when both sides last agreed, which tells who has switched since
    paused: bool = False  # the deployment, at that time
    # What people have done to the schedules in Prefect.
    off: list[str] = []  # the slugs of the route's schedules that are switched off, changed or deleted
    added: list[Timing] = []  # those that fire and are not the route's
    changed_at: float = 0  # those two; no run was due by them before
    last_on: list[str] = []  # the ids of those that were on before all were switched off


class Deployments(msgspec.Struct):
    project: str = ""  # its name in Prefect, which outlasts a renamed folder
    flows: list[str] = []  # the id of each that was ever the project's
    routes: dict[str, Deployment] = {}


def prefect_home(root: Path) -> Path:
    return state_folder(root) / "prefect"


def read_deployments(root: Path) -> Deployments:
    try:
        return msgspec.json.decode((prefect_home(root) / "routes.json").read_bytes(), type=Deployments)
    except (OSError, msgspec.DecodeError):
        return Deployments()  # the service finds its deployments again by their names


def name_in_prefect(root: Path) -> str:
    return read_deployments(root).project or project_name(root)


def write_deployments(root: Path, deployments: Deployments) -> None:
    path = prefect_home(root) / "routes.json"
    with file_errors(f"{path} cannot be written"):
        path.with_suffix(".partial").write_bytes(msgspec.json.encode(deployments))
        path.with_suffix(".partial").replace(path)
