"""Data frames, for notebooks. pandas is imported when the first is made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from waybill.mapping.values import is_annotation

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")


def data_frame(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str] = (), keys: Iterable[str | None] | None = None
) -> "DataFrame":
    """Decimals stay exact, and whole numbers stay whole beside empty cells. `columns` come first."""
    import pandas

    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    index = None if keys is None else pandas.Index(list(keys), name="key")
    cells = {name: [row.get(name) for row in rows] for name in names}
    series = {name: pandas.Series(values, index, _type_of(values)) for name, values in cells.items()}
    return pandas.DataFrame(series, index)


def _type_of(values: Sequence[Any]) -> Any:
    """Left to itself, pandas makes floats of whole numbers where one is missing."""
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int} and all(abs(value or 0) < 2**63 for value in values):
        return "Int64"
    return None if kinds in ({str}, {float}, {datetime}) else "boolean" if kinds == {bool} else object


def flat(document: Any, prefix: str = "") -> dict[str, Any]:
    """A nested object's fields get names such as address.city. A list stays one cell."""
    if not isinstance(document, dict):
        return {prefix or "value": document}
    cells: dict[str, Any] = {}
    for name, value in document.items():
        column = f"{prefix}.{name}" if prefix else name
        if value and isinstance(value, dict):
            cells |= flat(value, column)
        elif not is_annotation(name):
            cells[column] = value
    return cells


def as_html(frame: "DataFrame") -> str:
    """Text is escaped, and the classes keep Jupyter from reading dollar signs as a formula."""
    table = frame.to_html(max_rows=20, max_cols=40, notebook=True, show_dimensions=True, na_rep="")
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'


class Reports(list[T], Generic[T]):
    """A list of jobs, cases or causes that is a table too."""

    def __init__(self, kind: Any, reports: Iterable[T]) -> None:
        super().__init__(reports)
        self._columns = [field.name for field in fields(kind)]

    def frame(self) -> "DataFrame":
        return data_frame([vars(report) for report in self], self._columns)

    def _repr_html_(self) -> str:
        return as_html(
            self.frame().dropna(axis="columns", how="all").drop(columns="exchanges", errors="ignore")
        )
