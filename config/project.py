"""A project's configuration, read from its folder (the draft) or from a snapshot."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from waybill.config import json_codec
from waybill.config.environments import SETTINGS_FILE as SETTINGS_FILE
from waybill.config.environments import environment_name, name_in_project, project_folder, settings_path
from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, Mistake, Place, Trail, suggestion, walk
from waybill.config.model import M, parse_model
from waybill.config.route import Route
from waybill.config.secrets import IN_FILE, is_typed_in, secret_options
from waybill.config.settings import Settings
from waybill.config.tables import Table, read_table
from waybill.config.variables import REFERENCE, Filler, filled
from waybill.config.yaml_file import Fill, parse_yaml, plain_value, read_text

_YAML = {".yaml", ".yml"}
# A route's id names a file and a Prefect deployment.
_ROUTE_ID = re.compile(r"\w[\w.-]{0,99}")
_SAVED_WRONGLY = {
    ".txt": "remove the ending .txt, which Windows may hide",
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "save it as CSV UTF-8"),
}
_FILLED_IN_LATER = ("connections", "alerts")  # their text may be secret, so a snapshot keeps the references
_STAGES = ("Test", "Live", "Development")


def require_project(root: Path) -> Path:
    if not settings_path(root).is_file():
        fix = "go to the project's folder or use --project DIR"
        for near in (f"{SETTINGS_FILE}.txt", "waybill.yml"):
            fix = f"rename {near} to it" if (root / near).is_file() else fix
        raise ConfigError(f"no {SETTINGS_FILE} in {root}; {fix}")
    return root


def _parse(model: type[M], parsed: Place | None, place: Place) -> tuple[M | None, Place]:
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
    variables: dict[str, str] = field(default_factory=dict)  # those that routes use
    is_draft: bool = False

    @classmethod
    def read(cls, root: Path) -> Self:
        project, folder = cls(root, "{}", {}, {}, is_draft=True), project_folder(root)
        settings = read_text(settings_path(root), project._settings_file())
        project.settings_text = "{}" if settings is None else settings
        for name, path, place in project._files(folder / "routes", _YAML):
            if not _ROUTE_ID.fullmatch(name):
                place.error("a route's file name is its id", "use only letters, digits, - and _")
            elif (text := read_text(path, place)) is not None:
                project.route_files[name] = (place.file, text)
                if "${" in text:  # for the values; the findings come when the route is asked for
                    parse_yaml(text, Place(place.file), fill=project._fill_route)
        fill = Filler(root, project._secret_names)
        tables = {
            name.lower(): (name, path, place)
            for one in dict.fromkeys([folder, root])  # an environment's take the place of the project's
            for name, path, place in project._files(one / "tables", {".csv", *_YAML})
        }
        for name, path, place in tables.values():
            # A broken table keeps its name, so that the rows using it add no findings of their own.
            project.tables[name] = read_table(path, place, fill) or Table(entries={})
        return project

    @classmethod
    def from_content(cls, root: Path, content: str) -> Self:
        data = json_codec.decode(content)
        routes = {name: (file, text) for name, (file, text) in data["routes"].items()}
        tables = {name: Table.model_validate(table) for name, table in data["tables"].items()}
        settings = json_codec.pretty(data["settings"])
        return cls(root, settings, routes, tables, variables=data.get("variables", {}))

    @property
    def folder(self) -> Path:
        return project_folder(self.root)

    def content(self) -> str:
        """All that a snapshot keeps. Route files stay text, so that findings still have their lines."""
        settings = self.settings.model_dump(by_alias=True, exclude_unset=True)
        for connection in settings.get("connections", {}).values():
            for _, block, name in secret_options(connection):
                if is_typed_in(block[name]):
                    block[name] = IN_FILE
        tables = {name: table.model_dump() for name, table in self.tables.items()}
        content: dict[str, Any] = {"settings": settings, "routes": self.route_files, "tables": tables}
        optional = {"variables": self.variables, "environment": environment_name(self.root)}
        return json_codec.encode(content | {name: one for name, one in optional.items() if one}).decode()

    @cached_property
    def _settings(self) -> tuple[Settings | None, Place]:
        place = self._settings_file()
        parsed = parse_yaml(self.settings_text, place, is_draft=self.is_draft)
        if self.is_draft and parsed and "${" in self.settings_text:
            _fill_settings(parsed, Filler(self.root))
        settings, place = _parse(Settings, parsed, place)
        if settings and (stage := (environment_name(self.root) or "").capitalize()) in _STAGES:
            settings = settings.model_copy(update={"environment": stage})
        return settings, place

    def _settings_file(self) -> Place:
        return Place(name_in_project(self.root, settings_path(self.root)), self.findings)

    def _secret_names(self) -> set[str]:
        settings = self.settings.model_dump(by_alias=True)
        texts = [
            block[name] for one in settings["connections"].values() for _, block, name in secret_options(one)
        ]
        email = self.settings.alerts.email
        return set(
            REFERENCE.findall(" ".join([*texts, *self.settings.alerts.chat, str(email and email.password)]))
        )

    @cached_property
    def _fill_route(self) -> Fill:
        if not self.is_draft:
            return lambda text: filled(text, self.variables.get)
        filler = Filler(self.root, self._secret_names)
        filler.used = self.variables
        return filler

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
        place = parse_yaml(self.settings_text, Place(SETTINGS_FILE), is_draft=self.is_draft)
        if place is None:
            return True
        declared: Any = place.document.get("connections") if isinstance(place.document, dict) else None
        return isinstance(declared, dict) and name in declared

    def route(self, route_id: str, findings: list[Finding]) -> tuple[Route | None, Place]:
        if route_id not in self.route_files:
            if unread := [one for one in self.findings if one.file.startswith(f"routes/{route_id}.")]:
                raise ConfigError(f'the route "{route_id}" cannot be read until that is corrected', unread)
            raise ConfigError(f'no route "{route_id}"; {suggestion(route_id, self.route_files)}')
        file, text = self.route_files[route_id]
        place = Place(file, findings)
        return _parse(Route, parse_yaml(text, place, fill=self._fill_route, is_draft=self.is_draft), place)

    def _files(self, folder: Path, suffixes: set[str]) -> list[tuple[str, Path, Place]]:
        files: dict[str, tuple[str, Path, Place]] = {}
        # Editors and Excel leave lock files such as .#items.yaml and ~$units.csv beside the real ones.
        paths = [path for path in sorted(folder.glob("*")) if not path.name.startswith((".", "~"))]
        for path in sorted(paths, key=lambda path: path.suffix.lower() not in suffixes):
            place, suffix = Place(name_in_project(self.root, path), self.findings), path.suffix.lower()
            if suffix not in suffixes:
                inner = Path(path.stem.lower())
                is_near = inner.suffix in suffixes if suffix == ".txt" else ".csv" in suffixes
                if is_near and suffix in _SAVED_WRONGLY and str(inner) not in files:
                    place.warn("this file is not read", _SAVED_WRONGLY[suffix])
            elif twin := files.get(path.stem.lower()):
                place.error(f"{twin[2].file} has the same name", "rename or remove one of the two")
            else:
                files[path.stem.lower()] = (path.stem, path, place)
        return list(files.values())


def _fill_settings(place: Place, fill: Fill) -> None:
    """In the document. Of a connection or an alert, only those options that cannot hold a reference."""
    trails = list(_references(place.document, ()))
    try:
        Settings.model_validate(place.document)
        refused = set()
    except ValidationError as error:
        refused = {
            tuple(key for _, key in walk(place.document, problem["loc"]).entries)
            for problem in error.errors()
        }
    for trail in trails:
        if trail[0] not in _FILLED_IN_LATER or trail in refused:
            block, key = walk(place.document, trail).entries[-1]
            try:
                block[key] = plain_value(fill(block[key]))
            except Mistake as mistake:
                place.at(*trail).error(str(mistake), mistake.fix)
                del block[key], block.origins[key]
                return _fill_settings(place, fill)  # the entries of a list have moved
    return None


def _references(value: Any, trail: Trail) -> Iterator[Trail]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _references(inner, (*trail, key))
    elif trail and isinstance(value, str) and REFERENCE.search(value):
        yield trail
