"""Reads what the target has of mapped records, and names each departure."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from waybill.config.errors import LoginRefused, RecordNotFound, RecordRejected, RunAborted, WaybillError
from waybill.connectors.protocols import Connector, Query
from waybill.delivery.states import TRANSMITTED
from waybill.mapping import MappingFailed
from waybill.planning.finder import Search
from waybill.planning.route_plan import RoutePlan
from waybill.planning.step_plan import StepPlan
from waybill.tasks.compare import field_differences
from waybill.tasks.job import CHANGE, DELETE, Batch
from waybill.tasks.map.requests import RequestBuilder, document_of, earlier_exchanges
from waybill.tasks.map.updates import value_at, with_emptied_fields, with_emptied_row_fields, without
from waybill.tasks.reconcile.documents import map_all
from waybill.tasks.reconcile.pairs import Checked, Pair, unmapped
from waybill.tasks.reconcile.projection import UNREAD, Projection
from waybill.tasks.reconcile.reader import Held, TargetReader, find_all, in_lanes
from waybill.tasks.tracker import Tracker
from waybill.tasks.write.sender import key_text


class Checker:
    def __init__(self, plan: RoutePlan, connector: Connector, tracker: Tracker) -> None:
        self.plan, self.connector, self._tracker, self._work = plan, connector, tracker, tracker.work
        self.primary = next(step for step in plan.steps if step.role.primary)
        self._builders = {step.id: RequestBuilder(step, tracker, {}) for step in plan.steps}
        self.readers = {
            step.id: TargetReader(step, plan.read_backs[step.id], connector)
            for step in plan.steps
            if not step.reads
        }

    def forget_lists(self) -> None:
        for reader in self.readers.values():
            reader.forget_lists()

    async def check(self, batch: Batch, *, fresh: bool) -> Checked:
        """A record that has left the route comes as a Delete. `fresh`: what is found will be reported."""
        for job in batch:
            job.decode()
        checked: Checked = {
            job: [unmapped(job, self.primary, job.flaw[1])] if job.flaw else [] for job in batch
        }
        left = [job for job in batch if job.message["EventType"] == DELETE and not job.flaw]
        inside = [job for job in batch if job.message["EventType"] != DELETE and not job.flaw]
        try:
            pairs = await self._check_inside(inside, fresh) + await self._check_left(left, fresh)
            if self.plan.makes_documents:
                await self._read_unmapped(pairs, fresh)
        except (LoginRefused, RunAborted):
            raise
        except WaybillError as error:
            raise RunAborted(f'reading "{self.plan.route.target}" back failed: {error}') from None
        for pair in pairs:
            checked[pair.job].append(pair)
        for own in checked.values() if len(self.readers) > 1 else ():
            _forgive_overwritten(own)
        return checked

    async def _check_inside(self, jobs: Batch, fresh: bool) -> list[Pair]:
        """A record's steps end with the first whose response the next could not have."""
        pairs: list[Pair] = []
        for step in self.plan.steps:
            pairs += (own := await map_all(step, self._builders[step.id], jobs))
            mapped = [pair for pair in own if not pair.kind]
            await (self._read(step, mapped) if step.reads else self._compare(step, mapped, fresh))
            ended = {
                pair.job
                for pair in own
                if pair.kind and pair.record is None and not (pair.mapped and pair.known.confirmed_job)
            }
            jobs = [job for job in jobs if job not in ended] if ended else jobs
        return pairs

    async def _check_left(self, jobs: Batch, fresh: bool) -> list[Pair]:
        """Each job holds the record as it was last seen."""
        step, reader = self.primary, self.readers.get(self.primary.id)
        if not (jobs and reader and not reader.why_not and self.plan.read_backs[step.id].is_keyed):
            return []
        pairs = [
            Pair(job, step, job.message, row, key=row.target_key)
            for job in jobs
            for row in job.known.values()
            if row.step == step.id and row.target_key and (row.state in TRANSMITTED or row.state == "deleted")
        ]
        found = await reader.by_key([(str(pair.key), pair.message) for pair in pairs], fresh=fresh)
        for pair, held in zip(pairs, found, strict=True):
            if isinstance(held, WaybillError):
                pair.unread(held)
            elif live := [record for record in held if not step.target.is_void(record)]:
                pair.record = live[0]
                if pair.known.state == "deleted":
                    self._judge_deleted(pair)
                elif pair.job.gone:
                    pair.drifts("orphaned", "the source no longer has it")
                else:
                    pair.drifts("orphaned", "it has left the data filter")
        return pairs

    async def _read_unmapped(self, pairs: list[Pair], fresh: bool) -> None:
        """The statement needs the document of a record that was booked, and cannot be mapped any more."""
        step, reader = self.primary, self.readers.get(self.primary.id)
        own = [one for one in pairs if one.step is step and one.kind == "not_checked" and not one.mapped]
        if reader and not reader.why_not and self.plan.read_backs[step.id].is_keyed:
            booked = [one for one in own if one.key]
            found = await reader.by_key([(str(one.key), one.message) for one in booked], fresh=fresh)
            for pair, held in zip(booked, found, strict=True):
                pair.record = held[0] if isinstance(held, list) and held else None

    def hash_of(self, pair: Pair) -> str | None:
        return (
            self._builders[pair.step.id].hash_of(pair.message, pair.mapped)
            if pair.mapped
            else pair.known.hash
        )

    def projection(self, step: StepPlan, *other_rows: str) -> Projection:
        """It minds the rows that others have added to the lists with one of these `other_rows` rules."""
        lists = [name for name, rule in step.other_rows.items() if rule in other_rows]
        return Projection(self.plan.read_backs[step.id].rules, step.scope.zone, lists)

    async def _read(self, step: StepPlan, pairs: list[Pair]) -> None:
        """For a step that only reads."""

        async def at_its_path(pair: Pair) -> Held:
            try:
                path = step.create.path(pair.message, pair.key)
                query = Query(path, trails=step.scope.reads.below("Steps", step.id))
                return [await self.connector.fetch_one(query, path)]
            except RecordNotFound:
                return []
            except (RecordRejected, MappingFailed) as error:
                return error

        if step.finder:
            searches = _searches(step, pairs)
            hits = await find_all(step, self.connector, list(searches.values()), frozenset())
            found = dict(zip(searches, hits, strict=True))
        else:
            found = dict(
                zip(pairs, await in_lanes(self.connector.concurrency, at_its_path, pairs), strict=True)
            )
        for pair in pairs:
            held = found.get(pair, MappingFailed("a value of `find` is empty"))
            if isinstance(held, WaybillError):
                pair.unread(held)
            elif len(live := [one for one in held if not step.target.is_void(one)]) > 1:
                pair.drifts("not_checked", "`find` leads to several records")
            else:
                pair.job.respond(step.id, pair.position, live[0] if live else None)

    async def _compare(self, step: StepPlan, pairs: list[Pair], fresh: bool) -> None:
        reader, projection = self.readers[step.id], self.projection(step, "remove")
        if pairs and not reader.why_not:
            await self._locate(step, pairs, fresh)
        doubted = []
        for pair in pairs:
            if reader.why_not:
                pair.kind = None
                if not (pair.known.confirmed_job or pair.known.state == "maybe_present"):
                    pair.judge_absent()
            elif pair.kind:
                pass
            elif pair.record is None:
                pair.judge_absent()
            elif step.target.is_void(pair.record):
                pair.judge_cancelled()
            elif self._differs(pair, projection, UNREAD):
                doubted.append(pair)
            else:
                pair.judge_present()
        # Earlier requests are wide rows, so they are read only where they decide.
        wanted = pairs if step.role.response_needed else doubted
        earlier = await earlier_exchanges(self._work, step, [pair.job for pair in wanted])
        overwritten = await self._overwritten(step, doubted)
        for pair in doubted:
            sent = pair.sent = document_of(earlier.get(pair.known.confirmed))
            if pair not in overwritten and self._differs(pair, projection, sent):
                pair.fields = list(field_differences(pair.theirs, self._owned(pair, sent)))
            pair.judge_present()
        self._note_rows_to_review(step, pairs)
        if step.role.response_needed:
            self._respond(step, pairs, RequestBuilder(step, self._tracker, earlier))

    def _note_rows_to_review(self, step: StepPlan, pairs: list[Pair]) -> None:
        """A run would not write to such a record for the first time, so neither may a repair."""
        lenient, strict = self.projection(step), self.projection(step, "review")
        for pair in pairs if "review" in step.other_rows.values() else ():
            if pair.kind in ("differs", "unrecorded") and not pair.known.confirmed:
                ours = self._owned(pair, None)
                pair.has_rows_to_review = strict.of(ours, pair.record) != lenient.of(ours, pair.record)

    def _respond(self, step: StepPlan, pairs: list[Pair], builder: RequestBuilder) -> None:
        """Later steps read what they would in a run."""
        for pair in pairs:
            response = builder.stored_response(pair.known) if pair.known.confirmed_job else None
            pair.job.respond(step.id, pair.position, response or pair.record or step.response_for(pair.key))

    async def _locate(self, step: StepPlan, pairs: list[Pair], fresh: bool) -> None:
        """`find` comes first, as it shows duplicates too. What it does not bring is read by its key."""
        reader, plan = self.readers[step.id], self.plan.read_backs[step.id]
        # That two customers share an address does not concern the order which was booked for one of them.
        searched = [pair for pair in pairs if step.one_record_each or not (pair.key and plan.is_keyed)]
        searches = _searches(step, searched) if step.finder else {}
        found = await reader.by_find(list(searches.values())) if searches else []
        for pair, held in zip(searches, found, strict=True):
            if isinstance(held, WaybillError):
                pair.drifts("not_checked", f"`find` failed: {held}")
            else:
                pair.choose(held)
        for pair in pairs if not step.finder else ():
            if not pair.key and pair.mapped and step.target.key_fields:  # a key that we give, such as a code
                pair.key = plan.key_of(pair.mapped.document)
        # A search of a plain API may give less of a record than its own path does.
        unread = [
            pair
            for pair in pairs
            if pair.key and not pair.kind and (pair.record is None or plan.by == "single") and plan.is_keyed
        ]
        found = await reader.by_key([(str(pair.key), pair.message) for pair in unread], fresh=fresh)
        for pair, held in zip(unread, found, strict=True):
            if isinstance(held, WaybillError):
                pair.unread(held)
            elif len(held) > 1:
                pair.record = min(held, key=lambda one: self._departs(pair, one))
                pair.others = [
                    key_text(one.get("id")) or str(pair.key) for one in held if one is not pair.record
                ]
            else:
                pair.record = held[0] if held else None

    def _departs(self, pair: Pair, record: Any) -> bool:
        ours = pair.mapped.comparable if pair.mapped else {}
        return bool(self.projection(pair.step).of(ours, record) != ours)

    def _differs(self, pair: Pair, projection: Projection, sent: Any) -> bool:
        ours = self._owned(pair, sent)
        if ours.items() <= pair.record.items():  # much the commonest, and quick
            return False
        pair.theirs = projection.of(ours, pair.record, sent)
        return bool(pair.theirs != ours)

    def _owned(self, pair: Pair, sent: Any) -> dict[str, Any]:
        """Our document without what is not ours to keep right, and with the fields that must be empty."""
        step, mapped, plan = pair.step, pair.mapped, self.plan.read_backs[pair.step.id]
        assert mapped
        ours = without(mapped.comparable, plan.unowned) if plan.unowned else mapped.comparable
        if step.update and (pair_rows := step.target.pair_rows):
            before = pair.record if sent is UNREAD else sent
            ours = with_emptied_row_fields(ours, step.row_fields, pair_rows, before)
        if not mapped.clearable:
            return ours
        # Under PATCH, a field that we have never sent is for others to fill.
        emptied = [
            (target, empty)
            for target, empty in mapped.clearable
            if value_at(pair.record, target)
            and target not in plan.unowned
            and (plan.replaces or sent is UNREAD or value_at(sent, target, UNREAD) is not UNREAD)
        ]
        return with_emptied_fields(ours, emptied, pair.record) if step.update else ours

    async def _overwritten(self, step: StepPlan, pairs: list[Pair]) -> set[Pair]:
        """Where many records write to one, as orders do to their customer, the last one counts."""
        shared = not step.one_record_each or step.create.method == "PATCH"
        if not (shared and (keys := [pair.key for pair in pairs if pair.key])):
            return set()
        latest: defaultdict[str | None, int] = defaultdict(int)
        for row in await self._work.read(self._work.state.dropouts.holders, step.id, keys):
            latest[row.target_key] = max(latest[row.target_key], row.confirmed or 0)
        return {pair for pair in pairs if 0 < (pair.known.confirmed or 0) < latest[pair.key]}

    def _judge_deleted(self, pair: Pair) -> None:
        """The target has been told. Only what says so is still ours."""
        leaving, staying = (pair.message | {"EventType": event} for event in (DELETE, CHANGE))
        ours: dict[str, Any] = {}
        for step in self.plan.steps:
            row = pair.job.known.get((step.id, ""))
            with suppress(MappingFailed):
                if (
                    step.reads
                    or not row
                    or row.target_key != pair.key
                    or (step.applies and not step.applies(leaving))
                ):
                    continue
                if step.create.method == "DELETE":
                    return pair.drifts("orphaned", "it was deleted in the target, and is there again")
                usual = step.document(staying).comparable if not step.applies or step.applies(staying) else {}
                ours |= {
                    name: value
                    for name, value in step.document(leaving).comparable.items()
                    if name in pair.record
                    and (value != usual.get(name) or name in self.plan.read_backs[step.id].delete_fields)
                }
        pair.theirs = self.projection(pair.step).of(ours, pair.record)
        if fields := list(field_differences(pair.theirs, ours)):
            pair.fields = fields
            pair.drifts("orphaned", "it has left the source, and the target has undone its Delete")
        return None


def _searches(step: StepPlan, pairs: list[Pair]) -> dict[Pair, Search]:
    searches = {}
    for pair in pairs:
        with suppress(MappingFailed):  # it is then known by its key alone
            if step.finder and pair.mapped:
                searches[pair] = step.finder.search(pair.message, pair.mapped.document, pair.key)
    return searches


def _forgive_overwritten(pairs: list[Pair]) -> None:
    """A field that a later step writes to the same record is that step's."""
    for index, pair in enumerate(pairs):
        if pair.kind == "differs":
            later = [one for one in pairs[index + 1 :] if one.key == pair.key and one.record == pair.record]
            pair.forgive({name for one in later if one.mapped for name in one.mapped.document})
