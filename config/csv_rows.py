"""The rows of a CSV text, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from waybill.config.findings import Mistake, Position

_SEPARATORS = ";,\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[;,\t]*[\r\n]', re.IGNORECASE)  # Excel's own hint


def possible_separators(text: str) -> list[str]:
    """The one that its first line declares, or else those that it holds, the most frequent first."""
    if declared := _SEPARATOR_LINE.match(text):
        return [declared[1]]
    return sorted(filter(text.__contains__, _SEPARATORS), key=text.count, reverse=True) or [","]


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty: the line on which it begins, and its trimmed cells. Raises Mistake."""
    first = next(lines := iter(lines), "")
    lines = chain(["\n" if _SEPARATOR_LINE.match(first) else first], lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for raw in reader:
            if any(cells := list(map(str.strip, raw))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Mistake(f"the row is not valid CSV: {error}", "check its quotes", Position(line, 1)) from None
