"""What became of a record: search, a run's jobs, one job, and processing it again."""

from itertools import starmap

from fastapi import Response

from waybill.config.errors import ConfigError
from waybill.console.questions import past_run, route_offers
from waybill.console.visit import Pages, Visit
from waybill.operations.incidents import damaged_route
from waybill.operations.jobs import cases, find_jobs, history, stored_job
from waybill.planning.request import RunRequest
from waybill.state.history import JobSearch
from waybill.state.rows import JOB_STATUSES
from waybill.tasks.job import DELETE

_LISTED = 100


async def search(visit: Visit) -> Response:
    route_id, run_id = visit.text("route") or None, visit.number("run")
    run = await visit.ask(past_run, route_id, run_id) if route_id and run_id else None
    statuses = tuple(status for status in JOB_STATUSES if status == visit.text("outcome"))
    wanted = JobSearch(visit.text("key").strip() or None, run.id if run else None, statuses, _LISTED + 1)
    found = await visit.ask(find_jobs, route_id, wanted)
    jobs, damaged = found.jobs, list(starmap(damaged_route, found.left_out.items()))
    return await visit.page(
        "history",
        run=run,
        jobs=jobs[:_LISTED],
        more=len(jobs) > _LISTED,
        statuses=JOB_STATUSES,
        damaged=damaged,
    )


async def job_page(visit: Visit) -> Response:
    wanted = JobSearch(visit.text("key"), visit.number("run"))
    found = await visit.ask(history, visit.route_id, wanted, details=True)
    if not (job := next((job for job in found if job.id == visit.text("id")), None)):
        raise ConfigError("there is no such job, or it is no longer kept")
    fetches = (await visit.ask(route_offers, visit.route_id)).keys
    # Only a cleanup repeats a Delete, since it checks first that the record is still gone.
    stored = job.source is not None and job.event_type != DELETE
    has_case = bool(await visit.ask(cases, visit.route_id, [job.key], 1))
    return await visit.page("job", job=job, has_case=has_case, fresh=fetches, stored=stored)


async def reprocess(visit: Visit) -> Response:
    if label := visit.text("job"):
        job_id = await visit.ask(stored_job, visit.route_id, label)
        return await visit.start([RunRequest("targeted", jobs=(job_id,))])
    return await visit.start([RunRequest("targeted", keys=(visit.text("key"),))])


PAGES: Pages = [
    ("GET", "/history", search),
    ("GET", "/routes/{route}/job", job_page),
    ("POST", "/routes/{route}/reprocess", reprocess),
]
