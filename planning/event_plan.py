"""Event triggers, compiled: from the key that an event names to the keys of the route's records."""

from collections.abc import Sequence
from typing import Any

from waybill.config.composite_keys import join_key
from waybill.config.errors import RecordNotFound, WaybillError
from waybill.config.findings import Place
from waybill.config.route import Route, Source
from waybill.config.triggers import Event
from waybill.connectors.kinds import kind_of
from waybill.connectors.notices import EventKey, same_object
from waybill.connectors.protocols import Connector
from waybill.mapping import MappingFailed, Scope, compile_conditions, compile_path, is_empty, to_text
from waybill.planning.by_key import read_by_key
from waybill.planning.lookup import scope_of
from waybill.planning.record_filter import RecordFilter
from waybill.planning.source_plan import SourcePlan


class NoRecord(WaybillError):
    """The event leads to no record of the route, so trying again is of no use."""


class NoSuchKey(NoRecord):
    """No record can have the key that the event names."""


Resolved = list[str] | Exception  # the route's keys, or why they cannot be told


def compile_events(route: Route, source: SourcePlan, place: Place) -> list["EventPlan"]:
    triggers = [
        (trigger, place.at("triggers", index))
        for index, trigger in enumerate(route.triggers)
        if isinstance(trigger, Event)
    ]
    if route.source.origin == "dataset":
        return [EventPlan(trigger, source, at) for trigger, at in triggers]
    for trigger, at in triggers:
        compile_conditions(trigger.when, Scope(source.scope.settings, source.scope.tables), at.at("if"))
    return []


class EventPlan:
    def __init__(self, trigger: Event, source: SourcePlan, place: Place) -> None:
        self.trigger = trigger
        self._source, self._fields = source, source.key.fields
        # A system names a record by the object's own key, which need not be the route's.
        keyed_otherwise = source.record_type and set(source.record_type.key) != set(self._fields)
        self._reader = _ObjectReader(trigger, source, place) if trigger.object or keyed_otherwise else None

    async def resolve(self, connector: Connector, keys: Sequence[EventKey]) -> list[Resolved]:
        results = [self._without_reading(key) for key in keys]
        unread = [key for key, result in zip(keys, results, strict=True) if result is None]
        read = iter(await self._reader.resolve(connector, unread) if self._reader and unread else [])
        return [next(read) if result is None else result for result in results]

    def _without_reading(self, key: EventKey) -> Resolved | None:
        if self.trigger.object or (
            self._reader and isinstance(key, dict) and key.keys() != set(self._fields)
        ):
            return None
        text = _checked(key, self._source)
        return [text] if isinstance(text, str) else text


class _ObjectReader:
    """Reads the record that an event is about, tests it, and takes the route's keys from it."""

    def __init__(self, trigger: Event, source: SourcePlan, place: Place) -> None:
        self._name = trigger.object or source.endpoint
        scope = scope_of(self._name, source.scope.structure, source.scope, place.at("object"))
        self._filter = RecordFilter(trigger.when, scope, place.at("if"))
        own = same_object(self._name, source.endpoint)
        paths = source.key.fields if own else trigger.fetch_key
        self._parts = [
            compile_path(path, scope, place.at("fetch_key", index)) for index, path in enumerate(paths)
        ]
        if paths and source.key.fields and len(paths) != len(source.key.fields):
            place.at("fetch_key").error(
                f"the route's key is {', '.join(source.key.fields)}",
                "name a field for each part, in that order",
            )
        as_route = Route(source=Source(connection=self._name, endpoint=self._name))
        self._source = SourcePlan(as_route, source.connection, kind_of(None), None, scope, Place(""))

    async def resolve(self, connector: Connector, keys: Sequence[EventKey]) -> list[Resolved]:
        if not self._source.record_type:
            raise WaybillError(f"there is no field structure for {self._name}, so it cannot be read by key")
        self._filter.forget()  # the plan outlives any run
        texts = [_checked(key, self._source) for key in keys]
        wanted = list(dict.fromkeys(text for text in texts if isinstance(text, str)))
        found: dict[str, Resolved] = {}
        async for results in read_by_key(self._source, connector, self._source.query(), wanted):
            records = {key: one for key, one in results.items() if not isinstance(one, Exception)}
            for key in results.keys() - records.keys():
                is_gone = isinstance(results[key], RecordNotFound)
                found[key] = NoRecord("its record no longer exists") if is_gone else results[key]
            verdicts = await self._filter.verdicts(connector, list(records.values()))
            for (key, record), verdict in zip(records.items(), verdicts, strict=True):
                if verdict is True:
                    found[key] = self._keys(record) or NoRecord("its record names none of the route's")
                else:
                    found[key] = verdict or NoRecord(
                        "its record did not meet the trigger's `if` when it was read"
                    )
        return [found[text] if isinstance(text, str) else text for text in texts]

    def _keys(self, record: Any) -> Resolved:
        """A path through lines gives a key for each line; a field of the head goes with all of them."""
        try:
            values = [read({"OriginalPayload": record}) for read in self._parts]
            lengths = {len(value) for value in values if isinstance(value, list)} or {1}
            if len(lengths) > 1:
                raise MappingFailed("the paths of fetch_key give different numbers of values")
            columns = [value if isinstance(value, list) else [value] * max(lengths) for value in values]
            rows = [row for row in zip(*columns, strict=True) if not any(map(is_empty, row))]
            return [join_key([to_text(part) for part in row]) for row in rows]
        except MappingFailed as error:
            return error


def _checked(key: EventKey, source: SourcePlan) -> str | NoSuchKey:
    """By name, never by position. One database column may be named unlike its field, as ItmsGrpCod is."""
    if isinstance(key, dict):
        given = {name.casefold(): value for name, value in key.items()}
        parts = [given.pop(name.casefold(), None) for name in source.key.fields]
        if parts.count(None) == len(given) == 1:
            parts[parts.index(None)] = given.popitem()[1]
        if None in parts:
            return NoSuchKey(f"its key has {', '.join(key)}, where {', '.join(source.key.fields)} is needed")
        key = join_key([str(part) for part in parts])
    try:
        source.key.parts(key)
    except MappingFailed as error:
        return NoSuchKey(str(error))
    return key
