"""Compares the ids and codes in a project's value tables with the records that its systems have."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from waybill.config.conditions import Comparison
from waybill.config.errors import RunAborted
from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.structure import Structure
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Connector, Problem
from waybill.connectors.references import Referenced
from waybill.engine.active import checked_route
from waybill.mapping import Scope, is_empty, to_text
from waybill.mapping.numbers import Number
from waybill.planning.lookup import Lookup
from waybill.planning.table_uses import Column, StepTables, TableUse

_DEFAULT = "the default"
_MOST_READ, _MOST_SHOWN = 300, 10
_RATE_AT_THE_END = re.compile(r"(?:^| )([0-9]+\.[0-9]+)$")  # a whole number may be a code
_NOWHERE = Place("")


class Cell(NamedTuple):
    table: str
    entry: str
    column: Column
    value: str


@dataclass
class Compared:
    """What one system has for the cells that name its records."""

    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tax_rates: dict[Cell, Number] = field(default_factory=dict)


async def compare_tables(project: Project, name: str, structure: Structure, connector: Connector) -> Compared:
    compared, right = Compared(), defaultdict[str, bool](lambda: True)
    for referenced, cells in _cells_naming(project, name, structure).items():
        tables, records = sorted({cell.table for cell in cells}), _Records(project, structure, referenced)
        try:
            found = await records.named(connector, cells)
            others = await records.some(connector) if len(found) < len(cells) else []
        except RunAborted as error:  # the routes need no right to read them
            compared.notes.append(f"cannot compare the table {', '.join(tables)}: {error}")
            right |= dict.fromkeys(tables, False)
            continue
        rates = {cell: referenced.tax_rate(record) for cell, record in found.items()}
        compared.tax_rates |= {cell: rate for cell, rate in rates.items() if rate is not None}
        for table in tables:
            lacking = [cell for cell in cells if cell.table == table and cell not in found]
            right[table] &= not lacking
            compared.problems += [_lacks(cell, referenced, others) for cell in lacking[:_MOST_SHOWN]]
            if more := len(lacking[_MOST_SHOWN:]):
                message = f'the table "{table}" has {more} more entries that are not in {referenced.endpoint}'
                compared.problems.append(Problem("wrong_table_entry", message, "correct them too"))
    if tables := sorted(table for table in right if right[table]):
        compared.notes.append(f"has what these tables name: {', '.join(tables)}")
    return compared


def wrong_rates(project: Project, own: Compared, everywhere: Mapping[Cell, Number]) -> Iterator[Problem]:
    """A tax that exists may still be the wrong one. The other column holds a tax, its rate or its factor."""
    for cell, rate in own.tax_rates.items():
        table, where = project.tables[cell.table], f'the table "{cell.table}", {cell.entry}'
        has = f'"{cell.value}" has a rate of {_plain(rate)} %'
        if cell.entry not in table.entries:
            continue
        if cell.column == "target":
            written = _RATE_AT_THE_END.search(cell.entry)
            source = Cell(cell.table, cell.entry, "source", cell.entry)
            theirs = everywhere.get(source, Decimal(written[1]) if written else None)
            if theirs is not None and theirs != rate:
                yield Problem("wrong_tax_rate", f"{where}: {has}", f"name one with {_plain(theirs)} %")
        elif isinstance(number := table.entries[cell.entry], Decimal) and number not in (rate, _factor(rate)):
            fix = f"write {_plain(_factor(rate) if number < 2 else rate)} in place of {number}"
            yield Problem("wrong_tax_rate", f"{where}: {has}", fix)


def _cells_naming(project: Project, name: str, structure: Structure) -> dict[Referenced, list[Cell]]:
    kind, cells = kind_of(project.settings.connections[name]), defaultdict[Referenced, list[Cell]](list)
    for route in (checked_route(project, route_id) for route_id in project.route_files):
        for step in route.steps:
            tables = StepTables(route, step)
            uses = list(tables.sources()) if route.source.connection == name else []
            if route.target == name:
                uses += tables.targets(kind.conventions(step, structure).record_type, structure)
            for use in uses:
                if referenced := kind.referenced_by(use.field, use.owner, structure):
                    cells[referenced] += [
                        one for one in _cells(project, use) if one.value != referenced.any_record
                    ]
    return {referenced: list(dict.fromkeys(own)) for referenced, own in cells.items() if own}


def _cells(project: Project, use: TableUse) -> list[Cell]:
    name, column, only, table = use.table, use.column, use.entry, project.tables[use.table]
    if column == "source":
        return [Cell(name, entry, column, entry) for entry in table.entries if entry != use.fallback]
    entries = {**table.entries, _DEFAULT: table.default}
    chosen = entries if only is None else [only if only in entries else _DEFAULT]
    return [Cell(name, one, column, to_text(entries[one])) for one in chosen if not is_empty(entries[one])]


class _Records:
    def __init__(self, project: Project, structure: Structure, referenced: Referenced) -> None:
        self._referenced = referenced
        self._scope = Scope(project.settings, {}, structure, structure.record_type(referenced.endpoint))
        self._scope.reads.whole_payload = True

    async def named(self, connector: Connector, cells: list[Cell]) -> dict[Cell, Any]:
        test = Comparison.model_validate(
            {"field": self._referenced.key, "op": "equals", "value": {"from": "value"}}
        )
        lookup = Lookup(self._referenced.endpoint, [test], self._scope, _NOWHERE)
        found = await lookup.find(connector, [[cell.value] for cell in cells])
        return {
            cell: rows[0] for cell, rows in zip(cells, found, strict=True) if isinstance(rows, list) and rows
        }

    async def some(self, connector: Connector) -> list[Any]:
        (rows,) = await Lookup(self._referenced.endpoint, [], self._scope, _NOWHERE).find(
            connector, [[]], _MOST_READ
        )
        return rows if isinstance(rows, list) else []


def _lacks(cell: Cell, referenced: Referenced, records: list[Any]) -> Problem:
    """Records that are called like the entry come alone, as Germany does for DE."""
    names = {to_text(record[referenced.key]): _names(record, referenced) for record in records}
    alike = [key for key in names if cell.entry.lower() in map(str.lower, [key, *names[key]])]
    keys = alike or sorted(names, key=names.__getitem__)
    shown = [f"{key} ({', '.join(names[key])})" for key in keys[:_MOST_SHOWN]]
    message = f'the table "{cell.table}", {cell.entry}: there is no "{cell.value}" in {referenced.endpoint}'
    offer = "; ".join([*shown, *(["and more"] if keys[_MOST_SHOWN:] else [])])
    fix = f"use one that it has: {offer}" if keys else "add the record there, or remove the entry"
    return Problem("wrong_table_entry", message, fix)


def _names(record: Any, referenced: Referenced) -> list[str]:
    rate = referenced.tax_rate(record)
    names = [str(record[name]) for name in referenced.names if record.get(name)]
    return names if rate is None else [*names, f"{_plain(rate)} %"]


def _factor(rate: Number) -> Decimal:
    return 1 + Decimal(rate) / 100


def _plain(number: Number) -> str:
    return f"{Decimal(number).normalize():f}"
