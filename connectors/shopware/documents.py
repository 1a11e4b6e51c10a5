"""Fits mapped documents to the shop: strict integers, and sync operations that also remove dropped rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from waybill.config.errors import RecordRejected
from waybill.connectors.protocols import Change
from waybill.connectors.shopware.schema import Property, Schema, properties_of
from waybill.connectors.shopware.search import Trail


class Removal(NamedTuple):
    entity: str
    key: tuple[tuple[str, str], ...]


def with_strict_integers(value: Any, entity: str | None, schema: Schema) -> Any:
    """The ERP counts stock in decimals, and the shop refuses 5.0 for an integer."""
    if isinstance(value, list):
        return [with_strict_integers(row, entity, schema) for row in value]
    if not isinstance(value, dict):
        return value
    properties, result = properties_of(schema, entity), dict(value)
    for name in value.keys() & properties.keys():
        declared, member = properties[name], value[name]
        if declared.relation:
            result[name] = with_strict_integers(member, declared.entity, schema)
        elif declared.type == "int" and isinstance(member, Decimal) and member == member.to_integral_value():
            result[name] = int(member)
    return result


def without_marks(value: Any) -> Any:
    """The shop adds these to each object that it returns, even to a price."""
    if isinstance(value, list):
        return [without_marks(row) for row in value]
    if not isinstance(value, dict):
        return value
    marks = ("apiAlias",) if value.get("extensions") else ("apiAlias", "extensions")
    return {name: without_marks(member) for name, member in value.items() if name not in marks}


def removals(change: Change, document: dict[str, Any], entity: str, schema: Schema) -> list[Removal]:
    """What we sent before and map no longer. The shop never removes a row because it is left out."""

    def dropped(before: Any, now: Any, entity: str | None, trail: Trail) -> Iterator[Removal]:
        """A list that the document does not mention stays as it is."""
        properties = properties_of(schema, entity)
        for name in [name for name in before if name in now]:
            rows, declared = by_id(now[name]), properties.get(name)
            for row_id, row in by_id(before[name]).items():
                if row_id in rows:
                    inner = declared.entity if declared else None
                    yield from dropped(row, rows[row_id], inner, (*trail, name))
                elif not schema and isinstance(before[name], list):
                    raise RecordRejected(
                        f"a row of {name} cannot be removed: the shop gives no entity schema"
                    )
                elif declared and (
                    declared.mapping
                    or (declared.relation == "one_to_many" and (*trail, name) in change.own_lists)
                ):
                    yield removal_of(declared, now["id"], row_id)

    return [
        removal
        for before in change.earlier
        # Under another id it is another record, whose rows stay.
        if isinstance(before, dict) and (change.method == "PATCH" or before.get("id") == document["id"])
        for removal in dropped(before, document, entity, ())
    ]


def removal_of(association: Property, parent_id: str, row_id: str) -> Removal:
    """Of a category or a property, only the link is ours."""
    if association.mapping and association.local and association.reference:
        return Removal(association.mapping, ((association.local, parent_id), (association.reference, row_id)))
    return Removal(association.entity or "", (("id", row_id),))


def sync_operations(entity: str, documents: Sequence[Any], dropped: Sequence[Removal]) -> list[Any]:
    """The upsert comes last, so that a new row can take the place of an old one under a unique index."""
    written = set(_ids_in(documents)) if dropped else set()
    keys = defaultdict(list)
    for removal in dict.fromkeys(dropped):
        key = dict(removal.key)
        if key.get("id") not in written:  # else it has moved to another parent
            keys[removal.entity].append(key)
    deletes = [{"entity": name, "action": "delete", "payload": rows} for name, rows in keys.items()]
    return [*deletes, {"entity": entity, "action": "upsert", "payload": documents}]


def by_id(value: Any) -> dict[str, dict[str, Any]]:
    rows = value if isinstance(value, list) else [value]
    return {row["id"]: row for row in rows if isinstance(row, dict) and isinstance(row.get("id"), str)}


def _ids_in(value: Any) -> Iterator[str]:
    for row_id, row in by_id(value).items():
        yield row_id
        for member in row.values():
            yield from _ids_in(member)
