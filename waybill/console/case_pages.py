"""Open cases by their cause, and the decisions on them."""

from itertools import starmap

from fastapi import Response

from waybill.config.errors import ConfigError
from waybill.console.case_questions import Decision, OpenCase, cases_by_cause, select_cases
from waybill.console.language import _, ngettext
from waybill.console.rendering import address
from waybill.console.visit import Pages, Visit
from waybill.console.wording import DECISIONS
from waybill.operations.cases import Attempts, dismiss, resolve, retries
from waybill.operations.incidents import damaged_route
from waybill.operations.source_check import source_changes
from waybill.state.rows import CASE_STATUSES

_CAUSES_LISTED = 20
_CASES_LISTED = 50
_DECIDED_AT_ONCE = 10_000  # their keys travel in the confirmation's form


async def cause_list(visit: Visit) -> Response:
    wanted = visit.text("route") or None, visit.text("q"), visit.text("state")
    found = await visit.ask(cases_by_cause, *wanted, _CAUSES_LISTED, visit.offset(_CAUSES_LISTED))
    damaged = list(starmap(damaged_route, found.left_out.items()))
    return await visit.page("causes", found=found, size=_CAUSES_LISTED, states=CASE_STATUSES, damaged=damaged)


async def case_list(visit: Visit) -> Response:
    wanted = visit.text("cause"), visit.text("q"), _CASES_LISTED, visit.offset(_CASES_LISTED)
    found = await visit.ask(select_cases, visit.route_id, [], *wanted)
    return await visit.page("cases", found=found, size=_CASES_LISTED, at_once=_DECIDED_AT_ONCE)


async def decide(visit: Visit) -> Response:
    """For the records that the form names, or else with `every` for all of its cause and search."""
    decision = next((name for name in DECISIONS if name == visit.text("decision")), None)
    chosen = visit.fields.getlist("key")
    if not (decision and (chosen or visit.text("every"))):
        return visit.go(address("cases"), _("Tick at least one case, then choose what to do."), "bad")
    scope = ("", "") if chosen else (visit.text("cause"), visit.text("q"))
    found = await visit.ask(select_cases, visit.route_id, chosen, *scope, _DECIDED_AT_ONCE)
    cases = [case for case in found.cases if decision in case.decisions]
    if not chosen and decision == "not_there":  # never a draft, which is there though it may not look so
        cases = [case for case in cases if case.job.status != "review"]
    if not cases:  # to the operations, no keys would mean all
        raise ConfigError(_("That does not fit the chosen cases, or they are no longer open."))
    # As the first page showed them, so that a decision never applies to a later attempt.
    seen = dict(zip(visit.fields.getlist("seen"), visit.fields.getlist("attempt"), strict=False))
    attempts: Attempts = {case.job.key: seen.get(case.job.key, case.job.attempt) for case in cases}

    async def question(status_code: int = 200, **values: object) -> Response:
        shown = {"decision": decision, "cases": cases, "attempts": attempts, "changes": []} | values
        left_out = found.count - len(cases)
        return await visit.page("decide", status_code, left_out=left_out, back=_way_back(visit), **shown)

    if not visit.text("confirmed"):
        job_ids = [case.job_id for case in cases]
        changes = await visit.ask(source_changes, visit.route_id, job_ids) if decision == "stored" else []
        if changes or decision not in ("fresh", "stored") or len(cases) != (len(chosen) or 1):
            return await question(changes=changes)
    try:
        return await _carry_out(visit, decision, cases, attempts)
    except ConfigError as problem:
        if decision != "there":
            raise
        return await question(422, problem=str(problem))  # the key can be put right


def _way_back(visit: Visit) -> str:
    """To the page that asked, with its ticks."""
    back = visit.own_address("back") or address("cases")
    ticked = visit.fields.getlist("key") if visit.text("every") else []
    query = address(ticked=ticked[:_CASES_LISTED]).partition("?")[2]
    return back + ("&" if "?" in back else "?") + query if query else back


async def _carry_out(visit: Visit, decision: Decision, cases: list[OpenCase], attempts: Attempts) -> Response:
    route_id, keys = visit.route_id, [case.job.key for case in cases]
    match decision:
        case "dismiss":
            closed = await visit.ask(dismiss, route_id, keys, attempts)
            said = ngettext("%(count)s case dismissed.", "%(count)s cases dismissed.", closed)
            return visit.go(address("cases"), said)
        case "fresh" | "stored":
            return await visit.start(await visit.ask(retries, route_id, keys, decision == "fresh"))
        case _:
            key, anyway = visit.text("target_key").strip() or None, bool(visit.text("anyway"))
            runs = await visit.ask(resolve, route_id, keys, decision, key, attempts, anyway)
            return await visit.start(runs)


PAGES: Pages = [
    ("GET", "/cases", cause_list),
    ("GET", "/routes/{route}/cases", case_list),
    ("POST", "/routes/{route}/decide", decide),
]
