"""Whether a route's parts fit its origin, its connections and the other routes."""

from collections.abc import Iterator, Mapping

from waybill.config.connections import RestConnection, ServiceLayerConnection
from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.planning.event_checks import check_event_triggers
from waybill.planning.schedules import check_triggers

_ONLY_FOR = {
    "dataset": ("filter", "change_filter", "links", "fetch_one", "record", "on_exit"),
    "queue": ("message_id", "acknowledge"),
}


def check_route(project: Project, route: Route, place: Place) -> None:
    for name, at in [
        (route.source.connection, place.at("source", "connection")),
        (route.target, place.at("target")),
    ]:
        if name and not project.declares_connection(name):
            at.unknown("connection", name, project.settings.connections)
    _check_source(project, route, place.at("source"))
    if not route.dispatch:
        for option in ("target", "steps"):
            if not getattr(route, option):
                place.error(f'"{option}" is missing', "add it")
    for option in ("target", "steps", "additional_data") if route.dispatch else ():
        if getattr(route, option):
            place.at(option).error(
                "a dispatch route only passes its records on", "move this to the routes of its rules"
            )
    if route.dispatch and route.source.on_exit != "nothing":
        place.at("source", "on_exit").error("a dispatch route cannot clean up", "remove it")
    check_triggers(route, project.settings.connections.get(route.source.connection), place.at("triggers"))
    check_event_triggers(route, project.settings.connections.get(route.source.connection), place)


def _check_source(project: Project, route: Route, place: Place) -> None:
    source, connection = route.source, project.settings.connections.get(route.source.connection)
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
    elif not source.key and (isinstance(connection, RestConnection) or not source.endpoint):
        place.error('"key" is missing', "name the field that tells records apart")
    if isinstance(connection, ServiceLayerConnection) and source.records:
        place.at("records").error("a Service Layer's answers have a fixed shape", "remove it")


def check_dispatching(routes: Mapping[str, tuple[Route, Place]], all_ids: list[str]) -> None:
    """`routes` are those that could be read."""
    fed = set()
    for route_id, (route, place) in routes.items():
        for index, rule in enumerate(route.dispatch.rules if route.dispatch else ()):
            at = place.at("dispatch", "rules", index, "to")
            fed.add(rule.to)
            if rule.to not in all_ids:
                at.unknown("route", rule.to, all_ids)
            elif way := next(_ways(routes, rule.to, route_id, set()), None):
                at.error(
                    f"the records would go round in a circle: {' -> '.join([route_id, *way])}",
                    "remove a rule",
                )
            elif rule.to in routes and routes[rule.to][0].source.origin != "dispatch":
                at.error(f'"{rule.to}" reads its own records', "give its source `origin: dispatch`")
    for route_id, (route, place) in routes.items():
        if route.source.origin == "dispatch" and route_id not in fed and len(routes) == len(all_ids):
            place.at("source", "origin").warn("no dispatch rule leads here", f"add {{to: {route_id}}} to one")


def _ways(
    routes: Mapping[str, tuple[Route, Place]], start: str, goal: str, visited: set[str]
) -> Iterator[list[str]]:
    if start == goal:
        yield [goal]
    elif start not in visited and start in routes and (dispatch := routes[start][0].dispatch):
        visited.add(start)
        for rule in dispatch.rules:
            yield from ([start, *way] for way in _ways(routes, rule.to, goal, visited))
