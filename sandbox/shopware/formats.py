"""The two shapes of an answer: plain JSON with nested associations, and JSON:API."""

from collections.abc import Mapping
from typing import Any

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.criteria import Criteria
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import UNCLASSIFIED, ShopwareError
from waybill.sandbox.shopware.model import Entity
from waybill.sandbox.shopware.search import Found, search
from waybill.sandbox.wire import Record, Reply, json_reply

PLAIN = "application/json"
JSON_API = "application/vnd.api+json"


def media_type(header: str) -> str:
    return header.partition(";")[0].strip().lower()


def negotiate(accept: str) -> str:
    for wanted in map(media_type, (accept or "*/*").split(",")):
        if wanted in (PLAIN, JSON_API, "*/*"):
            return PLAIN if wanted == PLAIN else JSON_API
    raise ShopwareError(415, UNCLASSIFIED, f"None of the accepted media types is supported: {accept}")


def nested(
    context: Context, criteria: Criteria, row: Record, includes: Mapping[str, list[str]] | None = None
) -> Record:
    """A record in the plain shape. An association that was not asked for is null."""
    entity = criteria.entity
    includes = criteria.includes if includes is None else includes
    resolved = context.resolved(entity, row)
    record = {name: resolved[name] for name, field in entity.fields.items() if field.kind != "password"}
    for name, field in entity.fields.items():
        if field.kind == "price" and record[name]:
            record[name] = [_marked("price", one | {"extensions": []}, includes) for one in record[name]]
    record["translated"] = {name: resolved[name] for name in entity.translated} or []
    if "customFields" in record["translated"]:
        record["translated"]["customFields"] = resolved["customFields"] or []
    # Only `translated` falls back to the system language, and to a variant's parent.
    record |= {name: context.own_texts(row).get(name) for name in entity.translated}
    record |= dict.fromkeys(entity.associations)
    for name, inner in criteria.associations.items():
        association = entity.associations[name]
        found = search(context, inner, context.related(resolved, association)).rows
        others = [nested(context, inner, other, includes) for other in found]
        record[name] = others if association.to_many else next(iter(others), None)
    return _marked(entity.name, record, includes)


def _marked(alias: str, record: Record, includes: Mapping[str, list[str]]) -> Record:
    if alias in includes:
        record = {name: value for name, value in record.items() if name in includes[alias]}
    return record | {"apiAlias": alias}


class Presenter:
    def __init__(self, context: Context, api_url: str, accept: str) -> None:
        self._context = context
        self._api_url = api_url
        self._format = negotiate(accept)
        self._included: dict[tuple[str, str], Record] = {}

    def location(self, entity: Entity, key: str) -> str:
        return f"{self._api_url}/{entity.path}/{key}"

    def one(self, criteria: Criteria, row: Record) -> Reply:
        data = self._data(criteria, row)
        return json_reply(200, {"data": data}) if self._format == PLAIN else self._document(data, {})

    def many(self, criteria: Criteria, found: Found) -> Reply:
        data = [self._data(criteria, row) for row in found.rows]
        aggregations: object = found.aggregations or []  # PHP writes an empty map as a list
        if self._format == PLAIN:
            return json_reply(200, {"total": found.total, "data": data, "aggregations": aggregations})
        return self._document(data, {"meta": {"total": found.total}, "aggregations": aggregations})

    def _data(self, criteria: Criteria, row: Record) -> Record:
        if self._format == PLAIN:
            return nested(self._context, criteria, row)
        with_ids = {name: ["id", *names] for name, names in criteria.includes.items()}
        return self._resource(nested(self._context, criteria, row, with_ids))

    def _document(self, data: Any, more: Record) -> Reply:
        return json_reply(200, {"data": data, "included": [*self._included.values()], **more}, JSON_API)

    def _resource(self, record: Record) -> Record:
        entity = ENTITIES[record["apiAlias"]]
        attributes: Record = {}
        relationships: Record = {}
        for name, value in record.items():
            if name not in entity.associations:
                attributes[name] = value
            elif entity.associations[name].to_many:
                relationships[name] = {"data": [self._include(other) for other in value or ()]}
            else:
                relationships[name] = {"data": value and self._include(value)}
        key = attributes.pop("id")
        return {
            "id": key,
            "type": entity.name,
            "attributes": attributes,
            "relationships": relationships,
            "links": {"self": self.location(entity, key)},
        }

    def _include(self, record: Record) -> Record:
        self._included[record["apiAlias"], record["id"]] = self._resource(record)
        return {"type": record["apiAlias"], "id": record["id"]}
