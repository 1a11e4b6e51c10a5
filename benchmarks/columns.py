"""Text in columns."""

from collections.abc import Sequence


def aligned(heading: str, rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n  ".join([heading, *lines])


def optional(value: float | None, pattern: str) -> str:
    return "-" if value is None else format(value, pattern)
