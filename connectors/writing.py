"""Gives each write its outcome. A bulk that fails is narrowed down to the rows at fault."""

from collections.abc import Sequence
from typing import Any

from waybill.config.errors import (
    AwaitingApproval,
    NeedsReview,
    RecordConflict,
    RecordNotFound,
    RecordRejected,
    RunAborted,
    TryLater,
    WaybillError,
)
from waybill.config.structure import Structure
from waybill.connectors.answers import may_report_error, reports_error
from waybill.connectors.http import HttpConnector
from waybill.connectors.protocols import Answer, Bulk, Change, Query, Reply
from waybill.delivery.outcomes import Applied, Cause, NotApplied, Unknown
from waybill.mapping import MappingFailed

NOTHING_SENT = Answer(204, {}, b"", sent=b"")
_UNMET = "the answer does not meet `success`"
_APPLIED, _APPLIED_AFTER_LOSS = Applied(may_land_late=False), Applied(may_land_late=True)


class WritingConnector(HttpConnector):
    _record_marks: frozenset[str] = frozenset()  # an answer with one of these is a record, and no report

    async def structure(self) -> Structure | None:
        return None

    async def highest(self, query: Query, field: str) -> Any:
        return None

    async def deliver(self, changes: Sequence[Change], bulk: Bulk | None) -> list[Reply]:
        if bulk:
            return await self._deliver_bulk(changes, bulk, None)
        replies = []
        for change in changes:
            try:
                replies.append(_applied(await self._write(change)))
            except WaybillError as error:
                replies.append(await self._failed(change, error))
        return replies

    async def preview(self, change: Change) -> Reply:
        try:
            return _applied(await self._preview(change))
        except WaybillError as error:
            return await self._failed(change, error)

    async def _write(self, change: Change) -> Answer:
        """The answer that confirms it, or an error."""
        return await self._submit(change, self._base + change.path, change.body)

    async def _write_bulk(self, changes: Sequence[Change], bulk: Bulk) -> Sequence[Answer | WaybillError]:
        """One for each row. Raises where the request fails as a whole."""
        raise RunAborted(f'"{self.name}" takes no bulk requests')

    async def _preview(self, change: Change) -> Answer:
        return Answer(200, {}, b"")

    async def _is_gone(self, change: Change, error: RecordRejected) -> bool:
        """Whether the system's own word is that it lacks the record. A POST may miss another one."""
        return isinstance(error, RecordNotFound) and change.method != "POST"

    async def _submit(self, change: Change, url: str, body: bytes) -> Answer:
        answer = await self._request(
            change.method, url, body, change.headers, repeatable=change.repeatable, strict=True
        )
        if error := self._objection(answer, change):
            raise error
        return answer

    async def _read_before(self, change: Change, url: str) -> Answer:
        """The record that a write is about to change."""
        try:
            answer = await self._request("GET", url, b"", {}, repeatable=True, strict=True)
        except WaybillError as error:
            raise error.before_sending() from None
        if self._is_report(answer, change):
            raise self._error(answer)
        return answer._replace(earlier_failure=None)

    def _objection(self, answer: Answer, change: Change) -> WaybillError | None:
        """Why an answer that is understood does not confirm the write."""
        if change.success is None or answer.status == 204:
            reported = self._is_report(answer, change)
            return self._error(answer).after(answer.earlier_failure) if reported else None
        said, text = answer.json(), answer.body.strip()
        try:
            if change.success(text.decode() if said is None and text else said):
                return None
        except MappingFailed:
            said = None
        if said is None:  # only JSON says the opposite
            return self._unclear(answer, _UNMET, outage=False).after(answer.earlier_failure)
        words = self._error(answer)
        return RecordRejected(f"{_UNMET}: {words}").after(words).after(answer.earlier_failure)

    def _is_report(self, answer: Answer, change: Change) -> bool:
        if not (may_report_error(answer.body) and reports_error(said := answer.json())):
            return False
        return not (isinstance(said, dict) and said.keys() & {*self._record_marks, *change.key_fields})

    async def _deliver_bulk(
        self, changes: Sequence[Change], bulk: Bulk, earlier: WaybillError | None
    ) -> list[Reply]:
        """`earlier` is the failure of a larger request that held these rows."""
        try:
            results = await self._write_bulk(changes, bulk)
        except WaybillError as error:
            return await self._narrow_down(changes, bulk, error.after(earlier))
        refused = {row: one for row, one in enumerate(results) if isinstance(one, RecordRejected)}
        if bulk.atomic and refused:  # then the other entries stand for nothing that was stored
            refusal = RecordRejected("another row was rejected").after(next(iter(refused.values())))
            refusal.rows = refused
            return await self._narrow_down(changes, bulk, refusal.after(earlier))
        return [
            _applied(one, earlier) if isinstance(one, Answer) else _reply(one.after(earlier))
            for one in results
        ]

    async def _narrow_down(self, changes: Sequence[Change], bulk: Bulk, error: WaybillError) -> list[Reply]:
        rejected = isinstance(error, RecordRejected)
        about_a_row = rejected or (isinstance(error, TryLater) and not error.outage)
        too_large = error.answer is not None and error.answer[0] == 413
        untouched = rejected and (bulk.atomic or too_large) and not error.maybe_applied
        blamed = error.rows if isinstance(error, RecordRejected) else {}
        replies = {row: await self._failed_row(changes[row], own.after(error)) for row, own in blamed.items()}
        others = [row for row in range(len(changes)) if row not in blamed]
        if len(changes) == 1:
            return [replies.get(0) or await self._failed_row(changes[0], error)]
        if about_a_row and (untouched or all(change.repeatable for change in changes)):
            half = len(others) if blamed else len(others) // 2
            ended = None
            for part in filter(None, (others[:half], others[half:])):
                rows = [changes[row] for row in part]
                own = [_reply(ended.after(error))] * len(rows) if ended else None
                for row, reply in zip(part, own or await self._deliver_bulk(rows, bulk, error), strict=True):
                    ended = ended or reply.abort
                    replies[row] = reply if untouched else _perhaps_kept(reply)
        else:
            error.maybe_applied |= about_a_row  # the target may have kept the rows before the bad one
            replies |= dict.fromkeys(others, _reply(error))
        return [replies[row] for row in range(len(changes))]

    async def _failed_row(self, change: Change, error: WaybillError) -> Reply:
        """A bulk's own address that is not found says nothing about a record."""
        about_the_row = not error.answer or error.answer[0] == 400
        return await self._failed(change, error) if about_the_row else _reply(error)

    async def _failed(self, change: Change, error: WaybillError) -> Reply:
        deleting = change.method == "DELETE"
        in_doubt = error.maybe_applied and not deleting
        if in_doubt or not (isinstance(error, RecordRejected) and await self._is_gone(change, error)):
            return _reply(error)
        if deleting:  # perhaps by a try whose answer was lost
            return _applied(Answer(error.answer[0] if error.answer else 404, {}, b""), error)
        return _reply(error, "gone")


def _applied(answer: Answer, earlier: WaybillError | None = None) -> Reply:
    own = answer.earlier_failure
    late = (own and own.may_land_late) or (earlier and earlier.may_land_late)
    return Reply(_APPLIED_AFTER_LOSS if late else _APPLIED, answer)


def _reply(error: WaybillError, cause: Cause = "rejected") -> Reply:
    error.__traceback__ = None  # a cycle, which would keep the records until the next collection
    reason = str(error)
    answer = Answer(error.answer[0], {}, error.answer[1].encode()) if error.answer else None
    if answer and (error.sent or not error.maybe_applied):
        answer = answer._replace(sent=error.sent)
    abort = error if isinstance(error, RunAborted) else None
    away = error.outage or abort is not None
    if error.maybe_applied:
        return Reply(Unknown(reason, away, error.may_land_late), answer, abort)
    if isinstance(error, RecordConflict):
        return Reply(NotApplied("conflict", reason, error.conflicts), answer)
    if isinstance(error, NeedsReview):
        cause = "approval" if isinstance(error, AwaitingApproval) else "review"
    return Reply(NotApplied("away" if away else cause, reason), answer, abort)


def _perhaps_kept(reply: Reply) -> Reply:
    """For a row that could not be sent again, after a bulk of which the target may have kept a part."""
    if isinstance(reply.outcome, NotApplied) and reply.outcome.cause == "away":
        return Reply(Unknown(reply.outcome.reason, away=True, may_land_late=False), reply.answer, reply.abort)
    return reply
