"""Turns conditions into a `$filter` that lets through every record which meets them, and maybe more.

Filters become SQL. SQL Server ignores case, `%` and `_` are wildcards, and `ne` drops nulls. So only
what cannot drop too much is sent, and the caller has the last word on each record.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from waybill.config.conditions import AllOf, AnyOf, Comparison, Condition
from waybill.config.structure import RecordType
from waybill.connectors.protocols import Query
from waybill.connectors.service_layer.odata import encoded, field_of, literal

_ORDER = {"greater_than": "gt", "at_least": "ge", "less_than": "lt", "at_most": "le"}
_PATTERNS = {"contains": "contains", "starts_with": "startswith", "ends_with": "endswith"}
_MOST_ALTERNATIVES = 200


def filters_for(query: Query, room: int) -> list[list[str]]:
    """The clauses of each search that the query takes."""
    common = _all_of(query.conditions, query.record_type, room // 2 if query.alternatives else room)
    bundles = _bundles(query.alternatives, query.record_type, room - len(encoded(common)))
    return [[common, bundle] for bundle in bundles]


def _all_of(conditions: Sequence[Condition], record_type: RecordType | None, room: int) -> str:
    """Within `room` encoded characters: a condition that does not fit is left out."""
    kept: list[str] = []
    for condition in conditions:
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
    name, field = test.field, field_of(record_type, test.field)
    if field and field.kind not in ("text", "integer", "decimal", "date", "enum"):
        return ""  # times compare without their seconds
    if test.op == "is_not_empty":
        return f"{name} ne null"
    if test.op == "is_empty":
        return f"({name} eq null or {name} eq '')" if field and field.kind == "text" else f"{name} eq null"
    values = test.value if isinstance(test.value, list) else [test.value]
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
