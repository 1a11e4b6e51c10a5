"""Compiles the filters of a search."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.model import Entity
from waybill.sandbox.shopware.paths import Join, Joined, Path, parse_path
from waybill.sandbox.shopware.store import collated
from waybill.sandbox.shopware.values import as_number, checked_id, stamp
from waybill.sandbox.wire import Record, encode

Test = Callable[[Any], bool]

_GROUPS = ("multi", "not", "and", "or", "nand", "nor")
_BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "prefix": str.startswith,
    "suffix": str.endswith,
}
_DURATION = re.compile(
    r"P(?:(?P<weeks>\d{1,4})W)?(?:(?P<days>\d{1,5})D)?"
    r"(?:T(?:(?P<hours>\d{1,6})H)?(?:(?P<minutes>\d{1,8})M)?(?:(?P<seconds>\d{1,9})S)?)?"
)


def matching(context: Context, entity: Entity, rows: list[Record], sent: Any, pointer: str) -> list[Record]:
    """The rows that pass all filters. Plain filters share one join, and each group has its own."""
    if isinstance(sent, dict):  # the short form, field to value
        sent = [{"type": "equals", "field": name, "value": value} for name, value in sent.items()]
    plain = _Conjunction(context, entity)
    conjunctions = [plain]
    for index, query in enumerate(_queries(sent, pointer)):
        if query.get("type") in _GROUPS:
            conjunctions.append(_Conjunction(context, entity))
        (conjunctions[-1] if query.get("type") in _GROUPS else plain).add(query, f"{pointer}/{index}")
    for conjunction in conjunctions:
        rows = conjunction.select(rows)
    return rows


class _Conjunction:
    """Filters that must hold for one and the same line of a join."""

    def __init__(self, context: Context, entity: Entity) -> None:
        self._context = context
        self._entity = entity
        self._paths: list[Path] = []
        self._tests: list[Callable[[Joined], bool]] = []

    def add(self, query: Record, pointer: str) -> None:
        self._tests.append(self._compile(query, pointer))

    def select(self, rows: list[Record]) -> list[Record]:
        if not self._tests:
            return rows
        join = Join(self._context, self._entity, self._paths)
        return [
            row for row in rows if any(all(test(line) for test in self._tests) for line in join.lines(row))
        ]

    def _compile(self, query: Record, pointer: str) -> Callable[[Joined], bool]:
        kind = query.get("type")
        if kind in _GROUPS:
            return self._group(str(kind), query, pointer)
        if not query.get("field"):
            raise _invalid('A filter needs a "field".', f"{pointer}/field")
        path = parse_path(self._context, self._entity, query["field"])
        self._paths.append(path)
        test = _value_test(path, query, pointer, self._context.store.now())
        return lambda line: test(path.value(line))

    def _group(self, kind: str, query: Record, pointer: str) -> Callable[[Joined], bool]:
        pointer = f"{pointer}/queries"
        queries = _queries(query.get("queries", []), pointer)
        tests = [self._compile(each, f"{pointer}/{index}") for index, each in enumerate(queries)]
        connective = str(query.get("operator")).lower() if kind in ("multi", "not") else kind
        combine = any if connective in ("or", "nor") else all
        negated = kind in ("not", "nand", "nor")
        return lambda line: not tests or combine(test(line) for test in tests) != negated


def _queries(sent: Any, pointer: str) -> list[Record]:
    if not isinstance(sent, list) or not all(isinstance(query, dict) for query in sent):
        raise _invalid("Filters come as a list of objects.", pointer)
    return sent


def _value_test(path: Path, query: Record, pointer: str, now: datetime) -> Test:
    kind, value = str(query.get("type")), query.get("value", "")
    if kind == "range":
        return _range(path, query.get("parameters"), f"{pointer}/parameters")
    if kind not in ("equals", "equalsAny", "equalsAll", "since", "until", *_TEXT_TESTS):
        raise _invalid(f'Unsupported filter type "{kind}".', f"{pointer}/type")
    pointer = f"{pointer}/value"
    if value in ("", []) or (value is None and kind != "equals"):
        raise _invalid(f'A filter of type "{kind}" needs a "value".', pointer)
    if kind in ("since", "until"):
        return _relative_time(path, query, pointer, now)
    if kind in _TEXT_TESTS:
        text = str(value).casefold()
        return lambda stored: stored is not None and _TEXT_TESTS[kind](_as_text(stored).casefold(), text)
    if value is None:
        return lambda stored: stored is None
    if kind != "equals" and isinstance(value, str):
        value = value.split("|")
    values = value if kind != "equals" and isinstance(value, list) else [value]
    wanted = {_operand(path, each, pointer) for each in values}
    if kind == "equalsAll":
        return lambda stored: wanted <= _members(stored)
    return lambda stored: not wanted.isdisjoint(_members(stored))


def _members(stored: Any) -> set[object]:
    """A list field equals each of its entries."""
    entries = stored if isinstance(stored, list) else [stored]
    return {collated(entry) for entry in entries if not isinstance(entry, dict | list | None)}


def _as_text(stored: Any) -> str:
    return stored if isinstance(stored, str) else encode(stored).decode()


def _range(path: Path, bounds: Any, pointer: str) -> Test:
    if not isinstance(bounds, dict) or not bounds or not bounds.keys() <= _BOUNDS.keys():
        raise _invalid("A range needs parameters out of gt, gte, lt and lte.", pointer)
    limits = [(_BOUNDS[name], _operand(path, limit, f"{pointer}/{name}")) for name, limit in bounds.items()]

    def test(stored: Any) -> bool:
        try:
            return all(holds(collated(stored), limit) for holds, limit in limits)
        except TypeError:  # null, or another type inside a JSON field
            return False

    return test


def _relative_time(path: Path, query: Record, pointer: str, now: datetime) -> Test:
    """Compares how long ago (`since`) or how far ahead (`until`) a time is with a duration."""
    duration, parameters = _DURATION.fullmatch(str(query["value"])), query.get("parameters")
    comparison = str(parameters.get("operator")).lower() if isinstance(parameters, dict) else ""
    if duration is None or comparison not in (*_BOUNDS, "eq", "neq") or path.field.kind != "date":
        raise _invalid("This filter needs a date field, a duration such as P7D and an operator.", pointer)
    span = timedelta(**{unit: int(count) for unit, count in duration.groupdict("0").items()})
    direction = -1 if query["type"] == "since" else 1

    def test(stored: str | None) -> bool:
        if stored is None:
            return False
        moment = datetime.fromisoformat(stored)
        distance = (moment - now) * direction
        if distance < timedelta(0):
            return False
        if comparison in _BOUNDS:
            return bool(_BOUNDS[comparison](distance, span))
        return (moment.date() == (now + span * direction).date()) == (comparison == "eq")

    return test


def _operand(path: Path, value: Any, pointer: str) -> Any:
    """A value from a filter in the form in which the field is stored."""
    if isinstance(value, dict | list):
        raise _invalid("A single value is expected here.", pointer)
    match path.field.kind:
        case "uuid":
            return checked_id(value, pointer)
        case "int" | "float" | "boolean" if not isinstance(value, bool):
            return as_number(value) or 0  # SQL reads any other text as zero
        case "date":
            return collated(_sql_time(value))
        case "string" | "text":
            return collated(str(value))
    return collated(value)


def _sql_time(value: Any) -> str:
    """The text reaches the database unparsed, so an offset is lost instead of applied."""
    try:
        return stamp(datetime.fromisoformat(str(value)).replace(tzinfo=None))
    except ValueError:
        detail = f"SQLSTATE[HY000]: 1525 Incorrect DATETIME value: '{value}'"
        raise ShopwareError(500, "1525", detail) from None


def _invalid(detail: str, pointer: str) -> ShopwareError:
    return ShopwareError(400, "FRAMEWORK__INVALID_FILTER_QUERY", detail, pointer)
