"""A route's source side, compiled: its key, its filters, its additional data and its queries."""

from dataclasses import replace

from waybill.config.connections import Connection, RestConnection, ServiceLayerConnection, ShopwareConnection
from waybill.config.findings import Place
from waybill.config.route import Route
from waybill.config.structure import Structure
from waybill.connectors.protocols import Query
from waybill.connectors.service_layer.odata import single_fetch_path
from waybill.mapping import MappingFailed, Reads, Scope, compile_plain_path
from waybill.planning.additional_data import Enrichment
from waybill.planning.change_filter import ChangeFilter
from waybill.planning.keys import RecordKey
from waybill.planning.narrowing import narrowing, own_name
from waybill.planning.queue import QueuePlan
from waybill.planning.record_filter import RecordFilter
from waybill.planning.templates import KEY, PathTemplate


class SourcePlan:
    """`scope` ends up knowing the additional data, for the steps to be compiled in."""

    def __init__(
        self,
        route: Route,
        connection: Connection | None,
        erp: Structure | None,
        scope: Scope,
        route_place: Place,
    ) -> None:
        source, place, structure = route.source, route_place.at("source"), scope.structure
        self.endpoint = _endpoint(source.endpoint or "", connection, scope, place.at("endpoint"))
        self._on_service_layer = isinstance(connection, ServiceLayerConnection)
        self.record_type = structure.record_type(self.endpoint) if structure else None
        if structure and not self.record_type and self.endpoint.replace("-", "_").isidentifier():
            place.at("endpoint").unknown("entity set", self.endpoint, structure.sets)
        scope = replace(scope, record_type=self.record_type)

        usual = self.record_type.key if self.record_type else [source.message_id] if source.message_id else ()
        self.key = RecordKey(source.key or usual, scope, place.at("key"))
        self.filter = RecordFilter(source.filter, scope, place.at("filter"), source.links)
        self._filter_reads = replace(scope.reads, fields=set(scope.reads.fields))
        self._conditions = source.filter
        self.change_filter = ChangeFilter(
            source.change_filter,
            scope,
            place.at("change_filter"),
            watches_rows=isinstance(connection, ShopwareConnection),
        )
        # What the key and the filters read. Trails hold annotations too.
        names = {trail[0] for trail in scope.reads.below("OriginalPayload") if trail} | scope.reads.fields
        self.first_fields = None if scope.reads.whole_payload else frozenset(names)

        self.queue = QueuePlan(source, scope, place) if source.origin == "queue" else None
        self._records = compile_plain_path(source.records, place.at("records")) if source.records else None
        self.record_in_answer = compile_plain_path(source.record or "$", place.at("record"))
        self.fetch_one = self._fetch_one(source.fetch_one, scope, place.at("fetch_one"))

        self.enrichments: list[Enrichment] = []
        for index, data in enumerate(route.additional_data):
            self.enrichments.append(Enrichment(data, erp, scope, route_place.at("additional_data", index)))
            scope = self.enrichments[-1].widened
        self.scope = scope
        if isinstance(connection, RestConnection) and source.links:
            place.at("links").error("a REST source has no field structure to link by", "remove it")

    def check_runnable(self, route_place: Place) -> None:
        """What validation must leave open until the source has been asked for its field structure."""
        if self.record_type:
            return
        if not self.key.fields:
            message = f"there is no field structure for {self.endpoint}, so its key cannot be derived"
            route_place.at("source").error(message, "name it as source.key")
        for place in self.filter.unresolved if self._on_service_layer else ():
            fix = "write [*] after a collection, or describe the link under source.links"
            place.at("field").error("without a field structure, this path cannot be followed", fix)

    def query(self, *, for_filter_only: bool = False, all_fields: bool = False) -> Query:
        """Made when a run starts: the steps have added the fields they read by then, and "today" is today."""
        reads = self._filter_reads if for_filter_only else self.scope.reads
        return Query(
            endpoint=self.endpoint,
            key=self.key.fields,
            fields=None if reads.whole_payload or all_fields else frozenset(reads.fields),
            record_type=self.record_type,
            records=self._records,
            conditions=narrowing(self._conditions, self.record_type, self.scope),
            trails=reads.below("OriginalPayload"),
        )

    def path_of(self, key: str) -> str:
        if self.fetch_one is None:
            raise MappingFailed("the source has no single-fetch endpoint")
        return self.fetch_one.render({"OriginalPayload": self.key.as_record(key)}, key)

    def _fetch_one(self, text: str | None, scope: Scope, place: Place) -> PathTemplate | None:
        if not text and self.record_type and set(self.record_type.key) == set(self.key.fields):
            text = single_fetch_path(self.endpoint, self.record_type)
        if not text:
            return None
        template = PathTemplate(text, replace(scope, reads=Reads()), place)
        names = {own_name(name) for name in template.names}
        if self.key.fields and names not in ({KEY}, set(self.key.fields)):
            wanted = " and ".join("{{" + name + "}}" for name in self.key.fields)
            place.error("this path must name the record's key, and no other field", f"use {wanted}")
        return template


def _endpoint(text: str, connection: Connection | None, scope: Scope, place: Place) -> str:
    template = PathTemplate(text, scope, place)
    if template.names:
        place.error("the endpoint of a list takes no placeholder")
    if isinstance(connection, ServiceLayerConnection) and "?" in text:
        place.error("Waybill builds the query itself", "use source.filter")
    # To a REST API, a trailing slash may make it another address.
    return template.fixed_part if isinstance(connection, RestConnection) else template.fixed_part.rstrip("/")
