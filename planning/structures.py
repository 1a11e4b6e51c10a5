"""The field structures that are known offline: as a run last fetched them, or as the project keeps them."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import msgspec

from waybill.config.environments import name_in_project
from waybill.config.errors import ConfigError, WaybillError
from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.config.structure import Structure
from waybill.config.systems import system_of
from waybill.config.yaml_file import read_text
from waybill.state.folder import Fetched, cached_structure, file_errors


class _Kept(Structure, frozen=True, kw_only=True):
    fetched_at: datetime
    type: str  # of the connection


def known_structures(project: Project) -> dict[str, Structure | None]:
    return {name: known_structure(project, name) for name in project.settings.connections}


def fetched_structures(project: Project) -> dict[str, Fetched]:
    return {name: one for name in project.settings.connections if (one := last_fetched(project, name))}


def known_structure(project: Project, name: str) -> Structure | None:
    fetched = last_fetched(project, name)
    return fetched.structure if fetched else None


def last_fetched(project: Project, name: str) -> Fetched | None:
    """This environment's own comes first, because that is what its runs use."""
    if not (connection := project.settings.connections.get(name)):
        return None
    with suppress(ConfigError):
        if own := cached_structure(project.root, system_of(name, connection, Secrets(project.root))):
            return own
    path = _path(project, name)
    place = Place(name_in_project(project.root, path), project.findings if project.is_draft else [])
    if not path.is_file() or (text := read_text(path, place)) is None:
        return None
    try:
        kept = msgspec.json.decode(text, type=_Kept)
    except msgspec.DecodeError as error:
        place.warn(f"the field structure cannot be read ({error})", f"fetch it again: waybill fields {name}")
        return None
    return Fetched(kept, kept.fetched_at.timestamp()) if kept.type == connection.type else None


def keep_first_structures(project: Project) -> None:
    """Those that have been fetched, where the project keeps none yet and can be written to."""
    for name, fetched in fetched_structures(project).items():
        if not _path(project, name).exists():
            with suppress(WaybillError):
                keep_structure(project, name, fetched.structure)


def unchecked_sources(project: Project) -> list[str]:
    """The routes whose source fields neither a field structure nor a sample names."""
    structures = known_structures(project)
    routes = {route_id: project.route(route_id, [])[0] for route_id in project.route_files}
    return [
        route_id
        for route_id, route in routes.items()
        if route
        and not (route.source.sample or (route.source.endpoint and structures.get(route.source.connection)))
    ]


def keep_structure(project: Project, name: str, structure: Structure) -> str:
    """Writes it into the project, a line for each record type, so that version control shows what changed."""
    kept = _Kept(
        **msgspec.structs.asdict(structure),
        fetched_at=datetime.now(UTC).replace(microsecond=0),
        type=project.settings.connections[name].type,
    )

    def lines(entries: dict[str, object], depth: int) -> bytes:
        parts = [
            b"%s: %s"
            % (
                msgspec.json.encode(key),
                lines(value, 1) if isinstance(value, dict) and not depth else msgspec.json.encode(value),
            )
            for key, value in sorted(entries.items())
        ]
        return b"{\n" + b",\n".join(parts) + b"\n}"

    path = _path(project, name)
    with file_errors(f"{path} cannot be written"):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(lines(msgspec.structs.asdict(kept), 0) + b"\n")
    return name_in_project(project.root, path)


def _path(project: Project, name: str) -> Path:
    return project.folder / "structures" / f"{quote(name, safe='')}.json"
