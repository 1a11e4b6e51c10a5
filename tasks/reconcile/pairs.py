"""Our document beside the target's record, and what is to be said of the two."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct

from waybill.delivery.drift import DriftKind
from waybill.delivery.states import Transmission
from waybill.mapping import Mapped, MappingFailed, Message
from waybill.planning.step_plan import StepPlan
from waybill.planning.verifier import Compared
from waybill.tasks.compare import FieldDifference
from waybill.tasks.job import Job
from waybill.tasks.write.sender import key_text

_KEYS_NAMED = 10


class Pair(Struct, eq=False):
    """For one step of a record, or for one of its elements."""

    job: Job
    step: StepPlan
    message: Message
    known: Transmission
    mapped: Mapped | None = None
    position: int | None = None
    key: str | None = None  # in the target
    record: Any = None
    others: Sequence[str] = ()  # the keys of further records that `find` or the list leads to
    kind: DriftKind | None = None
    reason: str = ""
    fields: Sequence[FieldDifference] = ()  # `before` is theirs, and `after` ours
    unmet: Sequence[Compared] = ()  # of the step's `verify`
    theirs: Any = None  # the record in the shape of our document, where the two differ
    sent: Any = None  # our last document, where the two differ
    kept: Collection[str] = ()  # the fields whose conflict a person has resolved as theirs
    has_rows_to_review: bool = False  # of the target's own, in a record that is yet to be adopted
    is_taken_over: bool = False  # another route has written the record since our stored message

    def drifts(self, kind: DriftKind, reason: str) -> None:
        self.kind, self.reason = kind, reason

    def unread(self, error: Exception) -> None:
        self.record = None
        self.drifts("not_checked", f"the target's record could not be read: {error}")

    def choose(self, hits: list[Any]) -> None:
        """The hit of `find` under the recorded key, or else the one that a run would adopt."""
        is_void = self.step.target.is_void
        keyed = [(key_text(self.step.key_in_record(hit)), hit) for hit in sorted(hits, key=is_void)]
        if keyed and not (self.known.confirmed_job and self.key):
            self.key, self.record = keyed[0][0] or self.key, keyed[0][1]
        else:
            self.record = next((hit for key, hit in keyed if key == self.key), None)
        self.others = [str(key) for key, hit in keyed if hit is not self.record and not is_void(hit)]

    def judge_absent(self) -> None:
        if self.known.confirmed_job and self.known.state != "deleted":
            self.drifts("missing", "it was sent, but the target does not have it" + self._successor)
        elif self.known.confirmed_job:
            self.drifts("missing", "it is back in the source, and the target does not have it")
        elif self.known.in_doubt:
            self.drifts("never_sent", "the target has not confirmed it")
        else:
            self.drifts("never_sent", "no run has sent it yet")

    def judge_cancelled(self) -> None:
        self.drifts("cancelled", "it is cancelled in the target" + self._successor)

    def judge_present(self) -> None:
        try:
            self.unmet = self.step.verifier.failures(self.message, self.record) if self.step.verifier else ()
        except MappingFailed as error:
            self.drifts("not_checked", f"it could not be verified: {error}")
            return
        if self.others and self.step.one_record_each:
            self.drifts("duplicate", f'the target has it as "{self.key}", and again as {self._others}')
        elif self.others and not self.known.confirmed_job:
            self.drifts("duplicate", f'`find` leads to "{self.key}", and also to {self._others}')
        elif self.fields:
            self.drifts("differs", "the target has other values")
        elif self.unmet:
            self.drifts("differs", "it fails `verify`")
        elif not self.known.confirmed_job:
            self.drifts("unrecorded", "the target has it, but the state does not know that")
        else:
            self.kind = None

    def forgive(self, names: Collection[str]) -> None:
        """These fields of the document have been written by someone who may."""
        self.fields = [one for one in self.fields if top_field(one.field) not in names]
        self.judge_present()

    @property
    def _others(self) -> str:
        return ", ".join(f'"{key}"' for key in self.others[:_KEYS_NAMED])

    @property
    def _successor(self) -> str:
        return f"; `find` now leads to {self._others}" if self.others else ""


Checked = dict[Job, list[Pair]]


def top_field(path: str) -> str:
    return path.partition("[")[0].partition(".")[0]


def unmapped(job: Job, step: StepPlan, reason: str) -> Pair:
    """For a record of which there is no document to compare."""
    pair = Pair(job, step, job.message, job.known.get((step.id, "")) or Transmission(job.key, step.id, ""))
    sent = any(row.confirmed_job for row in job.known.values() if row.step == step.id)
    pair.key = pair.known.target_key
    pair.drifts("not_checked" if sent or job.decode() is None else "never_sent", reason)
    return pair
