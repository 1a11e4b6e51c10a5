"""What a step's files look like, and the bytes of a file with given documents."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import zip_longest
from typing import IO, Any

from waybill.config import json_codec
from waybill.config.csv_rows import split_rows
from waybill.config.errors import RecordRejected
from waybill.config.findings import Mistake
from waybill.config.model import as_list
from waybill.connectors.files import trees
from waybill.connectors.files.settings import Format, StepOptions
from waybill.connectors.files.text import as_text
from waybill.connectors.spreadsheets import CsvStyle, as_inert_text, check_cell, csv_cell, write_table
from waybill.mapping import MappingFailed, to_text
from waybill.mapping.targets import write

Target = tuple[str, ...]
Column = tuple[Target, Target]  # of a table: the list that it lies in, and its target
Entry = Any  # of a file: a document or, in a table, a row

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Layout:
    format: Format
    options: StepOptions
    per_run: bool = False
    replaces: bool = False  # a file may go out again, and in place of one that is there
    is_stamped: bool = False  # its name holds the time, so each write makes a new file
    columns: Sequence[Column] = ()
    key: Target = ()
    dates: Mapping[int, type[date]] = field(default_factory=dict)  # the columns that the route makes dates of

    @property
    def is_table(self) -> bool:
        return self.format in ("csv", "xlsx")

    @property
    def stays(self) -> bool:
        """The partner reads the file and leaves it."""
        return self.replaces and not self.is_stamped

    @property
    def is_kept_list(self) -> bool:
        """One file for all records, in which each run replaces the rows that have changed."""
        return self.per_run and self.stays

    @cached_property
    def header(self) -> list[str]:
        return [".".join(within if target == ("$",) else target) for within, target in self.columns]

    def entries(self, body: bytes) -> list[Entry]:
        """What one document adds to a file. Raises RecordRejected for what the format cannot hold."""
        document = json_codec.decode(body)
        try:
            entries = list(self._rows(document)) if self.is_table else [document]
        except MappingFailed as error:
            raise RecordRejected(f"a cell cannot be written: {error}") from None
        if self.format == "xlsx":
            for cell in (cell for row in entries for cell in row):
                check_cell(cell)
        elif self.per_run and (self.format == "xml" or self.options.encoding != "utf-8"):
            self.render(entries)  # so that it costs no other record its file
        return entries

    def render(self, entries: list[Entry]) -> bytes:
        if self.format == "xlsx":
            entries = [[_as_date(cell, self.dates.get(at)) for at, cell in enumerate(row)] for row in entries]
        if self.is_table:
            write_table(file := io.BytesIO(), f".{self.format}", self.header, entries, self._style)
            return file.getvalue()
        if self.format == "xml":
            return self._xml(entries)
        if self.format == "json":
            text = json_codec.pretty(entries if self.per_run else entries[0]) + "\n"
        else:
            text = "".join(json_codec.encode(entry).decode() + "\n" for entry in entries)
        try:
            return text.encode(self.options.encoding)
        except UnicodeEncodeError as error:
            raise RecordRejected(f"{self.options.encoding} has no letter {text[error.start]!r}") from None

    def merged(self, file: IO[bytes], entries: list[Entry]) -> list[Entry]:
        """Those of the file, with the new ones in place of those that have their keys. Raises Mistake."""
        by_key: dict[str, list[Entry]] = {}
        for entry in entries:
            by_key.setdefault(self._key_of(entry), []).append(entry)
        replaced, kept = set(by_key), []
        for entry in self.read(file):
            key = self._key_of(entry)
            kept += by_key.pop(key, []) if key in replaced else [entry]
        return kept + [entry for some in by_key.values() for entry in some]

    def has_keys(self, file: IO[bytes], keys: Sequence[str]) -> bool:
        """Raises Mistake."""
        theirs = {_plain(self._key_of(entry)) for entry in self.read(file)}
        return all(_plain(self._as_written(key)) in theirs for key in keys)

    def holds_one_of(self, file: IO[bytes], bodies: Sequence[bytes]) -> bool:
        """Whether a record's file was made of one of these documents, also with other columns than today."""
        theirs = self._content(file)
        for body in bodies:
            with suppress(RecordRejected):
                ours = self._content(io.BytesIO(self.render(self.entries(body))))
                if self.is_table and (shared := ours.keys() & theirs.keys()):
                    if all(ours[title] == theirs[title] for title in shared):
                        return True
                elif ours == theirs:
                    return True
        return False

    def _content(self, file: IO[bytes]) -> Any:
        """A table's columns by their titles, or else the entries."""
        if not self.is_table:
            return self.read(file)
        return {title: cells for title, *cells in zip_longest(*self._table_in(file))}

    def read(self, file: IO[bytes]) -> list[Entry]:
        """The entries of a file that this step has written."""
        if self.format == "xml":
            content = trees.read_xml(file, as_written=True)
            if not self.per_run:
                return [content.get(self.options.element, content)]
            if self.options.root not in content:
                raise Mistake(f"its root is not {self.options.root}", "move it away")
            return list(as_list((content[self.options.root] or {}).get(self.options.element, [])))
        if self.format == "json":
            return list(as_list(trees.read_json(file, self.options.encoding)))
        if self.format == "jsonl":
            return [entry for _, entry in trees.read_json_lines(file, self.options.encoding)]
        header, *rows = self._table_in(file) or [[]]
        if header != self.header:
            raise Mistake("it has other columns than the step", "move it away, and run with --force")
        return rows

    def documents(self, file: IO[bytes]) -> list[Any]:
        """As `read`, with a table's rows put together again."""
        if not self.is_table:
            return self.read(file)
        documents: dict[str, dict[str, Any]] = {}
        for row in self.read(file):
            document = documents.setdefault(self._key_of(row) if self.key else "", {})
            line: dict[str, Any] = {}
            for (within, target), cell in zip(self.columns, row, strict=False):
                if type(cell) is str and as_inert_text(cell[1:]) == cell and self.format == "csv":
                    cell = cell[1:]
                if cell not in (None, ""):
                    write(line if within else document, target, cell)
            if line:
                write(document, self._lines, [*(_at(document, self._lines) or ()), line.get("$", line)])
        return list(documents.values())

    @cached_property
    def _lines(self) -> Target:
        return next((within for within, _ in self.columns if within), ())

    @cached_property
    def _style(self) -> CsvStyle:
        options = self.options
        separator = options.separator or (";" if options.decimal == "," else ",")
        return CsvStyle(separator, options.decimal, options.encoding, options.guard_formulas)

    def _table_in(self, file: IO[bytes]) -> list[list[Any]]:
        if self.format == "xlsx":
            from waybill.connectors.files.excel_file import cells_as_written  # slow to import

            rows = cells_as_written(file)
            return [[_as_mapped(cell, self.dates.get(at)) for at, cell in enumerate(row)] for row in rows]
        with as_text(file, self.options.encoding) as text:
            return [cells for _, cells in split_rows(text, self._style.separator)]

    def _key_of(self, entry: Entry) -> str:
        key = entry[self.columns.index(((), self.key))] if self.is_table else _at(entry, self.key)
        return self._as_written(key)

    def _as_written(self, key: Any) -> str:
        if self.format == "csv":  # as it is written, so that a new row equals one that is read
            return csv_cell(key, self._style._replace(guard_formulas=True)).strip()
        if self.format == "xml":
            return to_text(key).strip() if not isinstance(key, dict | list) else ""
        if self.format == "xlsx" and isinstance(key, Decimal):  # a cell keeps no last zeros
            return f"{key.normalize():f}"
        return key if type(key) is str else json_codec.encode(key).decode()

    def _rows(self, document: Any) -> Iterator[list[Any]]:
        """One for each element of its list, with the document's own fields repeated."""
        for line in (self._lines and _at(document, self._lines)) or [None]:
            row = [_at(line if within else document, target) for within, target in self.columns]
            yield [to_text(cell) if isinstance(cell, dict | list) else cell for cell in row]

    def _xml(self, entries: list[Entry]) -> bytes:
        import xmltodict  # slow to import

        options, content = self.options, _for_xml(entries)
        if self.per_run:
            content = {options.root: {options.element: content}}
        elif "element" in options.model_fields_set or list(map(type, content[0].values())) != [dict]:
            content = {options.element: content[0]}
        else:
            content = content[0]
        try:
            text: str = xmltodict.unparse(content, encoding=options.encoding, pretty=True, indent="  ")
        except ValueError as error:
            raise RecordRejected(f"it cannot be written as XML: {error}") from None
        # A parser would read a bare carriage return as a line feed.
        return f"{text}\n".replace("\r", "&#13;").encode(options.encoding, "xmlcharrefreplace")


def _at(document: Any, target: Target) -> Any:
    for name in target if target != ("$",) else ():
        document = document.get(name) if isinstance(document, dict) else None
    return document


def _plain(key: str) -> str:
    """The state has a number as text. A CSV may give it a comma, and a workbook drops its last zeros."""
    return re.sub(r"[.,](\d*?)0*$", r".\1", key).rstrip(".")


def _as_date(cell: Any, kind: type[date] | None) -> Any:
    """Only what reads back the same. Excel has no zones, and its calendar is wrong before March 1900."""
    if kind and type(cell) is str and cell > "1900-03" and len(cell) <= len("2026-03-04T12:00:00"):
        with suppress(ValueError):
            return day if (day := kind.fromisoformat(cell)).isoformat() == cell else cell
    return cell


def _as_mapped(cell: Any, kind: type[date] | None) -> Any:
    if not (kind and isinstance(cell, datetime)):
        return cell
    return (cell.date() if kind is date and cell.time() == time() else cell).isoformat()


def _for_xml(value: Any) -> Any:
    if isinstance(value, dict):
        if odd := next((name for name in value if not re.fullmatch(r"#text|@?[^\W\d][\w.:-]*", name)), None):
            raise RecordRejected(f'"{odd}" is no name that XML allows')
        return {name: _for_xml(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_for_xml, value))
    if odd_letter := _NOT_IN_XML.search(text := to_text(value)):
        raise RecordRejected(
            f"XML cannot hold the control character U+{ord(odd_letter[0]):04X} in {text!r:.60}"
        )
    return text
