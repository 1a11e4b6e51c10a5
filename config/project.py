"""A project's configuration, read from its folder (the draft) or from a snapshot."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, Place, suggestion
from waybill.config.model import M, parse_model
from waybill.config.route import Route
from waybill.config.secrets import IN_FILE, is_typed_in, secret_options
from waybill.config.settings import Settings
from waybill.config.tables import Table, read_table
from waybill.config.yaml_file import parse_yaml, read_text

SETTINGS_FILE = "waybill.yaml"
_YAML = {".yaml", ".yml"}
# A route's id names a file and a Prefect deployment.
_ROUTE_ID = re.compile(r"\w[\w.-]{0,99}")


def require_project(root: Path) -> Path:
    if not (root / SETTINGS_FILE).is_file():
        raise ConfigError(f"no {SETTINGS_FILE} in {root}; go to the project's folder or use --project DIR")
    return root


def _parse(model: type[M], text: str, place: Place) -> tuple[M | None, Place]:
    parsed = parse_yaml(text, place)
    if parsed and parsed.document is None:
        place.error("the file is empty", "fill it in or remove it")
    elif parsed:
        return parse_model(model, parsed.document, parsed), parsed
    return None, place


@dataclass
class Project:
    """Routes are parsed when asked for, so a run pays for its own route only."""

    root: Path
    settings_text: str
    route_files: dict[str, tuple[str, str]]  # id -> (file name, text)
    tables: dict[str, Table]
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def read(cls, root: Path) -> Self:
        findings: list[Finding] = []
        settings = read_text(root / SETTINGS_FILE, Place(SETTINGS_FILE, findings))
        routes, tables = {}, {}
        for name, path, place in _files(root / "routes", _YAML, findings):
            if not _ROUTE_ID.fullmatch(name):
                place.error("a route's file name is its id", "use only letters, digits, - and _")
            elif (text := read_text(path, place)) is not None:
                routes[name] = (place.file, text)
        for name, path, place in _files(root / "tables", {".csv", *_YAML}, findings):
            # A broken table keeps its name, so that the rows using it add no findings of their own.
            tables[name] = read_table(path, place) or Table(entries={})
        return cls(root, "{}" if settings is None else settings, routes, tables, findings)

    @classmethod
    def from_content(cls, root: Path, content: str) -> Self:
        data = json_codec.decode(content)
        routes = {name: (file, text) for name, (file, text) in data["routes"].items()}
        tables = {name: Table.model_validate(table) for name, table in data["tables"].items()}
        return cls(root, json_codec.pretty(data["settings"]), routes, tables)

    def content(self) -> str:
        """All that a snapshot keeps. Route files stay text, so that findings still have their lines."""
        settings = self.settings.model_dump(by_alias=True, exclude_unset=True)
        for connection in settings.get("connections", {}).values():
            for _, block, name in secret_options(connection):
                if is_typed_in(block[name]):
                    block[name] = IN_FILE
        tables = {name: table.model_dump() for name, table in self.tables.items()}
        return json_codec.encode(
            {"settings": settings, "routes": self.route_files, "tables": tables}
        ).decode()

    @cached_property
    def _settings(self) -> tuple[Settings | None, Place]:
        return _parse(Settings, self.settings_text, Place(SETTINGS_FILE, self.findings))

    @property
    def settings(self) -> Settings:
        return self._settings[0] or Settings()

    @property
    def settings_place(self) -> Place:
        return self._settings[1]

    def declares_connection(self, name: str) -> bool:
        """True for one that was left out of `settings` for its mistakes, too."""
        if name in self.settings.connections:
            return True
        place = parse_yaml(self.settings_text, Place(SETTINGS_FILE))
        if place is None:
            return True
        declared: Any = place.document.get("connections") if isinstance(place.document, dict) else None
        return isinstance(declared, dict) and name in declared

    def route(self, route_id: str, findings: list[Finding]) -> tuple[Route | None, Place]:
        if route_id not in self.route_files:
            raise ConfigError(f'no route "{route_id}"; {suggestion(route_id, self.route_files)}')
        file, text = self.route_files[route_id]
        return _parse(Route, text, Place(file, findings))


def _files(folder: Path, suffixes: set[str], findings: list[Finding]) -> list[tuple[str, Path, Place]]:
    files: dict[str, tuple[str, Path, Place]] = {}
    for path in sorted(folder.glob("*")):
        # Editors and Excel leave lock files such as .#items.yaml and ~$units.csv beside the real ones.
        if path.suffix.lower() not in suffixes or path.name.startswith((".", "~")):
            continue
        place = Place(f"{folder.name}/{path.name}", findings)
        if twin := files.get(path.stem.lower()):
            place.error(f"{twin[2].file} has the same name", "rename or remove one of the two")
        else:
            files[path.stem.lower()] = (path.stem, path, place)
    return list(files.values())
