"""Options that the format knows and this version does not carry out. None is ever ignored in silence."""

from collections.abc import Iterator

from waybill.config.connections import ServiceLayerConnection
from waybill.config.findings import Place
from waybill.config.located import Trail
from waybill.config.project import Project
from waybill.config.route import KeyFromHeader, KeyFromResponse, Route


def check_supported(project: Project, route: Route, place: Place) -> None:
    for trail, feature in _unsupported(project, route):
        place.at(*trail).error(f"this version does not support {feature}")
    if route.triggers:
        place.at("triggers").warn("this version starts no route by itself", "use `waybill run`")


def _unsupported(project: Project, route: Route) -> Iterator[tuple[Trail, str]]:
    if isinstance(project.settings.connections.get(route.target), ServiceLayerConnection):
        yield ("target",), "writing to a Service Layer"
    if route.source.origin != "dataset":
        yield ("source", "origin"), f"the origin {route.source.origin}"
    for index, step in enumerate(route.steps):
        for option in ("find", "for_each"):
            if getattr(step, option):
                yield ("steps", index, option), option
        if step.mode == "read":
            yield ("steps", index, "mode"), "steps that read"
        if step.bulk and (step.update or isinstance(step.key, KeyFromResponse | KeyFromHeader)):
            yield ("steps", index, "bulk"), "bulk requests with `update` or a key from the answer"
