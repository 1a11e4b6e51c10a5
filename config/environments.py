"""Environments: one project's routes, run against other systems with a state of their own.

An environment is a folder in `environments/`. It is the `root` of all that runs in it, so its state and its
secrets are apart from the others' without any caller having to see to that.
"""

import re
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion

SETTINGS_FILE = "waybill.yaml"
ENVIRONMENTS = "environments"
ENVIRONMENT_NAME = re.compile(r"[a-z][a-z0-9-]{0,39}")  # it becomes part of names in Prefect


def environment_name(root: Path) -> str | None:
    """None for a project's own folder."""
    is_environment = root.parent.name == ENVIRONMENTS and (root.parents[1] / SETTINGS_FILE).is_file()
    return root.name if is_environment else None


def project_folder(root: Path) -> Path:
    """Where the files lie that all environments share."""
    return root.parents[1] if environment_name(root) else root


def project_name(root: Path) -> str:
    """Tells the environments of a project apart, too."""
    return "-".join(filter(None, [project_folder(root).name, environment_name(root)]))


def environments_of(root: Path) -> dict[str, Path]:
    folders = sorted((project_folder(root) / ENVIRONMENTS).glob("[!.]*"))
    return {folder.name: folder for folder in folders if folder.is_dir()}


def environment_root(folder: Path, name: str | None) -> Path:
    """The root for an environment's name, if one is given. It is never guessed."""
    own = environment_name(folder)
    if not name or name.lower() == (own or "").lower():
        return folder
    if own:
        raise ConfigError(f'this is the folder of the environment "{own}", but "{name}" is asked for')
    known = environments_of(folder)
    if root := next((root for known_name, root in known.items() if known_name.lower() == name.lower()), None):
        return root
    raise ConfigError(
        f'no environment "{name}"; {suggestion(name, known)}\n'
        "Name none to use the project's own folder. `waybill environments` lists and adds them."
    )


def settings_path(root: Path) -> Path:
    return root / SETTINGS_FILE if (root / SETTINGS_FILE).is_file() else project_folder(root) / SETTINGS_FILE


def name_in_project(root: Path, path: Path) -> str:
    return path.relative_to(project_folder(root)).as_posix()
