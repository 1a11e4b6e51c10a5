"""A key of several parts is one text: the parts comma-separated, and quoted as in CSV."""

import csv
import io
from collections.abc import Sequence

MAX_KEY_LENGTH = 1000


def join_key(parts: Sequence[str]) -> str:
    if len(parts) == 1:
        return parts[0]
    line = io.StringIO()
    csv.writer(line).writerow(parts)
    return line.getvalue().removesuffix("\r\n")


def split_key(key: str, count: int) -> list[str] | None:
    """None if it does not have `count` parts."""
    parts = [key] if count == 1 else next(csv.reader(io.StringIO(key)), [])
    return parts if len(parts) == count else None
