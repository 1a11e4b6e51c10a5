"""Starting runs and transfers, following them and cancelling them."""

from functools import partial

from fastapi import Response

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.console.questions import route_offers
from waybill.console.rendering import address
from waybill.console.visit import Pages, Visit
from waybill.operations.runs import cancel_run, follow_run
from waybill.planning.request import MAX_KEYS, RunRequest
from waybill.state.rows import RunType

_RUN_TYPES: dict[str, RunType] = {"full": "full", "incremental": "incremental", "queue": "queue"}
_MOST_FOLLOWED = 2  # a decision starts a run for its Deletes, and one for the rest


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
    ("GET", "/routes/{route}/start", partial(_form, template="start")),
    ("POST", "/routes/{route}/start", start),
    ("GET", "/routes/{route}/transfer", partial(_form, template="transfer")),
    ("POST", "/routes/{route}/transfer", transfer),
    ("GET", "/progress", progress),
    ("POST", "/cancel", cancel),
]
