"""Stores what a reconcile has seen in the target. It sends nothing: the run that follows does."""

import time
from collections.abc import Mapping, Sequence

from waybill.config import json_codec
from waybill.delivery.apply import Disputed, Lacking, Observed, Superseded
from waybill.delivery.decide import Policy, dispute_case
from waybill.delivery.drift import Remedy, Risks, remedy
from waybill.delivery.states import other_holder
from waybill.state.reconciliations import Drift
from waybill.state.rows import AnswerRow, RequestRow
from waybill.tasks.job import DELETE, Job
from waybill.tasks.locks import now
from waybill.tasks.reconcile.check import Checker
from waybill.tasks.reconcile.findings import without_secrets
from waybill.tasks.reconcile.pairs import Checked, Pair
from waybill.tasks.reconcile.projection import without_gaps
from waybill.tasks.tracker import Tracker


def is_unproven(pair: Pair) -> bool:
    """The target is right, and the state does not trust that yet."""
    distrusted = pair.known.state == "unverified" or pair.known.in_dispute
    return distrusted and pair.record is not None and not pair.kind


class Repairs:
    """The caller holds the claim on each record, and has read both sides under it."""

    def __init__(
        self, checker: Checker, policies: Mapping[str, Policy], tracker: Tracker, has_run: bool
    ) -> None:
        """`has_run`: the route has had a run of its own on this state."""
        self.due: dict[str, int] = {}  # the records for the run, each with its unfinished job or 0
        self.orphans: list[str] = []  # those for the cleanup
        self.touched: list[str] = []  # all that are to be looked at again
        self._checker, self._policies, self._tracker = checker, policies, tracker
        self._steps = [step for step in checker.plan.steps if not step.reads]
        self._are_stored = checker.plan.route.source.origin != "dataset"
        self._is_restored = tracker.work.state.restore_mark() is not None
        self._may_be_there = not has_run and not all(
            one.is_safe_to_create for one in checker.plan.read_backs.values()
        )

    async def prepare(self, checked: Checked, drifts: Mapping[Pair, Drift]) -> None:
        taken = await self._taken_keys([pair for pairs in checked.values() for pair in pairs])
        for job, pairs in checked.items():
            found = {pair: drifts[pair] for pair in pairs if pair.kind}
            if (
                job.flaw
                or self._waits_for_a_person(job)
                or (job.was_dismissed and self._may_still_land(job))
                or any(pair.is_taken_over for pair in pairs)
                or any(one.result != "open" for one in found.values())
            ):
                continue
            if job.message["EventType"] == DELETE:
                self._left(job, found)
            else:
                remedies = {
                    pair: "run" if pair in taken or pair.has_rows_to_review else self._remedy(pair)
                    for pair in found
                }
                self._mend(job, pairs, found, remedies)

    def _waits_for_a_person(self, job: Job) -> bool:
        """Nor does any run take a message's case up by itself."""
        status = job.unfinished.status if job.unfinished else "dismissed"
        is_dispute = any(row.in_dispute for row in job.known.values())
        return status == "conflict" or (self._are_stored and status != "dismissed" and not is_dispute)

    def _may_still_land(self, job: Job) -> bool:
        settle = max(policy.settle for policy in self._policies.values())
        return any(row.may_land_for(settle, now()) for row in job.known.values())

    def _remedy(self, pair: Pair) -> Remedy:
        assert pair.kind
        may_be_stale = self._are_stored and (self._is_restored or pair.known.state == "unverified")
        risks = Risks(self._checker.plan.read_backs[pair.step.id].is_unique, may_be_stale, self._may_be_there)
        how = remedy(pair.kind, pair.known, self._policies[pair.step.id], risks)
        needs_a_person = (
            (pair.known.in_dispute and self._are_stored)
            or (how == "create" and (pair.job.was_dismissed or pair.known.state == "vanished"))
            or (how == "update" and not pair.fields)  # no value of ours would mend what `verify` finds
        )
        return "case" if needs_a_person else how

    def _mend(
        self, job: Job, pairs: Sequence[Pair], found: Mapping[Pair, Drift], remedies: Mapping[Pair, Remedy]
    ) -> None:
        tracker, before = self._tracker, job.unfinished
        is_open = before is not None and not job.was_dismissed
        is_due, cases = "run" in remedies.values(), [pair for pair, how in remedies.items() if how == "case"]
        for pair in pairs:
            how = remedies.get(pair)
            adopts = how == "case" and pair.record is not None and not pair.known.confirmed_job
            if how in ("record", "update") or adopts or is_unproven(pair):
                is_due |= self._observe(pair) or is_open  # the run closes the case
            elif how == "create":
                self._create_again(pair)
                is_due = True
        reason = "reconcile: " + "; ".join(one.in_words for one in found.values()) if found else None
        job.unfinished = None  # an open case stays as it is
        if cases and not is_open:
            row = job.known[cases[0].step.id, cases[0].known.element]
            dismissed = self._checker.hash_of(cases[0]) if before else None
            row = tracker.apply(job, row, Disputed(found[cases[0]].in_words, _is_absent(cases[0]), dismissed))
            tracker.settle(job, "review", dispute_case(row).reason, row.step)
        elif job.id:  # as blocked, any later run takes it up, should this one end
            tracker.settle(job, "blocked" if is_due and not (is_open or cases) else "skipped", reason)
        if is_due and not cases:
            self.due[job.key] = before.job_id if before and is_open else job.id
        if found and (job.id or is_due):
            self.touched.append(job.key)

    def _left(self, job: Job, found: Mapping[Pair, Drift]) -> None:
        """The cleanup tells the target. One that was told before becomes a transmitted record again."""
        orphans = [pair for pair in found if pair.kind == "orphaned"]
        if not orphans or self._checker.plan.route.source.on_exit == "nothing":
            return
        for pair in orphans:
            if pair.known.state == "deleted":
                self._observe(pair)
        if job.id:
            job.unfinished = None
            self._tracker.settle(job, "skipped", f"reconcile: {found[orphans[0]].in_words}")
        self.orphans.append(job.key)
        self.touched.append(job.key)

    def _observe(self, pair: Pair) -> bool:
        """Stores their values as if we had sent them, so an update overwrites them. True if one is due."""
        tracker, job, checker, step = self._tracker, pair.job, self._checker, pair.step
        theirs = pair.theirs if pair.fields else {}
        if pair.mapped:  # with what is only written at first, which a PUT must repeat
            theirs = checker.projection(step).of(pair.mapped.document, pair.record) | theirs
        if pair.mapped and pair.fields:  # what a person has left to the target stays their edit
            ours = pair.mapped.document | (pair.sent or {})
            theirs |= {name: ours.get(name) for name in pair.kept}
        tracker.store(job)
        request, digest, at = next(tracker.request_ids), checker.hash_of(pair), time.time()
        method = "GET" if pair.known.confirmed_job else "FIND"
        body = json_codec.encode(without_secrets(checker, without_gaps(theirs)))
        tracker.work.pending.requests.append(
            RequestRow(
                request,
                job.id,
                step.id,
                pair.known.element,
                True,
                digest,
                pair.key,
                method,
                step.path.text,
                body,
                at,
            )
        )
        record = json_codec.encode(without_secrets(checker, pair.record)).decode()
        tracker.work.pending.answers.append(AnswerRow(request, at, 200, record))
        unseen = checker.plan.read_backs[step.id].has_unseen_fields
        is_right = pair.mapped is not None and not (pair.fields or unseen)
        row = tracker.apply(job, pair.known, Observed(request, job.id, digest, pair.key, is_right))
        if step.role.primary and not row.element:
            job.target_key = row.target_key
        return row.state != "present"

    def _create_again(self, pair: Pair) -> None:
        tracker, job, step = self._tracker, pair.job, pair.step
        tracker.store(job)
        tracker.apply(job, pair.known, Lacking(keeps_key=not (step.key_in_answer or step.finder)))
        later = [one.id for one in self._steps[self._steps.index(step) + 1 :]]
        for row in list(job.known.values()):  # a new record has nothing of the later steps
            if row.step in later and self._policies[row.step].update_repeatable:
                tracker.apply(job, row, Superseded())

    async def _taken_keys(self, pairs: Sequence[Pair]) -> set[Pair]:
        """Those that would be recorded under a key that another record has. A run opens their case."""
        taken, work = set[Pair](), self._tracker.work
        for step in self._steps:
            own = [one for one in pairs if one.step is step and one.record and not one.known.confirmed_job]
            if own and step.one_record_each and step.finder:
                await work.commit()
                holders = await work.read(work.state.holders, step.id, [str(one.key) for one in own])
                for pair in own:
                    if other_holder(holders.setdefault(pair.key, [pair.known]), pair.known):
                        taken.add(pair)
        return taken


def _is_absent(pair: Pair) -> bool:
    return pair.kind in ("missing", "cancelled")
