"""The system that the suite is run against, and a session that uses it as a run would."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from secrets import token_hex
from typing import Any
from unittest import SkipTest

import httpx

from waybill.config import json_codec
from waybill.config.findings import errors_among
from waybill.config.project import Project
from waybill.config.route import Source
from waybill.config.secrets import Secrets
from waybill.config.structure import Structure
from waybill.connectors.http import HttpConnector
from waybill.connectors.kinds import open_connector
from waybill.connectors.protocols import Change, Connector, Reply
from waybill.connectors.scans import complete_scan
from waybill.delivery.outcomes import Applied
from waybill.mapping import Message, compile_plain_path, to_text
from waybill.planning.by_key import read_by_key
from waybill.planning.route_plan import RoutePlan
from waybill.planning.step_plan import Call, StepPlan
from waybill.tasks.job import new_message

NAME = "subject"  # of the connection and of the route


@dataclass(frozen=True)
class Subject:
    """The suite writes records with a `name` and a `text`, reads them back, and deletes them."""

    connection: Mapping[str, Any]  # as in waybill.yaml
    source: Mapping[str, Any]  # as in a route, without `connection`: it lists what `step` writes
    step: Mapping[str, Any] | None  # its mappings read `name` and `text`; None for a kind that only reads
    name_field: str  # where a record of `source` holds them
    text_field: str
    prefix: str = field(default_factory=lambda: f"WT{token_hex(3).upper()}")  # of each name
    odd_name: str = "/ö'#&%+ 1"  # what else a name may hold
    refused_text: str | None = None  # one that the system rejects
    unreachable: Mapping[str, Any] | None = None  # options under which there is no way to the system
    wrong_login: Mapping[str, Any] | None = (
        None  # options that it refuses; never for one that locks users out
    )
    delete_query: str = ""  # what a DELETE needs behind the record's path, as in ?force=true
    transport: httpx.AsyncBaseTransport | None = None  # in place of the network, such as httpx.MockTransport
    root: Path = field(default_factory=Path.cwd)  # the project's folder, for relative paths

    def project(self, options: Mapping[str, Any] | None = None) -> Project:
        settings = {"connections": {NAME: {**self.connection, **(options or {})}}}
        own = [{"field": self.name_field, "op": "starts_with", "value": self.prefix}]
        route = {
            "source": {"connection": NAME, "filter": own if self.step else [], **self.source},
            "target": NAME,
            "steps": [{"id": "record", **self.step}] if self.step else [],
        }
        return Project(
            self.root, json_codec.pretty(settings), {NAME: ("route", json_codec.pretty(route))}, {}
        )

    def connector(self, options: Mapping[str, Any] | None = None) -> Connector:
        connection = Secrets(self.root).resolve(NAME, self.project(options).settings.connections[NAME])
        connector = open_connector(NAME, connection, self.root)
        if self.transport and isinstance(connector, HttpConnector):
            connector.transport = self.transport
        return connector


@dataclass
class Record:
    name: str
    text: str
    key: str | None = None  # in the target
    sent: Any = None

    @property
    def message(self) -> Message:
        return new_message({"name": self.name, "text": self.text})


class Session:
    def __init__(self, subject: Subject, connector: Connector, structure: Structure | None) -> None:
        self.subject, self.connector, self.structure = subject, connector, structure
        project, self._made = subject.project(), list[Record]()
        route, place = project.route(NAME, [])
        assert route, place.findings
        # The step reads the suite's records, which have no field structure.
        self.source = RoutePlan(
            project, route.model_copy(update={"steps": []}), place, {NAME: structure}
        ).source
        handed = Source(connection="suite", key=["name"])
        plan = RoutePlan(project, route.model_copy(update={"source": handed}), place, {NAME: structure})
        self._steps = plan.steps
        self._name_in = compile_plain_path(subject.name_field, place)
        self._text_in = compile_plain_path(subject.text_field, place)
        assert not errors_among(place.findings), "\n".join(map(str, place.findings))

    @property
    def step(self) -> StepPlan:
        if not self._steps:
            raise SkipTest("the subject has no step")
        return self._steps[0]

    def new(self, suffix: str, text: str = "A record of Waybill's tests") -> Record:
        record = Record(self.subject.prefix + suffix, text)
        if self.step.key_row and not self.step.key_in_answer:
            record.key = to_text(self.step.document(record.message).key)
        self._made.append(record)
        return record

    def change(self, record: Record, call: Call) -> Change:
        step, message = self.step, record.message
        mapped = step.document(message)
        assert not mapped.errors, mapped.errors
        return Change(
            call.method,
            call.path(message, record.key),
            json_codec.encode(call.with_key(mapped.document, record.key)),
            {name: header.render(message, record.key) for name, header in step.headers.items()},
            call.repeatable,
            [record.sent] if record.sent else (),
            step.target.key_fields,
            own_lists=step.target.own_lists,
            success=step.success,
            graphql=call.graphql,
            options=step.target.options,
        )

    async def write(self, records: Sequence[Record], *, through: Connector | None = None) -> list[Reply]:
        """Creates them, or updates them if they have been sent."""
        step = self.step
        if not (call := step.update if records[0].sent else step.create):
            raise SkipTest("the step cannot update")
        changes = [self.change(record, call) for record in records]
        replies = await (through or self.connector).deliver(changes, call.bulk)
        assert len(replies) == len(changes), "`deliver` gives one reply for each change"
        for record, change, reply in zip(records, changes, replies, strict=True):
            if isinstance(reply.outcome, Applied):
                assert reply.answer, "an applied write has an answer"
                record.sent = json_codec.decode(change.body)
                if not record.key and step.key_in_answer:
                    key = step.key_in_answer(reply.answer)
                    assert key is not None, f"the answer holds no key: {reply.answer.body[:200]!r}"
                    record.key = to_text(key)
        return replies

    async def store(self, *records: Record) -> None:
        for reply in await self.write(records):
            assert isinstance(reply.outcome, Applied), reply.outcome

    async def delete(self, record: Record) -> Reply:
        step = self.step
        address, call = step.target.address, step.update or step.create
        path = address(record.key or "") if address else call.path(record.message, record.key)
        (reply,) = await self.connector.deliver(
            [Change("DELETE", path + self.subject.delete_query, b"", options=step.target.options)], None
        )
        return reply

    async def listed(self) -> list[Any]:
        """The source's records that pass its filter."""
        found: list[Any] = []
        query = replace(self.source.query(all_fields=True), thorough=True)
        async for page in complete_scan(self.connector, query):
            verdicts = await self.source.filter.verdicts(self.connector, page.records)
            found += [one for one, verdict in zip(page.records, verdicts, strict=True) if verdict is True]
        return found

    async def held(self) -> list[tuple[str, str]]:
        """The name and the text of each record that the suite has in the system."""
        return sorted(map(self.values_of, await self.listed()))

    def values_of(self, record: Any) -> tuple[str, str]:
        return self._name_in(record), self._text_in(record)

    def key_of(self, record: Any) -> str:
        return self.source.key.of(new_message(record))

    async def by_key(self, key: str) -> Any:
        query, found = self.source.query(all_fields=True), {}
        async for results in read_by_key(self.source, self.connector, query, [key]):
            found.update(results)
        return found[key]

    async def clean_up(self) -> None:
        """Also those whose answer was lost, so that their key is known from the list alone."""
        listed = {self._name_in(one): one for one in await self.listed()} if self._made else {}
        for record in self._made:
            if record.name in listed:
                record.key = record.key or to_text(self.step.key_in_record(listed[record.name]))
                await self.delete(record)


@asynccontextmanager
async def session_with(subject: Subject) -> AsyncIterator[Session]:
    async with aclosing(subject.connector()) as connector:
        session = Session(subject, connector, await connector.structure())
        try:
            yield session
        finally:
            await session.clean_up()
