"""Open cases, and the decisions on them."""

from fastapi import Response

from waybill.config.errors import ConfigError
from waybill.console.questions import Decision, open_cases
from waybill.console.rendering import address
from waybill.console.visit import Pages, Visit
from waybill.console.wording import DECISIONS, counted
from waybill.operations.cases import Attempts, dismiss, resolve, retries
from waybill.operations.status import status

_LISTED = 25  # of each route, while all routes are shown
_LISTED_ALONE = 500
_DECIDED_AT_ONCE = 10_000  # their keys travel in the confirmation's form


async def case_list(visit: Visit) -> Response:
    only = visit.text("route") or None
    report = await visit.ask(status, only)
    groups = [
        (route, await visit.ask(open_cases, route.route, [], _LISTED_ALONE if only else _LISTED))
        for route in report.routes
        if route.open_cases
    ]
    damaged = [one for one in report.incidents if one.kind == "route_damaged"]
    return await visit.page("cases", groups=groups, damaged=damaged, only=only, at_once=_DECIDED_AT_ONCE)


async def case_page(visit: Visit) -> Response:
    key = visit.text("key")
    if not (found := await visit.ask(open_cases, visit.route_id, [key], 1, details=True)):
        return visit.go(address("history", key=key, route=visit.route_id), "This record has no open case.")
    return await visit.page("case", job=found[0].job, decisions=found[0].decisions)


async def decide(visit: Visit) -> Response:
    back, every = address("cases", route=visit.route_id), bool(visit.text("every"))
    decision = next((name for name in DECISIONS if name == visit.text("decision")), None)
    chosen = [] if every else visit.fields.getlist("key")
    if not (decision and (chosen or every)):
        return visit.go(back, "Tick at least one case, then choose what to do.", "bad")
    found = await visit.ask(open_cases, visit.route_id, chosen, _DECIDED_AT_ONCE)
    jobs = [case.job for case in found if decision in case.decisions]
    if every and decision == "not_there":  # never a draft, which is there though it may not look so
        jobs = [job for job in jobs if job.status != "review"]
    if not (keys := [job.key for job in jobs]):  # to the operations, no keys would mean all
        raise ConfigError("that does not fit the chosen cases, or they are no longer open")
    # As the first page showed them, so that a decision never applies to a later attempt.
    seen = dict(zip(visit.fields.getlist("seen"), visit.fields.getlist("attempt"), strict=False))
    attempts: Attempts = {job.key: seen.get(job.key, job.attempt) for job in jobs}
    plain_retry = decision in ("fresh", "stored") and len(keys) == len(chosen)
    if not (plain_retry or visit.text("confirmed")):
        return await visit.page(
            "decide", decision=decision, keys=keys, attempts=attempts, left_out=len(found) - len(keys)
        )
    return await _carry_out(visit, decision, attempts)


async def _carry_out(visit: Visit, decision: Decision, attempts: Attempts) -> Response:
    route_id, keys = visit.route_id, list(attempts)
    match decision:
        case "dismiss":
            closed = await visit.ask(dismiss, route_id, keys, attempts)
            return visit.go(address("cases"), f"{counted(closed, 'case')} dismissed.")
        case "fresh" | "stored":
            return await visit.start(await visit.ask(retries, route_id, keys, decision == "fresh"))
        case _:
            key, anyway = visit.text("target_key").strip() or None, bool(visit.text("anyway"))
            runs = await visit.ask(resolve, route_id, keys, decision, key, attempts, anyway)
            return await visit.start(runs)


PAGES: Pages = [
    ("GET", "/cases", case_list),
    ("GET", "/routes/{route}/case", case_page),
    ("POST", "/routes/{route}/decide", decide),
]
