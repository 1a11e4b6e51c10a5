"""What a file may be, at most. docs/files.md states each."""

from waybill.config.findings import Mistake
from waybill.connectors.files.settings import Format

MB = 10**6
# CSV and JSON Lines are read row by row. Of a workbook, the texts are held; the others are held whole.
FILE_BYTES: dict[Format, int] = {
    "csv": 2000 * MB,
    "jsonl": 2000 * MB,
    "xlsx": 100 * MB,
    "json": 100 * MB,
    "xml": 100 * MB,
}
UNPACKED_BYTES = 500 * MB
DEPTH = 64
COLUMNS = 1000
ROWS_ABOVE_HEADER = 50
RECORDS_WRITTEN = 100_000


def check_size(size: int, limit: int, what: str = "it has") -> None:
    if size > limit:
        raise Mistake(f"{what} {size / MB:,.0f} MB, and the limit is {limit // MB:,} MB", "split it")


def too_deep() -> Mistake:
    return Mistake(f"it is nested more than {DEPTH} levels deep", "flatten it")
