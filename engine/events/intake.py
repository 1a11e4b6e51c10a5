"""Takes events in: which routes listen to a connection, what each takes from a hook, and the commit."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from waybill.config import json_codec
from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.triggers import Event, Operation
from waybill.connectors.kinds import hook_senders
from waybill.connectors.notices import Malformed, Notice, entries, plain_notice, same_object
from waybill.connectors.shop_hooks import topic_notices
from waybill.engine.active import Active
from waybill.mapping import MappingFailed, Scope, compile_conditions, compile_plain_path
from waybill.planning.source_plan import QueuePlan
from waybill.state.events import Arrival, Events


def event_triggers(route: Route) -> list[Event]:
    return [trigger for trigger in route.triggers if isinstance(trigger, Event)]


def listened_object(route: Route, trigger: Event) -> str:
    """Empty for a custom procedure, whose rows name the route."""
    return "" if trigger.procedure else (trigger.object or route.source.endpoint or "").partition("?")[0]


def listens(route: Route, trigger: Event, name: str, operations: Iterable[str | None]) -> bool:
    wanted = bool(trigger.procedure) or any(one in trigger.operations for one in operations)
    return wanted and same_object(listened_object(route, trigger), name)


class Listeners:
    def __init__(self, active: Active, connection: str) -> None:
        routes = {
            route_id: route
            for route_id, route in active.routes().items()
            if route.source.connection == connection and event_triggers(route)
        }
        self._senders = hook_senders(active.project.settings.connections.get(connection))
        self.datasets = {name: route for name, route in routes.items() if route.source.origin == "dataset"}
        self._queues = [
            _Queue(active.project, name, route) for name, route in routes.items() if name not in self.datasets
        ]

    def topics(self) -> dict[str, set[Operation]]:
        """The objects that the system is to report on, each with its operations."""
        topics: dict[str, set[Operation]] = {}
        for route in self.datasets.values():
            for trigger in event_triggers(route):
                if name := listened_object(route, trigger).strip("/"):
                    topics.setdefault(name, set()).update(trigger.operations)
        return topics

    def from_hook(
        self, content: Any, headers: Mapping[str, str], company: str | None
    ) -> tuple[list[Arrival], set[str]]:
        """Also returns the other companies whose events were left out."""
        notices: list[Notice] = []
        for entry in entries(content):
            try:
                notices += self._notices_in(entry, headers)
            except Malformed:
                if not self._queues:  # a queue route takes any JSON
                    raise
        others = {
            notice.company
            for notice in notices
            if company and notice.company and notice.company.casefold() != company.casefold()
        }
        arrivals = self.from_notices(notice for notice in notices if notice.company not in others)
        for queue in () if others else self._queues:
            arrivals += queue.arrivals(content)
        return arrivals, others

    def _notices_in(self, entry: dict[str, Any], headers: Mapping[str, str]) -> list[Notice]:
        if (notices := topic_notices(entry, headers)) is not None:
            return notices
        for kind in self._senders:
            if (notices := kind.notices(entry)) is not None:
                return notices
        return [plain_notice(entry)]

    def from_notices(self, notices: Iterable[Notice]) -> list[Arrival]:
        arrivals = []
        for notice in notices:
            name = "" if notice.route else notice.object
            arrivals += [
                Arrival(route_id, notice.id, name, _key_text(notice, route), notice.operation or "changed")
                for route_id, route in self.datasets.items()
                if (route_id == notice.route if notice.route else name)
                and any(listens(route, one, name, [notice.operation]) for one in event_triggers(route))
            ]
        return arrivals


def _key_text(notice: Notice, route: Route) -> str:
    return json_codec.encode(notice.key_by(route.source.key)).decode()


class _Queue:
    def __init__(self, project: Project, route_id: str, route: Route) -> None:
        scope, place, source = Scope(project.settings, project.tables), Place(""), route.source
        self._route_id, self._id_field = route_id, source.message_id
        self._message_id = QueuePlan(source, scope, place).message_id
        # With an endpoint, `records` describes that endpoint's answer.
        self._records = compile_plain_path((None if source.endpoint else source.records) or "$", place)
        self._conditions = [compile_conditions(one.when, scope, place) for one in event_triggers(route)]

    def arrivals(self, content: Any) -> Iterator[Arrival]:
        for record in entries(self._records(content)):
            message = {"OriginalPayload": record}
            try:
                if not any(holds(message) for holds in self._conditions):
                    continue
                name = self._message_id.of(message)
            except MappingFailed:
                raise Malformed(
                    f'a message has no usable {self._id_field}, or breaks the `if` of "{self._route_id}"'
                ) from None
            yield Arrival(self._route_id, name, "", name, "created", json_codec.encode(record).decode())


class Intake:
    """Commits events off the event loop. Callers that wait together share a commit."""

    def __init__(self, events: Events, on_stored: Callable[[str], None]) -> None:
        self._events, self._on_stored = events, on_stored
        # Its own thread, so that a hook never queues behind slow calls in the shared pool.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="waybill-events")
        self._queued: list[tuple[Sequence[Arrival], asyncio.Future[int]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def store(self, arrivals: Sequence[Arrival]) -> int:
        """Returns once they are durable, with the number of those that are no repeats."""
        if not arrivals:
            return 0
        stored: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._queued.append((arrivals, stored))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        return await asyncio.shield(stored)

    async def _commit_all(self) -> None:
        while self._queued:
            group, self._queued = self._queued, []
            arrivals = [arrival for some, _ in group for arrival in some]
            try:
                verdicts = iter(
                    await asyncio.wrap_future(self._thread.submit(self._events.receive, arrivals))
                )
            except Exception as error:
                for _, stored in group:
                    stored.set_exception(error)
                continue
            for route_id in {arrival.route for arrival in arrivals}:
                self._on_stored(route_id)
            for some, stored in group:
                stored.set_result(sum(islice(verdicts, len(some))))
