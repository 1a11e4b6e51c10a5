"""Hands rows to DuckDB as Arrow columns. As parameters they cost six times as much, and hold the GIL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from arro3.core import Array, DataType, RecordBatch

_TYPES = {
    "BIGINT": DataType.int64(),
    "BOOLEAN": DataType.bool(),
    "DOUBLE": DataType.float64(),
    "INTEGER": DataType.int32(),
    "SMALLINT": DataType.int16(),
    "VARCHAR": DataType.string(),
}


class Tray:
    """Stands behind a view, whose rows are those that the tray holds at that moment."""

    def __init__(self, sql_types: dict[str, str]) -> None:
        self._names = list(sql_types)
        self._types = [_TYPES[name] for name in sql_types.values()]
        self._batch = self._empty = self._batch_of([()] * len(sql_types))

    @contextmanager
    def holding(self, columns: Sequence[Sequence[Any]]) -> Iterator[None]:
        self._batch = self._batch_of(columns)
        try:
            yield
        finally:
            self._batch = self._empty

    def __arrow_c_array__(self, requested_schema: object | None = None) -> tuple[object, object]:
        return self._batch.__arrow_c_array__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self._empty.__arrow_c_schema__()

    def _batch_of(self, columns: Sequence[Sequence[Any]]) -> RecordBatch:
        arrays = [_array(values, kind) for values, kind in zip(columns, self._types, strict=True)]
        return RecordBatch.from_arrays(arrays, names=self._names)


def _array(values: Sequence[Any], kind: DataType) -> Array:
    """A column of text may come as UTF-8."""
    if values and isinstance(values[0], bytes):
        return Array(values, DataType.binary()).cast(kind)
    return Array(values, kind)
