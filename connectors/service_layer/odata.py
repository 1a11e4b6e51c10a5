"""Spells values, keys, filters and queries the way the Service Layer reads them.

Filters become SQL. SQL Server ignores case, `%` and `_` are wildcards, and `ne` drops nulls. So only
what cannot drop too much is sent, and the caller has the last word on each record.
"""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from itertools import filterfalse
from typing import Any
from urllib.parse import quote

from waybill.config.conditions import AllOf, AnyOf, Comparison, Condition
from waybill.config.errors import RecordRejected
from waybill.config.model import as_list
from waybill.config.structure import FieldInfo, RecordType
from waybill.connectors.protocols import Query

_ORDER = {"greater_than": "gt", "at_least": "ge", "less_than": "lt", "at_most": "le"}
_PATTERNS = {"contains": "contains", "starts_with": "startswith", "ends_with": "endswith"}
_MOST_ALTERNATIVES = 200


def literal(value: Any, field: FieldInfo | None = None) -> str:
    """Quoted by the field's type, else by the value's own type; never by its look ('0042' is text)."""
    numeric = field.kind in ("integer", "decimal") if field else isinstance(value, int | Decimal)
    if not numeric:
        return "'" + str(value).replace("'", "''") + "'"
    try:
        number = Decimal(value)
    except (InvalidOperation, TypeError, ValueError):
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > 40:
        raise RecordRejected(f'"{value}" is not a number')
    return str(int(number)) if number == int(number) else f"{number:f}"


def _field_of(record_type: RecordType | None, name: str) -> FieldInfo | None:
    return record_type.fields.get(name) if record_type else None


def single_fetch_path(endpoint: str, record_type: RecordType) -> str:
    """As in Items('{{ItemCode}}') or SpecialPrices(ItemCode='{{ItemCode}}',CardCode='{{CardCode}}')."""
    if record_type.fetch_one:
        return record_type.fetch_one
    parts = []
    for name in record_type.key:
        mark = "" if record_type.fields[name].kind in ("integer", "decimal") else "'"
        parts.append((f"{name}=" if len(record_type.key) > 1 else "") + mark + "{{" + name + "}}" + mark)
    return f"{endpoint}({','.join(parts)})"


def record_path(endpoint: str, key: Any) -> str:
    return f"{endpoint}({encoded(literal(key))})"


def after(key: Sequence[str], last: Mapping[str, Any], record_type: RecordType | None) -> str:
    """The filter for the records that follow `last` in key order."""
    first, *rest = key
    value = literal(last[first], _field_of(record_type, first))
    if not rest:
        return f"{first} gt {value}"
    return f"({first} gt {value} or ({first} eq {value} and {after(rest, last, record_type)}))"


def query_string(options: Mapping[str, str]) -> str:
    """Spaces become %20: the server does not read + as one."""
    return "&".join(f"{name}={encoded(value)}" for name, value in options.items() if value)


def encoded(text: str) -> str:
    return quote(text, safe="'(),")


def filters_for(query: Query, room: int) -> list[list[str]]:
    """The clauses of each search that the query takes."""
    common = _all_of(query.conditions, query.record_type, room // 2 if query.alternatives else room)
    bundles = _bundles(query.alternatives, query.record_type, room - len(encoded(common)))
    return [[common, bundle] for bundle in bundles]


def ignores_case(condition: Condition) -> bool:
    if isinstance(condition, Comparison):
        return bool(condition.ignore_case)
    return any(map(ignores_case, condition.all if isinstance(condition, AllOf) else condition.any))


def _all_of(conditions: Sequence[Condition], record_type: RecordType | None, room: int) -> str:
    """Within `room` encoded characters: a condition that does not fit is left out.

    So is one that ignores case, because a scan that asks the server for that cannot page by key.
    """
    kept: list[str] = []
    for condition in filterfalse(ignores_case, conditions):
        if (clause := _clause(condition, record_type)) and (size := len(encoded(f"{clause} and "))) <= room:
            kept.append(clause)
            room -= size
    return " and ".join(kept)


def _bundles(alternatives: Sequence[Condition], record_type: RecordType | None, room: int) -> Iterator[str]:
    """As few filters of `room` encoded characters as cover all alternatives."""
    distinct = dict.fromkeys(_clause(one, record_type) for one in alternatives)
    clauses = {clause: len(encoded(f"{clause} or ")) for clause in distinct}
    if "" in clauses or not clauses or max(clauses.values()) > room:
        yield ""
        return
    bundle: list[str] = []
    used = 0
    for clause, size in clauses.items():
        if used + size > room or len(bundle) == _MOST_ALTERNATIVES:
            yield _joined("or", bundle)
            bundle, used = [], 0
        bundle.append(clause)
        used += size
    yield _joined("or", bundle)


def _clause(condition: Condition, record_type: RecordType | None) -> str:
    """Empty where the server cannot be trusted with it, which lets everything through."""
    if isinstance(condition, AllOf):
        return _joined("and", [clause for part in condition.all if (clause := _clause(part, record_type))])
    if isinstance(condition, AnyOf):
        clauses = [_clause(part, record_type) for part in condition.any]
        return _joined("or", clauses) if all(clauses) else ""
    return _comparison(condition, record_type)


def _comparison(test: Comparison, record_type: RecordType | None) -> str:
    name, field = test.field, _field_of(record_type, test.field)
    if field and field.kind not in ("text", "integer", "decimal", "date", "enum"):
        return ""  # times compare without their seconds
    if test.op == "is_not_empty":
        return f"{name} ne null"
    if test.op == "is_empty":
        return f"({name} eq null or {name} eq '')" if field and field.kind == "text" else f"{name} eq null"
    values = as_list(test.value)
    # The server stores six decimal places, and reads a whole-number field's operand as one.
    places = 0 if field and field.kind == "integer" else 6
    if any(isinstance(value, bool) or not _fits(value, places) for value in values):
        return ""
    literals = [literal(value, field) for value in values]
    is_text = field.kind == "text" if field else any(isinstance(value, str) for value in values)
    if test.op in ("equals", "one_of"):
        return _joined("or", [f"{name} eq {value}" for value in literals])
    if is_text:
        plain = test.op in _PATTERNS and not {"[", "\\"} & set(literals[0])  # [ starts a set on SQL Server
        return f"{_PATTERNS[test.op]}({name},{literals[0]})" if plain else ""
    if test.op in ("not_equals", "none_of"):
        return f"({_joined('and', [f'{name} ne {value}' for value in literals])} or {name} eq null)"
    return f"{name} {_ORDER[test.op]} {literals[0]}" if test.op in _ORDER else ""


def _fits(value: object, places: int) -> bool:
    if isinstance(value, int | Decimal):
        number, bound = Decimal(value), 10**13 if places else 2**31
        return -bound < number < bound and round(number, places) == number
    return not isinstance(value, str) or value.isprintable()


def _joined(word: str, clauses: Sequence[str]) -> str:
    text = f" {word} ".join(clauses)
    return f"({text})" if len(clauses) > 1 else text
