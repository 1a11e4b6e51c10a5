"""The last stage of a dispatch route: hands each record to the routes whose rules it meets."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from uuid import uuid4

from waybill.config import json_codec
from waybill.mapping import MappingFailed
from waybill.state.inbox import Inbox
from waybill.state.rows import Transmission
from waybill.tasks.compare import MAX_LISTED, Difference
from waybill.tasks.job import Batch, Job
from waybill.tasks.running.run import Run
from waybill.tasks.stages.chain import Batches


async def dispatch(run: Run, inbox_of: Callable[[str], Inbox], batches: AsyncIterator[Batch]) -> Batches:
    async for batch in batches:
        handed: defaultdict[str, dict[str, str]] = defaultdict(dict)
        due = [(job, _due_routes(run, job)) for job in batch if not job.status]
        for job, routes in due:
            # Under the message's own id, so that handing it over again after a crash is a repeat.
            name = f"{run.route_id}/{job.inbox_entry[1] if job.inbox_entry else uuid4()}"
            for route_id in routes:
                handed[route_id][name] = json_codec.encode(job.message["OriginalPayload"]).decode()
        for route_id, bodies in handed.items() if not run.request.dry else ():
            await run.journal.write(inbox_of(route_id).receive, bodies)
        for job, routes in due:
            _confirm(run, job, routes)
        yield batch


def _due_routes(run: Run, job: Job) -> list[str]:
    first_only = run.plan.route.dispatch is not None and run.plan.route.dispatch.match == "first"
    matched: list[str] = []
    try:
        for route_id, holds in run.plan.rules:
            if not (matched and first_only) and route_id not in matched and holds(job.message):
                matched.append(route_id)
    except MappingFailed as error:
        run.settle(job, "clarification", f"a rule cannot be evaluated: {error}")
        return []
    if not matched:
        run.settle(job, "review", "no dispatch rule matches it")
    if job.inbox_entry or run.request.force:
        return matched
    digest = json_codec.fingerprint(job.message["OriginalPayload"])
    return [
        one for one in matched if (known := job.known.get((f"to {one}", ""))) is None or known.hash != digest
    ]


def _confirm(run: Run, job: Job, routes: list[str]) -> None:
    if routes:
        run.store(job)
        job.wrote, job.remark = True, f"handed to {', '.join(routes)}"
        digest = json_codec.fingerprint(job.message["OriginalPayload"])
        run.journal.pending.transmissions += [
            Transmission(job.key, f"to {one}", "", "sent", digest, None, job.id) for one in routes
        ]
    if routes and run.request.dry:
        run.rehearsal.created += 1
        listed = run.rehearsal.differences
        listed += [Difference(job.key, "created", "dispatch", "to", one, []) for one in routes][
            : MAX_LISTED - len(listed)
        ]
    run.finish(job)
