"""The first two stages of a cleanup. Absence from a scan is only a suspicion: each record is read again."""

from collections.abc import AsyncIterator, Sequence

from waybill.config import json_codec
from waybill.config.errors import RunAborted
from waybill.config.route import Route, Step
from waybill.engine.connections import OpenRoute
from waybill.planning.route_plan import primary_step
from waybill.tasks.job import DELETE, Batch, Job, new_message
from waybill.tasks.running.run import Run
from waybill.tasks.running.traffic import collection_of
from waybill.tasks.stages.chain import Batches
from waybill.tasks.stages.fetch import by_key, read_again
from waybill.tasks.stages.filter import admit, sort_out

_SUSPICIOUS_SHARE = 0.25
_SUSPICIOUS_COUNT = 10


def looks_wrong(dropped: int, transmitted: int, found: int) -> bool:
    many = dropped > _SUSPICIOUS_COUNT and dropped > transmitted * _SUSPICIOUS_SHARE
    return many or (dropped > 0 and found == 0)


async def fetch_dropouts(run: Run, keys: Sequence[str], _: AsyncIterator[Batch]) -> Batches:
    await _check_single_fetch(run, keys)
    async for jobs in by_key(run, keys):
        for job in jobs:
            job.flaw = None if job.gone else job.flaw
        yield jobs


async def filter_dropouts(
    run: Run, route: OpenRoute, keys: Sequence[str], batches: AsyncIterator[Batch]
) -> Batches:
    leaving = set(keys)
    async for batch in batches:
        inside, outside = await sort_out(run, batch)
        doubtful = [job for job in inside if job.gone or job.flaw]
        belonging = [job for job in inside if not (job.gone or job.flaw)]  # the scan has missed them
        run.found += len(belonging)
        run.counts["skipped"] += len(belonging)
        run.release(belonging)
        async for jobs in admit(run, outside + doubtful, DELETE):
            await _restore_snapshots(run, [job for job in jobs if job.gone])
            await _spare_those_in_use(run, route, [job for job in jobs if not job.status], leaving)
            yield jobs


async def _check_single_fetch(run: Run, keys: Sequence[str]) -> None:
    """A wrong path is answered "not found" for every key. A record that the scan has seen shows that."""
    if not (keys and run.plan.route.source.fetch_one):
        return
    controls = await run.journal.read(run.journal.ledger.dropouts.other_transmitted_keys, keys)
    async for jobs in read_again(run, [Job(key, new_message(None)) for key in controls]):
        if jobs and all(job.gone for job in jobs):
            raise RunAborted(
                f'source.fetch_one does not find "{controls[0]}", which the list holds, '
                'so its "not found" proves nothing'
            )


async def _restore_snapshots(run: Run, jobs: Batch) -> None:
    last_sent = [max((row.confirmed_job or 0 for row in job.known.values()), default=0) for job in jobs]
    sources = {row.id: row.source for row in await run.journal.read(run.journal.ledger.jobs, last_sent)}
    for job, job_id in zip(jobs, last_sent, strict=True):
        snapshot = json_codec.decode_or_none(sources.get(job_id))
        job.message["OriginalPayload"] = snapshot or run.plan.source.key.as_record(job.key)


async def _spare_those_in_use(run: Run, route: OpenRoute, jobs: Batch, leaving: set[str]) -> None:
    """A record that moved to another route, or got a new source key, is still alive in the target."""
    ours = _primary(route.route)
    collection = run.traffic.collections[run.target_url, collection_of(ours.path)]
    by_target_key: dict[str, Batch] = {}
    for job in jobs:
        if (known := job.known.get((ours.id, ""))) and known.target_key:
            job.target_key = known.target_key
            by_target_key.setdefault(known.target_key, []).append(job)
            # Whoever takes the record over from here on writes after the Delete.
            collection.reserve(known.target_key, run.records.release_of(job))
    await collection.earlier_writes_answered()
    for route_id, other in route.with_same_target.items() if by_target_key else ():
        theirs = _primary(other)
        if not _same_records(ours, theirs):
            continue
        await run.traffic.routes[route_id].commit()
        ledger = route.store.route(route_id, create=False)
        restored = await run.journal.read(ledger.restore_mark.read)
        if restored and route_id != route.id:
            raise RunAborted(
                f'the route "{route_id}" may have taken records over since the backup; '
                f"clean up once it has run, and after: waybill restore --lift {route_id}"
            )
        dropouts = ledger.dropouts
        for target_key, holder in await run.journal.read(dropouts.holders, theirs.id, list(by_target_key)):
            if route_id != route.id or holder not in leaving:
                for job in by_target_key.pop(target_key, []):
                    run.remark(
                        job, f'no Delete, because the route "{route_id}" transmits the same target record'
                    )
                    run.finish(job)


def _primary(route: Route) -> Step:
    return next(step for step in route.steps if step.id == primary_step(route))


def _same_records(ours: Step, theirs: Step) -> bool:
    """A route that only patches, as one for stock does, does not keep another's record alive."""
    same_collection = collection_of(ours.path) == collection_of(theirs.path)
    return same_collection and (theirs.method != "PATCH" or ours.method == "PATCH")
