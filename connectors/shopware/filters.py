"""Turns conditions into search filters that let through every record which meets them, and maybe more.

Filters become SQL: MySQL ignores case, and a negation drops nulls. So only what cannot drop too much
is sent, and the caller has the last word on each record. None stands for "everything".
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from waybill.config.conditions import AllOf, AnyOf, Comparison, Condition
from waybill.connectors.protocols import Query
from waybill.connectors.shopware.schema import Schema, entity_name, properties_of

Json = dict[str, Any]

_PATTERNS = {"contains": "contains", "starts_with": "prefix", "ends_with": "suffix"}
_FROM = ("equals", "one_of", "at_least", "greater_than")
_UP_TO = ("equals", "one_of", "at_most", "less_than")
_IN_EVERY_ENTITY = {"id": "uuid", "createdAt": "date", "updatedAt": "date"}
_ID = re.compile(r"[0-9a-f]{32}")
_NO_ID = "0" * 32
_ZONE_MARGIN = timedelta(hours=14)  # a day is the company's, whose clock is at most this far from UTC
_MOST_ALTERNATIVES = 200


class _Filter(NamedTuple):
    json: Json
    joins: frozenset[str] = frozenset()  # the to-many associations that it goes through


def filters_for(query: Query, schema: Schema) -> Iterator[list[Json]]:
    """The filters of each search that the query takes."""
    translator = _Translator(schema, entity_name(query.endpoint))
    common = [translator.filter(condition) for condition in query.conditions]
    alternatives = [translator.filter(condition) for condition in query.alternatives]
    if not alternatives or None in alternatives:
        alternatives = [None]
    for start in range(0, len(alternatives), _MOST_ALTERNATIVES):
        whole = _all([*common, _any(alternatives[start : start + _MOST_ALTERNATIVES])])
        yield [whole.json] if whole else []


def sql_time(moment: datetime) -> str:
    """The shop hands a range's bounds to SQL as they are, and stores UTC."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "milliseconds")


class _Translator:
    def __init__(self, schema: Schema, entity: str) -> None:
        self._schema, self._entity = schema, entity

    def filter(self, condition: Condition) -> _Filter | None:
        if isinstance(condition, AllOf):
            return _all([self.filter(part) for part in condition.all])
        if isinstance(condition, AnyOf):
            return _any([self.filter(part) for part in condition.any])
        return self._comparison(condition)

    def _comparison(self, test: Comparison) -> _Filter | None:
        path = test.field.replace("[*]", "")
        values = test.value if isinstance(test.value, list) else [test.value]
        kind, joins = self._follow(path)
        if not self._schema:
            kind = _IN_EVERY_ENTITY.get(path, "string" if isinstance(values[0], str) else "")
        if test.op == "is_empty":
            never_blank = kind in ("uuid", "int", "float", "date") and "." not in path
            return _Filter({"type": "equals", "field": path, "value": None}) if never_blank else None
        tests = [_test(kind, test.op, value) for value in values]
        return _any([_Filter(one | {"field": path}, joins) if one else None for one in tests])

    def _follow(self, path: str) -> tuple[str, frozenset[str]]:
        """The type at the path, empty if the database does not hold it, and the joins on the way."""
        entity: str | None = self._entity
        kind, to_many = "", False
        for name in path.split("."):
            declared = properties_of(self._schema, entity).get(name)
            if declared is None or "runtime" in declared.flags:
                return "", frozenset()
            entity, kind, to_many = declared.entity, declared.type, to_many or declared.to_many
        return kind, frozenset([path.partition(".")[0]] if to_many else [])


def _test(kind: str, op: str, value: Any) -> Json | None:
    equals = op in ("equals", "one_of")
    if kind == "uuid" and equals:
        # What is no id matches nothing, and the shop would answer it with an error.
        return {"type": "equals", "value": value if _ID.fullmatch(str(value)) else _NO_ID}
    if kind in ("string", "text") and isinstance(value, str) and value.strip() and value.isprintable():
        word = "equals" if equals else _PATTERNS.get(op) if "\\" not in value else None
        return {"type": word, "value": value} if word else None
    if kind == "boolean" and equals and value is True:  # false may be stored as null
        return {"type": "equals", "value": True}
    if kind in ("int", "float"):
        return _range(op, value, value)
    if kind == "date" and isinstance(value, date) and date.min.year < value.year < date.max.year:
        start = datetime.combine(value, time(), UTC)
        return _range(op, sql_time(start - _ZONE_MARGIN), sql_time(start + timedelta(days=1) + _ZONE_MARGIN))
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
    return None if None in parts else _joined("or", filter(None, parts))


def _joined(operator: str, filters: Iterable[_Filter]) -> _Filter | None:
    parts = list(filters)
    if len(parts) < 2:
        return parts[0] if parts else None
    json = {"type": "multi", "operator": operator, "queries": [part.json for part in parts]}
    return _Filter(json, frozenset(name for part in parts for name in part.joins))
