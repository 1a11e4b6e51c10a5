"""Finding a record, and its story."""

from itertools import starmap

from fastapi import Response

from waybill.config.errors import ConfigError
from waybill.console.case_questions import open_case
from waybill.console.questions import route_offers
from waybill.console.visit import Pages, Visit
from waybill.operations.incidents import damaged_route
from waybill.operations.records import FoundRecords, find_records, story, waiting_records
from waybill.operations.source_check import search_sources

_LISTED = 25


async def search(visit: Visit) -> Response:
    text, found, problem = visit.text("q").strip(), FoundRecords([], False, {}, {}), None
    try:
        found = await visit.ask(find_records, text, _LISTED, visit.offset(_LISTED)) if text else found
    except ConfigError as error:
        problem = str(error)
    asks = text and visit.text("sources") and not problem
    return await visit.page(
        "search",
        422 if problem else 200,
        found=found,
        problem=problem,
        size=_LISTED,
        sources=await visit.ask(search_sources, text) if asks else None,
        damaged=list(starmap(damaged_route, found.left_out.items())),
    )


async def record_page(visit: Visit) -> Response:
    told = await visit.ask(story, visit.route_id, key := visit.text("key"))
    case = await visit.ask(open_case, visit.route_id, key) if told.records[0].standing == "case" else None
    jobs = [entry.job for entry in told.entries if entry.job and entry.route == visit.route_id]
    offers = await visit.ask(route_offers, visit.route_id)
    return await visit.page("record", story=told, case=case, jobs=jobs, offers=offers)


async def waiting_page(visit: Visit) -> Response:
    records = await visit.ask(waiting_records, visit.route_id, _LISTED + 1, visit.offset(_LISTED))
    return await visit.page("waiting", records=records, size=_LISTED, route=await visit.route())


PAGES: Pages = [
    ("GET", "/search", search),
    ("GET", "/routes/{route}/record", record_page),
    ("GET", "/routes/{route}/case", record_page),
    ("GET", "/routes/{route}/waiting", waiting_page),
]
