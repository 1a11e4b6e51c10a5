"""Every finding of a project, without secrets or network: of its settings, and of how its routes fit."""

import re
from collections.abc import Mapping

from waybill.config.connections import Connection
from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, Place, errors_among
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import is_typed_in, secret_options
from waybill.config.triggers import After, Event, Schedule, Start
from waybill.connectors.kinds import kind_of
from waybill.connectors.notices import same_object
from waybill.mapping import Scope
from waybill.planning.environment_check import check_environments
from waybill.planning.request import RunRequest
from waybill.planning.route_plan import RoutePlan
from waybill.planning.schedules import request_of
from waybill.planning.step_plan import answer_test
from waybill.planning.structures import known_structures

_ONLY_FOR = {
    "dataset": ("filter", "wait_until", "change_filter", "links", "fetch_one", "record", "on_exit"),
    "queue": ("message_id", "acknowledge"),
}
_MAX_PROCEDURE_NAME = 120


class Validation:
    def __init__(self, project: Project) -> None:
        self.project = project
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
        _check_dispatching(routes, list(project.route_files))
        _check_chains(routes, list(project.route_files))
        check_environments(project, [route for route, _ in routes.values()])
        self.findings = sorted([*project.findings, *findings])

    def raise_errors(self) -> None:
        if errors := errors_among(self.findings):
            raise ConfigError(
                f"{len(errors)} error{'s' * (len(errors) > 1)}; nothing was changed", self.findings
            )


def check_settings(project: Project) -> None:
    for name, connection in project.settings.connections.items():
        place = project.settings_place.at("connections", name)
        kind = kind_of(connection)
        kind.check(connection, place)
        for option, value in connection if project.is_draft else ():
            if isinstance(value, str) and re.search(r"[\x00-\x1f]", value) and "-----BEGIN" not in value:
                fix = "in double quotes, a backslash makes one; use single quotes"
                place.at(option).error("the value holds a tab or another control character", fix)
        answer_test(kind.success(connection), Scope(project.settings, project.tables), place.at("success"))
        for trail, block, option in secret_options(connection.model_dump(by_alias=True)):
            if is_typed_in(block[option]):
                variable = re.sub(r"\W", "_", f"{name}_{option}", flags=re.ASCII).upper()
                place.at(*trail).warn(
                    "a secret is typed into this file", f"write ${{{variable}}} and set it in .env"
                )


def check_route(project: Project, route: Route, place: Place) -> None:
    for trail, name in [(("source", "connection"), route.source.connection), (("target",), route.target)]:
        if name and not project.declares_connection(name):
            place.at(*trail).unknown("connection", name, project.settings.connections)
    connection = project.settings.connections.get(route.source.connection)
    _check_source(route, connection, place.at("source"))
    if not route.dispatch:
        for option in ("target", "steps"):
            if not getattr(route, option):
                place.error(f'"{option}" is missing', "add it")
    for option in ("target", "steps", "additional_data", "values") if route.dispatch else ():
        if getattr(route, option):
            place.at(option).error(
                "a dispatch route only passes its records on", "move this to the routes of its rules"
            )
    if route.dispatch and route.source.on_exit != "nothing":
        place.at("source", "on_exit").error("a dispatch route cannot clean up", "remove it")
    _check_triggers(route, connection, place.at("triggers"))


def _check_source(route: Route, connection: Connection | None, place: Place) -> None:
    source, kind = route.source, kind_of(connection)
    for origin, options in _ONLY_FOR.items():
        for option in source.model_fields_set.intersection(options) if origin != source.origin else ():
            place.at(option).error(f"only the origin {origin} has this", "remove it, or change `origin`")
    by_hook = source.origin == "queue" and any(trigger.type == "event" for trigger in route.triggers)
    if not source.endpoint and source.origin != "dispatch" and not by_hook:
        place.error('"endpoint" is missing', "add it")
    if source.origin == "queue" and not source.message_id:
        place.error('"message_id" is missing', "name the field that tells messages apart")
    elif source.origin == "queue" and not source.key:
        place.warn(
            "without `key`, two messages about one record count as two records", "name the record's key"
        )
    elif not source.key and (
        (connection and not kind.structure_from)
        or not source.endpoint
        or kind.is_saved_query(source.endpoint)
    ):
        place.error('"key" is missing', "name the field that tells records apart")
    if source.graphql and connection and not kind.shapes_requests:
        place.at("graphql").error("GraphQL needs a REST connection", "remove it")
    if source.options is not None and connection and not kind.takes_options:
        place.at("options").error("this kind of connection takes no options here", "remove them")
    kind.check_source(source, place)


def _check_dispatching(routes: Mapping[str, tuple[Route, Place]], all_ids: list[str]) -> None:
    """`routes` are those that could be read."""
    supplies = {route_id: route.supplied_routes for route_id, (route, _) in routes.items()}
    fed = {name for names in supplies.values() for name in names}
    for route_id, (route, place) in routes.items():
        for index, rule in enumerate(route.dispatch.rules if route.dispatch else ()):
            at = place.at("dispatch", "rules", index, "to")
            if rule.to not in all_ids:
                at.unknown("route", rule.to, all_ids)
            elif way := _way(supplies, rule.to, route_id, set()):
                circle = " -> ".join([route_id, *way])
                at.error(f"the records would go round in a circle: {circle}", "remove a rule")
            elif rule.to in routes and routes[rule.to][0].source.origin != "dispatch":
                at.error(f'"{rule.to}" reads its own records', "give its source `origin: dispatch`")
        if route.source.origin == "dispatch" and route_id not in fed and len(routes) == len(all_ids):
            place.at("source", "origin").warn("no dispatch rule leads here", f"add {{to: {route_id}}} to one")


def _check_triggers(route: Route, source: Connection | None, place: Place) -> None:
    scheduled: list[RunRequest] = []
    for index, trigger in enumerate(route.triggers):
        at = place.at(index)
        if route.source.origin == "dispatch" and not (
            isinstance(trigger, Start) and trigger.run == "reconcile"
        ):
            at.error("a route that a dispatch route supplies has no other trigger", "remove it")
        elif isinstance(trigger, Event) and source:
            _check_event(route, trigger, source, at)
        elif isinstance(trigger, Start) and source:
            try:
                request = request_of(trigger).checked(route, source)
            except ConfigError as error:
                at.error(error.summary)
                continue
            if isinstance(trigger, Schedule):
                _check_schedule(trigger, request, at)
                if request in scheduled:
                    at.warn(f"another schedule starts the same {request.type} run", "one may be enough")
                scheduled.append(request)


def _check_schedule(schedule: Schedule, request: RunRequest, place: Place) -> None:
    if schedule.problem:
        place.error(*schedule.problem)
    if schedule.every_minutes and request.type == "full":
        place.at("every_minutes").warn(
            "a full run reads all data every time, which at such short intervals is usually unnecessary",
            "an incremental run reads only changes",
        )
    if isinstance(schedule.monthly, int) and schedule.monthly >= 28:
        place.at("monthly").warn("months without this day are skipped", "write last for the end of the month")


def _check_chains(routes: Mapping[str, tuple[Route, Place]], all_ids: list[str]) -> None:
    """`routes` are those that could be read."""
    starts = {route_id: route.supplied_routes for route_id, (route, _) in routes.items()}
    for route_id, (route, place) in routes.items():
        for index, trigger in enumerate(route.triggers):
            if not isinstance(trigger, After):
                continue
            at = place.at("triggers", index, "route")
            if trigger.route not in all_ids:
                at.unknown("route", trigger.route, all_ids)
            elif way := _way(starts, route_id, trigger.route, set()):
                circle = [trigger.route, *way]
                at.error(f"the routes would start each other for ever: {' -> '.join(circle)}", "remove one")
            else:
                starts.setdefault(trigger.route, []).append(route_id)


def _way(leads_to: Mapping[str, list[str]], start: str, goal: str, visited: set[str]) -> list[str]:
    """The routes from one to the other, with both; empty if there is no such way."""
    if start == goal:
        return [goal]
    visited.add(start)
    for following in leads_to.get(start, ()):
        if following not in visited and (way := _way(leads_to, following, goal, visited)):
            return [start, *way]
    return []


def _check_event(route: Route, trigger: Event, connection: Connection, at: Place) -> None:
    kind = kind_of(connection)
    feeds = kind.feeds(connection)
    has_outbox = "outbox" in feeds
    if route.source.origin == "queue":
        _refuse(trigger, at, ["object", "fetch_key", "procedure"], "a queue route takes messages as they are")
        if trigger.operations:
            at.at("operations").warn("a queue route takes every message", "choose among them with `if`")
    elif trigger.procedure:
        _check_procedure(trigger, has_outbox, at)
    else:
        _check_object(route, trigger, connection, at)
    if trigger.decides_alone and route.source.filter:
        at.warn(
            "the source's data filter does not apply to this trigger",
            "repeat here any restriction that is meant for its events too",
        )
    if not (kind.takes_hooks(connection) or trigger.procedure or (feeds and route.source.origin != "queue")):
        at.warn(
            f'no event can reach the connection "{route.source.connection}"', "give it a `webhook_secret`"
        )


def _check_procedure(trigger: Event, has_outbox: bool, place: Place) -> None:
    _refuse(trigger, place, ["operations", "object", "fetch_key", "when"], "the procedure decides this")
    name, at = trigger.procedure or "", place.at("procedure")
    if len(name) > _MAX_PROCEDURE_NAME or not name.isprintable():
        at.error("not a procedure's name", f"use up to {_MAX_PROCEDURE_NAME} characters on one line")
    if not has_outbox:
        at.error("a procedure reports through the ERP's outbox", "give the connection `outbox: true`")


def _check_object(route: Route, trigger: Event, connection: Connection, place: Place) -> None:
    endpoint = route.source.endpoint or ""
    if not trigger.operations:
        place.error('"operations" is missing', "choose from created, changed")
    if not trigger.object:
        _refuse(
            trigger, place, ["fetch_key", "when"], "without `object`, the route's key and data filter apply"
        )
    elif not kind_of(connection).structure_from:
        place.at("object").error("this source has no field structure to read another object by", "remove it")
    elif same_object(trigger.object, endpoint):
        _refuse(trigger, place, ["fetch_key"], "the event is about the route's own record")
    elif not trigger.fetch_key:
        place.error(
            '"fetch_key" is missing', f"name the field of {trigger.object} with the key of {endpoint}"
        )
    name = (trigger.object or endpoint).strip("/")
    if not kind_of(connection).reports_events(name):
        place.warn(
            f"{name} is not known to report events",
            "unless it is a user-defined object, listen to another `object`",
        )


def _refuse(trigger: Event, place: Place, options: list[str], reason: str) -> None:
    for option in options:
        if getattr(trigger, option):
            place.at(Event.model_fields[option].alias or option).error(reason, "remove it")
