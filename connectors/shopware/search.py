"""What a search asks of the shop: its filters, its next page, and the associations to load.

Filters become SQL: MySQL ignores case, and a negation drops nulls. So only what cannot drop too much
is sent, and the caller has the last word on each record. None stands for "everything".
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from waybill.config.conditions import AllOf, AnyOf, Condition
from waybill.config.errors import RunAborted
from waybill.config.model import as_list
from waybill.connectors.answers import member
from waybill.connectors.protocols import Query
from waybill.connectors.shopware.schema import Property, Schema, entity_name, properties_of

Json = dict[str, Any]
Trail = tuple[str, ...]
Tree = dict[str, "Tree"]

_PATTERNS = {"contains": "contains", "starts_with": "prefix", "ends_with": "suffix"}
_FROM = ("equals", "one_of", "at_least", "greater_than")
_UP_TO = ("equals", "one_of", "at_most", "less_than")
_IN_EVERY_ENTITY = {"id": "uuid", "createdAt": "date", "updatedAt": "date"}
_ID = re.compile(r"[0-9a-f]{32}")
_NO_ID = "0" * 32
_ZONE_MARGIN = timedelta(hours=14)  # a day is the company's, whose clock is at most this far from UTC
_MOST_ALTERNATIVES = 200
_MOST_VALUES = 1000  # of one field, which cost the database far less
_EXTENSIONS = "extensions"  # where a record holds the associations that a plugin adds


class _Filter(NamedTuple):
    json: Json
    joins: frozenset[str] = frozenset()  # the to-many associations that it goes through


def filters_for(query: Query, schema: Schema) -> Iterator[list[Json]]:
    """The filters of each search that the query takes."""
    entity = entity_name(query.endpoint)
    common = [_filter(condition, schema, entity) for condition in query.conditions]
    alternatives = [_filter(condition, schema, entity) for condition in query.alternatives]
    if not alternatives or None in alternatives:
        alternatives = [None]
    most = _MOST_VALUES if _one_field(list(filter(None, alternatives))) else _MOST_ALTERNATIVES
    for start in range(0, len(alternatives), most):
        whole = _all([*common, _any(alternatives[start : start + most])])
        yield [whole.json] if whole else []


def is_id(value: Any) -> bool:
    return isinstance(value, str) and _ID.fullmatch(value) is not None


def sparse_fields(query: Query, properties: dict[str, Property], cursor: "Cursor") -> Json:
    """The criteria that leave out the fields which nobody reads, where only plain ones are read."""
    names = {"id", cursor.sort[0]["field"], *(trail[0] if trail else "" for trail in query.trails)}
    plain = (name in properties and properties[name].is_column for name in names)
    return {"fields": sorted(names)} if query.sparse and all(plain) else {}


def _sql_time(moment: datetime) -> str:
    """The shop hands a range's bounds to SQL as they are, and stores UTC."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "milliseconds")


def _filter(condition: Condition, schema: Schema, entity: str) -> _Filter | None:
    if isinstance(condition, AllOf):
        return _all([_filter(part, schema, entity) for part in condition.all])
    if isinstance(condition, AnyOf):
        return _any([_filter(part, schema, entity) for part in condition.any])
    path, values = condition.field.replace("[*]", ""), as_list(condition.value)
    kind, joins = _follow(path, schema, entity)
    if not schema:
        kind = _IN_EVERY_ENTITY.get(path, "string" if isinstance(values[0], str) else "")
    if condition.op == "is_empty":
        never_blank = kind in ("uuid", "int", "float", "date") and "." not in path
        return _Filter({"type": "equals", "field": path, "value": None}) if never_blank else None
    tests = [_test(kind, condition.op, value) for value in values]
    return _any([_Filter(one | {"field": path}, joins) if one else None for one in tests])


def _follow(path: str, schema: Schema, entity: str | None) -> tuple[str, frozenset[str]]:
    """The type at the path, empty if the database does not hold it, and the joins on the way."""
    kind, to_many = "", False
    for name in path.split("."):
        declared = properties_of(schema, entity).get(name)
        if declared is None or "runtime" in declared.flags:
            return "", frozenset()
        entity, kind, to_many = declared.entity, declared.type, to_many or declared.to_many
    return kind, frozenset([path.partition(".")[0]] if to_many else [])


def _test(kind: str, op: str, value: Any) -> Json | None:
    equals = op in ("equals", "one_of")
    if kind == "uuid" and equals:
        # What is no id matches nothing, and the shop would answer it with an error.
        return {"type": "equals", "value": own if is_id(own := str(value).lower()) else _NO_ID}
    if kind in ("string", "text") and isinstance(value, str) and value.strip() and value.isprintable():
        word = "equals" if equals else _PATTERNS.get(op) if "\\" not in value else None
        return {"type": word, "value": value} if word else None
    if kind == "boolean" and equals and value is True:  # false may be stored as null
        return {"type": "equals", "value": True}
    if kind in ("int", "float"):
        return _range(op, value, value)
    if kind == "date" and isinstance(value, date) and date.min.year < value.year < date.max.year:
        start = datetime.combine(value, time(), UTC)
        return _range(
            op, _sql_time(start - _ZONE_MARGIN), _sql_time(start + timedelta(days=1) + _ZONE_MARGIN)
        )
    return None


def _range(op: str, lowest: Any, highest: Any) -> Json | None:
    bounds = ({"gte": lowest} if op in _FROM else {}) | ({"lte": highest} if op in _UP_TO else {})
    return {"type": "range", "parameters": bounds} if bounds else None


def _all(parts: Sequence[_Filter | None]) -> _Filter | None:
    """Two filters on one to-many association may be asked of the same row, so only one of them is sent."""
    kept: list[_Filter] = []
    for part in reversed(parts):  # the change filter comes last, and narrows most
        if part and not any(part.joins & other.joins for other in kept):
            kept.insert(0, part)
    return _joined("and", kept)


def _any(parts: Sequence[_Filter | None]) -> _Filter | None:
    if None in parts:
        return None
    filters = list(filter(None, parts))
    if len(filters) > 1 and _one_field(filters):
        values = [one.json["value"] for one in filters]
        return filters[0]._replace(json=filters[0].json | {"type": "equalsAny", "value": values})
    return _joined("or", filters)


def _one_field(filters: Sequence[_Filter]) -> bool:
    """Whether each asks for a text in the same field."""
    asked = {(one.json["type"], one.json.get("field"), type(one.json.get("value"))) for one in filters}
    return len(asked) == 1 and next(iter(asked))[::2] == ("equals", str)


def _joined(operator: str, filters: Iterable[_Filter]) -> _Filter | None:
    parts = list(filters)
    if len(parts) < 2:
        return parts[0] if parts else None
    json = {"type": "multi", "operator": operator, "queries": [part.json for part in parts]}
    return _Filter(json, frozenset(name for part in parts for name in part.joins))


class Cursor:
    """Pages by key, as an offset loses a row when an earlier one is deleted or leaves the filter.

    That is `autoIncrement` where the entity has it, else `createdAt`, which rows may share. The id is no
    such key: it is stored as bytes, and a range would compare them with its hexadecimal text.
    """

    def __init__(self, properties: dict[str, Property]) -> None:
        self._field = "autoIncrement" if "autoIncrement" in properties else "createdAt"
        self._reached: Any = None
        self._ids_there: list[str] = []
        self.sort = [{"field": self._field, "order": "ASC"}]

    def filters(self) -> list[Json]:
        if self._reached is None:
            return []
        already_read = {"type": "equalsAny", "field": "id", "value": self._ids_there}
        return [
            {"type": "range", "field": self._field, "parameters": {"gte": self._reached}},
            {"type": "not", "operator": "and", "queries": [already_read]},
        ]

    def advance(self, records: list[Any]) -> None:
        try:
            places = {record["id"]: self._place(record) for record in records}
            *_, last = places.values()
        except (KeyError, TypeError, ValueError):
            raise RunAborted(f"a page gives no id and {self._field}, so the next cannot be found") from None
        if self._reached is not None and (last < self._reached or places.keys() & self._ids_there):
            raise RunAborted("the shop repeats a page although it was asked for the next")
        earlier = self._ids_there if last == self._reached else []
        self._reached = last
        self._ids_there = earlier + [own_id for own_id, place in places.items() if place == last]

    def _place(self, record: Any) -> int | str:
        value = record[self._field]
        return _sql_time(datetime.fromisoformat(value)) if self._field == "createdAt" else int(value)


async def associations_along(
    trails: Iterable[Trail], is_association: Callable[[Trail], Awaitable[bool]]
) -> Tree:
    """The shop answers null for any that it was not asked for."""
    tree: Tree = {}
    for trail in sorted(trails):
        names, branch = tuple(name for name in trail if name != _EXTENSIONS), tree
        for length, name in enumerate(names, 1):
            if not await is_association(names[:length]):
                break
            branch = branch.setdefault(name, {})
    return tree


def declares_association(schema: Schema, entity: str | None, trail: Trail) -> bool:
    for name in trail:
        declared = properties_of(schema, entity).get(name)
        entity = declared.entity if declared and declared.relation else None
    return entity is not None


def criteria_for(tree: Tree) -> dict[str, Any]:
    return {"associations": {name: criteria_for(branch) for name, branch in tree.items()}} if tree else {}


def branch_to(trail: Trail) -> Tree:
    return {trail[0]: branch_to(trail[1:])} if trail else {}


def arrange(records: list[Any], tree: Tree) -> None:
    """Puts a plugin's associations where the schema declares them, and rows in the order of their making.

    The shop's own order is that of the ids, so `transactions[-1]` would be any of them.
    """
    for record in records:
        for name, branch in tree.items() if isinstance(record, dict) else ():
            extensions = record.get(_EXTENSIONS)
            if isinstance(extensions, dict) and name in extensions:
                record.setdefault(name, extensions[name])
            loaded = record.get(name)
            if isinstance(loaded, list):
                loaded.sort(key=_rank)
            arrange(loaded if isinstance(loaded, list) else [loaded], branch)


def _rank(row: Any) -> tuple[int, str]:
    position = member(row, "position")
    return position if isinstance(position, int) else 0, str(member(row, "createdAt") or "")
