"""The last stage of a dispatch route: hands each record to the routes whose rules it meets."""

from collections import defaultdict
from collections.abc import AsyncIterator
from uuid import uuid4

from waybill.config import json_codec
from waybill.connectors.listings import without_origin
from waybill.delivery.apply import Announced, Answered, Superseded
from waybill.delivery.decide import Intent, Policy, Send, decide
from waybill.delivery.outcomes import Applied
from waybill.delivery.states import Transmission
from waybill.mapping import MappingFailed, Message
from waybill.planning.route_plan import RoutePlan
from waybill.state.store import Store
from waybill.tasks.compare import Difference, DryRun
from waybill.tasks.job import Batch, Batches, Job
from waybill.tasks.locks import now
from waybill.tasks.tracker import Tracker

_POLICY = Policy(create_repeatable=True, update_repeatable=True)  # the other route knows a repeat by its hash


async def dispatch(
    own_id: str,
    plan: RoutePlan,
    store: Store,
    tracker: Tracker,
    dry_run: DryRun | None,
    batches: AsyncIterator[Batch],
) -> Batches:
    async for batch in batches:
        handed: defaultdict[str, dict[str, str]] = defaultdict(dict)
        due = {job: _announce(job, _matches(plan, tracker, job), tracker) for job in batch if not job.status}
        for job, routes in due.items():
            # Under the message's own id, so that handing it over again after a crash is a repeat.
            name = f"{own_id}/{job.inbox_entry[1] if job.inbox_entry else uuid4()}"
            for route_id in routes:
                handed[route_id][name] = job.encode().decode()
        await tracker.work.commit()
        for route_id, bodies in handed.items() if not dry_run else ():
            await tracker.work.write(store.route(route_id).inbox.receive, bodies)
        for job, routes in due.items():
            for route_id, (row, write) in routes.items():
                tracker.apply(job, row, Answered(write, Applied(may_land_late=False), job.id, now()))
                job.wrote, job.remark = True, f"handed to {', '.join(routes)}"
                if dry_run:
                    dry_run.list_difference(Difference(job.key, "created", "dispatch", "to", route_id, []))
            if dry_run and routes:
                dry_run.created += 1
            tracker.finish(job)
        yield batch


def matching_routes(plan: RoutePlan, message: Message) -> list[str]:
    """Raises MappingFailed."""
    first_only = plan.route.dispatch is not None and plan.route.dispatch.match == "first"
    matched: list[str] = []
    for route_id, holds in plan.rules:
        if not (matched and first_only) and route_id not in matched and holds(message):
            matched.append(route_id)
    return matched


def _matches(plan: RoutePlan, tracker: Tracker, job: Job) -> list[str]:
    try:
        matched = matching_routes(plan, job.message)
    except MappingFailed as error:
        tracker.settle(job, "clarification", f"a rule cannot be evaluated: {error}")
        return []
    if not matched:
        tracker.settle(job, "review", "no dispatch rule matches it")
    return matched


def _announce(job: Job, routes: list[str], tracker: Tracker) -> dict[str, tuple[Transmission, Announced]]:
    """For those routes that do not have this version. A message always goes."""
    intent = Intent(
        json_codec.fingerprint(without_origin(job.decode())), force=job.forced or job.inbox_entry is not None
    )
    for row in list(job.known.values()) if routes else ():
        # Should it return to that route, what another has sent in between must not stand.
        if row.state == "present" and row.step.removeprefix("to ") not in routes:
            tracker.apply(job, row, Superseded())
    due = {}
    for route_id in routes:
        row = job.known.get((f"to {route_id}", "")) or Transmission(job.key, f"to {route_id}", "")
        if isinstance(decision := decide(row, intent, _POLICY), Send):
            tracker.store(job)
            job.on_wire = True
            write = Announced(next(tracker.request_ids), intent.hash, None, True, decision.creates)
            tracker.work.pending.apply(row, write)
            due[route_id] = row, write
    return due
