"""Which fields a route looks up in each value table, and which fields it fills from one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from waybill.config.findings import Place
from waybill.config.mappings import Fallback, ListMapping, Mapping, Row
from waybill.config.route import Route, Step
from waybill.config.structure import RecordType, Structure
from waybill.mapping import parse_target, to_text

Column = Literal["source", "target"]

_NOT_THE_SOURCE = ("Steps", "Enrichments", "SubObjects")


class TableUse(NamedTuple):
    table: str
    column: Column  # the one whose values the field holds
    field: str
    owner: RecordType | None = None  # of the field, where it is known
    entry: str | None = None  # the only one that is looked up
    fallback: str | None = None  # an entry that stands for an empty field, and so for no record


class _LookUp(NamedTuple):
    table: str
    path: str | None
    entry: str | None = None


class StepTables:
    """A value is followed by its name, from the row that reads it to the rows of `values` that set it."""

    def __init__(self, route: Route, step: Step) -> None:
        self._step, self._rows = step, [*route.values, *step.values, *step.mappings]
        self._values = defaultdict[str, list[Row]](list)
        lists = (one for one in _flattened(step.mappings) if isinstance(one, ListMapping))
        for row in _flattened(
            [*route.values, *step.values, *(value for one in lists for value in one.values)]
        ):
            if isinstance(row, Row):
                self._values[row.to].append(row)

    def sources(self) -> Iterator[TableUse]:
        """The source's fields that are looked up."""
        for row in _flattened(self._rows):
            if isinstance(row, Row):
                for table, path, _ in [*_converting(row, row.transform[:1]), *_operands_in(row.transform)]:
                    for field, fallback in self._fields(path, set()):
                        yield TableUse(table, "source", field, fallback=fallback)

    def targets(self, record_type: RecordType | None, structure: Structure) -> Iterator[TableUse]:
        """The target's fields that get a table's value as it stands."""

        def walk(mappings: Sequence[Mapping], outer: RecordType | None, via: str) -> Iterator[TableUse]:
            for one in mappings:
                names = parse_target(one.to if isinstance(one, Row) else one.target, Place("")) or [""]
                owner = outer
                for name in names[:-1] if isinstance(one, Row) else names:
                    field = owner.fields.get(name) if owner else None
                    owner = structure.types.get(field.type_name) if field else None
                if isinstance(one, ListMapping):
                    for block in (one.mappings, *(fixed.mappings for fixed in one.rows)):
                        # A row that holds nothing but an id is a link to a record that exists.
                        is_link = [getattr(row, "to", "") for row in block] == ["id"]
                        yield from walk(block, outer if is_link else owner, names[-1] if is_link else "")
                else:
                    for table, _, entry in self._results(one, set()):
                        yield TableUse(table, "target", via or names[-1], owner, entry)

        return walk(self._step.mappings, record_type, "")

    def _results(self, row: Row, seen: set[str]) -> Iterator[_LookUp]:
        last = row.transform[-1] if row.transform else None
        operands: list[Any] = [{"from": row.source}] if last is None else []
        if isinstance(last, dict) and isinstance(cases := last.get("cases"), list):
            operands += [case.get("then", case.get("otherwise")) for case in cases]
        if isinstance(row.empty, Fallback):
            operands.append(row.empty.model_dump(by_alias=True)["fallback"])
        yield from _converting(row, [last])
        for operand in (one for one in operands if isinstance(one, dict)):
            if operand.get("table"):
                yield _LookUp(operand["table"], operand["from"])
            else:
                for earlier in self._setting(operand.get("from"), seen):
                    yield from self._results(earlier, seen)

    def _fields(
        self, path: str | None, seen: set[str], fallback: str | None = None
    ) -> Iterator[tuple[str, str | None]]:
        if _last_name(path) in self._values and _last_name(path) not in seen:
            for row in self._setting(path, seen):
                own = str(row.empty.fallback) if isinstance(row.empty, Fallback) else fallback
                yield from () if row.transform else self._fields(row.source, seen, own)
        elif path and not any(root in path for root in _NOT_THE_SOURCE):
            yield _last_name(path), fallback

    def _setting(self, path: str | None, seen: set[str]) -> list[Row]:
        name = _last_name(path)
        rows = [] if name in seen else self._values.get(name, [])
        seen.add(name)
        return rows


def _converting(row: Row, transformations: Sequence[Any]) -> Iterator[_LookUp]:
    for one in transformations:
        if isinstance(one, dict) and one.keys() == {"table"}:
            is_constant = row.value is not None and len(row.transform) == 1
            yield _LookUp(one["table"], row.source, to_text(row.value) if is_constant else None)


def _operands_in(options: Any) -> Iterator[_LookUp]:
    if isinstance(options, dict) and options.keys() >= {"from", "table"}:
        yield _LookUp(options["table"], options["from"])
    elif isinstance(options, dict | list):
        for inner in options.values() if isinstance(options, dict) else options:
            yield from _operands_in(inner)


def _flattened(mappings: Sequence[Mapping]) -> Iterator[Mapping]:
    for one in mappings:
        yield one
        if isinstance(one, ListMapping):
            fixed = (row for block in one.rows for row in block.mappings)
            yield from _flattened([*one.values, *one.mappings, *fixed])


def _last_name(path: str | None) -> str:
    found = re.search(r"\w+$", path or "")
    return found[0] if found else ""
