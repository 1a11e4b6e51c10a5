"""Reads the records of an Excel workbook, with each cell as the person who saved it saw it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice, repeat
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from waybill.config.findings import Mistake, suggestion
from waybill.config.numerals import has_two_readings
from waybill.connectors.files import limits
from waybill.connectors.files.tables import (
    Columns,
    Exact,
    Row,
    Table,
    Unreadable,
    Wanted,
    header_among,
    likeness,
)

_MOST_ROWS = 1_048_576
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_DIGITS = re.compile(r"(0+)(?:\.(0+))?")  # a format that shows 42 as 0042, or 1.1 as 1.10
_NOT_CALCULATED = Unreadable("is a formula that has no result yet; open the workbook in Excel and save it")

warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not read


def read_workbook(
    file: IO[bytes], origin: str, sheet_name: str | None, wanted: Wanted, numbers: frozenset[str]
) -> Iterator[Columns]:
    """Numbers stay numbers in the columns `numbers`. All else becomes text."""
    with _whole(file), closing(_opened(file, results=True)) as book:
        sheet, header = _sheet_with_header(book, sheet_name, wanted)
        table = Table(header, wanted)
        keeping = {index for index, name in enumerate(table.names) if name in numbers}
        has_formulas, merged = _survey(sheet)
        formulas = _opened(file, results=False)[sheet.title] if has_formulas else None
        rows = _filled_down(_rows(sheet, formulas, table.width, keeping), merged)
        yield from table.pages(map(table.without_unreadable, table.checked(rows, origin)))


@contextmanager
def _whole(file: IO[bytes]) -> Iterator[None]:
    if file.read(4) == _OLD_OR_LOCKED:
        raise Mistake("it has a password, or Excel's old format", "save it as .xlsx without a password")
    try:
        with ZipFile(file) as archive:  # which never unpacks more than an entry states
            unpacked = sum(entry.file_size for entry in archive.infolist())
        limits.check_size(unpacked, limits.UNPACKED_BYTES, "unpacked, it has")
        yield
    except BadZipFile:
        raise Mistake("it is cut, or no Excel workbook", "have it sent again, saved as .xlsx") from None
    except Mistake:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged workbook
        raise Mistake(f"the workbook is damaged ({error!r:.200})", "save it again as .xlsx") from None


def _opened(file: IO[bytes], *, results: bool) -> Any:
    book = load_workbook(file, read_only=True, data_only=results, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state too few rows
    return book


def _sheet_with_header(book: Any, name: str | None, wanted: Wanted) -> tuple[Any, Row]:
    if name:
        sheets = [sheet for sheet in book.worksheets if sheet.title.casefold() == name.casefold()]
        if not sheets:
            raise Mistake(f'there is no sheet "{name}"', suggestion(name, book.sheetnames))
    else:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    found = [
        (sheet, header_among(list(islice(_rows(sheet), limits.ROWS_ABOVE_HEADER + 1)), wanted))
        for sheet in sheets
    ]
    most = max((likeness(header[1], wanted) for _, header in found), default=0)
    best = [(sheet, header) for sheet, header in found if header[1] and likeness(header[1], wanted) == most]
    if not best:
        raise Mistake("it is empty", "have it sent again")
    if most and len(best) > 1:
        titles = " and ".join(f'"{sheet.title}"' for sheet, _ in best)
        raise Mistake(f"the sheets {titles} have the same columns", "name one under `options.sheet`")
    return best[0]


def _survey(sheet: Any) -> tuple[bool, set[str]]:
    """Whether it has formulas, and its merged cells. Reading row by row, openpyxl tells neither."""
    has_formulas, merged, end = False, set[str](), b""
    with sheet._get_source() as source:
        while chunk := source.read(2**20):
            has_formulas = has_formulas or bool(_FORMULA.search(end + chunk))
            merged.update(cells.decode() for cells in _MERGED.findall(end + chunk))
            end = chunk[-100:]
    return has_formulas, merged


def _rows(sheet: Any, formulas: Any = None, width: int = 0, numbers: Any = ()) -> Iterator[Row]:
    """Those that are not empty; with `width`, cut or filled to it, since notes beside a table are common."""
    written = formulas.iter_rows(max_col=width) if formulas else repeat(())
    rows = zip(sheet.iter_rows(max_col=width or None), written, strict=False)
    for line, (cells, originals) in enumerate(rows, 1):
        if line > _MOST_ROWS:
            raise Mistake(f"it has more than {_MOST_ROWS:,} rows", "split it")
        values = [_value(cell, index in numbers) for index, cell in enumerate(cells)]
        for index, original in enumerate(originals):
            # The empty text that a formula gives has a type of its own.
            if original.data_type == "f" and cells[index].value is None and cells[index].data_type == "n":
                values[index] = _NOT_CALCULATED
        while not width and values and values[-1] == "":
            values.pop()
        if any(value != "" for value in values):
            yield line, values


def _value(cell: Any, as_number: bool) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"holds Excel's error {value}")
    if value is None or isinstance(value, str):
        return unescape(value or "").strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        number = Decimal(f"{value:.15g}")  # Excel shows no more digits, and the rest is binary noise
        return number if as_number else _as_shown(number, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _as_shown(number: Decimal, number_format: str) -> str:
    if abs(number) >= 10**15:
        return Unreadable(
            "has more than 15 digits, and Excel has dropped the rest; format the column as text"
        )
    whole, _, fraction = f"{number:f}".partition(".")
    if number >= 0 and (digits := _DIGITS.fullmatch(number_format)):
        whole, fraction = whole.zfill(len(digits[1])), fraction.ljust(len(digits[2] or ""), "0")
    shown = f"{whole}.{fraction}" if fraction else whole
    return Exact(shown) if has_two_readings(shown) else shown


def _filled_down(rows: Iterator[Row], merged: set[str]) -> Iterator[Row]:
    """A cell that is merged over several rows holds for each."""
    starts: dict[int, list[tuple[int, int]]] = {}
    for column, top, _, bottom in map(range_boundaries, merged):
        starts.setdefault(top, []).append((column - 1, bottom))
    running: list[tuple[int, int, Any]] = []
    for line, cells in rows:
        running = [one for one in running if line <= one[1]]
        for column, _, value in running:
            cells[column] = value
        running += [(at, bottom, cells[at]) for at, bottom in starts.get(line, ()) if at < len(cells)]
        yield line, cells


def cells_as_written(file: IO[bytes]) -> list[list[Any]]:
    """Of a workbook that Waybill has written, with their types."""

    def exact(value: Any) -> Any:
        if type(value) is float:
            return Decimal(repr(value))
        return unescape(value) if type(value) is str else value

    with _whole(file), closing(load_workbook(file, read_only=True)) as book:
        return [list(map(exact, row)) for row in book.worksheets[0].iter_rows(values_only=True)]
