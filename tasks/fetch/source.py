"""A route's source, connected; and the records that its state has stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import LoginRefused, RecordNotFound, RunAborted, TryLater, WaybillError
from waybill.connectors.listings import FLAW, is_flawed, without_origin
from waybill.connectors.protocols import Connector
from waybill.mapping import MappingFailed
from waybill.planning.by_key import read_by_key
from waybill.planning.route_plan import RoutePlan
from waybill.tasks.job import Batch, Batches, Job, bare_message, new_message
from waybill.tasks.unit_of_work import UnitOfWork

BATCH_SIZE = 500
NO_KEY = "(no key "


class Source:
    def __init__(self, plan: RoutePlan, connector: Connector) -> None:
        self.plan, self.connector, self.query = plan.source, connector, plan.source.query()
        self.imports, self._listing = plan.imports, plan.source.listing
        # A record that has failed is still due when the list no longer holds it.
        self.outlives_list = self.imports or bool(self._listing and self._listing.archives)
        self.settings, self.primary_step = plan.route.source, plan.primary_step
        self.own_steps = {step.id for step in plan.steps if step.role.primary or step.one_record_each}
        self.is_repeatable = all(step.reads or step.create.repeatable for step in plan.steps)
        self._finds_flaws = bool(self._listing or self.query.graphql)
        reads = plan.source.scope.reads
        self._is_bare = not (
            plan.source.enrichments or any(map(reads.below, ("Enrichments", "SubObjects", "Steps")))
        )
        self.reviews_exits = self.settings.on_exit == "review"

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except LoginRefused:
            raise
        except WaybillError as error:
            endpoint, connection = self.settings.endpoint, self.settings.connection
            raise RunAborted(f'reading {endpoint} from "{connection}" failed: {error}') from None

    def job_of(self, record: Any, text: bytes | None = None) -> Job:
        """With `text`, the record is abridged."""
        message = bare_message(record) if text and self._is_bare else new_message(record)
        size = len(text or json_codec.encode(record))
        try:
            job = Job(self.plan.key.of(message), message, text, text is not None, size)
        except MappingFailed as error:
            record = json_codec.decode_or_none(text) if text else record
            # Named by its content, so that it has one case however often it is read.
            name = f"{NO_KEY}{json_codec.fingerprint(without_origin(record))[:8]})"
            flaw = f"this record cannot be told from others: {error}"
            job = Job(name, new_message(record), size=size, flaw=("clarification", flaw))
        if self._finds_flaws and is_flawed(record):
            job.flaw = "clarification", str(record[FLAW])
        return job

    async def read_again(self, jobs: Batch) -> Batches:
        """Fills in each job's record, or its flaw."""
        waiting = {job.key: job for job in jobs}
        with self.reading():
            async for results in read_by_key(self.plan, self.connector, self.query, list(waiting)):
                for key, result in results.items():
                    job = waiting[key]
                    job.gone = isinstance(result, RecordNotFound)
                    job.replace_record(None if isinstance(result, Exception) else result)
                    job.size = len(job.encode())
                    if isinstance(result, Exception):
                        what = "the source has no such record" if job.gone else "it could not be read"
                        job.flaw = (
                            "blocked" if isinstance(result, TryLater) else "clarification",
                            f"{what}: {result}",
                        )
                    elif self._finds_flaws and is_flawed(result):
                        job.flaw = "clarification", str(result[FLAW])
                yield [waiting[key] for key in results]

    async def stored_jobs(self, work: UnitOfWork, job_ids: Sequence[int], *, resume: bool = True) -> Batches:
        """With `resume`, each is dropped if a newer version, or a person, has come first."""
        for start in range(0, len(job_ids), BATCH_SIZE):
            for ids in await work.read(work.state.job_batches, sorted(job_ids[start : start + BATCH_SIZE])):
                jobs = []
                for row in sorted(await work.read(work.state.jobs, ids), key=lambda row: row.id):
                    if (record := row.record) is not None:
                        jobs.append(job := self.job_of(record))
                        job.resumes = row.id if resume and job.key == row.record_key else None
                yield jobs
