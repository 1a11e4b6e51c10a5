"""Writes a table as CSV or as an Excel workbook, so that no text becomes a formula or a number."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import IO, Any, NamedTuple

from waybill.config.errors import RecordRejected
from waybill.mapping import to_text

Row = Sequence[Any]  # of text, numbers, booleans, dates and None

_MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 32_767, 15  # Excel's own limits
_FORMULA = re.compile(r"(?![+-]?[0-9]+([.,][0-9]+)?\Z)(\s*[=+\-@]|[\t\r])")


class CsvStyle(NamedTuple):
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8-sig"  # without the byte order mark, Excel garbles umlauts
    guard_formulas: bool = True


def write_table(
    file: IO[bytes], suffix: str, header: Row, rows: Iterable[Row], style: CsvStyle | None = None
) -> None:
    """`suffix` is .xlsx for a workbook. Raises RecordRejected for what the format cannot hold."""
    if suffix.lower() == ".xlsx":
        _write_workbook(file, header, rows)
        return
    style = style or CsvStyle()
    text = io.TextIOWrapper(file, style.encoding, newline="")
    try:
        writer = csv.writer(text, delimiter=style.separator)
        writer.writerows([csv_cell(value, style) for value in row] for row in chain([header], rows))
    except UnicodeEncodeError as error:
        raise RecordRejected(f"{style.encoding} has no letter {error.object[error.start]!r}") from None
    finally:
        text.detach()


def as_inert_text(text: str) -> str:
    """A CSV has no types, so only an apostrophe keeps a spreadsheet from calculating."""
    return f"'{text}" if _FORMULA.match(text) else text


def check_cell(value: Any) -> None:
    if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
        raise RecordRejected(f"a text has {len(value):,} characters, and a cell holds {_MOST_CHARACTERS:,}")


def csv_cell(value: Any, style: CsvStyle) -> str:
    if isinstance(value, str):
        return as_inert_text(value) if style.guard_formulas else value
    return value.isoformat() if isinstance(value, date) else to_text(value).replace(".", style.decimal)


def _write_workbook(file: IO[bytes], header: Row, rows: Iterable[Row]) -> None:
    from xlsxwriter import Workbook  # slow to import

    with Workbook(file, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        text, day, moment = (
            book.add_format({"num_format": one}) for one in ("@", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header), 20)
        for line, row in enumerate(chain([header], rows)):
            if line == _MOST_ROWS:
                raise RecordRejected(f"a sheet holds {_MOST_ROWS:,} rows; write CSV instead")
            for column, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(line, column, value)
                elif isinstance(value, date):
                    sheet.write_datetime(line, column, value, moment if isinstance(value, datetime) else day)
                elif isinstance(value, int | Decimal) and _fits_a_cell(value):
                    sheet.write_number(line, column, value)
                elif written := to_text(value):
                    check_cell(written)
                    _write_text(sheet, line, column, written, text if line else bold)


def _write_text(sheet: Any, line: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(line, column, text[:1], text[1:2], text[2:], style)
    else:
        sheet.write_string(line, column, text, style)


def _fits_a_cell(number: int | Decimal) -> bool:
    return len(to_text(number).replace(".", "").strip("-0")) <= _MOST_DIGITS
