"""The routes and what starts from them: switches, runs, transfers and the decision on a cleanup."""

from functools import partial

from fastapi import Response

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.console.questions import route_offers
from waybill.console.rendering import address
from waybill.console.visit import Pages, Visit
from waybill.engine.reports import suspension_notice
from waybill.operations.cases import discard_cleanup
from waybill.operations.runs import cancel_run, follow_run
from waybill.operations.status import RouteStatus, status
from waybill.operations.switching import switch
from waybill.planning.request import MAX_KEYS, RunRequest
from waybill.state.rows import RunType, Suspension

_RUN_TYPES: dict[str, RunType] = {"full": "full", "incremental": "incremental", "queue": "queue"}
_SHOWN_APART = ("connection_blocked", "cleanup_suspended", "open_cases")  # each with its button
_MOST_FOLLOWED = 2  # a decision starts a run for its Deletes, and one for the rest


async def overview(visit: Visit) -> Response:
    report = await visit.ask(status)
    routes, incidents = report.routes, [one for one in report.incidents if one.kind not in _SHOWN_APART]
    groups: dict[str, list[RouteStatus]] = {}
    for route in sorted(routes, key=lambda one: (one.direction, one.type, one.object or "", one.name)):
        groups.setdefault(_connection_of(route), []).append(route)
    holds = {name: hold for route in routes for name, hold in route.connection_holds.items()}
    cleanups = [(route, notice) for route in routes if (notice := _cleanup_notice(route))]
    return await visit.page(
        "overview",
        routes=routes,
        groups=sorted(groups.items()),
        holds=holds,
        cleanups=cleanups,
        incidents=incidents,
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


async def _form(visit: Visit, template: str, problem: ConfigError | None = None) -> Response:
    """After a problem it shows what was entered."""
    offers = await visit.ask(route_offers, visit.route_id)
    return await visit.page(
        template, 422 if problem else 200, offers=offers, problem=problem and str(problem), max_keys=MAX_KEYS
    )


async def start(visit: Visit) -> Response:
    route = await visit.route()
    try:
        if any(run.type in _RUN_TYPES for run in route.running):
            raise ConfigError("a run for this route is already requested")
        if any(hold.startswith("paused") for hold in route.connection_holds.values()):
            raise ConfigError("the route's connection is paused")
        run_type, cleanup = _RUN_TYPES.get(visit.text("type")), bool(visit.text("cleanup"))
        return await visit.start([RunRequest(run_type, cleanup=cleanup, max=visit.number("maximum"))])
    except ConfigError as problem:
        return await _form(visit, "start", problem)


async def transfer(visit: Visit) -> Response:
    try:
        return await visit.start([_transfer_request(visit)])
    except ConfigError as problem:
        return await _form(visit, "transfer", problem)


def _transfer_request(visit: Visit) -> RunRequest:
    if "record" in visit.fields:
        record = json_codec.decode_or_none(visit.text("record"))
        if not isinstance(record, dict):
            raise ConfigError("the record is not valid JSON; paste exactly one, from { to }")
        return RunRequest("targeted", record=record)
    if not (keys := tuple(filter(None, map(str.strip, visit.text("keys").splitlines())))):
        raise ConfigError("enter at least one key")
    return RunRequest("targeted", keys=keys)


async def progress(visit: Visit) -> Response:
    tickets = visit.fields.getlist("ticket")[:_MOST_FOLLOWED] or [""]
    return await visit.page("progress", views=[await visit.ask(follow_run, ticket) for ticket in tickets])


async def cancel(visit: Visit) -> Response:
    view = await visit.ask(cancel_run, visit.text("ticket"))
    said = "The run had already ended." if view.report else "The run is cancelled. What it sent stays sent."
    return visit.go(address("routes", view.route), said)


PAGES: Pages = [
    ("GET", "/", overview),
    ("POST", "/free", free_connection),
    ("GET", "/routes/{route}", route_page),
    ("POST", "/routes/{route}/automation", switch_automation),
    ("GET", "/routes/{route}/cleanup", cleanup_page),
    ("POST", "/routes/{route}/cleanup", decide_cleanup),
    ("GET", "/routes/{route}/start", partial(_form, template="start")),
    ("POST", "/routes/{route}/start", start),
    ("GET", "/routes/{route}/transfer", partial(_form, template="transfer")),
    ("POST", "/routes/{route}/transfer", transfer),
    ("GET", "/progress", progress),
    ("POST", "/cancel", cancel),
]
