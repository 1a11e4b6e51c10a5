"""Stores long texts in pieces. DuckDB reads 2,048 rows at a time, however wide they are.

A row has an empty text in the place of a long one, which is in the table `pieces`.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from waybill.config.sizes import within_batch_bytes
from waybill.state.database import Database, Packed, Rows, columns_of, id_list

_LONG = 16_384  # most texts are shorter
_PIECE = 4000  # characters; each checkpoint packs the last 8,192 rows anew, so they must be narrow
_LONG_FIELDS = {"jobs": (4,), "requests": (9,), "answers": (3, 4, 5), "messages": (2,), "events": (5,)}


class Cut:
    """Rows that are ready to be appended."""

    def __init__(self, table: str, rows: Rows) -> None:
        columns, pieces = columns_of(rows), []
        for field in _LONG_FIELDS.get(table, ()) if rows else ():
            if max(map(len, filter(None, texts := columns[field])), default=0) > _LONG:
                for row, long in [(row, one) for row, one in enumerate(texts) if len(one or "") > _LONG]:
                    text, texts[row] = long.decode() if type(long) is bytes else long, long[:0]
                    starts = range(0, len(text), _PIECE)
                    pieces += [(table, columns[0][row], field, at, text[at : at + _PIECE]) for at in starts]
        self._table, self._rows, self._pieces = table, Packed(columns=columns), Packed(pieces)

    def append_to(self, db: Database) -> None:
        db.append(self._table, self._rows)
        db.append("pieces", self._pieces)


def whole(db: Database, table: str, query: str, *parameters: Any, bounded: bool = False) -> Rows:
    """The query's rows, which have all the table's columns. `bounded`: only the first that fit a batch."""
    with db.turn:
        rows, fields = db.run(query, *parameters), _LONG_FIELDS[table]
        ids = [row[0] for row in rows if any(row[field] in ("", b"") for field in fields)]
        if ids and bounded and len(groups := in_batches(db, table, ids)) > 1:
            ids, rows = groups[0], rows[: [row[0] for row in rows].index(groups[1][0])]
        found = db.run(f"SELECT id, field, position, text FROM pieces {_of(table, ids)}") if ids else []
    rest: defaultdict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    for row_id, field, position, text in found:
        rest[row_id, field][position] = text

    def joined(row: Sequence[Any], field: int) -> Any:
        text = "".join(text for _, text in sorted(rest.get((row[0], field), {}).items()))
        return text.encode() if row[field] == b"" else text if row[field] == "" else row[field]

    return [[joined(row, field) for field in range(len(row))] for row in rows] if found else rows


def in_batches(db: Database, table: str, ids: list[int]) -> list[list[int]]:
    """The ids in their order, in groups whose pieces fit a batch."""
    counts = dict(db.run(f"SELECT id, count(*) FROM pieces {_of(table, ids)} GROUP BY id"))
    return list(within_batch_bytes(ids, [counts.get(one, 0) * _PIECE for one in ids]))


def drop(db: Database, table: str, ids: Sequence[int]) -> None:
    db.delete("pieces", ["owner", "id"], Packed([(table, one) for one in ids]))


def _of(table: str, ids: Sequence[int]) -> str:
    return f"WHERE id IN {id_list(ids)} AND owner = '{table}'"
