"""The query options of a read, other than `$filter`."""

import re
from urllib.parse import unquote

from waybill.sandbox.erp.conditions import Column
from waybill.sandbox.erp.dialect import Dialect
from waybill.sandbox.erp.errors import bad_query, unknown_property
from waybill.sandbox.erp.model import Structure
from waybill.sandbox.erp.schema import ENTITY_SETS, navigations
from waybill.sandbox.erp.table import Order

_COMMON_OPTIONS = {"$select", "$filter", "$orderby", "$expand", "$top", "$skip"}
_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^()]*\))")
_EXPANSION = re.compile(r"\s*(\w+)\s*(?:\(\$select=([^()]*)\))?\s*")
_SORT_TERM = re.compile(r"\s*(\w+)(?:\s+(asc|desc))?\s*")


class Options:
    def __init__(self, query: str, structure: Structure, dialect: Dialect) -> None:
        self._structure = structure
        self._dialect = dialect
        self._values: dict[str, str] = {}
        self._as_sent: dict[str, str] = {}
        for pair in filter(None, query.split("&")):
            name, _, value = map(unquote, pair.partition("="))  # a + stays a +
            if name in self._values:
                raise bad_query(f"Option '{name}' is given twice")
            if name.startswith("$") and name not in _COMMON_OPTIONS and name != dialect.inline_count[0]:
                raise bad_query(f"Option '{name}' is not supported")
            self._values[name], self._as_sent[name] = value, pair
        self.filter = self._values.get("$filter")
        self.top = self._number("$top")
        self.skip = self._number("$skip") or 0
        self.selected = _selection(self._values.get("$select"), structure)

    def _number(self, name: str) -> int | None:
        value = self._values.get(name)
        if value is not None and not re.fullmatch(r"[0-9]{1,10}", value):
            raise bad_query(f"Invalid value of '{name}'")
        return None if value is None else int(value)

    def counts_inline(self) -> bool:
        name, on, off = self._dialect.inline_count
        if self._values.get(name, off) not in (on, off):
            raise bad_query(f"Invalid value of '{name}'")
        return self._values.get(name) == on

    def order(self) -> Order:
        order = []
        for text in self._values["$orderby"].split(",") if "$orderby" in self._values else []:
            term = _SORT_TERM.fullmatch(text)
            if term is None:
                raise bad_query(f"Cannot order by '{text}'")
            order.append((Column(self._structure, term[1], True).name, term[2] == "desc"))
        return tuple(order)

    def expansions(self) -> dict[str, set[str] | None]:
        """Navigation properties to deliver, each with its own selection."""
        if "$expand" not in self._values:
            return {}
        known, found = navigations(self._structure), {}
        for text in _COMMA_OUTSIDE_PARENTHESES.split(self._values["$expand"]):
            term = _EXPANSION.fullmatch(text)
            if term is None or term[1] not in known:
                raise bad_query(f"Cannot expand invalid navigation property '{text}'")
            found[term[1]] = _selection(term[2], ENTITY_SETS[known[term[1]].target])
        return {name: each for name, each in found.items() if self.selected is None or name in self.selected}

    def after(self, delivered: int) -> str:
        """The query of the next page: the options as they were sent, moved on by `$skip`."""
        pairs = [pair for name, pair in self._as_sent.items() if name not in ("$top", "$skip")]
        if self.top is not None:
            pairs.append(f"$top={self.top - delivered}")
        return "&".join([*pairs, f"$skip={self.skip + delivered}"])


def _selection(text: str | None, structure: Structure) -> set[str] | None:
    if text is None or text == "*":
        return None
    names = [name.strip() for name in text.split(",")]
    known = structure.properties.keys() | navigations(structure)
    for name in names:
        if name not in known:
            raise unknown_property(name)
    return set(names)
