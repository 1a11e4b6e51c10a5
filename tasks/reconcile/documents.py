"""Maps records for a step as a run does, but for all of them, changed or not."""

import asyncio

from waybill.config.errors import RecordRejected
from waybill.delivery.states import Transmission
from waybill.mapping import RECORDED_KEY, MappingFailed
from waybill.planning.step_plan import StepPlan
from waybill.tasks.job import Batch, Job
from waybill.tasks.map.requests import RequestBuilder
from waybill.tasks.reconcile.pairs import Pair, unmapped

_RECORDS_AT_A_TIME = 200  # then the event loop gets a turn


async def map_all(step: StepPlan, builder: RequestBuilder, jobs: Batch) -> list[Pair]:
    pairs: list[Pair] = []

    def map_some(some: Batch) -> None:
        for job in some:
            try:
                pairs.extend(_map(step, builder, job))
            except (MappingFailed, RecordRejected) as error:
                pairs.append(unmapped(job, step, f"it cannot be mapped: {error}"))

    for start in range(0, len(jobs), _RECORDS_AT_A_TIME):
        if step.scope.reads.user_functions:  # they may take any time
            await asyncio.to_thread(map_some, jobs[start : start + _RECORDS_AT_A_TIME])
        else:
            map_some(jobs[start : start + _RECORDS_AT_A_TIME])
            await asyncio.sleep(0)
    return pairs


def _map(step: StepPlan, builder: RequestBuilder, job: Job) -> list[Pair]:
    whole = job.known.get((step.id, ""))
    never_due = whole and whole.state == "waived" and whole.hash is None
    if never_due or (step.applies and not step.applies(job.message)):
        return []
    messages = [job.message]
    if step.elements:
        messages = step.elements.messages(job.message)
        job.responses[step.id] = [None] * len(messages)
    pairs = []
    for position, message in enumerate(messages):
        element = str(position + 1) if step.elements else ""
        if step.generates_key:
            message[RECORDED_KEY] = row.target_key if (row := job.known.get((step.id, element))) else None
        mapped = step.document(message)
        if mapped.errors:
            raise MappingFailed("; ".join(f"{one.target}: {one.message}" for one in mapped.errors[:10]))
        element = builder.key_of(mapped) if step.key_names_element else element
        known = job.known.get((step.id, element)) or Transmission(job.key, step.id, element)
        if known.state != "waived" or known.hash != builder.hash_of(message, mapped):
            key = builder.key_for(message, mapped, known.target_key)
            pairs.append(Pair(job, step, message, known, mapped, position if step.elements else None, key))
    return pairs
