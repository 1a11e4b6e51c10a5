"""Gives labels to records that need no job, and numbers to documents. A new job brings its own label."""

from collections.abc import Sequence

from waybill.config import json_codec
from waybill.planning.labels import Label
from waybill.planning.step_plan import StepPlan
from waybill.state.labels import Labelling
from waybill.state.route_state import RouteState
from waybill.tasks.job import Batch
from waybill.tasks.unit_of_work import UnitOfWork

_AT_A_TIME = 5000
_DOCUMENTS_AT_A_TIME = 200


class Relabelling:
    """After the template has changed, or in a state from before labels: until a whole scan has ended."""

    def __init__(self, label: Label, work: UnitOfWork) -> None:
        self._label, self._work, self._labels = label, work, work.state.labels
        self._due: list[tuple[str, str | None]] = []

    @classmethod
    async def begin(cls, label: Label | None, work: UnitOfWork) -> "Relabelling | None":
        """None if the labels are up to date. The stored records come first, as no scan may bring them."""
        if not label:
            return None
        stored, self = await work.read(work.state.labels.labelling), cls(label, work)
        if not stored or stored.template != label.template:
            ids = await work.read(self._labels.newest_jobs)
            for start in range(0, len(ids), _AT_A_TIME):
                await work.write(self._label_stored, ids[start : start + _AT_A_TIME])
            await work.write(self._labels.set_labelling, stored := Labelling(label.template, not ids))
        return None if stored.scanned else self

    async def note(self, jobs: Batch) -> None:
        self._due += [(job.key, text) for job in jobs if job.known and (text := job.label_by(self._label))]
        if len(self._due) >= _AT_A_TIME:
            await self.end(scanned=False)

    async def end(self, *, scanned: bool) -> None:
        due, self._due = self._due, []
        await self._work.write(self._labels.replace, due)
        if scanned:
            await self._work.write(self._labels.set_labelling, Labelling(self._label.template, True))

    def _label_stored(self, ids: list[int]) -> None:
        state = self._work.state
        jobs = (job for some in state.job_batches(ids) for job in state.jobs(some))
        labels = ((job.record_key, self._label.of(job.record_key, job.record)) for job in jobs)
        self._labels.replace([(key, text) for key, text in labels if text])


def number_documents(state: RouteState, steps: Sequence[StepPlan]) -> None:
    """From the stored answer to the create, or to the `find` that led to the document."""
    for step in steps:
        due = state.labels.unnumbered(step.id) if step.target.number_field else []
        for start in range(0, len(due), _DOCUMENTS_AT_A_TIME):
            some = due[start : start + _DOCUMENTS_AT_A_TIME]
            exchanges, numbers = state.exchanges([request for _, request in some]), []
            for key, request in some:
                answer = exchanges[request].answer if request in exchanges else None
                record = json_codec.decode_or_none(answer.record or answer.body) if answer else None
                number = record.get(step.target.number_field) if isinstance(record, dict) else None
                numbers.append((key, str(number) if isinstance(number, str | int) else None))
            state.labels.add_numbers(step.id, numbers)
