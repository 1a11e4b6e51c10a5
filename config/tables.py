"""Value tables, from YAML or from CSV as a spreadsheet saves it."""

import csv
import io
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

from waybill.config.findings import Place
from waybill.config.located import Position
from waybill.config.model import Model, parse_model
from waybill.config.yaml_file import read_text, read_yaml

_SEPARATORS = ";,\t|"
_SEPARATOR_LINE = re.compile(r'\A"?sep=(.)"?[;,\t]*\n', re.IGNORECASE)
_MAX_FINDINGS = 20


def _single_value(value: Any) -> Any:
    if value is not None and not isinstance(value, str | int | Decimal):
        raise ValueError("expected text, a number, true or false")
    return "" if value is None else value


# Text, a number or a boolean. YAML's null is kept as "", so that None can mean "no default".
Value = Annotated[Any, PlainValidator(_single_value)]


class Table(Model):
    entries: dict[str, Value]
    default: Value | None = None


class _Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end


class _Unreadable(Exception):
    def __init__(self, line: int, message: str, fix: str) -> None:
        self.line, self.message, self.fix = line, message, fix


def read_table(path: Path, place: Place) -> Table | None:
    """The table in a .csv, .yaml or .yml file; None if it cannot be read at all."""
    if path.suffix.lower() != ".csv":
        document = read_yaml(path, place)
        return None if document is None else parse_model(Table, document.document, document)
    if (text := read_text(path, place)) is None:
        return None
    try:
        return Table.model_construct(entries=_entries(_data_rows(text), place), default=None)
    except _Unreadable as problem:
        place.error(problem.message, problem.fix, position=Position(problem.line, 1))
        return None


def _data_rows(text: str) -> list[_Row]:
    """The rows under the header, as the one separator that gives two columns splits them."""
    if declared := _SEPARATOR_LINE.match(text):
        return _under_header(_split("\n" + text[declared.end() :], declared[1]))
    readings: dict[str, list[_Row]] = {}
    problems = []
    for separator in sorted(filter(text.__contains__, _SEPARATORS), key=text.count, reverse=True) or ",":
        try:
            readings[separator] = _under_header(_split(text, separator))
        except _Unreadable as problem:
            problems.append(problem)
    if not readings:
        raise problems[0]
    return _best_reading(readings)


def _best_reading(readings: dict[str, list[_Row]]) -> list[_Row]:
    """A wrong separator leaves rows unsplit, or takes a row of data for the header."""
    split_rows = {separator: sum(len(row.cells) == 2 for row in rows) for separator, rows in readings.items()}
    best = [separator for separator, count in split_rows.items() if count == max(split_rows.values())]
    if len(best) > 1:
        message = f"the columns could be separated by {best[0]!r} or by {best[1]!r}"
        raise _Unreadable(1, message, "add a first line such as sep=;")
    return readings[best[0]]


def _split(text: str, separator: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(_Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise _Unreadable(line, f"the row is not valid CSV: {error}", "check its quotes") from None
    return rows


def _under_header(rows: list[_Row]) -> list[_Row]:
    """Lines of one cell above the header are titles."""
    first = next((index for index, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), None)
    if first is None:
        raise _Unreadable(1, "no header with two columns is found", "start with a line such as source;target")
    margin = min(next(index for index, cell in enumerate(row.cells) if cell) for row in rows[first:])
    table = [_Row(row.line, row.cells[margin:]) for row in rows[first:]] if margin else rows[first:]
    for row in table:
        if len(row.cells) > 2:
            fix = "keep source and target only, and put quotes around a value that holds the separator"
            raise _Unreadable(row.line, f"the row has {len(row.cells)} columns", fix)
    return table[1:]


def _entries(rows: list[_Row], place: Place) -> dict[str, str]:
    entries: dict[str, str] = {}
    lines: dict[str, int] = {}
    problems = []
    for line, cells in rows:
        source, target = cells[0], "".join(cells[1:])
        if not source:
            problems.append(
                (line, "the source is empty", "an empty value is never looked up; remove the row")
            )
        elif entries.setdefault(source, target) != target:
            problems.append(
                (line, f'"{source}" has another target on line {lines[source]}', "remove one of the two")
            )
        lines.setdefault(source, line)
    for line, message, fix in problems[:_MAX_FINDINGS]:
        place.error(message, fix, position=Position(line, 1))
    return entries
