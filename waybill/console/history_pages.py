"""The jobs of all runs or of one, a single job, and processing it again."""

import math
from datetime import datetime, time, timedelta
from itertools import starmap
from zoneinfo import ZoneInfo

from fastapi import Response

from waybill.config.errors import ConfigError
from waybill.console.case_questions import select_cases
from waybill.console.language import _
from waybill.console.questions import company, past_run, route_offers
from waybill.console.visit import Pages, Visit
from waybill.operations.incidents import damaged_route
from waybill.operations.jobs import find_jobs, history, stored_job
from waybill.operations.source_check import source_changes
from waybill.planning.request import RunRequest
from waybill.state.history import JobSearch
from waybill.state.rows import JOB_STATUSES
from waybill.tasks.job import DELETE

_LISTED = 50


async def job_list(visit: Visit) -> Response:
    route_id, run_id = visit.text("route") or None, visit.number("run")
    run = await visit.ask(past_run, route_id, run_id) if route_id and run_id else None
    wanted = JobSearch(
        key=visit.text("key").strip() or None,
        run_id=run.id if run else None,
        statuses=tuple(status for status in JOB_STATUSES if status == visit.text("outcome")),
        limit=_LISTED + 1,
        text=visit.text("q"),
        offset=visit.offset(_LISTED),
        period=await _period(visit),
        repeats=bool(run or visit.text("repeats")),
    )
    found = await visit.ask(find_jobs, route_id, wanted)
    damaged = list(starmap(damaged_route, found.left_out.items()))
    return await visit.page(
        "history", run=run, jobs=found.jobs, size=_LISTED, statuses=JOB_STATUSES, damaged=damaged
    )


async def _period(visit: Visit) -> tuple[float, float]:
    """Both days belong to it, as the company counts them."""
    zone, first, last = ZoneInfo((await visit.ask(company)).timezone), visit.day("from"), visit.day("to")
    return (
        datetime.combine(first, time(), zone).timestamp() if first else 0,
        datetime.combine(last + timedelta(1), time(), zone).timestamp() if last else math.inf,
    )


async def job_page(visit: Visit) -> Response:
    wanted = JobSearch(visit.text("key"), visit.number("run"))
    found = await visit.ask(history, visit.route_id, wanted, details=True)
    if not (job := next((job for job in found if job.id == visit.text("id")), None)):
        raise ConfigError(_("There is no such job, or it is no longer kept."))
    fetches = (await visit.ask(route_offers, visit.route_id)).keys
    # Only a cleanup repeats a Delete, since it checks first that the record is still gone.
    stored = job.source is not None and job.event_type != DELETE
    has_case = (await visit.ask(select_cases, visit.route_id, [job.key], "", "", 0)).count > 0
    return await visit.page("job", job=job, has_case=has_case, fresh=fetches, stored=stored)


async def reprocess(visit: Visit) -> Response:
    if not (label := visit.text("job")):
        return await visit.start([RunRequest("targeted", keys=(visit.text("key"),))])
    job_id = await visit.ask(stored_job, visit.route_id, label)
    if not visit.text("confirmed") and (changes := await visit.ask(source_changes, visit.route_id, [job_id])):
        return await visit.page("reprocess", change=changes[0])
    return await visit.start([RunRequest("targeted", jobs=(job_id,))])


PAGES: Pages = [
    ("GET", "/history", job_list),
    ("GET", "/routes/{route}/job", job_page),
    ("POST", "/routes/{route}/reprocess", reprocess),
]
