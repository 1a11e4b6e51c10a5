"""Hands rows to DuckDB as Arrow columns. As parameters they cost six times as much, and hold the GIL."""

from collections.abc import Sequence
from typing import Any

from arro3.core import Array, DataType, RecordBatch

_TYPES = {float: DataType.float64(), int: DataType.int64(), bool: DataType.bool()}
_TEXT = DataType.string()
_FEW_ROWS = 4  # up to this many, comparing with each is cheaper than planning a join


class Packed:
    """A column holds None and one kind of value: text, its valid UTF-8, booleans, or 64-bit numbers."""

    def __init__(self, rows: Sequence[Sequence[Any]]) -> None:
        self.few = rows if len(rows) <= _FEW_ROWS else None
        arrays = [_array(values) for values in zip(*rows, strict=True)]
        self.batch = RecordBatch.from_arrays(arrays, names=column_names(len(arrays))) if rows else None


def column_names(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def _array(values: Sequence[Any]) -> Array:
    first = type(values[0])
    kinds = {first} if first in (str, bytes, float) else set(map(type, values))
    if bytes in kinds:
        return Array(values, DataType.binary()).cast(_TEXT)
    return Array(values, next((_TYPES[kind] for kind in _TYPES if kind in kinds), _TEXT))


class ArrowSource:
    """Stands behind a view, whose columns and rows are those that the incoming holds at that moment."""

    def __init__(self) -> None:
        self.batch = self._nothing = RecordBatch.from_arrays([Array([], _TEXT)], names=column_names(1))

    def clear(self) -> None:
        self.batch = self._nothing

    def __arrow_c_array__(self, requested_schema: object | None = None) -> tuple[object, object]:
        return self.batch.__arrow_c_array__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self.batch.__arrow_c_schema__()
