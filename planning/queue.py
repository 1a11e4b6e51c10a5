"""A queue source, compiled: how a message is known, and how it is acknowledged."""

from typing import Any

from waybill.config import json_codec
from waybill.config.findings import Place
from waybill.config.route import Source
from waybill.connectors.protocols import Change
from waybill.mapping import MappingFailed, Scope, compile_document
from waybill.planning.keys import RecordKey
from waybill.planning.templates import KEY, PathTemplate


class QueuePlan:
    def __init__(self, source: Source, scope: Scope, place: Place) -> None:
        self.message_id = RecordKey(
            [source.message_id] if source.message_id else [], scope, place.at("message_id")
        )
        self.acknowledges = source.acknowledge is not None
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
