"""Takes the place of sending in a dry run, and notes how each document differs from the one last sent."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal

from waybill.config import json_codec
from waybill.delivery.outcomes import Applied, Outcome
from waybill.planning.step_plan import StepPlan
from waybill.tasks.job import Job, Write
from waybill.tasks.map.requests import document_of
from waybill.tasks.tracker import Tracker
from waybill.tasks.write.sender import Sender, Target

Action = Literal["created", "adopted", "changed", "deactivated"]

MAX_LISTED = 1000


@dataclass(frozen=True)
class FieldDifference:
    field: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Difference:
    key: str
    action: Action
    step: str
    method: str
    path: str
    fields: list[FieldDifference]


@dataclass
class DryRun:
    """Every record is counted; the first MAX_LISTED documents are listed."""

    created: int = 0
    adopted: int = 0  # `find` leads to a record that the target has
    changed: int = 0
    deactivated: int = 0
    differences: list[Difference] = field(default_factory=list)

    def list_difference(self, difference: Difference) -> None:
        if len(self.differences) < MAX_LISTED:
            self.differences.append(difference)


class Comparer(Sender):
    """All else is decided as in a real run. `actions` holds each job's, until its last step counts it."""

    def __init__(
        self, step: StepPlan, target: Target, tracker: Tracker, found: DryRun, actions: dict[Job, Action]
    ) -> None:
        super().__init__(step, target, tracker)
        self._found, self._actions = found, actions

    async def announce(self, writes: Sequence[Write]) -> None:
        """Nothing goes out."""

    def is_held_back(self, write: Write) -> bool:
        return False

    async def _send(self, writes: Sequence[Write], limit: asyncio.Timeout) -> None:
        for write in writes:
            self.conclude(write, await self._compare(write))

    def adopted(self, write: Write, hit: Any) -> None:
        self._note(write, "adopted", "FIND", str(write.known.target_key), None, None)

    def pass_on(self, job: Job) -> None:
        super().pass_on(job)
        if job.status and (action := self._actions.pop(job, None)) and job.status == "succeeded":
            setattr(self._found, action, getattr(self._found, action) + 1)

    async def _compare(self, write: Write) -> Outcome:
        step, job, work = self.step, write.job, self.tracker.work
        reply = await self.target.connector.preview(write)
        if reply.abort:
            self.abort(reply.abort)
        if not (reply.answer and isinstance(reply.outcome, Applied)):
            return reply.outcome
        before = job.response(step.id, write.position) if write.known.confirmed is None else None
        if step.role.response_needed:
            response = reply.answer.record or job.response(step.id, write.position) or step.sample_response
            job.respond(step.id, write.position, response)
            job.lacks_response |= response is None
        after = json_codec.decode_or_none(write.body if reply.answer.sent is None else reply.answer.sent)
        if write.known.confirmed and not write.creates and len(self._found.differences) < MAX_LISTED:
            confirmed = write.known.confirmed
            before = document_of((await work.read(work.state.exchanges, [confirmed])).get(confirmed))
        before = reply.answer.record or before
        if isinstance(before, dict) and (write.method == "PATCH" or step.target.upserts):
            before = {name: before.get(name) for name in after or {}}  # the other fields stay as they are
        adds = write.creates and write.method in ("POST", "PUT") and not step.target.action
        action: Action = "created" if adds or write.known.state == "deleted" else "changed"
        if reply.answer.sent != b"":
            self._note(
                write, "deactivated" if write.deleting else action, write.method, write.path, before, after
            )
        return reply.outcome

    def _note(self, write: Write, action: Action, method: str, path: str, before: Any, after: Any) -> None:
        job = write.job
        if (
            job not in self._actions
            or (self.step.role.primary and write.known.confirmed_job != job.id)
            or action == "adopted"
        ):
            self._actions[job] = action
        fields = list(field_differences(before, after))
        self._found.list_difference(Difference(job.key, action, self.step.id, method, path, fields))


def field_differences(before: Any, after: Any, path: str = "") -> Iterator[FieldDifference]:
    if isinstance(after or before, dict) and isinstance(before or {}, dict) and isinstance(after or {}, dict):
        before, after = before or {}, after or {}
        for name in after | before:
            yield from field_differences(
                before.get(name), after.get(name), f"{path}.{name}" if path else name
            )
    elif isinstance(before, list) and isinstance(after, list):
        for index, pair in enumerate(zip_longest(before, after)):
            yield from field_differences(*pair, f"{path}[{index}]")
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield FieldDifference(path, before, after)
