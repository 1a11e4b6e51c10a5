"""The routes and what starts from them: switches, runs, transfers and the decision on a cleanup."""

from functools import partial

from fastapi import Response

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.console.health import health_of
from waybill.console.language import _, ngettext
from waybill.console.questions import leaving, route_offers, typed_keys
from waybill.console.rendering import address
from waybill.console.visit import Pages, Visit
from waybill.console.wording import sentence
from waybill.engine.live import RunView
from waybill.engine.reports import JobReport
from waybill.operations.cases import discard_cleanup
from waybill.operations.jobs import history
from waybill.operations.runs import cancel_run, follow_run
from waybill.operations.status import Overview, RouteSummary, overview, status
from waybill.operations.switching import switch
from waybill.planning.request import MAX_KEYS, RunRequest
from waybill.state.history import JobSearch
from waybill.state.rows import RunType

_RUN_TYPES: dict[str, RunType] = {"full": "full", "incremental": "incremental", "queue": "queue"}
_JOBS_TOLD = 10
_MOST_FOLLOWED = 2  # a decision starts a run for its Deletes, and one for the rest


async def overview_page(visit: Visit) -> Response:
    found = await visit.ask(overview)
    groups: dict[str, list[RouteSummary]] = {}
    for route in sorted(found.routes, key=lambda one: (one.direction, one.type, one.object or "", one.name)):
        groups.setdefault(_connection_of(route), []).append(route)
    return await visit.page(
        "overview", routes=found.routes, groups=sorted(groups.items()), health=health_of(found)
    )


def _connection_of(route: RouteSummary) -> str:
    """The side that is not the ERP. A dispatch route has only its source."""
    return route.source if route.direction == "import" or route.type == "dispatch" else route.target


async def route_page(visit: Visit) -> Response:
    report, offers = await visit.ask(status, visit.route_id), await visit.ask(route_offers, visit.route_id)
    health = health_of(Overview(list(report.routes), report.incidents))
    return await visit.page("route", route=report.routes[0], offers=offers, health=health)


async def switch_automation(visit: Visit) -> Response:
    route, on = await visit.route(), visit.text("to") == "active"
    if route.type == "dispatch" and not on and not visit.text("confirmed"):
        return await visit.page("pause_dispatch", route=route)
    await visit.ask(switch, f"route:{route.route}", on)
    back = address() if visit.text("from") == "overview" else address("routes", route.route)
    if on:
        return visit.go(back, _("The automation of “%(route)s” is active.", route=route.name))
    return visit.go(back, _("The automation of “%(route)s” is paused.", route=route.name))


async def free_connection(visit: Visit) -> Response:
    name = visit.text("connection")
    await visit.ask(switch, f"connection:{name}", True)
    return visit.go(address(), _("The connection %(name)s is free again.", name=name))


async def cleanup_page(visit: Visit) -> Response:
    route = await visit.route()
    if not route.suspended_cleanup:
        return visit.go(address("routes", route.route), _("No cleanup waits for a decision."))
    records = await visit.ask(leaving, route.route)
    return await visit.page("cleanup", route=route, cleanup=route.suspended_cleanup, leaving=records)


async def decide_cleanup(visit: Visit) -> Response:
    waiting = (await visit.route()).suspended_cleanup
    # The answer is to the numbers that were shown.
    if not waiting or (waiting["run_id"], waiting["dropped"]) != (visit.number("run"), visit.number("count")):
        raise ConfigError(_("This cleanup has been decided or counted anew meanwhile, so nothing was done."))
    if visit.text("decision") == "release":
        return await visit.start([RunRequest("cleanup")])
    if visit.text("decision") != "discard":
        raise ConfigError(_("Choose Release or Discard."))
    declined = await visit.ask(discard_cleanup, visit.route_id)
    said = ngettext(
        "The cleanup is discarded. %(count)s record stays as it is in the target.",
        "The cleanup is discarded. %(count)s records stay as they are in the target.",
        waiting["dropped"],
    )
    return visit.go(address("routes", visit.route_id), " ".join([said, *map(sentence, declined.notes)]))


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
            raise ConfigError(_("A run for this route is already requested."))
        if any(hold.startswith("paused") for hold in route.connection_holds.values()):
            raise ConfigError(_("The route's connection is paused."))
        run_type, cleanup = _RUN_TYPES.get(visit.text("type")), bool(visit.text("cleanup"))
        return await visit.start([RunRequest(run_type, cleanup=cleanup, max=visit.number("maximum"))])
    except ConfigError as problem:
        return await _form(visit, "start", problem)


async def transfer(visit: Visit) -> Response:
    try:
        return await visit.start([await _transfer_request(visit)])
    except ConfigError as problem:
        return await _form(visit, "transfer", problem)


async def _transfer_request(visit: Visit) -> RunRequest:
    if "record" in visit.fields:
        record = json_codec.decode_or_none(visit.text("record"))
        if not isinstance(record, dict):
            raise ConfigError(_("The record is not valid JSON. Paste exactly one, from { to }."))
        return RunRequest("targeted", record=record)
    if not (keys := tuple(await visit.ask(typed_keys, visit.route_id, visit.text("keys")))):
        raise ConfigError(_("Enter at least one key."))
    return RunRequest("targeted", keys=keys)


async def progress(visit: Visit) -> Response:
    tickets = visit.fields.getlist("ticket")[:_MOST_FOLLOWED] or [""]
    views = [await visit.ask(follow_run, ticket) for ticket in tickets]
    return await visit.page("progress", views=views, named=[await _named_jobs(visit, one) for one in views])


async def _named_jobs(visit: Visit, view: RunView) -> list[JobReport]:
    """Whoever names a few records is told of each."""
    report = view.report
    if not (report and report.type == "targeted" and sum(report.jobs.values()) <= _JOBS_TOLD):
        return []
    return await visit.ask(history, report.route, JobSearch(run_id=report.id), details=True)


async def cancel(visit: Visit) -> Response:
    view = await visit.ask(cancel_run, visit.text("ticket"))
    said = (
        _("The run had already ended.")
        if view.report
        else _("The run is cancelled. What it sent stays sent.")
    )
    return visit.go(address("routes", view.route), said)


PAGES: Pages = [
    ("GET", "/", overview_page),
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
