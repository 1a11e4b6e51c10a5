"""Whether event triggers and the options for them fit their routes and connections."""

from waybill.config.connections import Connection, RestConnection, ServiceLayerConnection
from waybill.config.events import Event
from waybill.config.findings import Place
from waybill.config.route import Route
from waybill.config.secrets import REFERENCE
from waybill.config.urls import url_problem
from waybill.connectors.notices import same_object
from waybill.mapping.transformations.object_types import OBJECT_TYPES

_MAX_PROCEDURE_NAME = 120


def check_event_options(connection: Connection, place: Place) -> None:
    if not isinstance(connection, ServiceLayerConnection) or not (url := connection.webhook_url):
        return
    at = place.at("webhook_url")
    if not REFERENCE.search(url) and (problem := url_problem(url)):
        at.error(*problem.split("; ", 1))
    if not connection.webhook_secret:
        at.error("the service takes no unsigned hooks", "add `webhook_secret`")
    if connection.url.rstrip("/").endswith("/v1"):
        at.error("only v2 of the Service Layer has webhooks", "use /b1s/v2, or `outbox: true`")


def check_event_triggers(route: Route, connection: Connection | None, place: Place) -> None:
    for index, trigger in enumerate(route.triggers):
        if not isinstance(trigger, Event) or connection is None or route.source.origin == "dispatch":
            continue
        at = place.at("triggers", index)
        has_outbox = isinstance(connection, ServiceLayerConnection) and connection.outbox
        if route.source.origin == "queue":
            _refuse(
                trigger, at, ["object", "fetch_key", "procedure"], "a queue route takes messages as they are"
            )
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
        if not (
            connection.webhook_secret or trigger.procedure or (has_outbox and route.source.origin != "queue")
        ):
            at.warn(
                f'no event can reach the connection "{route.source.connection}"',
                "give it a `webhook_secret`",
            )


def _check_procedure(trigger: Event, has_outbox: bool, place: Place) -> None:
    _refuse(trigger, place, ["operations", "object", "fetch_key", "when"], "the procedure decides this")
    name, at = trigger.procedure or "", place.at("procedure")
    if len(name) > _MAX_PROCEDURE_NAME or not name.isprintable():
        at.error("not a procedure's name", f"use up to {_MAX_PROCEDURE_NAME} characters on one line")
    if not has_outbox:
        at.error("a procedure reports through a Service Layer's outbox", "give the connection `outbox: true`")


def _check_object(route: Route, trigger: Event, connection: Connection, place: Place) -> None:
    endpoint = route.source.endpoint or ""
    if not trigger.operations:
        place.error('"operations" is missing', "choose from created, changed")
    if not trigger.object:
        _refuse(
            trigger, place, ["fetch_key", "when"], "without `object`, the route's key and data filter apply"
        )
    elif isinstance(connection, RestConnection):
        place.at("object").error(
            "a REST source has no field structure to read another object by", "remove it"
        )
    elif same_object(trigger.object, endpoint):
        _refuse(trigger, place, ["fetch_key"], "the event is about the route's own record")
    elif not trigger.fetch_key:
        place.error(
            '"fetch_key" is missing', f"name the field of {trigger.object} with the key of {endpoint}"
        )
    name = (trigger.object or endpoint).strip("/")
    if isinstance(connection, ServiceLayerConnection) and not (name in OBJECT_TYPES or name.startswith("U_")):
        place.warn(
            f"{name} is not known to report events",
            "unless it is a user-defined object, listen to another `object`",
        )


def _refuse(trigger: Event, place: Place, options: list[str], reason: str) -> None:
    for option in options:
        if getattr(trigger, option):
            place.at(Event.model_fields[option].alias or option).error(reason, "remove it")
