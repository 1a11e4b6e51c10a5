"""Value tables, from YAML or from CSV as a spreadsheet saves it."""

import io
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

from waybill.config.csv_rows import possible_separators, split_rows
from waybill.config.findings import Mistake, Place, Position
from waybill.config.model import Model, parse_model
from waybill.config.yaml_file import Fill, read_text, read_yaml

_COLUMN_NAMES = [("source", "target"), ("quelle", "ziel")]
_MAX_FINDINGS = 20
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*")
_ADD_A_HEADER = "start with a line such as source;target"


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
    is_split: bool


def read_table(path: Path, place: Place, fill: Fill = str) -> Table | None:
    """The table in a .csv, .yaml or .yml file; None if it cannot be read at all."""
    if path.suffix.lower() != ".csv":
        document = read_yaml(path, place, fill=fill)
        if document and isinstance(document.document, dict):
            _fill_sources(document.document.get("entries"), fill, document.at("entries"))
        return None if document is None else parse_model(Table, document.document, document)
    if (text := read_text(path, place)) is None:
        return None
    try:
        header, *body = _table_rows(text)
        _check_header(header, body, place)
        for row in body if "${" in text else ():
            row.cells[:] = [_filled(cell, fill, place, Position(row.line, 1)) for cell in row.cells]
        return Table.model_construct(entries=_entries(body, place), default=None)
    except Mistake as problem:
        place.error(str(problem), problem.fix, position=problem.position)
        return None


def _filled(text: str, fill: Fill, place: Place, position: Position | None = None) -> str:
    try:
        return fill(text)
    except Mistake as mistake:
        place.error(str(mistake), mistake.fix, position=position)
        return text


def _fill_sources(entries: Any, fill: Fill, place: Place) -> None:
    """YAML's keys are not filled in as it is read."""
    for written in [key for key in entries if "${" in key] if isinstance(entries, dict) else ():
        source = _filled(written, fill, place.at(written))
        if source != written and source in entries:
            place.at(written).error(f'"{source}" has another entry', "remove one of the two")
        entries[source], entries.origins[source] = entries.pop(written), entries.origins.pop(written)


def _table_rows(text: str) -> list[_Row]:
    """The header and the rows under it, as the one separator that gives two columns splits them."""
    readings: dict[str, list[_Row]] = {}
    problems = []
    for separator in possible_separators(text):
        try:
            readings[separator] = _from_header(_split(text, separator))
        except Mistake as problem:
            problems.append(problem)
    if not readings:
        raise problems[0]
    return _best_reading(readings)


def _best_reading(readings: dict[str, list[_Row]]) -> list[_Row]:
    """A wrong separator leaves rows unsplit, or takes a row of data for the header."""
    counts = {separator: sum(row.is_split for row in rows) for separator, rows in readings.items()}
    best = [separator for separator, count in counts.items() if count == max(counts.values())]
    if len(best) > 1:
        message = f"the columns could be separated by {best[0]!r} or by {best[1]!r}"
        raise Mistake(message, "add a first line such as sep=;", Position(1, 1))
    return readings[best[0]]


def _split(text: str, separator: str) -> list[_Row]:
    rows = []
    for line, cells in split_rows(io.StringIO(text), separator):
        filled = max(index for index, cell in enumerate(cells) if cell) + 1
        rows.append(_Row(line, cells[:filled], len(cells) > 1))
    return rows


def _from_header(rows: list[_Row]) -> list[_Row]:
    """Each row as source and target. Lines of one cell above the header are titles."""
    first = next((index for index, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), None)
    if first is None:
        raise Mistake("no header with two columns is found", _ADD_A_HEADER, Position(1, 1))
    columns, width = _columns(rows[first]), len(rows[first].cells)
    for row in rows[first:]:
        if len(row.cells) > width:
            message = f"the row has {len(row.cells)} columns, the header {width}"
            raise Mistake(
                message, "put quotes around a value that holds the separator", Position(row.line, 1)
            )
        row.cells[:] = [row.cells[column] if column < len(row.cells) else "" for column in columns]
    return rows[first:]


def _columns(header: _Row) -> list[int]:
    names = [cell.lower() for cell in header.cells]
    for pair in _COLUMN_NAMES:
        if all(name in names for name in pair):
            return [names.index(name) for name in pair]
    columns = [index for index, name in enumerate(names) if name]
    if len(columns) > 2:
        message = f"the header has {len(columns)} columns"
        raise Mistake(message, "keep two, or name two of them source and target", Position(header.line, 1))
    return columns


def _check_header(header: _Row, body: list[_Row], place: Place) -> None:
    """Without a header the first entry would be lost. It gives itself away by resembling the others."""
    if not body:
        place.warn("the table has no entries, so every look-up fails", "add them under the header")
    if tuple(cell.lower() for cell in header.cells) in _COLUMN_NAMES:
        return
    forms = [_form(cell) for cell in header.cells]
    # An ordinary word proves nothing however many cells resemble it, so those are not counted.
    alike = [
        0 if form.islower() and "9" not in form else sum(_form(row.cells[column]) == form for row in body)
        for column, form in enumerate(forms)
    ]
    is_code = any("9" in form and count for form, count in zip(forms, alike, strict=True))
    recurs = any(row.cells[1] == header.cells[1] for row in body)
    if is_code or recurs or any(map(_NUMBER.fullmatch, header.cells)):
        raise Mistake("this is an entry, not a header", _ADD_A_HEADER, Position(header.line, 1))
    if any(not form.islower() and count * 2 > len(body) for form, count in zip(forms, alike, strict=True)):
        place.warn(f"line {header.line} is read as the header, but looks like an entry", _ADD_A_HEADER)


def _form(cell: str) -> str:
    """DE-01 and FR-7 are both AA-9. Ordinary words are all the same, whatever their length."""
    without_words = re.sub(r"[^\W\d_]+", lambda word: "A" * len(word[0]) if word[0].isupper() else "a", cell)
    return re.sub(r"\d+", "9", without_words)


def _entries(rows: list[_Row], place: Place) -> dict[str, str]:
    entries: dict[str, str] = {}
    lines: dict[str, int] = {}
    problems: dict[int, tuple[str, str]] = {}
    for line, (source, target), is_split in rows:
        if not is_split:
            problems[line] = "the row has no separator", "write source and target as in the header"
        elif not source:
            problems[line] = "the source is empty", "an empty value is never looked up; remove the row"
        elif entries.setdefault(source, target) != target:
            problems[line] = f'"{source}" has another target on line {lines[source]}', "remove one of the two"
        lines.setdefault(source, line)
    for line in list(problems)[:_MAX_FINDINGS]:
        place.error(*problems[line], position=Position(line, 1))
    return entries
