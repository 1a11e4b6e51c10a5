"""Every finding of a project at once, without secrets or network."""

import re
from contextlib import suppress
from typing import Any

from waybill.config.connections import Connection, OAuth2, RestConnection, ServiceLayerConnection
from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, Place, errors_among
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import REFERENCE, Secrets, is_typed_in, secret_options
from waybill.config.structure import Structure
from waybill.config.urls import url_problem
from waybill.mapping import compile_plain_path
from waybill.state.structures import cached_structure
from waybill.tasks.operating.binding import system_of
from waybill.tasks.planning.plan import RoutePlan
from waybill.tasks.planning.unsupported import check_supported

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Validation:
    def __init__(self, project: Project) -> None:
        self.plans: dict[str, RoutePlan] = {}
        self._project = project
        self._structures: dict[str, Structure | None] = {}
        check_settings(project)
        findings = list(project.findings)
        for route_id in project.route_files:
            own: list[Finding] = []
            route, place = project.route(route_id, own)
            if route:
                check_route(project, route, place)
                self.plans[route_id] = RoutePlan(
                    project, route, place, self._structure(route.source.connection)
                )
            findings += own
        self.findings = sorted(findings)

    def raise_errors(self) -> None:
        if errors := errors_among(self.findings):
            raise ConfigError(
                f"{len(errors)} error{'s' * (len(errors) > 1)}; nothing was changed", self.findings
            )

    def _structure(self, connection: str) -> Structure | None:
        if connection not in self._structures:
            self._structures[connection] = known_structure(self._project, connection)
        return self._structures[connection]


def known_structure(project: Project, name: str) -> Structure | None:
    """The connection's field structure as last fetched."""
    if connection := project.settings.connections.get(name):
        with suppress(ConfigError):
            fetched = cached_structure(project.root, system_of(name, connection, Secrets(project.root)))
            return fetched.structure if fetched else None
    return None


def check_settings(project: Project) -> None:
    for name, connection in project.settings.connections.items():
        _check_connection(name, connection, project.settings_place.at("connections", name))


def _check_connection(name: str, connection: Connection, place: Place) -> None:
    _check_url(connection.url, place.at("url"))
    for trail, block, option in secret_options(connection.model_dump(by_alias=True)):
        if is_typed_in(block[option]):
            variable = re.sub(r"\W", "_", f"{name}_{option}", flags=re.ASCII).upper()
            place.at(*trail).warn(
                "a secret is typed into this file", f"write ${{{variable}}} and set it in .env"
            )
    for header in connection.headers:
        if not _HEADER_NAME.fullmatch(header):
            place.at("headers", header).error("not a header name", "use letters, digits and dashes")
    if isinstance(connection, RestConnection):
        if isinstance(connection.auth, OAuth2):
            _check_url(connection.auth.token_url, place.at("auth", "token_url"), allow_query=True)
        pointers: dict[str, Any] = {"paging": connection.paging, "delta_token": connection.delta_token}
        for option, pointer in pointers.items():
            if path := getattr(pointer, "path", None):
                compile_plain_path(path, place.at(option, "path"))


def _check_url(url: str, place: Place, *, allow_query: bool = False) -> None:
    if not REFERENCE.search(url) and (problem := url_problem(url, allow_query=allow_query)):
        place.error(*problem.split("; ", 1))


def check_route(project: Project, route: Route, place: Place) -> None:
    connections = project.settings.connections
    for name, at in [
        (route.source.connection, place.at("source", "connection")),
        (route.target, place.at("target")),
    ]:
        if not project.declares_connection(name):
            at.unknown("connection", name, connections)
    source = connections.get(route.source.connection)
    if isinstance(source, RestConnection) and not route.source.key:
        place.at("source").error('"key" is missing', "name the field that tells records apart")
    if isinstance(source, ServiceLayerConnection) and route.source.records:
        place.at("source", "records").error("a Service Layer's answers have a fixed shape", "remove it")
    check_supported(project, route, place)
