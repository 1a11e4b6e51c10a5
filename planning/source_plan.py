"""A route's source side, compiled: its key, its queue, its filters, its additional data and its queries."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from waybill.config import json_codec
from waybill.config.composite_keys import MAX_KEY_LENGTH, join_key, split_key
from waybill.config.connections import Connection
from waybill.config.findings import Place
from waybill.config.route import Route, Source
from waybill.config.structure import Structure
from waybill.config.triggers import Event
from waybill.connectors.kinds import Kind, kind_of
from waybill.connectors.protocols import Change, Query
from waybill.mapping import (
    MappingFailed,
    Message,
    Reads,
    Scope,
    compile_document,
    compile_path,
    compile_plain_path,
    compile_values,
    to_text,
)
from waybill.planning.additional_data import Enrichment
from waybill.planning.change_filter import ChangeFilter
from waybill.planning.labels import Label
from waybill.planning.narrowing import comparisons, narrowing, own_name
from waybill.planning.record_filter import RecordFilter
from waybill.planning.templates import KEY, PathTemplate


class RecordKey:
    """A source record's key as text."""

    def __init__(self, fields: Sequence[str], scope: Scope, place: Place) -> None:
        self.fields = [own_name(name) for name in fields]
        self._scope = scope
        self._readers = [
            (own_name(name), compile_path(name, scope, place.at(index))) for index, name in enumerate(fields)
        ]

    def of(self, message: Message) -> str:
        parts = []
        for name, read in self._readers:
            value = read(message)
            if value is None or value == "":
                raise MappingFailed(f"its key {name} is empty")
            parts.append(value if type(value) is str else to_text(value))
        key = join_key(parts)
        if len(key) > MAX_KEY_LENGTH:
            raise MappingFailed(f"its key is longer than {MAX_KEY_LENGTH} characters")
        return key

    def parts(self, key: str) -> dict[str, Any]:
        """The key's fields with their values; numbers where the field structure says so."""
        texts = split_key(key, len(self.fields))
        if texts is None:
            raise MappingFailed(f"a key here has {len(self.fields)} parts: {','.join(self.fields)}")
        declared = self._scope.record_type.fields if self._scope.record_type else {}
        parts: dict[str, Any] = dict(zip(self.fields, texts, strict=True))
        for name, text in parts.items():
            if name in declared and declared[name].kind == "integer":
                if not re.fullmatch(r"-?[0-9]{1,18}", text):
                    raise MappingFailed(f'{name} is a whole number, and "{text}" is not')
                parts[name] = int(text)
        return parts

    def as_record(self, key: str) -> dict[str, Any]:
        """A record that holds the key alone."""
        record: dict[str, Any] = {}
        for path, value in self.parts(key).items():
            *outer, name = path.split(".")
            block = record
            for part in outer:
                block = block.setdefault(part, {})
            block[name] = value
        return record


class QueuePlan:
    """How a message is known, and how it is acknowledged."""

    def __init__(self, source: Source, scope: Scope, place: Place) -> None:
        self.message_id = RecordKey(
            [source.message_id] if source.message_id else [], scope, place.at("message_id")
        )
        self.acknowledges, self.reads = source.acknowledge is not None, scope.reads
        if acknowledge := source.acknowledge:
            at = place.at("acknowledge")
            self._method = acknowledge.method
            self._path = PathTemplate(acknowledge.endpoint, scope, at.at("endpoint"))
            self._document = compile_document(acknowledge.mappings, scope, at.at("mappings"))

    def acknowledgment(self, record: Any) -> Change:
        message = {"OriginalPayload": record}
        mapped = self._document(message)
        if mapped.errors:
            raise MappingFailed(f"{mapped.errors[0].target}: {mapped.errors[0].message}")
        key = self.message_id.of(message) if KEY in self._path.names else None
        return Change(self._method, self._path.render(message, key), json_codec.encode(mapped.document))


class SourcePlan:
    """`scope` ends up knowing the additional data, for the steps to be compiled in."""

    def __init__(
        self,
        route: Route,
        connection: Connection | None,
        erp_kind: Kind[Any],
        erp: Structure | None,
        scope: Scope,
        route_place: Place,
    ) -> None:
        source, place, structure = route.source, route_place.at("source"), scope.structure
        self.connection = connection
        self._kind = kind = kind_of(connection)
        self.endpoint = kind.endpoint(_fixed_path(source.endpoint or "", scope, place.at("endpoint")))
        self.listing = kind.listing(source)  # the route's plan adds what its steps do with the fields
        self.record_type = structure.record_type(self.endpoint) if structure else None
        if structure and not self.record_type and self.endpoint.replace("-", "_").isidentifier():
            place.at("endpoint").unknown("entity set", self.endpoint, structure.sets)
        scope = replace(scope, record_type=self.record_type)

        usual = self.record_type.key if self.record_type else [source.message_id] if source.message_id else ()
        self.key = RecordKey(source.key or usual, scope, place.at("key"))
        # A sample does not show the links that a path may follow once the field structure is known.
        may_link = kind.types_paths and any(
            "." in test.field or test.op == "is_present"
            for test in comparisons(source.filter + source.wait_until)
        )
        filter_scope = replace(scope, sample=None) if may_link else scope
        self.filter = RecordFilter(source.filter, filter_scope, place.at("filter"), source.links)
        self.within = self.filter  # without `wait_until`
        if source.wait_until:
            self.filter = RecordFilter(
                source.wait_until, filter_scope, place.at("wait_until"), source.links, self.within
            )
        self.wait_until = RecordFilter(source.wait_until, filter_scope, Place(""), source.links)  # alone
        self.has_unfiltered_events = any(
            isinstance(trigger, Event) and trigger.decides_alone for trigger in route.triggers
        )
        self._filter_reads = replace(scope.reads, fields=set(scope.reads.fields))
        self._conditions = source.filter
        self.change_filter = ChangeFilter(source.change_filter, scope, place.at("change_filter"), kind)
        # What the key and the filters read. Trails hold annotations too.
        names = {trail[0] for trail in scope.reads.below("OriginalPayload") if trail} | scope.reads.fields
        self.first_fields = None if scope.reads.whole_payload else frozenset(names)

        label = source.label or (kind.label(self.endpoint, self.record_type) if self.endpoint else "")
        self.label = Label(label, scope, place.at("label"), is_default=not source.label) if label else None
        self._has_own_label = bool(source.label)

        self.queue = QueuePlan(source, scope, place) if source.origin == "queue" else None
        self._graphql = source.graphql
        self._records = compile_plain_path(source.records, place.at("records")) if source.records else None
        self.record_in_answer = compile_plain_path(source.record or "$", place.at("record"))
        self.fetch_one = self._fetch_one(source.fetch_one, scope, place.at("fetch_one"))

        self.enrichments: list[Enrichment] = []
        for index, data in enumerate(route.additional_data):
            self.enrichments.append(
                Enrichment(data, erp_kind, erp, scope, route_place.at("additional_data", index))
            )
            scope = self.enrichments[-1].widened
        if route.values:
            scope, work_out = compile_values(route.values, scope, route_place.at("values"))
            scope = replace(scope, route_values=work_out)
        self.scope = scope
        if connection and not kind.structure_from and source.links:
            place.at("links").error("this source has no field structure to link by", "remove it")

    def check_runnable(self, route_place: Place) -> None:
        """What validation must leave open until the source has been asked for its field structure."""
        if self.record_type:
            return
        if not self.key.fields:
            message = f"there is no field structure for {self.endpoint}, so its key cannot be derived"
            route_place.at("source").error(message, "name it as source.key")
        for place in self.filter.unresolved if self._kind.types_paths else ():
            fix = "write [*] after a collection, or describe the link under source.links"
            place.at("field").error("without a field structure, this path cannot be followed", fix)

    def forget_lookups(self) -> None:
        """Linked records and additional data are read anew from here on."""
        self.filter.forget()
        self.wait_until.forget()
        for enrichment in self.enrichments:
            enrichment.forget()

    @property
    def label_only_fields(self) -> frozenset[str]:
        """They are read for people, so a change in them is none to the record."""
        reads = self.scope.reads
        return frozenset(
            self.label.reads.fields - reads.fields if self.label and not reads.whole_payload else ()
        )

    def query(self, *, for_filter_only: bool = False, all_fields: bool = False) -> Query:
        """Made when a run starts: the steps have added the fields they read by then, and "today" is today."""
        reads = self._filter_reads if for_filter_only else self.scope.reads
        # Where the whole record counts, a default label must add nothing to it.
        if self.label and not for_filter_only and (self._has_own_label or not reads.whole_payload):
            own = self.label.reads
            reads = replace(reads, fields=reads.fields | own.fields, trails=reads.trails | own.trails)
        return Query(
            endpoint=self.endpoint,
            key=self.key.fields,
            fields=None if reads.whole_payload or all_fields else frozenset(reads.fields),
            record_type=self.record_type,
            records=self._records,
            graphql=self._graphql,
            conditions=narrowing(self._conditions, self.record_type, self.scope),
            trails=reads.below("OriginalPayload"),
            listing=self.listing,
        )

    def path_of(self, key: str) -> str:
        if self.fetch_one is None:
            raise MappingFailed("the source has no single-fetch endpoint")
        return self.fetch_one.render({"OriginalPayload": self.key.as_record(key)}, key)

    def _fetch_one(self, text: str | None, scope: Scope, place: Place) -> PathTemplate | None:
        if not text and self.record_type and set(self.record_type.key) == set(self.key.fields):
            text = self._kind.fetch_path(self.endpoint, self.record_type)
        if not text:
            return None
        template = PathTemplate(text, replace(scope, reads=Reads()), place)
        names = {own_name(name) for name in template.names}
        if self.key.fields and names not in ({KEY}, set(self.key.fields)):
            wanted = " and ".join("{{" + name + "}}" for name in self.key.fields)
            place.error("this path must name the record's key, and no other field", f"use {wanted}")
        return template


def _fixed_path(text: str, scope: Scope, place: Place) -> str:
    template = PathTemplate(text, scope, place)
    if template.names:
        place.error("the endpoint of a list takes no placeholder")
    return template.fixed_part
