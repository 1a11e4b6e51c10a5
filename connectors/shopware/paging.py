"""Pages by key. An offset loses a row when an earlier one is deleted or leaves the filter.

The id is no such key: it is stored as bytes, and a range would compare them with its hexadecimal text.
"""

from datetime import datetime
from typing import Any

from waybill.config.errors import RunAborted
from waybill.connectors.shopware.filters import Json, sql_time
from waybill.connectors.shopware.schema import Property


class Cursor:
    """Goes by `autoIncrement` where the entity has it, else by `createdAt`, which rows may share."""

    def __init__(self, properties: dict[str, Property]) -> None:
        self._field = "autoIncrement" if "autoIncrement" in properties else "createdAt"
        self._reached: Any = None
        self._ids_there: list[str] = []
        self.sort = [{"field": self._field, "order": "ASC"}]

    def filters(self) -> list[Json]:
        if self._reached is None:
            return []
        already_read = {"type": "equalsAny", "field": "id", "value": self._ids_there}
        return [
            {"type": "range", "field": self._field, "parameters": {"gte": self._reached}},
            {"type": "not", "operator": "and", "queries": [already_read]},
        ]

    def advance(self, records: list[Any]) -> None:
        try:
            places = {record["id"]: self._place(record) for record in records}
            *_, last = places.values()
        except (KeyError, TypeError, ValueError):
            raise RunAborted(f"a page gives no id and {self._field}, so the next cannot be found") from None
        if self._reached is not None and (last < self._reached or places.keys() & self._ids_there):
            raise RunAborted("the shop repeats a page although it was asked for the next")
        earlier = self._ids_there if last == self._reached else []
        self._reached = last
        self._ids_there = earlier + [own_id for own_id, place in places.items() if place == last]

    def _place(self, record: Any) -> int | str:
        value = record[self._field]
        return sql_time(datetime.fromisoformat(value)) if self._field == "createdAt" else int(value)
