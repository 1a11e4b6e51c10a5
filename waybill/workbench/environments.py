"""Lists a project's environments, and adds one."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from waybill.config.environments import (
    ENVIRONMENT_NAME,
    ENVIRONMENTS,
    environment_name,
    environments_of,
    name_in_project,
    project_folder,
)
from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.config.systems import system_of
from waybill.config.variables import VARIABLES_FILE, Variables
from waybill.state.folder import file_errors


@dataclass(frozen=True)
class Environment:
    name: str | None  # None: the project's own folder
    environment: str | None  # Test, Live or Development
    folder: str
    systems: dict[str, str | None]  # by connection; None while a variable is unset


def list_environments(root: Path) -> list[Environment]:
    return [_described(one) for one in (project_folder(root), *environments_of(root).values())]


def _described(root: Path) -> Environment:
    settings, secrets = Project.read(root).settings, Secrets(root)
    systems: dict[str, str | None] = dict.fromkeys(settings.connections)
    for name, connection in settings.connections.items():
        with suppress(ConfigError):
            systems[name] = system_of(name, connection, secrets)
    return Environment(environment_name(root), settings.environment, name_in_project(root, root), systems)


def add_environment(root: Path, name: str) -> list[str]:
    """Its files name the project's variables and have no values, so that none is taken over by mistake."""
    if not ENVIRONMENT_NAME.fullmatch(name):
        raise ConfigError("an environment's name has small letters, digits and dashes, as in live")
    folder = project_folder(root) / ENVIRONMENTS / name
    if folder.exists():
        raise ConfigError(f'the environment "{name}" exists already')
    secret, committed = Variables(project_folder(root)).names()
    files = {
        ".env": "# Addresses and secrets. Keep this file out of version control.\n"
        + "".join(f"{one}=\n" for one in secret),
        VARIABLES_FILE: "# Values for ${NAME} in routes, tables and settings. They are no secrets.\n"
        + "".join(f"{one}:\n" for one in committed),
        ".gitignore": ".env\n",
    }
    with file_errors(f"{folder} cannot be written"):
        (folder / "tables").mkdir(parents=True)
        (folder / ".env").touch(0o600)
        for file, text in files.items():
            (folder / file).write_text(text, "utf-8")
    return [name_in_project(root, folder / file) for file in (".env", VARIABLES_FILE, "tables")]
