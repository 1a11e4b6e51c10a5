"""The first stage: reads the source and makes a job of each record."""

from collections.abc import AsyncIterator
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import LoginRefused, RunAborted, WaybillError
from waybill.mapping import MappingFailed
from waybill.tasks.chain import BATCH_SIZE, Batches
from waybill.tasks.job import Batch, Job, new_message
from waybill.tasks.run import Run


async def scan(run: Run, _: AsyncIterator[Batch]) -> Batches:
    count = 0
    try:
        async for page in run.source.scan(run.plan.query):
            for start in range(0, len(page.records), BATCH_SIZE):
                if run.failure:
                    return
                records = page.records[start : start + BATCH_SIZE]
                yield [_job(run, record, number) for number, record in enumerate(records, count + 1)]
                count += len(records)
    except LoginRefused:
        raise
    except WaybillError as error:
        source = run.plan.route.source
        progress = f" after {count:,} records" if count else ""
        raise RunAborted(
            f'reading {source.endpoint} from "{source.connection}" failed{progress}: {error}'
        ) from None


def _job(run: Run, record: Any, number: int) -> Job:
    message = new_message(record)
    try:
        return Job(run.plan.key.of(message), message)
    except MappingFailed as error:
        # Named by its content, so that it has one case however often it is read.
        name = f"(no key {json_codec.fingerprint(record)[:8]})"
        return Job(name, message, flaw=f"record {number} of the scan cannot be told from others: {error}")
