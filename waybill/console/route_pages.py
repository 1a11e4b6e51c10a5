"""The routes, their switches, and the decision on a suspended cleanup."""

from fastapi import Response

from waybill.config.errors import ConfigError
from waybill.console.questions import route_offers
from waybill.console.rendering import address
from waybill.console.visit import Pages, Visit
from waybill.engine.reports import suspension_notice
from waybill.operations.cases import discard_cleanup
from waybill.operations.status import RouteStatus, status
from waybill.operations.switching import switch
from waybill.planning.request import RunRequest
from waybill.state.rows import Suspension


async def overview(visit: Visit) -> Response:
    routes = (await visit.ask(status)).routes
    groups: dict[str, list[RouteStatus]] = {}
    for route in sorted(routes, key=lambda one: (one.direction, one.type, one.object or "", one.name)):
        groups.setdefault(_connection_of(route), []).append(route)
    holds = {name: hold for route in routes for name, hold in route.connection_holds.items()}
    cleanups = [(route, notice) for route in routes if (notice := _cleanup_notice(route))]
    return await visit.page(
        "overview", routes=routes, groups=sorted(groups.items()), holds=holds, cleanups=cleanups
    )


def _connection_of(route: RouteStatus) -> str:
    """The side that is not the ERP. A dispatch route has only its source."""
    return route.source if route.direction == "import" or route.type == "dispatch" else route.target


def _cleanup_notice(route: RouteStatus) -> str | None:
    return suspension_notice(Suspension(**route.suspended_cleanup)) if route.suspended_cleanup else None


async def route_page(visit: Visit) -> Response:
    route, offers = await visit.route(), await visit.ask(route_offers, visit.route_id)
    return await visit.page("route", route=route, offers=offers, cleanup_notice=_cleanup_notice(route))


async def switch_automation(visit: Visit) -> Response:
    route, on = await visit.route(), visit.text("to") == "active"
    if route.type == "dispatch" and not on and not visit.text("confirmed"):
        return await visit.page("pause_dispatch", route=route)
    await visit.ask(switch, f"route:{route.route}", on)
    back = address() if visit.text("from") == "overview" else address("routes", route.route)
    return visit.go(back, f"The automation of {route.name} is {'active' if on else 'paused'}.")


async def free_connection(visit: Visit) -> Response:
    name = visit.text("connection")
    await visit.ask(switch, f"connection:{name}", True)
    return visit.go(address(), f"The connection {name} is free again.")


async def cleanup_page(visit: Visit) -> Response:
    route = await visit.route()
    if not route.suspended_cleanup:
        return visit.go(address("routes", route.route), "No cleanup waits for a decision.")
    return await visit.page("cleanup", route=route, cleanup=route.suspended_cleanup)


async def decide_cleanup(visit: Visit) -> Response:
    waiting = (await visit.route()).suspended_cleanup
    # The answer is to the numbers that were shown.
    if not waiting or waiting["run_id"] != visit.number("run"):
        raise ConfigError("this cleanup has been decided or counted anew meanwhile, so nothing was done")
    if visit.text("decision") == "release":
        return await visit.start([RunRequest("cleanup")])
    if visit.text("decision") != "discard":
        raise ConfigError("choose Release or Discard")
    await visit.ask(discard_cleanup, visit.route_id)
    return visit.go(address("routes", visit.route_id), "The cleanup is discarded. Nothing was sent.")


PAGES: Pages = [
    ("GET", "/", overview),
    ("POST", "/free", free_connection),
    ("GET", "/routes/{route}", route_page),
    ("POST", "/routes/{route}/automation", switch_automation),
    ("GET", "/routes/{route}/cleanup", cleanup_page),
    ("POST", "/routes/{route}/cleanup", decide_cleanup),
]
