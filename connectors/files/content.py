"""One file's records. It is read to its end before the first is given, so a cut file gives none."""

import marshal
import pickle
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from waybill.config.findings import Mistake
from waybill.config.sizes import BATCH_BYTES
from waybill.connectors.files import trees
from waybill.connectors.files.csv_file import find_header, read_csv
from waybill.connectors.files.grouping import Grouping
from waybill.connectors.files.pages import in_pages
from waybill.connectors.files.settings import Format, SourceOptions
from waybill.connectors.files.tables import Columns, Exact, Record, Table, Wanted, records_of
from waybill.connectors.files.values import NUMBERS, Typing
from waybill.connectors.listings import ORIGIN, Listing, Use
from waybill.connectors.protocols import Query
from waybill.mapping.paths import parse_path


class Content:
    """Its methods block, so they are called in a thread. Between them, the records lie on the disk."""

    def __init__(self, name: str, kind: Format, query: Query) -> None:
        self._name, self._format, self._query = name, kind, query
        self._listing = query.listing or Listing()
        self._options: SourceOptions = self._listing.options or SourceOptions()
        self._wanted = _wanted(query, self._options)
        uses = {sys.intern(name): self._listing.uses.get(name, "text") for name in self._wanted.read}
        self._uses: dict[str, Use] = uses | dict.fromkeys(self._wanted.key, "text")
        usual = self._listing.separators.decimal if self._listing.separators else None
        self._is_table = kind in ("csv", "xlsx")
        self._typing = Typing(self._uses, self._options.decimal, usual)
        head = {trail[0] for trail in query.trails if len(trail) == 1}
        self._grouping = Grouping(query, self._options.lines if self._is_table else None, head)
        self._spool = tempfile.SpooledTemporaryFile(BATCH_BYTES)  # noqa: SIM115
        self._codec = marshal if kind == "csv" else pickle  # marshal is faster, but knows no Decimal
        self._sizes: list[int] = []  # of the pages

    @property
    def lacks_keys(self) -> bool:
        return self._grouping.lacks_keys

    def close(self) -> None:
        self._spool.close()

    def begin(self, file: IO[bytes]) -> Iterator[bool]:
        """Reads a page for each step. Raises Mistake."""
        if not file.read(1):
            raise Mistake("it is empty", "have it sent again")
        file.seek(0)
        for page in self._columns(file) if self._is_table else in_pages(self._records(file)):
            if isinstance(page, dict):
                self._typing.survey(page)
                names = page.keys() & {ORIGIN, *(self._wanted.key or page)}
                self._grouping.survey(records_of({name: page[name] for name in names}))
            else:
                self._grouping.survey(page)
            self._sizes.append(self._spool.write(self._codec.dumps(page)))
            yield True

    def pages(self) -> Iterator[list[Record]]:
        """Each key comes once."""
        return self._grouping.whole(self._typed())

    def _typed(self) -> Iterator[list[Record]]:
        self._spool.seek(0)
        for packed in map(self._spool.read, self._sizes):
            page = self._codec.loads(packed)
            if self._is_table:
                self._typing.apply(page, has_exponents=b"E+" in packed)
                for name, cells in page.items() if self._format == "xlsx" else ():
                    page[name] = [str(cell) if type(cell) is Exact else cell for cell in cells]
                page = records_of(page)
            yield page

    def _columns(self, file: IO[bytes]) -> Iterator[Columns]:
        options, name = self._options, self._name
        if self._format == "csv":
            separator, header = find_header(file, options, self._wanted)
            table = Table(header, self._wanted, has_points=(options.decimal or self._typing.usual) == ".")
            self._typing.usual = self._typing.usual or ("." if separator == "," else None)
            return read_csv(file, name, options.encoding, separator, table)
        from waybill.connectors.files.excel_file import read_workbook  # slow to import

        numbers = frozenset(name for name, use in self._uses.items() if use in NUMBERS)
        return read_workbook(file, name, options.sheet, self._wanted, numbers)

    def _records(self, file: IO[bytes]) -> Iterator[Record]:
        if self._format == "jsonl":
            for line, record in trees.read_json_lines(file, self._options.encoding):
                yield trees.placed(record, f"{self._name}, line {line}")
            return
        if self._format == "xml":
            numbers = {name for name, use in self._listing.uses.items() if use in ("number", ".")}
            content = trees.read_xml(file, self._listing.lists, numbers - set(self._wanted.key))
        else:
            content = trees.read_json(file, self._options.encoding)
        records = trees.records_in(content, self._query.records, next(iter(self._wanted.key), ""))
        for number, record in enumerate(records, 1):
            yield trees.placed(record, f"{self._name}, record {number}")


def _wanted(query: Query, options: SourceOptions) -> Wanted:
    key = [_first_name(parse_path(path).segments) for path in query.key]
    trails = (trail[1:] if trail[:1] == (options.lines,) else trail for trail in query.trails)
    read = {trail[0] for trail in trails if trail} - {"Enrichments", ORIGIN}
    return Wanted(key, frozenset(read.union(key)), frozenset(options.optional))


def _first_name(segments: Any) -> str:
    return str(next((one for one in segments if one != "OriginalPayload"), ""))
