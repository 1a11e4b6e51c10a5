"""Keeps a test environment away from the systems of a live one."""

import re
from collections.abc import Iterable
from contextlib import suppress

from waybill.config.environments import environment_name, environments_of, settings_path
from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import Secrets, secret_options
from waybill.config.systems import SystemId, system_of
from waybill.connectors.kinds import kind_of


def check_environments(project: Project, routes: Iterable[Route]) -> None:
    """Reading from a live system is allowed. Taking its messages, its files or its events is not."""
    roots = [project.folder, *environments_of(project.root).values()]
    if len(roots) == 1:
        return
    _check_kind(project)
    changed = {
        name
        for route in routes
        for name in (route.target, route.source.connection if _takes(project, route) else None)
        if name
    }
    changed |= {name for name, one in project.settings.connections.items() if kind_of(one).feeds(one)}
    ours = _systems(project)
    for other in (Project.read(root) for root in roots if root != project.root):
        theirs = _systems(other)
        for name, (system, login) in ours.items():
            logins = [one for known, one in theirs.values() if known == system]
            if name in changed and logins:
                place = project.settings_place.at("connections", name)
                # One address may serve a test and a live account, which only the login tells apart.
                is_same = login in logins or "(company " in system
                report = place.error if is_same and _is_live(other) != _is_live(project) else place.warn
                report(
                    f"{_named(project)} and {_named(other)} would both write to {system}",
                    "each keeps its own state, so correct the address in the .env of one",
                )


def _takes(project: Project, route: Route) -> bool:
    """Whether what it has read is gone for others."""
    kind = kind_of(project.settings.connections.get(route.source.connection))
    listing = kind.listing(route.source)
    return route.source.origin == "queue" or bool(listing and listing.archives)


def _check_kind(project: Project) -> None:
    """An environment called production would otherwise pass for a test one, as the shared file says."""
    name, kind = environment_name(project.root), project.settings.environment
    if (
        not name
        or not kind
        or name.capitalize() == kind
        or settings_path(project.root).parent == project.root
    ):
        return
    if re.search(rf"(?m)^\W*environment\W*{kind}\b", project.settings_text):
        project.settings_place.at("environment").warn(
            f'the environment "{name}" counts as {kind}',
            "write ${STAGE} here, and set STAGE to Test, Live or Development in each variables.yaml",
        )


def _is_live(project: Project) -> bool:
    return project.settings.environment == "Live"


def _named(project: Project) -> str:
    name = environment_name(project.root)
    return f'the environment "{name}"' if name else "the project's own folder"


def _systems(project: Project) -> dict[str, tuple[SystemId, list[str]]]:
    """Each connection's system and secrets, as far as they are set on this machine."""
    secrets, systems = Secrets(project.root), dict[str, tuple[SystemId, list[str]]]()
    for name, connection in project.settings.connections.items():
        with suppress(ConfigError):
            system = system_of(name, connection, secrets)
            if "://" not in system:  # a folder, which is an environment's own unless it lies outside
                system = SystemId(str((project.root / system).resolve()))
            systems[name] = system, []
            options = secrets.resolve(name, connection).model_dump(by_alias=True)
            systems[name] = (
                system,
                [block[key] for _, block, key in secret_options(options) if key != "webhook_secret"],
            )
    return systems
