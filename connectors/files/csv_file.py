"""Reads the records of a CSV file."""

from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import IO

from waybill.config.csv_rows import possible_separators, split_rows
from waybill.config.findings import Mistake, Position
from waybill.connectors.files.limits import ROWS_ABOVE_HEADER
from waybill.connectors.files.settings import SourceOptions
from waybill.connectors.files.tables import Columns, Row, Table, Wanted, header_among, likeness
from waybill.connectors.files.text import Lines, as_text, ends_with_a_block

_START = 2**17  # characters, in which the header is looked for


def find_header(file: IO[bytes], options: SourceOptions, wanted: Wanted) -> tuple[str, Row]:
    """With the separator under which a row names the most of the route's columns."""
    with as_text(file, options.encoding) as text:
        start = text.read(_START)
    if "\x00" in start:
        raise Mistake("it is not text in this encoding", "save it as CSV in UTF-8, or set `options.encoding`")
    found, mistakes = [], []
    for separator in [options.separator] if options.separator else possible_separators(start):
        rows: list[Row] = []
        try:
            rows.extend(islice(split_rows(StringIO(start, ""), separator), ROWS_ABOVE_HEADER + 1))
        except Mistake as mistake:  # below the header, it is met again
            mistakes.append(mistake)
        found.append((separator, header_among(rows, wanted)))
    separator, header = max(found, key=lambda one: likeness(one[1][1], wanted))
    if not header[1]:
        raise mistakes[0] if mistakes else Mistake("it is empty", "have it sent again")
    return separator, header


def read_csv(file: IO[bytes], origin: str, encoding: str, separator: str, table: Table) -> Iterator[Columns]:
    last: Row = table.line, [""] * table.width

    def rows() -> Iterator[Row]:
        nonlocal last
        for row in split_rows(lines, separator):
            yield (last := row)

    with as_text(file, encoding) as text:
        lines = Lines(text)
        yield from table.pages(table.checked(rows(), origin, commas=separator == ","))

        is_short = len(last[1]) < table.width or ends_with_a_block(file)
    if lines.ends_in_a_line and is_short:
        fix = "have it sent again or, if it is whole, end it with a line break"
        raise Mistake("it ends in the middle of a row, so it seems to be cut", fix, Position(last[0], 1))
