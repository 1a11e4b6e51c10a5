"""Finds the value that a 500 is about. The shop leaves foreign keys and some limits to its database.

Such a failure undoes the write. But indexers and plugins run after the commit and can fail in the same
words, so only an error about something that the request holds shows that nothing was stored.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from waybill.connectors.shopware.schema import Property, Schema, properties_of

_NO_SUCH_RECORD = re.compile(
    r"SQLSTATE\[23000\].* 1452 .*`(?P<table>\w+)`, CONSTRAINT .* FOREIGN KEY \(`(?P<column>\w+)`.* "
    r"REFERENCES `(?P<entity>\w+)`"
)
_TAKEN = re.compile(
    r"SQLSTATE\[23000\].* 1062 .* for key '(?:uniq\.)?(?:(?P<table>\w+)\.)?(?:\w+\.)*(?P<column>\w+)'",
    re.DOTALL,
)
_UNFIT = re.compile(r"SQLSTATE\[22\d{3}\].* for column \S*?['`](?P<column>\w+)['`] at row", re.DOTALL)
_NO_DATE = re.compile(r"Failed to parse time string \((?P<value>.*)\) at position", re.DOTALL)
_MOST_IDS = 3
_UNDECLARED = Property("")


class BadValue(NamedTuple):
    text: str  # the field, and what is wrong with it
    rows: frozenset[int]  # the documents that are sure to hold it


class _Field(NamedTuple):
    row: int
    trail: tuple[str, ...]
    value: Any
    table: str | None  # None in a JSON field, and in an association that the schema lacks
    links: str | None = None  # the table of the many-to-many list that it is in


def bad_value(detail: str, entity: str, documents: Sequence[Any], schema: Schema) -> BadValue | None:
    tops = [_Field(row, (), document, entity) for row, document in enumerate(documents)]
    fields = [one for top in tops for one in _values_in(top, schema)]
    if found := _NO_SUCH_RECORD.search(detail):
        linked = [one for one in fields if one.links == found["table"] and one.trail[-1] == "id"]
        return _no_such(found["entity"], linked or _in_column(fields, found["table"], found["column"]))
    if found := _TAKEN.search(detail):
        suspects = _in_column(fields, found["table"], found["column"])
        return _blame(suspects, "the shop has a record with this value already")
    if found := _UNFIT.search(detail):
        return _blame(_in_column(fields, None, found["column"]), "the shop cannot store this value")
    if found := _NO_DATE.search(detail):
        return _blame([one for one in fields if one.value == found["value"]], "this is not a date")
    return None


def _values_in(field: _Field, schema: Schema) -> Iterator[_Field]:
    if isinstance(field.value, list):
        for element in field.value:
            yield from _values_in(field._replace(value=element), schema)
    elif isinstance(field.value, dict):
        for name, value in field.value.items():
            inner = field._replace(trail=(*field.trail, name), value=value)
            if isinstance(value, dict | list):
                declared = properties_of(schema, field.table).get(name, _UNDECLARED)
                inner = inner._replace(table=declared.entity, links=declared.mapping)
            yield from _values_in(inner, schema)
    elif field.trail and field.value is not None:
        yield field


def _no_such(entity: str, suspects: list[_Field]) -> BadValue | None:
    ids = list(dict.fromkeys(f'"{one.value}"' for one in suspects))
    shown = ", ".join([*ids[:_MOST_IDS], "..."][: len(ids)])
    which = "the id" if len(ids) == 1 else "one of the ids"
    return _blame(suspects, f"the shop has no {entity} with {which} {shown}", certain=len(ids) == 1)


def _blame(suspects: list[_Field], problem: str, *, certain: bool = False) -> BadValue | None:
    names = " or ".join(dict.fromkeys(".".join(one.trail) for one in suspects))
    rows = frozenset(one.row for one in suspects if certain)
    return BadValue(f"{names}: {problem}", rows) if suspects else None


def _in_column(fields: list[_Field], table: str | None, column: str) -> list[_Field]:
    """A column's name may say more than its field's: groupId is stored in customer_group_id."""
    stored = [one for one in fields if one.table and table in (None, one.table, f"{one.table}_translation")]
    words = re.split("_+", column)
    names = [words[start] + "".join(map(str.title, words[start + 1 :])) for start in range(len(words))]
    by_name = ([one for one in stored if one.trail[-1] == name] for name in names if name != "id")
    return next(filter(None, by_name), [])
