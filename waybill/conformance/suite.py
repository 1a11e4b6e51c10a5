"""What Waybill relies on in a connector. Each test touches only records that it has made."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from typing import Any
from unittest import SkipTest

import httpx

from waybill.config.errors import LoginRefused, RecordNotFound, WaybillError
from waybill.config.findings import errors_among
from waybill.config.secrets import Secrets, secret_options
from waybill.config.systems import system_of
from waybill.conformance.subject import NAME, Session, Subject, session_with
from waybill.connectors.http import HttpConnector
from waybill.connectors.kinds import kind_of
from waybill.delivery.outcomes import Applied, NotApplied, Unknown
from waybill.planning.validation import check_settings

ODD_TEXT = "Größe 5\" O'Neil, 50% \\ 0042"


def _in_a_session(
    test: Callable[[Any, Session], Coroutine[Any, Any, None]],
) -> Callable[[Any, Subject], None]:
    async def within(self: Any, subject: Subject) -> None:
        async with session_with(subject) as session:
            await test(self, session)

    return lambda self, subject: asyncio.run(within(self, subject))


class Conformance:
    """A subclass named Test... gives it the fixture `subject`."""

    def test_the_settings_are_valid_and_an_unknown_option_is_a_finding(self, subject: Subject) -> None:
        for options, expected in [({}, []), ({"no_such_option": 1}, ['no option "no_such_option"'])]:
            check_settings(project := subject.project(options))
            errors = errors_among(project.findings)
            assert [error.message for error in errors] == expected, errors

    def test_the_system_is_the_same_whoever_logs_in(self, subject: Subject) -> None:
        def system(options: Any) -> str:
            return system_of(NAME, subject.project(options).settings.connections[NAME], Secrets(subject.root))

        assert system({}) == system({"timeout": 7, **(subject.wrong_login or {})})
        assert not [secret for secret in _secrets(subject) if secret in system({})], "it holds a secret"

    def test_a_login_is_declared_as_a_secret(self, subject: Subject) -> None:
        if not subject.wrong_login:
            raise SkipTest("the subject has no wrong_login")
        snapshot = subject.project().content()
        assert _secrets(subject), "no option is declared as `Secret`"
        assert not [secret for secret in _secrets(subject) if secret in snapshot], "a snapshot holds it"

    @_in_a_session
    async def test_secrets_are_redacted(self, session: Session) -> None:
        if not (secrets := _secrets(session.subject)):
            raise SkipTest("the subject has no secret")
        said = session.connector.redact(f"refused: {' or '.join(secrets)}")
        assert said.startswith("refused: ") and not any(secret in said for secret in secrets)

    @_in_a_session
    async def test_there_is_a_field_structure_if_the_kind_says_so(self, session: Session) -> None:
        kind = kind_of(session.subject.project().settings.connections[NAME])
        assert bool(session.structure) == bool(kind.structure_from)

    @_in_a_session
    async def test_a_scan_gives_each_record_once_and_each_is_found_by_its_key(self, session: Session) -> None:
        """Give the connection a page size below 7."""
        if session.subject.step:
            await session.store(*(records := [session.new(str(number)) for number in range(7)]))
            assert await session.held() == [(record.name, record.text) for record in records]
        listed = await session.listed()
        assert listed and len(set(map(session.key_of, listed))) == len(listed), listed
        for record in (listed[0], listed[-1]):
            found = await session.by_key(session.key_of(record))
            assert not isinstance(found, Exception) and session.values_of(found) == session.values_of(
                record
            ), found

    @_in_a_session
    async def test_odd_names_and_texts_arrive_exactly(self, session: Session) -> None:
        await session.store(record := session.new(session.subject.odd_name, ODD_TEXT))
        assert (held := await session.held()) == [(record.name, ODD_TEXT)], held
        found = await session.by_key(session.key_of((await session.listed())[0]))
        assert session.values_of(found) == (record.name, ODD_TEXT), found

    @_in_a_session
    async def test_an_update_changes_that_record_alone_and_may_be_repeated(self, session: Session) -> None:
        await session.store(record := session.new("1"), other := session.new("2"))
        record.text = "Changed"
        for _ in range(2):
            await session.store(record)
            assert (held := await session.held()) == [(record.name, "Changed"), (other.name, other.text)], (
                held
            )

    @_in_a_session
    async def test_a_preview_writes_nothing(self, session: Session) -> None:
        await session.store(record := session.new("1", "As stored"))
        record.text = "Only previewed"
        for one, call in [(session.new("2"), session.step.create), (record, session.step.update)]:
            if call:
                reply = await session.connector.preview(session.change(one, call))
                assert isinstance(reply.outcome, Applied), reply.outcome
        assert (held := await session.held()) == [(record.name, "As stored")], held

    @_in_a_session
    async def test_find_gives_our_record_and_no_other(self, session: Session) -> None:
        if not (finder := session.step.finder):
            raise SkipTest("the step has no `find`")
        await session.store(record := session.new("1"), session.new("12"))
        for one, expected in [(record, [record.key]), (session.new("2"), [])]:
            search = finder.search(one.message, session.step.document(one.message).document, one.key)
            keys = [
                str(session.step.key_in_record(hit)) for hit in await finder.hits(session.connector, search)
            ]
            assert keys == expected, keys

    @_in_a_session
    async def test_a_deleted_record_is_proven_gone(self, session: Session) -> None:
        await session.store(record := session.new("1"), other := session.new("2"))
        listed = await session.listed()
        assert listed, "what was stored is not listed"
        key = session.key_of(min(listed, key=session.values_of))
        for _ in range(2):  # as after a lost answer
            assert isinstance(outcome := (await session.delete(record)).outcome, Applied), outcome
        assert (held := await session.held()) == [(other.name, other.text)], held
        assert isinstance(found := await session.by_key(key), RecordNotFound), found

    @_in_a_session
    async def test_an_update_of_a_deleted_record_is_not_confirmed_in_vain(self, session: Session) -> None:
        await session.store(record := session.new("1"))
        await session.delete(record)
        record.text = "Changed"
        (reply,) = await session.write([record])
        expected = [(record.name, "Changed")] if isinstance(reply.outcome, Applied) else []
        assert await session.held() == expected, reply.outcome

    @_in_a_session
    async def test_a_rejected_record_has_a_reason_and_costs_no_other(self, session: Session) -> None:
        if session.subject.refused_text is None:
            raise SkipTest("the subject has no refused_text")
        first, bad, last = session.new("1"), session.new("2", session.subject.refused_text), session.new("3")
        outcomes = [reply.outcome for reply in await session.write([first, bad, last])]
        assert list(map(type, outcomes)) == [Applied, NotApplied, Applied], outcomes
        assert isinstance(refusal := outcomes[1], NotApplied)
        assert refusal.cause == "rejected" and refusal.reason, refusal
        assert (held := await session.held()) == [(first.name, first.text), (last.name, last.text)], held

    @_in_a_session
    async def test_an_outage_is_no_empty_list_no_absence_and_no_doubt(self, session: Session) -> None:
        if not (options := session.subject.unreachable):
            raise SkipTest("the subject has no `unreachable`")
        async with aclosing(session.subject.connector({"retries": 0, **options})) as away:
            if session.subject.step:
                (reply,) = await session.write([session.new("1")], through=away)
                assert isinstance(reply.outcome, NotApplied) and reply.outcome.cause == "away", reply.outcome
            query = session.source.query()
            assert await _failure(anext(aiter(away.scan(query)), None)), "the scan raises no error"
            failure = await _failure(away.fetch_one(query, f"{query.endpoint}/1"))
            assert failure and not isinstance(failure, RecordNotFound), failure

    @_in_a_session
    async def test_a_refused_login_ends_the_run(self, session: Session) -> None:
        if not (options := session.subject.wrong_login):
            raise SkipTest("the subject has no wrong_login")
        async with aclosing(session.subject.connector(options)) as refused:
            failure = await _failure(anext(aiter(refused.scan(session.source.query())), None))
            assert isinstance(failure, LoginRefused) and failure.by_the_system, repr(failure)
            assert (refused.refused, failure.connection) == (True, NAME), (
                "so the connection would not be blocked"
            )

    @_in_a_session
    async def test_a_lost_answer_is_never_taken_for_not_applied(self, session: Session) -> None:
        record = session.new("1")
        with _Mishap(session, lands=True):
            (reply,) = await session.write([record])
        assert isinstance(reply.outcome, Applied | Unknown), reply.outcome
        assert (held := await session.held()) == [(record.name, record.text)], held

    @_in_a_session
    async def test_a_maintenance_page_confirms_no_write(self, session: Session) -> None:
        with _Mishap(session, lands=False):
            (reply,) = await session.write([session.new("1")])
        assert len(await session.held()) == isinstance(reply.outcome, Applied), reply.outcome


class _Mishap(httpx.AsyncBaseTransport):
    """Befalls the first request that carries one of the suite's names in a document."""

    def __init__(self, session: Session, *, lands: bool) -> None:
        if not isinstance(session.connector, HttpConnector):
            raise SkipTest("the connector is not built on HttpConnector")
        self._connector, self._real = session.connector, session.connector.transport
        self._mark, self._lands, self._happened = session.subject.prefix.encode(), lands, False

    def __enter__(self) -> None:
        self._connector.transport = self

    def __exit__(self, failure: Any, *_: Any) -> None:
        self._connector.transport = self._real
        assert failure or self._happened, "no request carried the record"

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._happened or self._mark not in await request.aread():
            return await self._real.handle_async_request(request)
        self._happened = True
        if not self._lands:
            return httpx.Response(200, html="<html><body>Back soon</body></html>")
        await self._real.handle_async_request(request)
        raise httpx.ReadError("the answer was lost")


def _secrets(subject: Subject) -> list[str]:
    connection = Secrets(subject.root).resolve(NAME, subject.project().settings.connections[NAME])
    return [block[name] for _, block, name in secret_options(connection.model_dump())]


async def _failure(call: Any) -> WaybillError | None:
    try:
        await call
    except WaybillError as error:
        return error
    return None
