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
from waybill.config.systems import system_of
from waybill.config.urls import url_problem
from waybill.mapping import Scope, compile_plain_path
from waybill.planning.route_checks import check_chains, check_dispatching, check_route
from waybill.planning.route_plan import RoutePlan, Structures
from waybill.planning.success import answer_test
from waybill.state.structures import cached_structure

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Validation:
    def __init__(self, project: Project) -> None:
        self.plans: dict[str, RoutePlan] = {}
        check_settings(project)
        structures = known_structures(project)
        routes: dict[str, tuple[Route, Place]] = {}
        findings: list[Finding] = []
        for route_id in project.route_files:
            route, place = project.route(route_id, findings)
            if route:
                routes[route_id] = route, place
                check_route(project, route, place)
                self.plans[route_id] = RoutePlan(project, route, place, structures)
        check_dispatching(routes, list(project.route_files))
        check_chains(routes, list(project.route_files))
        self.findings = sorted([*project.findings, *findings])

    def raise_errors(self) -> None:
        if errors := errors_among(self.findings):
            raise ConfigError(
                f"{len(errors)} error{'s' * (len(errors) > 1)}; nothing was changed", self.findings
            )


def known_structures(project: Project) -> Structures:
    return {name: known_structure(project, name) for name in project.settings.connections}


def known_structure(project: Project, name: str) -> Structure | None:
    """The connection's field structure as last fetched."""
    if connection := project.settings.connections.get(name):
        with suppress(ConfigError):
            fetched = cached_structure(project.root, system_of(name, connection, Secrets(project.root)))
            return fetched.structure if fetched else None
    return None


def check_settings(project: Project) -> None:
    for name, connection in project.settings.connections.items():
        place = project.settings_place.at("connections", name)
        _check_connection(name, connection, place)
        if isinstance(connection, RestConnection):
            answer_test(connection.success, Scope(project.settings, project.tables), place.at("success"))


def _check_connection(name: str, connection: Connection, place: Place) -> None:
    _check_url(connection.url, place.at("url"))
    if isinstance(connection, ServiceLayerConnection) and connection.webhook_url:
        _check_url(connection.webhook_url, at := place.at("webhook_url"))
        if not connection.webhook_secret:
            at.error("the service takes no unsigned hooks", "add `webhook_secret`")
        if connection.url.rstrip("/").endswith("/v1"):
            at.error("only v2 of the Service Layer has webhooks", "use /b1s/v2, or `outbox: true`")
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
